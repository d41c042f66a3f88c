"""Delimited rows split into columns of numbers or strings, by pandas."""

import csv
import io
import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from .columns import DECIMAL_COMMA_NOTE, clean
from .numerals import parse_numeral
from .sniff import TextLayout
from .table import UNNAMED, Request, locate, require

_FREE_CELLS = 10**7
# pandas pays for each column, so a wider table of plain numbers is split by NumPy.
_WIDE = 500
# The usual ways to write a missing number. Any other has its column read again, as text.
_GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?"]
_THOUSANDS = {mark: re.compile(rb"[%b][0-9]{3}(?![0-9])" % mark.encode()) for mark in ".,"}


def split_cells(
    text: str, layout: TextLayout, request: Request, notes: list[str]
) -> tuple[list[np.ndarray], str]:
    """Every column: as numbers if they can be read in one way only, else as strings.

    Also the decimal mark that those numbers prove, if any.
    """
    if not text.strip():
        raise ValueError("has a header but no rows of data")
    body, first, header = text.encode(), first_cells(text, layout), layout.header or []
    # One column to spare, for a delimiter at the end of some rows.
    width = max(len(first), len(header)) + 1
    _check_density(body, width)
    commas_in_cells = (b'"' if layout.delimiter == "," else b",") in body
    comma = any("," in cell and parse_numeral(cell) for cell in first)
    mark = request.decimal or ("," if comma else ".")
    cells = _plain_numbers(text, layout) if width > _WIDE and mark == "." else None
    if cells is None:
        options = {"na_values": _GAPS, "decimal": mark, **_exact_floats()}
        try:
            frame = _read_csv(body, layout, width, **options)
        except require("pandas").errors.ParserError as error:
            width = _widest_row(text, layout, width, error)
            frame = _read_csv(body, layout, width, **options)
        cells = [series.to_numpy() for _, series in frame.items()]

    thousands = bool(_THOUSANDS[mark].search(body))
    proven = any(_proves_mark(column, thousands) for column in cells)
    certain = request.decimal or (not commas_in_cells and (proven or not thousands))
    names = [name or UNNAMED.format(index + 1) for index, name in enumerate(header)]
    spelled = layout.nominal.union(locate(names, request.as_text))
    unsettled = [
        position
        for position, column in enumerate(cells)
        if position in spelled
        or column.dtype.kind not in "iuf"
        or not (
            certain
            or column.dtype.kind != "f"
            or _proves_mark(column, thousands)
            or np.isnan(column).all()
        )
    ]
    if unsettled:
        frame = _read_csv(body, layout, width, usecols=unsettled, dtype=object, na_filter=False)
        for position in unsettled:
            cells[position] = np.array([clean(cell) for cell in frame[position].to_numpy()], object)
    if proven and mark == ",":
        notes.append(DECIMAL_COMMA_NOTE)
    return cells, mark if proven else ""


def first_cells(body: str, layout: TextLayout) -> list[str]:
    """The cells of the first row that has any."""
    with suppress(csv.Error):
        for cells in layout.reader(line[0] for line in re.finditer(r".+\n?", body)):
            if any(cells):
                return cells
    return []


def too_many_cells(row: int, layout: TextLayout) -> ValueError:
    return ValueError(
        f"row {row} has more cells than the table has columns; name every column in the header, "
        f"and put a cell that holds {layout.delimiter!r} in quotation marks"
    )


def _plain_numbers(text: str, layout: TextLayout) -> list[np.ndarray] | None:
    """The columns, if every cell is a number that float64 holds and no row is empty."""
    lines = text.removesuffix("\n").split("\n")
    try:
        delimiter = None if layout.delimiter == " " else layout.delimiter
        numbers = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    whole = numbers.shape == (len(lines), len(layout.header or []))
    return list(numbers.T.copy()) if whole and np.abs(numbers).max() < 2**53 else None


def _exact_floats() -> dict[str, str]:
    """Before 3.1, pandas rounds correctly only on request; since, it deprecates the request."""
    version = tuple(map(int, require("pandas").__version__.split(".")[:2]))
    return {"float_precision": "round_trip"} if version < (3, 1) else {}


def _check_density(body: bytes, width: int) -> None:
    """Short rows are padded, so a few wide ones could make a small file fill the memory."""
    rows = body.count(b"\n")
    if rows * width > max(_FREE_CELLS, 1.5 * len(body)):
        raise ValueError(
            f"has {width - 1:,} columns, but most of its {rows:,} rows are empty or far shorter"
        )


def _read_csv(body: bytes, layout: TextLayout, width: int, **options: Any) -> Any:
    pandas = require("pandas")
    with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
        # A first row of full width, dropped again, keeps pandas from guessing an index column.
        frame = pandas.read_csv(
            io.BytesIO(layout.delimiter.join(map(str, range(width))).encode() + b"\n" + body),
            sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
            quotechar=layout.quote,
            escapechar=layout.escape,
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
    widest, number = width, layout.first_row
    with suppress(csv.Error):
        for number, cells in enumerate(layout.reader(io.StringIO(text)), layout.first_row):
            if any(map(clean, cells[width:])):
                raise too_many_cells(number, layout) from error
            widest = max(widest, len(cells))
    if "EOF inside string" in str(error):
        raise ValueError(f"near row {number}: a quotation mark is never closed") from error
    if widest > 4 * width + 100:
        raise ValueError(f"has a row of {widest:,} cells; delete the empty ones") from error
    return widest


def _proves_mark(column: np.ndarray, thousands: bool) -> bool:
    """Whether some value cannot be a whole number with its thousands marked, as 1.250 can.

    thousands: whether the text has three digits after a mark anywhere.
    """
    if column.dtype.kind != "f":
        return False
    values = column[np.isfinite(column)]
    values = np.abs(values[values != np.rint(values)])
    if not thousands:
        return bool(values.size)
    return bool(np.any((values < 1) | (values >= 1000) | (values != values.round(3))))
