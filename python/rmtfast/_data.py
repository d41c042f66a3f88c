"""The sample matrix, in whatever form it came, as the core reads it."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._storage.pickles import VersionedPickle
from ._validation import Floats, as_real


class Samples(VersionedPickle):
    """An n×p matrix that the core reads by panels. It refers to its source; a pickle includes it.

    Subclasses compute their entries on demand: they hold picklable fields and override `core`.
    """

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
    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array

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


def _is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def as_samples(X: Any, name: str = "X") -> Samples:
    """Wrap an array of any real type and order, a memory map, a table or a sparse matrix."""
    if isinstance(X, Samples):
        return X
    is_sparse = _is_sparse(X)
    if not is_sparse:
        X = as_real(name, X)
    if X.ndim != 2:
        raise ValueError(
            f"{name} must have 2 dimensions, a row for each sample, but has shape {X.shape}"
        )
    if not is_sparse:
        return _Dense(X)
    X = X.tocsr()
    as_real(name, X.data)
    return _Sparse(X)


def multiply(X: Any, B: Floats) -> Floats:
    """XB in float64, for B of shape (p, ...), with no copy of X whatever its type."""
    columns = B.reshape(len(B), -1)
    product = X @ columns if _is_sparse(X) else _core.multiply(as_samples(X).core(), columns)
    return product.reshape(-1, *B.shape[1:])


def linear_scores(X_new: Any, coef: Floats, intercept: Any) -> Floats:
    """X_new·β + b for β of shape (p, ...), or a refusal."""
    samples = as_samples(X_new, "X_new")
    if samples.shape[1] != len(coef):
        raise ValueError(
            f"X_new must have the {len(coef)} columns of X, but has {samples.shape[1]}"
        )
    scores = multiply(samples, coef) + intercept
    if not np.isfinite(scores).all():
        _core.require_finite_data(samples.core(), "X_new")
    return scores
