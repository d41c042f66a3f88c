"""A ridge problem and the queries that it answers at any z."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import as_samples
from .._result import Versioned, checked_report, per_z
from .._storage.pickles import added
from .._validation import Floats, as_count, as_floats, as_grid, as_scalar, as_weights, encode_labels

_MOST_SCORES = 2**24  # Held at a time, to count errors.


def query_grid(z: ArrayLike) -> tuple[Floats, bool]:
    """z as a vector, and whether it was a scalar. A query has no default grid."""
    if z is None:
        raise ValueError("z must be a number or an array of numbers, but is None")
    return as_grid(z)


def unstack(columns: Floats, count: int, one_output: bool, scalar: bool) -> Any:
    """The core's (..., d·m) as a new (m, ..., d) array, less the axes that the caller had not."""
    values = np.moveaxis(columns.reshape(*columns.shape[:-1], count, -1), -2, 0)
    return per_z(np.array(values[..., 0] if one_output else values, order="C"), scalar)


class RidgeFits(Versioned):
    """Coefficients at any z, from whatever `_fit` solves."""

    one_output: bool

    def _fit(self, z: Floats) -> _core.RidgeFit:
        raise NotImplementedError

    def fit(self, z: ArrayLike) -> tuple[Floats, Any]:
        """The coefficients and the intercept."""
        grid, scalar = query_grid(z)
        fit = self._fit(grid)
        checked_report(fit.report)
        shape = len(grid), self.one_output, scalar
        return unstack(fit.coef, *shape), unstack(fit.intercept, *shape)


class HeldOutFits(RidgeFits):
    """Fits that still have their rows, and so can leave them out."""

    def leave_one_out(self, z: ArrayLike) -> tuple[Any, Any]:
        """The held-out scores, and the leverages (None with groups or a gap)."""
        raise NotImplementedError

    def error_rate(self, z: ArrayLike) -> Any:
        """The weighted share of rows whose held-out scores miss their one-hot target."""
        raise NotImplementedError


class RidgeModel(HeldOutFits):
    """The data, and the core's reduction of them, which is made when first needed."""

    _transient = ("core",)
    _migrations = (added(gap=0),)

    def __init__(
        self,
        X: Any,
        Y: ArrayLike,
        *,
        fit_intercept: bool = False,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        gap: int = 0,
    ) -> None:
        self.X = as_samples(X)
        n = len(self.X)
        self.Y = as_floats("Y", Y, 1, 2).copy()
        self.one_output = self.Y.ndim == 1
        self.fit_intercept = bool(fit_intercept)
        self.weights = as_weights(sample_weight, n)
        self.groups = (
            np.empty(0, np.intp) if groups is None else encode_labels("groups", groups, n)[1]
        )
        self.gap = as_count("gap", gap, 0)
        self._lock_arrays()

    @cached_property
    def core(self) -> _core.Ridge:
        return _core.Ridge(self.X.core(), self.Y, self.fit_intercept, self.weights, self.groups, self.gap)

    @property
    def total_weight(self) -> float:
        """Σw, so that scikit-learn's alpha is `total_weight * z`."""
        return float(self.weights.sum()) if self.weights.size else float(len(self.Y))

    def _fit(self, z: Floats) -> _core.RidgeFit:
        return self.core.fit(z)

    def leave_one_out(self, z: ArrayLike) -> tuple[Floats, Any]:
        grid, scalar = query_grid(z)
        held = self.core.leave_one_out(grid)
        checked_report(held.report)
        scores = unstack(held.scores, len(grid), self.one_output, scalar)
        return scores, None if self.groups.size or self.gap else per_z(held.leverages.T.copy(), scalar)

    def error_rate(self, z: ArrayLike) -> Any:
        grid, scalar = query_grid(z)
        truth, weights = self.Y.argmax(axis=1), self.weights if self.weights.size else None
        runs = np.array_split(grid, min(len(grid), 1 + len(grid) * self.Y.size // _MOST_SCORES))
        wrong = np.vstack([self.leave_one_out(run)[0].argmax(axis=2) != truth for run in runs])
        return per_z(np.average(wrong, axis=1, weights=weights), scalar)

    def smoother(self, X_new: Any, z: float) -> Floats:
        """S, (new rows, n), such that the predictions at `X_new` are S @ Y."""
        return self.core.smoother(as_samples(X_new, "X_new").core(), as_scalar("z", z)).T

    def without(self, rows: NDArray[np.intp]) -> "RidgeModel":
        """The problem with zero weight on these rows, by a downdate. Its z goes with its own Σw."""
        core = self.core.without(rows)
        weights = self.weights.copy() if self.weights.size else np.ones(len(self.Y))
        weights[rows] = 0
        rest = object.__new__(RidgeModel)
        vars(rest).update(vars(self), weights=weights, core=core)
        return rest
