"""Where a text table's separators, header and first row of data are."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from .columns import clean, is_word
from .numerals import parse_numeral
from .table import Request, letters, matching

# On a tie the earlier wins: commas also stand inside numbers, and spaces inside names.
_DELIMITERS = "\t;|, "
_SNIFFED_ROWS = 100
_SEARCHED_ROWS = 10_000
# Of a wide table, fewer rows are sniffed, and only the first cells of each are interpreted.
_SNIFFED_CHARACTERS = 200_000
_FEWEST_ROWS = 8
_TELLING_CELLS = 200
_DECLARATION = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_LINING_UP = re.compile(r"\t\t| [-+.0-9]")
_LINE = re.compile(r".*\n|.+")


@dataclass(frozen=True)
class TextLayout:
    """header: the names, or None if there are none.
    skipped: the rows above the header that are not empty, each as text.
    first_row: the number of the first row of data, from 1.
    offset: where that row starts in the text.
    nominal: the positions of the columns that the header declares as categories.
    quote, escape: the quotation mark, and the character that may escape it.
    """

    delimiter: str
    header: list[str] | None
    skipped: list[str]
    first_row: int
    offset: int
    nominal: frozenset[int] = frozenset()
    quote: str = '"'
    escape: str | None = None
    last_is_target: bool = False

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return _reader(lines, self.delimiter, self.quote, self.escape)


@dataclass(frozen=True)
class _Row:
    number: int
    cells: list[str]
    start: int
    end: int

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @cached_property
    def numbers(self) -> int:
        return sum(parse_numeral(cell) is not None for cell in self.cells[:_TELLING_CELLS])


def sniff(text: str, request: Request) -> TextLayout:
    """Find the layout from the first rows. The names that are asked for mark the header."""
    target = request.target
    declared = _DECLARATION.match(text)
    start = declared.end() if declared else 0
    samples = {
        delimiter: _first_rows(text, start, delimiter)
        for delimiter in (declared[1] if declared else _DELIMITERS)
    }
    delimiter = max(samples, key=lambda delimiter: _fit(samples[delimiter], delimiter, target))
    if not _fit(samples[delimiter], delimiter, target)[0]:
        delimiter = next(iter(samples))  # a single column
    elif delimiter == "\t" and not declared and _is_aligned(text, samples["\t"], samples[" "]):
        delimiter = " "
    rows = samples[delimiter]
    if not rows:
        raise ValueError(f"holds no table in its first {_SEARCHED_ROWS:,} rows")
    named = _row_with_names(rows, request.layouts) or _row_naming(rows, target)
    top = named or _first_wide_row(rows)
    position = rows.index(top)
    skipped = [" ".join(filter(None, row.cells)) for row in rows[:position]]
    below = rows[position + 1 :]
    if not named and (below or request.layouts) and _is_data(top, below):
        return TextLayout(delimiter, None, skipped, top.number, top.start)
    header = top.cells
    if header[0].startswith("# "):  # as numpy.savetxt writes it
        header = [header[0][2:].strip(), *header[1:]]
    elif delimiter == " " and header[0] == "#":
        header = header[1:]
    return TextLayout(delimiter, header, skipped, top.number + 1, top.end)


def split_rows(text: str, start: int, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells from `start` on, and where in the text the row ends."""
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, start):
            end = line.end()
            yield line[0]

    try:
        for cells in _reader(lines(), delimiter):
            yield list(map(clean, cells)), end
    except csv.Error:  # a huge cell: under the wrong delimiter, a whole line
        return


def _reader(
    lines: Iterable[str], delimiter: str, quote: str = '"', escape: str | None = None
) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, escapechar=escape, skipinitialspace=True
    )


def _first_rows(text: str, start: int, delimiter: str) -> list[_Row]:
    """The first rows that are not empty."""
    rows: list[_Row] = []
    split = islice(split_rows(text, start, delimiter), _SEARCHED_ROWS)
    for number, (cells, end) in enumerate(split, 1):
        if any(cells):
            rows.append(_Row(number, cells, start, end))
            is_long = end - rows[0].start > _SNIFFED_CHARACTERS
            if len(rows) >= (_FEWEST_ROWS if is_long else _SNIFFED_ROWS):
                break
        start = end
    return rows


