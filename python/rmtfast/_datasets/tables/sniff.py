"""Where a text table's separators, header and first row of data are."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from .columns import clean, is_word
from .numerals import parse_numeral
from .table import Reading, letters, matching

# On a tie the earlier wins: commas also stand inside numbers, and spaces inside names.
_DELIMITERS = "\t;|, "
_SNIFFED_ROWS = 100
_SEARCHED_ROWS = 10_000
# Of a wide table, fewer rows are sniffed, and only the first cells of each are interpreted.
_SNIFFED_CHARACTERS = 200_000
FEWEST_ROWS = 8
_TELLING_CELLS = 200
_SHORTEST_SCALE = 5
_DECLARATION = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_LINING_UP = re.compile(r"\t\t| [-+.0-9]")
_LINE = re.compile(r".*\n|.+")


class TextLayout(NamedTuple):
    """top: the cells of the table's first row.
    skipped: the rows above that one that are not empty, each as text.
    first_row: the number of the first row of data, from 1.
    offset: where that row starts in the text.
    """

    delimiter: str
    top: list[str]
    has_header: bool
    skipped: list[str]
    first_row: int
    offset: int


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


def sniff(text: str, reading: Reading) -> TextLayout:
    """Find the layout from the first rows. The names that are asked for mark the header."""
    target = reading.target
    delimiter, rows = _delimited_rows(text, reading)
    if not rows:
        raise ValueError(f"holds no table in its first {_SEARCHED_ROWS:,} rows")
    named = None
    if reading.header is not False:
        named = _row_with_names(rows, reading.layouts) or _row_naming(rows, target)
    position = rows.index(named or _first_wide_row(rows))
    if not named and position and _has_row_names(text, rows[position - 1], rows[position:]):
        position -= 1
    top, below = rows[position], rows[position + 1 :]
    skipped = [" ".join(filter(None, row.cells)) for row in rows[:position]]
    header, has_header = top.cells, reading.header
    if has_header is None:
        has_header = bool(named) or not ((below or reading.layouts) and _is_data(top, below))
        if not has_header and not reading.layouts and _is_scale(top, below):
            reading.notes.append(
                "took the first row of numbers for names; if not, give --header no"
            )
            has_header = True
    if not has_header:
        return TextLayout(delimiter, header, False, skipped, top.number, top.start)
    if header[0].startswith("# "):  # as numpy.savetxt writes it
        header = [header[0][2:].strip(), *header[1:]]
    elif delimiter == " " and header[0] == "#":
        header = header[1:]
    elif _has_row_names(text, top, below):
        header = ["", *header]
    return TextLayout(delimiter, header, True, skipped, top.number + 1, top.end)


def row_reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _delimited_rows(text: str, reading: Reading) -> tuple[str, list[_Row]]:
    """The delimiter that explains the first rows best, and those rows."""
    if declared := _DECLARATION.match(text):
        return declared[1], _first_rows(text, declared.end(), declared[1])
    samples = {delimiter: _first_rows(text, 0, delimiter) for delimiter in _DELIMITERS}
    fits = {d: _fit(rows, d, reading.target) for d, rows in samples.items()}
    delimiter = max(fits, key=fits.__getitem__)
    # Sentences in a single column have commas and spaces of their own.
    names = [*reading.text, *(layout[0] for layout in reading.layouts if len(layout) == 1)]
    lone = any(len(row.cells) == 1 and matching(names, row.cells[0]) for row in samples["\t"][:1])
    if names and reading.header is False:
        lone = delimiter == " " or fits[delimiter][-1] < 1
    if lone or not fits[delimiter][0]:
        delimiter = "\t"
    elif delimiter == "\t" and _is_aligned(text, samples["\t"], samples[" "]):
        delimiter = " "
    return delimiter, samples[delimiter]


def _first_rows(text: str, start: int, delimiter: str) -> list[_Row]:
    """The first rows from `start` on that are not empty."""
    rows: list[_Row] = []
    end = start

    def lines(start: int) -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, start):
            end = line.end()
            yield line[0]

    with suppress(csv.Error):  # a huge cell: under the wrong delimiter, a whole line
        split = islice(row_reader(lines(start), delimiter), _SEARCHED_ROWS)
        for number, cells in enumerate(split, 1):
            if any(cells := list(map(clean, cells))):
                rows.append(_Row(number, cells, start, end))
                is_long = end - rows[0].start > _SNIFFED_CHARACTERS
                if len(rows) >= (FEWEST_ROWS if is_long else _SNIFFED_ROWS):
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


def _is_scale(row: _Row, below: list[_Row]) -> bool:
    """Whether the top row's numbers are in order, as wavelengths are, and unlike those below."""
    numerals = [list(map(parse_numeral, r.cells[:_TELLING_CELLS])) for r in (row, *below)]
    columns = [
        [min(numeral.values.values()) for numeral in column if numeral]
        for column in zip(*numerals, strict=False)
        if column[0]
    ]
    if len(columns) < _SHORTEST_SCALE or min(map(len, columns)) <= _SHORTEST_SCALE:
        return False
    top, *others = (
        {(a > b) - (a < b) for a, b in pairwise(numbers)} in ({1}, {-1})
        for numbers in zip(*columns, strict=False)
    )
    outside = sum(not min(lower) <= first <= max(lower) for first, *lower in columns)
    return top and not any(others) and 2 * outside > len(columns)


def _has_row_names(text: str, header: _Row, below: list[_Row]) -> bool:
    """Whether the header has no cell above the names of the rows, as R's write.table leaves it."""
    width, names = len(header.cells) + 1, [row.cells[0] for row in below]
    if any(len(row.cells) != width for row in below) or not any(row.cells[-1] for row in below):
        return False
    if header.filled < max(2, width - 1) or header.numbers or len(set(names)) < len(names):
        return False
    counted = names == [str(number) for number in range(1, len(names) + 1)]
    return counted or text.startswith('"', below[0].start) or all(map(is_word, names))
