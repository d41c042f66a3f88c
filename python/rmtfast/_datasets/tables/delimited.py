"""CSV and its kin: which rows are data, and what the columns are called."""

import csv
import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._storage.refusal import quote
from .arff import arff_layout, is_arff, without_comments
from .columns import Column
from .numerals import parse_numeral
from .sniff import TextLayout, sniff
from .split import first_cells, split_cells, too_many_cells
from .table import UNNAMED, Request, Table, is_blank, require


def read_text_table(text: str, request: Request, notes: list[str]) -> Table:
    """The table's named columns, without its title, empty rows and footnotes."""
    # A spreadsheet can trail off in a million rows of bare separators.
    end = text.find("\n", len(text.rstrip("\n\t ,;|")))
    text = text[:end] if end >= 0 else text
    if is_arff(text):
        text = without_comments(text)
    layout = find_layout(text, request, notes)
    body = text[layout.offset :] + "\n"
    cells, proven_mark = split_cells(body, layout, request, notes)
    rows = layout.first_row + np.arange(len(cells[0]))
    filled = ~np.array([is_blank(column) for column in cells])
    kept = _data_rows(cells, filled, rows, notes)
    if body.count("\n") > len(rows):
        notes.append("some quoted cells span several lines; rows are counted as in a spreadsheet")
    check_short_rows(body, layout, filled[:, kept], rows * np.isin(rows, rows[kept]), notes)
    if len(kept) < len(rows):
        cells, filled, rows = [column[kept] for column in cells], filled[:, kept], rows[kept]
    return named_columns(body, layout, cells, filled, rows, proven_mark)


def find_layout(text: str, request: Request, notes: list[str]) -> TextLayout:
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
    first = first_cells(text[layout.offset : text.find("\n", layout.offset) + 1 or None], layout)
    widths = len(first), max((index + 1 for index, cell in enumerate(first) if cell), default=0)
    known = [list(names) for width in widths for names in request.layouts if len(names) == width]
    return replace(layout, header=known[0] if known else [""] * len(first))


def named_columns(
    body: str,
    layout: TextLayout,
    cells: list[np.ndarray],
    filled: np.ndarray,
    rows: np.ndarray,
    proven_mark: str,
) -> Table:
    header = layout.header or []
    if (surplus := filled[len(header) :].any(axis=0)).any():
        raise too_many_cells(rows[surplus.argmax()], layout)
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
    return Table(columns, layout.delimiter != ";", proven_mark, layout.last_is_target)


def check_short_rows(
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
