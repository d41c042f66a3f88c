"""The rows of a file in batches, for a fitted model to predict."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._storage.refusal import naming, one_line
from .dataset import Matrix, Samples
from .encoding import ColumnEncoding
from .parts import PathLike, images_or_same, iter_parts
from .tables.decimals import to_numbers
from .tables.table import Reading, Table

_BATCH_CELLS = 1 << 21


def iter_inputs(
    path: PathLike,
    encoding: ColumnEncoding | None,
    *,
    batch_cells: int = _BATCH_CELLS,
    **options: Any,
) -> Iterator[tuple[Matrix, tuple[str, ...]]]:
    """Yield (X, notes) for every row of a file, in order. No note is given twice.

    Text, Parquet and uncompressed arrays take bounded memory. A target column is ignored.

    encoding: that of the training set. Without one, all of a table's columns must be numbers,
        and are taken in their order.
    batch_cells: about how many values a batch holds.
    options: `decimal`, `header`, `charset` and `sheet`, as `load_dataset` takes them.
    """
    reading = Reading(layouts=encoding.layouts if encoding else (), batch=batch_cells, **options)
    told: set[str] = set()
    path = images_or_same(path, reading.notes)
    with naming(path):
        for place, part in enumerate(iter_parts(path, reading, encoding, with_labels=False)):
            # The first batch settles the mark, so that no two batches are read differently.
            if place == 0 and encoding and isinstance(part, Table) and not reading.decimal:
                reading = replace(reading, decimal=encoding.other_mark(part))
            encoded: Any = _of_table if isinstance(part, Table) else _of_samples
            for X in encoded(part, encoding, reading, batch_cells):
                new = [note for note in map(one_line, reading.notes) if note not in told]
                told.update(new)
                reading.notes.clear()
                yield X, tuple(dict.fromkeys(new))


def _of_table(
    table: Table, encoding: ColumnEncoding | None, reading: Reading, cells: int
) -> Iterator[Matrix]:
    if encoding is None:
        yield _plain_numbers(table, reading)
        return
    # Indicators widen a table, so a dense one is encoded in slices.
    count, width = len(table.rows), sum(feature.width for feature in encoding.features)
    step = count if encoding.is_sparse else max(1, cells // max(1, width))
    for start in range(0, count, step):
        part = table if step >= count else table.take(np.arange(start, min(start + step, count)))
        yield encoding.encode(part, reading.decimal, reading.notes)


def _of_samples(
    samples: Samples, encoding: ColumnEncoding | None, reading: Reading, cells: int
) -> Iterator[Matrix]:
    X = samples.X
    step = max(1, int(cells / max(1, X.size / X.shape[0])))  # A sparse size counts what is stored.
    for start in range(0, X.shape[0], step):
        batch: Any = X[start : start + step]
        if encoding is not None and encoding.indices is None:
            yield encoding.encode_matrix(batch, reading.notes, start + 1)
            continue
        if not np.isfinite(batch if isinstance(batch, np.ndarray) else batch.data).all():
            rows, columns = batch.nonzero()
            first = np.argmin(np.isfinite(batch[rows, columns]))
            row, column = rows[first], columns[first]
            raise ValueError(
                f"must be finite, but X[{start + row}, {column}] is {batch[row, column]}"
            )
        yield batch if encoding is None else encoding.encode_matrix(batch, reading.notes)


def _plain_numbers(table: Table, reading: Reading) -> np.ndarray:
    columns, remedy = table.unpacked(), "since the model was fitted to an array"
    rule = table.rule(columns, reading.decimal)
    X = np.array([to_numbers(column, rule, reading.notes, remedy) for column in columns]).T
    for row, index in np.argwhere(np.isnan(X))[:1]:
        raise columns[index].error(int(row), f"the value is missing; fill it in, {remedy}")
    return X
