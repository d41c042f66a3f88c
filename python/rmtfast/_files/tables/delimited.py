"""CSV and its kin, split by pandas."""

import io
import warnings
from itertools import zip_longest
from typing import Any

import numpy as np

from ..refusal import quote
from .columns import Column, clean
from .numerals import parse_numeral
from .sniff import TextLayout, sniff, split_rows
from .table import UNNAMED, Table, is_blank, require


def read_text_table(text: str, target: str | None, decimal: str | None, notes: list[str]) -> Table:
    """The table's named columns, without its title, empty rows and footnotes."""
    require("pandas")
    layout = sniff(text, target)
    if layout.skipped:
        notes.append(
            f"skipped {_rows(len(layout.skipped))} above the table: {quote(layout.skipped[0])}"
        )
    if layout.header is None:
        notes.append("found no header, so the first row is data")
    cells, proves_point = _split(text, layout, decimal)
    rows = layout.first_row + np.arange(len(cells[0]))
    filled = np.array([~is_blank(column) for column in cells])
    kept = _data_rows(cells, filled, rows, notes)
    if text.count("\n", layout.offset) > len(rows):
        notes.append("some quoted cells span several lines; rows are counted as in a spreadsheet")

    columns = []
    named = zip_longest(layout.header or [], cells, filled[:, kept], fillvalue="")
    for position, (name, column, is_filled) in enumerate(named, 1):
        if not name and not np.any(is_filled):
            continue
        if layout.header and position > len(layout.header):
            raise _too_many_cells(rows[kept][np.argmax(is_filled)], layout)
        name = " ".join(str(name).split()) or UNNAMED.format(position)
        columns.append(Column(name, np.asarray(column)[kept], rows[kept]))
    return Table(columns, layout.delimiter != ";", "." if proves_point else "")


def _split(text: str, layout: TextLayout, decimal: str | None) -> tuple[list[np.ndarray], bool]:
    """Every column: as numbers if they can be read in one way only, else as strings.

    Also whether those numbers prove a decimal point.
    """
    body = text[layout.offset :].encode()
    first = next(
        (cells for cells, _ in split_rows(text, layout.offset, layout.delimiter) if any(cells)),
        None,
    )
    if first is None:
        raise ValueError("has a header but no rows of data")
    # One column to spare, for a delimiter at the end of some rows.
    width = max(len(first), len(layout.header or [])) + 1
    try:
        frame = _read_csv(body, layout, width, na_values=[""], float_precision="round_trip")
    except require("pandas").errors.ParserError as error:
        width = _widest_row(text, layout, width, error)
        frame = _read_csv(body, layout, width, na_values=[""], float_precision="round_trip")
    cells = [frame[position].to_numpy() for position in range(width)]
    pointed = [decimal != "," and _proves_point(column) for column in cells]
    unsettled = [
        position
        for position, column in enumerate(cells)
        if not (pointed[position] or column.dtype.kind in "iu" or _is_empty(column))
    ]
    if unsettled:
        frame = _read_csv(body, layout, width, dtype=object, na_filter=False)
        for position in unsettled:
            cells[position] = np.array([clean(cell) for cell in frame[position].to_numpy()], object)
    return cells, any(pointed)


def _read_csv(body: bytes, layout: TextLayout, width: int, **options: Any) -> Any:
    pandas = require("pandas")
    with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
        # A first row of full width, dropped again, keeps pandas from guessing an index column.
        frame = pandas.read_csv(
            io.BytesIO(layout.delimiter.join(map(str, range(width))).encode() + b"\n" + body),
            sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
            header=0,
            names=range(width),
            index_col=None,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            **options,
        )
    if not isinstance(frame.index, pandas.RangeIndex):
        raise pandas.errors.ParserError("a row is too long")
    return frame


def _widest_row(text: str, layout: TextLayout, width: int, error: Exception) -> int:
    """Explain a failure to split; or, if rows only trail off in empty cells, give their width."""
    rows = split_rows(text, layout.offset, layout.delimiter)
    widest, number = width, layout.first_row
    for number, (cells, _) in enumerate(rows, layout.first_row):
        if any(cells[width:]):
            raise _too_many_cells(number, layout) from error
        widest = max(widest, len(cells))
    if "EOF inside string" in str(error):
        raise ValueError(f"near row {number}: a quotation mark is never closed") from error
    if widest > 4 * width + 100:
        raise ValueError(f"has a row of {widest:,} cells; delete the empty ones") from error
    return widest


def _too_many_cells(row: int, layout: TextLayout) -> ValueError:
    return ValueError(
        f"row {row} has more cells than the table has columns; name every column in the header, "
        f"and put a cell that holds {layout.delimiter!r} in quotation marks"
    )


def _proves_point(column: np.ndarray) -> bool:
    """Whether some value cannot be a whole number with a thousands point, as 1.250 can."""
    if column.dtype.kind != "f":
        return False
    values = column[np.isfinite(column)]
    values = np.abs(values[values != np.rint(values)])
    return bool(np.any((values < 1) | (values >= 1000) | (values != values.round(3))))


def _is_empty(column: np.ndarray) -> bool:
    return column.dtype.kind == "f" and bool(np.isnan(column).all())


def _data_rows(
    cells: list[np.ndarray], filled: np.ndarray, rows: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The rows that hold data: not empty, no comment, and no footnote below an empty row."""
    counts = filled.sum(axis=0)
    kept = counts > 0
    if empty := np.count_nonzero(~kept[: np.flatnonzero(kept)[-1]]):
        notes.append(f"skipped {_rows(empty)} with nothing in {'it' if empty == 1 else 'them'}")
    first = cells[int(np.argmax(filled.any(axis=1)))]
    if first.dtype != object or np.median(counts[kept]) < 2:
        return np.flatnonzero(kept)
    lone = [
        row for row in np.flatnonzero(counts == 1) if first[row] and not parse_numeral(first[row])
    ]
    kept[lone] = False
    end = np.flatnonzero(kept)[-1] if kept.any() else len(kept)
    remarks = [row for row in lone if first[row].startswith("#") or (counts[end:row] == 0).any()]
    if remarks:
        notes.append(
            f"skipped {_rows(len(remarks))} of remarks, from row {rows[remarks[0]]}: "
            f"{quote(first[remarks[0]])}"
        )
    return np.setdiff1d(np.flatnonzero(counts), remarks)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
