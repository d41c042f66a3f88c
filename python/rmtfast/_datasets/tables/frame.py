"""A pandas, Polars or Arrow frame as a table, with the types that it declares, through Narwhals."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..._storage.refusal import quote
from .columns import Column, clean, spell
from .dates import as_days
from .table import Table, require


def is_frame(X: Any) -> bool:
    """Whether X is a pandas, Polars or Arrow table, whose columns have names and types."""
    return hasattr(X, "columns")


def frame_table(frame: Any, first_row: int = 1) -> Table:
    """The columns of a frame or of a dictionary."""
    if hasattr(frame, "items"):
        pairs = list(frame.items())
    elif hasattr(frame, "get_columns"):
        pairs = [(series.name, series) for series in frame.get_columns()]
    elif hasattr(frame, "__arrow_c_stream__"):
        table = require("pyarrow").table(frame)
        pairs = list(zip(table.column_names, table.columns, strict=True))
    else:
        raise ValueError(f"a {type(frame).__name__} is no pandas, Polars or Arrow table in memory")
    if isinstance(frame, Mapping):
        pairs = [(name, np.fromiter(cells, object)) for name, cells in pairs]
    return table_of(pairs, first_row)


def table_of(pairs: list[tuple[Any, Any]], first_row: int) -> Table:
    """A table of (name, series or array) pairs. A list in each cell makes a 2-D column."""
    if not pairs or not len(pairs[0][1]):
        raise ValueError("has no rows of data")
    rows = first_row + np.arange(len(pairs[0][1]))
    return Table(
        [_column(" ".join(clean(str(name)).split()), rows, cells) for name, cells in pairs]
    )


def _column(name: str, rows: np.ndarray, cells: Any) -> Column:
    dtype = getattr(cells, "dtype", None)
    kind = dtype.kind if isinstance(dtype, np.dtype) else None
    if kind == "c":
        raise ValueError(f"column {quote(name)} holds complex numbers; split it into real ones")
    if kind in ("b", "i", "u", "f"):
        return Column(name, rows, values=np.asarray(cells))
    if kind in ("m", "M"):
        days = as_days(np.asarray(cells))
        return Column(name, rows, values=days, declared="dates" if kind == "M" else None)
    if isinstance(cells, np.ndarray):
        return _of_objects(name, rows, cells.tolist())

    import narwhals

    series = narwhals.from_native(cells, series_only=True)
    missing, dtype = series.is_null().to_numpy(), series.dtype
    if dtype.is_float() or (
        (dtype.is_integer() or dtype == narwhals.Boolean) and not missing.any()
    ):
        return _column(name, rows, np.asarray(series.to_numpy()))
    if dtype in (narwhals.Datetime, narwhals.Date):
        stamps = series.dt.timestamp("us").fill_null(0).to_numpy().astype(np.int64)
        days = np.where(missing, np.nan, as_days(stamps.view("M8[us]")))
        return Column(name, rows, values=days, declared="dates")
    if dtype == narwhals.Duration:
        return _column(name, rows, np.asarray(series.to_numpy(), "m8[us]"))
    is_list = dtype in (narwhals.List, narwhals.Array)
    listed = series.to_numpy() if is_list else series.to_list()
    values = [None if gap else value for value, gap in zip(listed, missing, strict=True)]
    if dtype in (narwhals.Categorical, narwhals.Enum):
        return Column(name, rows, _strings(values), declared="categories", literal=True)
    return _of_objects(name, rows, values)


def _of_objects(name: str, rows: np.ndarray, values: list[Any]) -> Column:
    present = [value for value in values if value is not None]
    first = present[0] if present else None
    if isinstance(first, np.ndarray | list | tuple) and np.asarray(first).dtype.kind in "iuf":
        for row, vector in zip(rows, values, strict=True):
            if np.shape(vector) != (len(first),):
                raise ValueError(
                    f"row {row}, column {quote(name)}: the list is missing, or not of length "
                    f"{len(first)} as the first is; correct it or delete the row"
                )
        stacked = np.stack(values)
        return Column(
            name, rows, values=stacked.astype(float) if stacked.dtype == object else stacked
        )
    if all(map(_is_number, present)):
        return Column(name, rows, values=np.array(values, float))
    is_string = isinstance(first, str | bytes)
    return Column(name, rows, _strings(values), declared="strings" if is_string else None)


def _is_number(value: object) -> bool:
    """True is kept as it is written, and so is a whole number that float64 would round."""
    if isinstance(value, Integral):
        return not isinstance(value, bool) and abs(int(value)) <= 2**53
    return isinstance(value, Real | Decimal)


def _strings(values: list[Any]) -> np.ndarray:
    return np.array([value if type(value) is str else spell(value) for value in values], object)
