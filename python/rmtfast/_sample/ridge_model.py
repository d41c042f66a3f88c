"""A ridge problem and the queries that it answers at any z."""

import copy
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import Columns, as_samples
from .._errors import ConvergenceError, warn_accuracy, without_accuracy_warnings
from .._fingerprint import Fingerprint
from .._result import Versioned, checked_report, per_z
from .._storage.pickles import added
from .._targets import class_indices
from .._validation import (
    Floats,
    as_count,
    as_factors,
    as_floats,
    as_grid,
    as_groups,
    as_scalar,
    as_weights,
)

_MOST_SCORES = 2**24  # Held at a time, to count errors.

Answer = TypeVar("Answer", _core.RidgeCurve, _core.RidgeFit, _core.LeaveOneOut)


def query_grid(z: ArrayLike) -> tuple[Floats, bool]:
    """z as a vector, and whether it was a scalar. A query has no default grid."""
    if z is None:
        raise ValueError("z must be a number or an array of numbers, but is None")
    return as_grid(z)


def unstack(columns: Floats, count: int, one_output: bool, scalar: bool) -> Any:
    """The core's (..., d·m) as a new (m, ..., d) array, less the axes that the caller had not."""
    values = np.moveaxis(columns.reshape(*columns.shape[:-1], count, -1), -2, 0)
    return per_z(np.array(values[..., 0] if one_output else values, order="C"), scalar)


def _solved(answer: Answer) -> Answer:
    """Refuses what the iterative solver could not reach."""
    if not answer.report.converged:
        raise ConvergenceError(answer.report.message)
    return answer


class RidgeFits(Versioned):
    """Coefficients at any z, from whatever `_fit` solves."""

    one_output: bool
    # Whether a pickle of a path holds these fits as they are, and not only their answers.
    keep_data = True

    @property
    def columns(self) -> Columns:
        return None

    def _fit(self, z: Floats) -> _core.RidgeFit:
        raise NotImplementedError

    def fit(self, z: ArrayLike) -> tuple[Floats, Any]:
        """The coefficients and the intercept."""
        grid, scalar = query_grid(z)
        fit = self._fit(grid)
        checked_report(fit.report)
        shape = len(grid), self.one_output, scalar
        return unstack(fit.coef, *shape), unstack(fit.intercept, *shape)

    def fit_each(self, z: ArrayLike) -> tuple[Floats, Any]:
        """The same with output c at z[c]."""
        grid = query_grid(z)[0]
        distinct, place = np.unique(grid, return_inverse=True)
        coef, intercept = self.fit(distinct)
        outputs = np.arange(len(self.z_by_output(z, intercept[0].size)))
        if self.one_output:
            return coef[0], intercept[0]
        return coef[place, :, outputs].T, intercept[place, outputs]

    @staticmethod
    def z_by_output(z: ArrayLike, outputs: int) -> Floats:
        grid = query_grid(z)[0]
        if len(grid) != outputs:
            raise ValueError(
                f"z must have one value for each of the {outputs} outputs, but has {len(grid)}"
            )
        return grid


class HeldOutFits(RidgeFits):
    """Fits that still have their rows, and so can leave them out."""

    def leave_one_out(self, z: ArrayLike) -> tuple[Any, Any]:
        """The held-out scores, and the leverages (None with groups, a gap or probes)."""
        raise NotImplementedError

    def leave_each_out(self, z: ArrayLike) -> Floats:
        """The held-out scores with output c at z[c]."""
        raise ValueError("per_output scores need the rows in this process: use rmtfast.ridge_path")

    def decisions(self, z: float) -> Floats:
        """A classifier's held-out scores as new rows would get them."""
        raise NotImplementedError

    def error_rate(self, z: ArrayLike) -> Any:
        raise NotImplementedError

    def labels_and_weights(self) -> tuple[NDArray[np.intp], Floats]:
        raise NotImplementedError

    @property
    def has_few_scores(self) -> bool:
        """Whether the held-out scores at one z are an array that is small enough to store."""
        return False


