"""Where a text table's separators, header and first row of data are."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from .columns import clean, is_word
from .numerals import parse_numeral
from .table import matching

# On a tie the earlier wins: commas also stand inside numbers, and spaces inside names.
_DELIMITERS = "\t;|, "
_SNIFFED_ROWS = 100
_SEARCHED_ROWS = 10_000
_DECLARATION = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_LINE = re.compile(r".*\n|.+")


@dataclass(frozen=True)
class TextLayout:
    """header: the names, or None if there are none.
    skipped: the rows above the header that are not empty, each as text.
    first_row: the number of the first row of data, from 1.
    offset: where that row starts in the text.
    """

    delimiter: str
    header: list[str] | None
    skipped: list[str]
    first_row: int
    offset: int


@dataclass(frozen=True)
class _Row:
    number: int
    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def numbers(self) -> int:
        return sum(parse_numeral(cell) is not None for cell in self.cells)


def sniff(text: str, target: str | None) -> TextLayout:
    """Find the layout from the first rows. The target's name, if given, marks the header."""
    declared = _DECLARATION.match(text)
    start = declared.end() if declared else 0
    samples = {
        delimiter: list(islice(_filled_rows(text, start, delimiter), _SNIFFED_ROWS))
        for delimiter in (declared[1] if declared else _DELIMITERS)
    }
    delimiter = max(samples, key=lambda delimiter: _fit(samples[delimiter], delimiter, target))
    if not _fit(samples[delimiter], delimiter, target)[0]:
        delimiter = next(iter(samples))  # a single column
    rows = samples[delimiter]
    if not rows:
        raise ValueError(f"holds no table in its first {_SEARCHED_ROWS:,} rows")
    named = _row_naming(rows, target)
    top = named or _first_wide_row(rows)
    position = rows.index(top)
    skipped = [" ".join(filter(None, row.cells)) for row in rows[:position]]
    if not named and position + 1 < len(rows) and _is_data(top, rows[position + 1]):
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
            yield line[0].strip() if delimiter == " " else line[0]

    try:
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            yield [clean(cell) for cell in cells], end
    except csv.Error:  # a huge cell: under the wrong delimiter, a whole line
        return


def _filled_rows(text: str, start: int, delimiter: str) -> Iterator[_Row]:
    rows = split_rows(text, start, delimiter)
    for number, (cells, end) in enumerate(islice(rows, _SEARCHED_ROWS), 1):
        if any(cells):
            yield _Row(number, cells, start, end)
        start = end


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


def _row_naming(rows: list[_Row], target: str | None) -> _Row | None:
    """The row that has the target's name. A title may have it too, and so may a label."""
    if target is None:
        return None
    if parse_numeral(target):  # a year or a wavelength, unless it can be a position
        top = _first_wide_row(rows)
        is_position = target.isdecimal() and int(target) <= len(top.cells)
        return top if target in top.cells and not is_position else None
    enough = _usual_filling(rows) / 2
    named = (row for row in rows if row.filled >= enough and matching(row.cells, target))
    return max(named, key=lambda row: (-row.numbers, row.filled), default=None)


def _first_wide_row(rows: list[_Row]) -> _Row:
    """The first row as wide as the data, allowing one unnamed column or one missing value."""
    usual = _usual_filling(rows)
    return next(
        row for row in rows if row.filled + (not row.cells[0]) >= usual or 2 * row.numbers >= usual
    )


def _is_data(row: _Row, following: _Row) -> bool:
    """Whether the top row has numbers, no word above a number, and is not an array's 0, 1, 2, …"""
    names = [cell for cell in row.cells if cell]
    if len(names) > 2 and names == [str(position) for position in range(len(names))]:
        return False
    pairs = zip(row.cells, following.cells, strict=False)
    return row.numbers > 0 and not any(is_word(top) and parse_numeral(low) for top, low in pairs)
