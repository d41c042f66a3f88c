"""The sample matrix, in whatever form it came, as the core reads it."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._storage.pickles import VersionedPickle
from ._validation import Floats, as_real

# The names of a frame's columns, if it is one and they are distinct texts.
Columns = tuple[str, ...] | None


class Samples(VersionedPickle):
    """An n×p matrix that the core reads by panels. It refers to its source; a pickle includes it.

    Subclasses compute their entries on demand: they hold picklable fields and override `core`.
    """

    columns: Columns = None

    def core(self) -> _core.Data:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, int]:
        data = self.core()
        return data.rows, data.cols

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.core().to_matrix(), dtype=dtype)

    def select_rows(self, rows: NDArray[np.intp]) -> "Samples":
        """The listed rows, without a copy."""
        return _SelectedRows(self, rows)


class _Dense(Samples):
    def __init__(self, array: NDArray[Any], columns: Columns) -> None:
        self.array, self.columns = array, columns

    def core(self) -> _core.Data:
        return _core.Data.dense(self.array)


class _Sparse(Samples):
    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def core(self) -> _core.Data:
        X = self.matrix
        return _core.Data.sparse(X.shape[0], X.shape[1], X.indptr, X.indices, X.data)

    @property
    def shape(self) -> tuple[int, int]:
        rows, cols = self.matrix.shape
        return int(rows), int(cols)


class _SelectedRows(Samples):
    def __init__(self, samples: Samples, rows: NDArray[np.intp]) -> None:
        self.samples, self.rows = samples, rows

    def core(self) -> _core.Data:
        return self.samples.core().select_rows(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.samples.shape[1]


class Standardised(Samples):
    """(X − centre)/scale, column by column."""

    def __init__(self, samples: Samples, centre: NDArray[Any], scale: NDArray[Any]) -> None:
        self.samples, self.centre, self.scale = samples, centre, scale

    def core(self) -> _core.Data:
        return _core.standardised(self.samples.core(), self.centre, self.scale)

    @property
    def shape(self) -> tuple[int, int]:
        return self.samples.shape


class Absent(Samples):
    """What a pickle keeps of a matrix whose rows it leaves out."""

    def __init__(self, samples: Samples) -> None:
        self._shape, self.columns = samples.shape, samples.columns

    def core(self) -> _core.Data:
        raise rows_not_kept()

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape


def rows_not_kept() -> ValueError:
    return ValueError(
        "this needs the rows of X, which a pickle holds only if the result was computed with "
        "keep_data=True: without them it answers at its best z alone"
    )


def column_names(X: Any) -> Columns:
    names = getattr(X, "column_names" if hasattr(X, "column_names") else "columns", None)
    if names is None or not all(isinstance(name, str) for name in names):
        return None
    return tuple(names) if len(set(names)) == len(names) else None


def column_order(given: Columns, known: Columns, name: str) -> list[int] | None:
    """The place among the `known` columns of each given one, or None to go by position."""
    if given is None or known is None or given == known:
        return None
    places = {column: j for j, column in enumerate(known)}
    if set(given) != set(known):
        missing, unknown = sorted(set(known) - set(given)), sorted(set(given) - set(known))
        faults = [f"lacks {missing[:5]}"] * bool(missing) + [f"has {unknown[:5]}"] * bool(unknown)
        raise ValueError(
            f"{name} must have the columns that were fitted, but {' and '.join(faults)}"
        )
    return [places[column] for column in given]


def _is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def as_samples(X: Any, name: str = "X") -> Samples:
    """Wrap an array of any real type and order, a memory map, a table or a sparse matrix."""
    if isinstance(X, Samples):
        return X
    is_sparse, columns = _is_sparse(X), column_names(X)
    if not is_sparse:
        X = as_real(name, X)
    if X.ndim != 2:
        raise ValueError(
            f"{name} must have 2 dimensions, a row for each sample, but has shape {X.shape}"
        )
    if not is_sparse:
        return _Dense(X, columns)
    X = X.tocsr()
    as_real(name, X.data)
    return _Sparse(X)


def multiply(X: Any, B: Floats) -> Floats:
    """XB in float64, for B of shape (p, ...), with no copy of X whatever its type."""
    columns = B.reshape(len(B), -1)
    product = X @ columns if _is_sparse(X) else _core.multiply(as_samples(X).core(), columns)
    return product.reshape(-1, *B.shape[1:])


def linear_scores(X_new: Any, coef: Floats, intercept: Any, columns: Columns = None) -> Floats:
    """X_new·β + b for β of shape (p, ...), or a refusal. A frame goes by its `columns`."""
    samples = as_samples(X_new, "X_new")
    if (order := column_order(samples.columns, columns, "X_new")) is not None:
        coef = coef[order]
    if samples.shape[1] != len(coef):
        raise ValueError(
            f"X_new must have the {len(coef)} columns of X, but has {samples.shape[1]}"
        )
    scores = multiply(samples, coef) + intercept
    if not np.isfinite(scores).all():
        _core.require_finite_data(samples.core(), "X_new")
    return scores
