"""Fitting a head under a convex loss, and choosing its regulariser."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import Samples
from .._errors import warn_accuracy
from .._sample.robust_problem import Problem, make_problem
from .._validation import Floats, as_count, as_floats
from ..losses import Loss
from ._base import LinearHead
from ._robust_search import (
    Curve,
    HeldOut,
    Merit,
    by_folds,
    curve_of,
    fit_columns,
    require_convergence,
)
from ._scoring import Rows, make_folds, make_scorer


def positive_grid(name: str, values: ArrayLike | None) -> Floats:
    """The values as a vector, or an empty one for None."""
    if values is None:
        return np.empty(0)
    grid = as_floats(name, values, 0, 1).flatten()
    if grid.size == 0 or not (np.isfinite(grid) & (grid > 0)).all():
        raise ValueError(f"{name} must hold finite numbers above zero, but is {values!r}")
    return grid


@dataclass(frozen=True)
class Choice:
    """`index` is the place of `z` in the grid, or None if it was refined between grid points."""

    curve: Curve
    index: int | None
    z: float
    edge: str | None


class RobustHead(LinearHead):
    fit_intercept: bool
    scoring: Any
    cv: Any
    max_iter: int
    random_state: Any

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        """Store a (p, d) and a (d,) array in scikit-learn's shapes."""
        raise NotImplementedError

    def _problem(self, X: Any, y: NDArray[Any], loss: Loss, weights: Floats | None) -> Problem:
        self._require_flags("fit_intercept")
        return make_problem(
            X,
            y,
            loss,
            fit_intercept=self.fit_intercept,
            sample_weight=1.0 if weights is None else weights,
            max_iterations=as_count("max_iter", self.max_iter),
        )

    def _folds(
        self, X: Any, y: NDArray[Any], groups: ArrayLike | None
    ) -> list[tuple[Rows, Rows]] | None:
        if self.cv is not None:
            return make_folds(self.cv, X, y, groups, hasattr(self, "classes_"), self.random_state)
        if groups is not None:
            raise ValueError("groups need folds: pass cv, as leave-one-out holds out single rows")
        return None

    def _merit(self, problem: Problem, X: Any, y: NDArray[Any]) -> Merit:
        """`scoring`, or by default minus the mean loss."""
        scorer = None if self.scoring is None else make_scorer(self.scoring)

        def merit(part: HeldOut) -> float:
            rows, weights = part.rows, problem.weights[part.rows]
            if scorer is None:
                losses = problem.loss.value(problem.targets[rows], part.scores).sum(axis=1)
                return -float(np.average(losses, weights=weights))
            model: Any = copy.copy(self)
            if callable(self.scoring) and part.coef is not None and part.intercept is not None:
                vars(model).pop("feature_names_in_", None)
                model._set_fit(part.coef, part.intercept)
                held_out = X.select_rows(rows) if isinstance(X, Samples) else X[rows]
                return scorer(model, held_out, y[rows], weights)
            # The scorer's X is the held-out scores themselves.
            model._scores = lambda scores: scores
            is_regression = problem.classes is None
            return scorer(
                model, part.scores[:, 0] if is_regression else part.scores, y[rows], weights
            )

        return merit

    def _fit_path(
        self, problem: Problem, z: Floats, folds: list[tuple[Rows, Rows]] | None, merit: Merit
    ) -> Choice:
        """Choose from z, or from the default grid if it is empty, and fit all rows there."""
        if folds is None:
            return self._fit_by_leave_one_out(problem, z, merit)
        curve = by_folds(problem, z, folds, merit)
        coef, intercept, _, self.n_iter_ = fit_columns(problem, curve.z[[curve.best]])
        self.scores_, self.best_score_ = curve.merits.T, float(curve.merits[curve.best].mean())
        self._set_fit(coef[0], intercept[0])
        return Choice(curve, curve.best, curve.z[curve.best], curve.edge)

    def _fit_by_leave_one_out(self, problem: Problem, z: Floats, merit: Merit) -> Choice:
        X, loss = problem.X.core(), problem.loss.core()
        path = _core.robust_path(X, problem.targets, loss, z, problem.options())
        require_convergence(path.report)
        fits, rows = path.fits, np.flatnonzero(problem.weights)
        held_out = [[HeldOut(rows, fit.alo_scores[rows])] for fit in fits]
        curve = curve_of(np.array([fit.z for fit in fits]), held_out, merit)
        refined = z.size == 0 and self.scoring is None
        fit = path.best if refined else fits[curve.best]
        warn_accuracy(fit.report.warnings)
        self.n_iter_, self.scores_ = path.report.iterations, curve.merits.T
        self.best_score_ = -fit.alo_loss if refined else float(curve.merits[curve.best, 0])
        self._set_fit(np.array(fit.coef), np.array(fit.intercept))
        edge = curve.edge if path.edge or not refined else None
        return Choice(curve, None if refined else curve.best, fit.z, edge)


def warn_of_edge(name: str, value: float, edge: str | None) -> None:
    if edge is not None:
        warn_accuracy(
            f"the best {name}, {value:.3g}, is at the {edge} end of the grid, and the score still "
            f"improves there: widen {name}s"
        )
