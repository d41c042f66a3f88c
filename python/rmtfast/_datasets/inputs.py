"""The rows of a file in batches, for a fitted model to predict."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from .._storage.refusal import naming, one_line
from .arrays import read_samples
from .dataset import Matrix
from .encoding import ColumnEncoding
from .load import check_decimal, images_or_same
from .source import Source, open_source
from .sparse import is_libsvm, read_libsvm
from .tables.columns import to_numbers
from .tables.parquet import iter_parquet_tables
from .tables.stream import iter_text_tables
from .tables.table import Request, Table
from .tables.text import iter_lines

_BATCH_CELLS = 1 << 21
_HEAD_CHARACTERS = 1 << 22


def iter_inputs(
    path: str | os.PathLike[str],
    encoding: ColumnEncoding | None,
    *,
    decimal: str | None = None,
    batch_cells: int = _BATCH_CELLS,
) -> Iterator[tuple[Matrix, tuple[str, ...]]]:
    """Yield (X, notes) for every row of a file, in order. No note is given twice.

    Text, Parquet and uncompressed arrays take bounded memory. A target column is ignored.

    encoding: that of the training set. Without one, all of a table's columns must be numbers,
        and are taken in their order.
    decimal: the file's decimal mark, if it is not the training set's.
    batch_cells: about how many values a batch holds.
    """
    check_decimal(decimal)
    notes: list[str] = []
    told: set[str] = set()
    path = images_or_same(path, notes)
    X = None
    with naming(path):
        for X in _batches(Path(path), encoding, decimal, batch_cells, notes):
            new = tuple(note for note in dict.fromkeys(map(one_line, notes)) if note not in told)
            told.update(new)
            notes.clear()
            yield X, new
        if X is None:
            raise ValueError("has no rows of data")


def _batches(
    path: Path, encoding: ColumnEncoding | None, decimal: str | None, cells: int, notes: list[str]
) -> Iterator[Matrix]:
    if not path.is_dir():
        with open_source(path) as source:
            if source.format == "text":
                yield from _text_batches(source, encoding, decimal, cells, notes)
            elif source.format != "parquet":
                X = read_samples(source, None, False, (), notes).X
                per_row = X.size / X.shape[0]  # of a sparse matrix, the stored values
                step = max(1, int(cells / max(1, per_row)))
                for batch in (X[start : start + step] for start in range(0, X.shape[0], step)):
                    yield batch if encoding is None else encoding.encode_matrix(batch, notes)
            if source.format != "parquet":
                return
    yield from _encoded(iter_parquet_tables(path, cells), encoding, decimal, cells, notes)


def _text_batches(
    source: Source,
    encoding: ColumnEncoding | None,
    decimal: str | None,
    cells: int,
    notes: list[str],
) -> Iterator[Matrix]:
    lines = iter_lines(source, notes)
    head = _take(lines, _HEAD_CHARACTERS)
    if is_libsvm(head) or (encoding is not None and encoding.indices is not None):
        if encoding is None:
            raise ValueError("is in the libsvm format, but the model was fitted to an array")
        lines, number = chain(io.StringIO(head), lines), 1
        while text := _take(lines, cells):
            if (X := read_libsvm(text, encoding, notes, number).X).shape[0]:
                yield X
            number += text.count("\n")
        return
    request = Request(None, decimal) if encoding is None else encoding.request(None, decimal)
    tables = iter_text_tables(head, lines, request, cells, notes)
    yield from _encoded(tables, encoding, decimal, cells, notes)


def _take(lines: Iterator[str], characters: int) -> str:
    """The next whole lines, of about that many characters."""
    taken = []
    while characters > 0 and (line := next(lines, "")):
        taken.append(line)
        characters -= len(line)
    return "".join(taken)


def _encoded(
    tables: Iterator[Table],
    encoding: ColumnEncoding | None,
    decimal: str | None,
    cells: int,
    notes: list[str],
) -> Iterator[Matrix]:
    """One-hot encoding widens a table, so each is encoded in slices."""
    step = max(1, cells // len(encoding.feature_names)) if encoding else 0
    for table in tables:
        if encoding is None:
            yield _plain_numbers(table, decimal, notes)
            continue
        for start in range(0, len(table.columns[0].rows), step):
            columns = [column.select(slice(start, start + step)) for column in table.columns]
            yield encoding.encode(replace(table, columns=columns), decimal, notes)


def _plain_numbers(table: Table, decimal: str | None, notes: list[str]) -> np.ndarray:
    rule, remedy = table.rule(decimal), "since the model was fitted to an array"
    columns = table.unpacked()
    X = np.array([to_numbers(column, rule, notes, remedy) for column in columns]).T
    for row, index in np.argwhere(np.isnan(X))[:1]:
        problem = f"the value is missing; fill it in, {remedy}"
        raise columns[index].error(columns[index].rows[row], problem)
    return X