class RidgeModel(HeldOutFits):
    """The data, and the core's reduction of them, which is made when first needed."""

    # Whether a path leaves its leverages with the core, for `scores_after_path` and a forecast.
    keeps_leverages = False
    # Whether a path looks for the minimum between the points of a given grid.
    refines = True

    _transient = ("core", "keeps_leverages")
    _migrations = (
        added(gap=0),
        added(kernel=False, factors=np.empty(0), fingerprint=None),
        added(classify=False),
        added(method="direct"),
    )

    def __init__(
        self,
        X: Any,
        Y: ArrayLike,
        *,
        fit_intercept: bool = True,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        gap: int = 0,
        kernel: str | None = None,
        penalty_factors: ArrayLike | None = None,
        classify: bool = False,
        method: str = "auto",
        keep_data: bool = False,
    ) -> None:
        self.X, self.keep_data = as_samples(X), bool(keep_data)
        n = len(self.X)
        self.Y = self._own_targets(Y)
        self.one_output = self.Y.ndim == 1
        self.fit_intercept = bool(fit_intercept)
        self.weights = as_weights(sample_weight, n)
        self.groups, self.classify = as_groups(groups, n), classify
        self.gap = as_count("gap", gap, 0)
        if not (kernel is None or (isinstance(kernel, str) and kernel == "precomputed")):
            raise ValueError(
                f"kernel must be None or 'precomputed', but is {kernel!r}: pass the kernel matrix "
                "as X, or use estimators.KernelRidgeCV"
            )
        self.kernel = kernel is not None
        self.factors, self.method = as_factors(penalty_factors), method
        self.fingerprint: Fingerprint | None = None
        self._lock_arrays()

    @property
    def columns(self) -> Columns:
        return self.X.columns

    @property
    def has_few_scores(self) -> bool:
        return self.Y.size <= _MOST_SCORES

    def _check_scores(self, report: _core.Report) -> None:
        """A path that watches X has already said what is wrong at every z."""
        with without_accuracy_warnings():
            doubts = checked_report(report).doubts
        warn_accuracy(doubt for doubt in doubts if not (self.fingerprint and np.isnan(doubt.z)))

    def _own_targets(self, Y: Any) -> NDArray[Any]:
        return as_floats("Y", Y, 1, 2).copy()

    def _core_targets(self) -> NDArray[Any]:
        return self.Y

    def watch(self) -> None:
        """From now on, refuse any query that would read a changed X."""
        self.fingerprint = Fingerprint(self.X)

    def require_unchanged(self) -> None:
        if self.fingerprint is not None:
            self.fingerprint.require_unchanged(self.X)

    @cached_property
    def core(self) -> _core.Ridge:
        self.require_unchanged()
        options = self.fit_intercept, self.weights, self.groups, self.gap, self.kernel, self.factors
        return _core.Ridge(
            self.X.core(), self._core_targets(), *options, self.classify, self.method
        )

    @property
    def total_weight(self) -> float:
        """Σw, so that scikit-learn's alpha is `total_weight * z`."""
        return float(self.weights.sum()) if self.weights.size else float(len(self.Y))

    def curve(self, z: Floats) -> _core.RidgeCurve:
        """The path on a grid, or on the default one if z is empty."""
        curve = _solved(self.core.path(z, self.keeps_leverages, self.refines))
        if curve.method == "direct":  # So that a copy does not start anew with the other solver.
            self.method = "direct"
        return curve

    def errors_by_output(self, z: Floats) -> Floats:
        """The held-out MSE, (z, d)."""
        curve = self.curve(z)
        checked_report(curve.report)
        return np.array(curve.loo_mse_by_output)

    def _fit(self, z: Floats, each: bool = False) -> _core.RidgeFit:
        core = self.core
        reductions = core.reductions
        try:
            return _solved(core.fit_each(z) if each else core.fit(z))
        finally:
            # On the p×p side a fit in doubles reads X only to make a better reduction.
            if self.fingerprint and (core.fit_reads_rows or core.reductions > reductions):
                self._keep_core_if_unchanged()

    def _keep_core_if_unchanged(self) -> None:
        try:
            self.require_unchanged()
        except ValueError:
            vars(self).pop("core", None)  # Its reduction may be of the changed X.
            raise

    def fit_each(self, z: ArrayLike) -> tuple[Floats, Any]:
        fit = self._fit(query_grid(z)[0], each=True)
        checked_report(fit.report)
        shape = 1, self.one_output, True
        return unstack(fit.coef, *shape), unstack(fit.intercept, *shape)

    def leave_one_out(self, z: ArrayLike) -> tuple[Floats, Any]:
        grid, scalar = query_grid(z)
        self.require_unchanged()
        held = _solved(self.core.leave_one_out(grid))
        self._check_scores(held.report)
        scores = unstack(held.scores, len(grid), self.one_output, scalar)
        return scores, per_z(held.leverages.T.copy(), scalar) if held.leverages.size else None

    def scores_after_path(self, z: float, tolerance: float = 0.0) -> tuple[Floats, Any]:
        """`leave_one_out`, from the path's own leverages if it kept them and they are as accurate.

        A `tolerance`, relative to the spread of Y, accepts larger errors than the path allows.
        """
        self.require_unchanged()
        held = _solved(self.core.leave_one_out_after_path(z, tolerance))
        self._check_scores(held.report)
        leverages = held.leverages[:, 0].copy() if held.leverages.size else None
        return unstack(held.scores, 1, self.one_output, True), leverages

    def leave_each_out(self, z: ArrayLike) -> Floats:
        Y = self.Y.reshape(len(self.Y), -1)
        each, scores = self.z_by_output(z, Y.shape[1]), np.empty(Y.shape)
        if each.min() == each.max():
            return self.leave_one_out(each[0])[0]
        self.require_unchanged()
        part: RidgeModel = self
        for value in np.unique(each):
            part = part.with_targets(Y[:, each == value])
            scores[:, each == value] = part.leave_one_out(value)[0]
        return scores

    def decisions(self, z: float) -> Floats:
        return self.core.decisions(self.scores_after_path(z)[0])

    def labels_and_weights(self) -> tuple[NDArray[np.intp], Floats]:
        return class_indices(self.Y), self.weights

    def error_rate(self, z: ArrayLike) -> Any:
        grid, scalar = query_grid(z)
        runs = np.array_split(grid, min(len(grid), 1 + len(grid) * self.Y.size // _MOST_SCORES))
        rates = [self.core.error_rate(held) for run in runs for held in self.leave_one_out(run)[0]]
        return per_z(np.array(rates), scalar)

    def smoother(self, X_new: Any, z: float) -> Floats:
        """S, (new rows, n), such that the predictions at `X_new` are S @ Y."""
        S, report = self.core.smoother(as_samples(X_new, "X_new").core(), as_scalar("z", z))
        checked_report(report)
        return S.T

    def without(self, rows: NDArray[np.intp]) -> Self:
        """The problem with zero weight on these rows, by a downdate. Its z goes with its own Σw."""
        weights = self.weights.copy() if self.weights.size else np.ones(len(self.Y))
        weights[rows] = 0
        rest = self.replaced(weights=weights)
        rest.core = self.core.without(rows)
        return rest

    def with_targets(self, Y: NDArray[Any]) -> "RidgeModel":
        """The problem with other targets, (n, d), on the same reduction. It does not watch X."""
        other = object.__new__(RidgeModel)
        core = self.core.with_targets(Y)
        vars(other).update(
            vars(self), Y=Y, one_output=False, core=core, fingerprint=None, classify=False
        )
        return other

    def replaced(self, **fields: Any) -> Self:
        """The problem with other fields, such as `weights` or `groups`, and no reduction yet."""
        other = copy.copy(self)
        vars(other).update(fields)
        return other
