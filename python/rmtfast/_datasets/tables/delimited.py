"""CSV and its kin, split by pandas."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..._storage.refusal import quote
from .arff import arff_layout, is_arff, without_comments
from .columns import DECIMAL_COMMA_NOTE, Column, clean
from .numerals import parse_numeral
from .sniff import TextLayout, sniff
from .table import UNNAMED, Request, Table, is_blank, locate, require

_FREE_CELLS = 10**7
# pandas pays for each column, so a wider table of plain numbers is split by NumPy.
_WIDE = 500
_THOUSANDS = {mark: re.compile(rb"[%b][0-9]{3}(?![0-9])" % mark.encode()) for mark in ".,"}


def read_text_table(text: str, request: Request, notes: list[str]) -> Table:
    """The table's named columns, without its title, empty rows and footnotes."""
    # A spreadsheet can trail off in a million rows of bare separators.
    end = text.find("\n", len(text.rstrip("\n\t ,;|")))
    text = text[:end] if end >= 0 else text
    if is_arff(text):
        text = without_comments(text)
    layout = _layout(text, request, notes)
    body = text[layout.offset :] + "\n"
    cells, proven_mark = _split(body, layout, request, notes)
    rows = layout.first_row + np.arange(len(cells[0]))
    filled = ~np.array([is_blank(column) for column in cells])
    kept = _data_rows(cells, filled, rows, notes)
    if body.count("\n") > len(rows):
        notes.append("some quoted cells span several lines; rows are counted as in a spreadsheet")
    _check_short_rows(body, layout, filled[:, kept], rows * np.isin(rows, rows[kept]), notes)
    if len(kept) < len(rows):
        cells, filled, rows = [column[kept] for column in cells], filled[:, kept], rows[kept]
    return _table(body, layout, cells, filled, rows, proven_mark)


def iter_text_tables(
    head: str, rest: Iterator[str], request: Request, batch_size: int, notes: list[str]
) -> Iterator[Table]:
    """A table in parts of about `batch_size` characters, from its first lines and the others.

    A row of empty cells is kept; only empty lines and remarks are not rows.
    """
    if is_arff(head):
        head, rest = without_comments(head), map(without_comments, rest)
    layout = _layout(head, request, notes)
    lines = chain(io.StringIO(head[layout.offset :]), rest)
    for records in _batches(_records(lines, layout, notes), batch_size):
        rows, texts = zip(*records, strict=True)
        body, part = "".join(texts), replace(layout, first_row=rows[0])
        cells, proven_mark = _split(body, part, request, notes)
        filled = ~np.array([is_blank(column) for column in cells])
        _check_short_rows(body, part, filled, rows, notes)
        yield _table(body, part, cells, filled, np.array(rows), proven_mark)


def _layout(text: str, request: Request, notes: list[str]) -> TextLayout:
    require("pandas")
    layout = arff_layout(text) if is_arff(text) else sniff(text, request)
    if layout.skipped:
        notes.append(
            f"skipped {_rows(len(layout.skipped))} above the table: {quote(layout.skipped[0])}"
        )
    if layout.header is not None:
        header = [" ".join(name.split()) for name in layout.header]
        return replace(layout, header=header)
    notes.append("found no header, so the first row is data")
    first = _first_row(text[layout.offset : text.find("\n", layout.offset) + 1 or None], layout)
    widths = len(first), max((index + 1 for index, cell in enumerate(first) if cell), default=0)
    known = [list(names) for width in widths for names in request.layouts if len(names) == width]
    return replace(layout, header=known[0] if known else [""] * len(first))


