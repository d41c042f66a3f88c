"""CSV and its kin, split by pandas."""

import io
import warnings
from itertools import zip_longest
from typing import Any

import numpy as np

from ..._storage.refusal import quote
from .columns import DECIMAL_COMMA_NOTE, Column, clean
from .numerals import parse_numeral
from .sniff import TextLayout, sniff, split_rows
from .table import UNNAMED, Table, is_blank, require

_FREE_CELLS = 10**7


def read_text_table(text: str, target: str | None, decimal: str | None, notes: list[str]) -> Table:
    """The table's named columns, without its title, empty rows and footnotes."""
    require("pandas")
    # A spreadsheet can trail off in a million rows of bare separators.
    text = text.rstrip("\n\t ,;|") + "\n"
    layout = sniff(text, target)
    if layout.skipped:
        notes.append(
            f"skipped {_rows(len(layout.skipped))} above the table: {quote(layout.skipped[0])}"
        )
    if layout.header is None:
        notes.append("found no header, so the first row is data")
    cells, proven_mark = _split(text, layout, decimal)
    if proven_mark == ",":
        notes.append(DECIMAL_COMMA_NOTE)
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
    return Table(columns, layout.delimiter != ";", proven_mark)


def _split(text: str, layout: TextLayout, decimal: str | None) -> tuple[list[np.ndarray], str]:
    """Every column: as numbers if they can be read in one way only, else as strings.

    Also the decimal mark that those numbers prove, if any.
    """
    body = text[layout.offset :].encode()
    rows = (cells for cells, _ in split_rows(text, layout.offset, layout.delimiter) if any(cells))
    if (first := next(rows, None)) is None:
        raise ValueError("has a header but no rows of data")
    # One column to spare, for a delimiter at the end of some rows.
    width = max(len(first), len(layout.header or [])) + 1
    _check_density(body, width)
    commas_in_cells = (b'"' if layout.delimiter == "," else b",") in body
    mark = decimal or ("," if any("," in cell and parse_numeral(cell) for cell in first) else ".")
    options = {"na_values": [""], "decimal": mark, **_exact_floats()}
    try:
        frame = _read_csv(body, layout, width, **options)
    except require("pandas").errors.ParserError as error:
        width = _widest_row(text, layout, width, error)
        frame = _read_csv(body, layout, width, **options)
    cells = [frame[position].to_numpy() for position in range(width)]
    proofs = [_proves_mark(column) for column in cells]
    certain = decimal or (not commas_in_cells and (any(proofs) or layout.delimiter != ";"))
    unsettled = [
        position
        for position, column in enumerate(cells)
        if column.dtype.kind not in "iuf"
        or not (certain or proofs[position] or column.dtype.kind != "f" or np.isnan(column).all())
    ]
    if unsettled:
        frame = _read_csv(body, layout, width, usecols=unsettled, dtype=object, na_filter=False)
        for position in unsettled:
            cells[position] = np.array([clean(cell) for cell in frame[position].to_numpy()], object)
    return cells, mark if any(proofs) else ""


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


def _proves_mark(column: np.ndarray) -> bool:
    """Whether some value cannot be a whole number with its thousands marked, as 1.250 can."""
    if column.dtype.kind != "f":
        return False
    values = column[np.isfinite(column)]
    values = np.abs(values[values != np.rint(values)])
    return bool(np.any((values < 1) | (values >= 1000) | (values != values.round(3))))


def _data_rows(
    cells: list[np.ndarray], filled: np.ndarray, rows: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The rows that hold data: not empty, no comment, and no footnote below an empty row."""
    counts = filled.sum(axis=0)
    kept = counts > 0
    if not kept.any():
        raise ValueError("has a header but no rows of data")
    if empty := int(np.sum(~kept[: np.flatnonzero(kept)[-1]])):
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
