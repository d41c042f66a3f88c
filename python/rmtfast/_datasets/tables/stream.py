"""A text table in parts, in bounded memory."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from ..._storage.refusal import quote
from .arff import is_arff, without_comments
from .delimited import check_short_rows, find_layout, named_columns
from .numerals import parse_numeral
from .sniff import TextLayout
from .split import split_cells
from .table import Request, Table, is_blank


def iter_text_tables(
    head: str, rest: Iterator[str], request: Request, batch_size: int, notes: list[str]
) -> Iterator[Table]:
    """A table in parts of about `batch_size` characters, from its first lines and the others.

    A row of empty cells is kept; only empty lines and remarks are not rows.
    """
    if is_arff(head):
        head, rest = without_comments(head), map(without_comments, rest)
    layout = find_layout(head, request, notes)
    lines = chain(io.StringIO(head[layout.offset :]), rest)
    for records in _batches(_records(lines, layout, notes), batch_size):
        rows, texts = zip(*records, strict=True)
        body, part = "".join(texts), replace(layout, first_row=rows[0])
        cells, proven_mark = split_cells(body, part, request, notes)
        filled = ~np.array([is_blank(column) for column in cells])
        check_short_rows(body, part, filled, rows, notes)
        yield named_columns(body, part, cells, filled, np.array(rows), proven_mark)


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
    lone = len(cells) == 1 and not parse_numeral(cells[0])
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