def _records(
    lines: Iterable[str], layout: TextLayout, notes: list[str]
) -> Iterator[tuple[int, str]]:
    """The number and the text of each row of data."""
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    number, after_gap = layout.first_row, False
    gaps: list[int] = []
    several_columns = len(layout.header or []) > 1
    try:
        for number, cells in enumerate(layout.reader(taking()), layout.first_row):
            text = "".join(taken)
            taken.clear()
            if len(cells) < 2 and not text.strip():
                after_gap = True
                gaps.append(number)
            elif text.startswith("```") or (several_columns and _is_remark(cells, after_gap)):
                notes.append(f"skipped a remark in row {number}: {quote(cells[0])}")
            else:
                if not several_columns:  # there, an empty line is a missing value
                    yield from ((gap, '""\n') for gap in gaps)
                after_gap, gaps = not any(cells), []
                yield number, text
    except csv.Error as error:
        raise ValueError(f"near row {number}: a quotation mark is never closed") from error


def _is_remark(cells: list[str], after_gap: bool) -> bool:
    lone = bool(cells and cells[0]) and not any(cells[1:]) and not parse_numeral(cells[0])
    return lone and (after_gap or cells[0].startswith("#"))


def _batches(records: Iterable[tuple[int, str]], size: int) -> Iterator[list[tuple[int, str]]]:
    batch, length = [], 0
    for record in records:
        batch.append(record)
        length += len(record[1])
        if length >= size:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def _table(
    body: str,
    layout: TextLayout,
    cells: list[np.ndarray],
    filled: np.ndarray,
    rows: np.ndarray,
    proven_mark: str,
) -> Table:
    header = layout.header or []
    if (surplus := filled[len(header) :].any(axis=0)).any():
        raise _too_many_cells(rows[surplus.argmax()], layout)
    quotes_na, used = '"NA"' in body, np.asarray(filled.any(axis=1))
    columns = [
        Column(
            name or UNNAMED.format(index + 1),
            cells[index],
            rows,
            "categories" if index in layout.nominal else None,
            quotes_na,
        )
        for index, name in enumerate(header)
        if name or used[index]
    ]
    return Table(columns, layout.delimiter != ";", proven_mark, last_is_target=bool(layout.escape))


def _check_short_rows(
    body: str, layout: TextLayout, filled: np.ndarray, rows: Iterable[int], notes: list[str]
) -> None:
    """Point out a row that ends early, since it may have lost a cell further left.

    rows: the number of each row of `body`; 0 for one that is not data.
    """
    header = layout.header or []
    width = max((index + 1 for index, name in enumerate(header) if name), default=len(header))
    if filled[width - 1].all():
        return
    with suppress(csv.Error):
        for number, cells in zip(rows, layout.reader(io.StringIO(body)), strict=False):
            if number and len(cells) < width:
                problem = f"row {number} has fewer cells than the table has columns"
                if layout.delimiter == " ":
                    raise ValueError(f"{problem}; between spaces, write a missing value as NA")
                notes.append(f"{problem}; took the last ones for missing")
                return


def _first_row(body: str, layout: TextLayout) -> list[str]:
    """The cells of the first row that has any."""
    with suppress(csv.Error):
        for cells in layout.reader(line[0] for line in re.finditer(r".+\n?", body)):
            if any(cells):
                return cells
    return []


def _split(
    text: str, layout: TextLayout, request: Request, notes: list[str]
) -> tuple[list[np.ndarray], str]:
    """Every column: as numbers if they can be read in one way only, else as strings.

    Also the decimal mark that those numbers prove, if any.
    """
    if not text.strip():
        raise ValueError("has a header but no rows of data")
    body, first, header = text.encode(), _first_row(text, layout), layout.header or []
    # One column to spare, for a delimiter at the end of some rows.
    width = max(len(first), len(header)) + 1
    _check_density(body, width)
    commas_in_cells = (b'"' if layout.delimiter == "," else b",") in body
    comma = any("," in cell and parse_numeral(cell) for cell in first)
    mark = request.decimal or ("," if comma else ".")
    cells = _plain_numbers(text, layout) if width > _WIDE and mark == "." else None
    if cells is None:
        options = {"na_values": [""], "decimal": mark, **_exact_floats()}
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
