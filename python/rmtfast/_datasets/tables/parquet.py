"""Parquet, read by pandas through Arrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import numpy as np

from ..._storage.refusal import check_expansion, quote
from ..source import Source
from .columns import Column, clean
from .table import Table, require


def read_parquet_table(source: Source, notes: list[str]) -> Table:
    """The file's columns. A list of numbers in each cell, such as an embedding, stays 2-D."""
    pandas, parquet = map(require, ("pandas", "pyarrow.parquet"))
    stream = source.seekable()
    with _as_damage():
        file = parquet.ParquetFile(stream)
        claimed = _least_bytes(file.metadata)
    check_expansion(claimed, source.size)
    with _as_damage():
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    if frame.empty:
        raise ValueError("has no rows of data")
    if not isinstance(frame.index, pandas.RangeIndex):
        notes.append("left out the index that pandas saved with the table")
    rows = 1 + np.arange(len(frame))
    columns = []
    for label, series in frame.items():
        name = " ".join(clean(str(label)).split())
        columns.append(Column(name, _cells(name, series), rows))
    return Table(columns)


@contextmanager
def _as_damage() -> Iterator[None]:
    """pandas rebuilds its types from unchecked JSON in the file, so any error can come of it."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"is a truncated or damaged Parquet file ({error})") from error


def _least_bytes(metadata: Any) -> int:
    """What the footer claims: the pages once decompressed, and a byte or more for each value."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    claimed = sum(max(chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
    return max(claimed, metadata.num_rows * metadata.num_columns)


def _cells(name: str, series: Any) -> np.ndarray:
    missing = series.isna().to_numpy()
    if series.dtype.kind in "iuf":
        return series.to_numpy(float, na_value=np.nan) if missing.any() else series.to_numpy()
    values = series.to_numpy(object)
    sample = values[np.argmin(missing)]
    if isinstance(sample, Decimal | float):
        return np.where(missing, np.nan, values).astype(float)
    if isinstance(sample, np.ndarray) and sample.dtype.kind in "iuf":
        for row, vector in enumerate(values, 1):
            if np.shape(vector) != sample.shape:
                raise ValueError(
                    f"row {row}, column {quote(name)}: the list is missing, or not of length "
                    f"{len(sample)} as the first is; correct it or delete the row"
                )
        return np.stack(values)
    return np.array(
        ["" if gap else _text(value) for value, gap in zip(values, missing, strict=True)], object
    )


def _text(value: object) -> str:
    return clean(
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    )
