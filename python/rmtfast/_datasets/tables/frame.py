"""A data frame as a table, with the types that it declares."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..._storage.refusal import quote
from .columns import Column, clean
from .dates import as_days
from .table import Table, require


def is_frame(X: Any) -> bool:
    """Whether X is a pandas, Polars or Arrow table, whose columns have names and types."""
    return hasattr(X, "columns")


def frame_table(frame: Any, first_row: int = 1) -> Table:
    """The columns of a pandas or Polars frame, an Arrow table or a dictionary.

    A list of numbers in each cell, such as an embedding, stays 2-D.
    """
    frame = require("pandas").DataFrame(frame.to_pandas() if hasattr(frame, "to_pandas") else frame)
    if frame.empty:
        raise ValueError("has no rows of data")
    rows = first_row + np.arange(len(frame))
    names = (" ".join(clean(str(label)).split()) for label in frame.columns)
    series = (column for _, column in frame.items())
    return Table([_column(*pair, rows) for pair in zip(names, series, strict=True)])


def _column(name: str, series: Any, rows: np.ndarray) -> Column:
    missing = series.isna().to_numpy()
    if series.dtype.kind in "iuf":
        cells = series.to_numpy(float, na_value=np.nan) if missing.any() else series.to_numpy()
        return Column(name, cells, rows)
    if series.dtype.kind in "mM":
        return Column(name, as_days(series), rows, "dates" if series.dtype.kind == "M" else None)
    if series.dtype.kind == "c":
        raise ValueError(f"column {quote(name)} holds complex numbers; split it into real ones")
    values = series.to_numpy(object)
    sample = values[np.argmin(missing)]
    if isinstance(sample, np.ndarray | list) and np.asarray(sample).dtype.kind in "iuf":
        return Column(name, _vectors(name, values, len(sample), rows), rows)
    is_categorical = series.dtype.name == "category"
    if not is_categorical and all(map(_is_number, values[~missing])):
        return Column(name, np.where(missing, np.nan, values).astype(float), rows)
    texts = ["" if gap else _text(value) for value, gap in zip(values, missing, strict=True)]
    column = Column(name, np.array(texts, object), rows)
    if is_categorical or isinstance(sample, str | bytes):
        column.declared = "categories" if is_categorical else "text"
    return column


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _vectors(name: str, values: np.ndarray, length: int, rows: np.ndarray) -> np.ndarray:
    for row, vector in zip(rows, values, strict=True):
        if np.shape(vector) != (length,):
            raise ValueError(
                f"row {row}, column {quote(name)}: the list is missing, or not of length "
                f"{length} as the first is; correct it or delete the row"
            )
    return np.stack(list(values))


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return clean(value.decode(errors="backslashreplace"))
    # Codes become floats in a frame as soon as one of them is missing.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else clean(str(value))