def _is_aligned(text: str, by_tabs: list[_Row], by_blanks: list[_Row]) -> bool:
    """Whether tabs only line the columns up, in runs or among spaces, and mark no empty cell."""
    if not by_blanks:
        return False
    top = _first_wide_row(by_blanks).number
    by_tabs, by_blanks = ([r for r in rows if r.number >= top] for rows in (by_tabs, by_blanks))
    if late := _LINING_UP.search(text, by_blanks[-1].end):
        start = text.rfind("\n", 0, late.start()) + 1
        by_tabs += _first_rows(text, start, "\t")[:1]
        by_blanks += _first_rows(text, start, " ")[:1]
    if len({len(row.cells) for row in by_blanks}) > 1:
        return False
    cells = (cell for row in by_tabs for cell in row.cells[:_TELLING_CELLS] if " " in cell)
    if any(not parse_numeral(cell) and all(map(parse_numeral, cell.split())) for cell in cells):
        return True
    gaps = any(not all(row.cells[: row.filled]) for row in by_tabs)
    return gaps and len({len(row.cells) for row in by_tabs}) > 1


def _fit(rows: list[_Row], delimiter: str, target: str | None) -> tuple[bool, bool, bool, float]:
    """How well a delimiter explains the rows; tuples compare, and the larger is better."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if 2 * widths.total() < max(len(rows), 1):
        return False, False, False, 0.0
    named = is_word(target or "") and _row_naming(rows, target) is not None
    return True, delimiter != " ", named, max(widths.values()) / len(rows)


def _usual_filling(rows: list[_Row]) -> int:
    counts = Counter(row.filled for row in rows[len(rows) // 2 :])
    return max(counts, key=lambda filled: (counts[filled], filled))


def _row_with_names(rows: list[_Row], layouts: tuple[tuple[str, ...], ...]) -> _Row | None:
    """The row with the most of the expected names, if it has half of the fewest that would do."""
    if not layouts:
        return None
    names = set(map(letters, layouts[0]))
    counts = [len(names.intersection(map(letters, row.cells))) for row in rows]
    return rows[counts.index(max(counts))] if 2 * max(counts) >= len(layouts[-1]) else None


def _row_naming(rows: list[_Row], target: str | None) -> _Row | None:
    """The row that has the target's name. A title may have it too, and so may a label."""
    if target is None:
        return None
    if parse_numeral(target):  # a year or a wavelength, unless it can be a position
        top = _first_wide_row(rows)
        is_position = target.isdecimal() and int(target) <= len(top.cells)
        return top if target in top.cells and not is_position else None
    enough = _usual_filling(rows) / 2
    likely = (row for row in rows if letters(target) in letters(" ".join(row.cells)))
    named = (row for row in likely if row.filled >= enough and matching(row.cells, target))
    return max(named, key=lambda row: (-row.numbers, row.filled), default=None)


def _first_wide_row(rows: list[_Row]) -> _Row:
    """The first row as wide as the data, allowing one unnamed column or one missing value."""
    usual = _usual_filling(rows)
    telling = min(usual, _TELLING_CELLS)
    return next(
        row
        for row in rows
        if row.filled + (not row.cells[0]) >= usual or 2 * row.numbers >= telling
    )


def _is_data(row: _Row, below: list[_Row]) -> bool:
    """Whether the top row is like those below it, and is not an array's 0, 1, 2, …"""
    names = [cell for cell in row.cells if cell]
    if len(names) > 2 and names == [str(position) for position in range(len(names))]:
        return False
    cells = row.cells[:_TELLING_CELLS]
    pairs = zip(cells, below[0].cells if below else [], strict=False)
    if any(is_word(top) and parse_numeral(low) for top, low in pairs):
        return False
    # Among categories alone, a row of data shows by its values coming again.
    others = [low.cells for low in below if low.cells != row.cells]
    again = sum(
        any(low[i : i + 1] == [top] for low in others) for i, top in enumerate(cells) if top
    )
    return row.numbers > 0 or 2 * again > len(cells)
