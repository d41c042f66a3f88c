"""Held-out scores of a convex loss over a grid of z, by approximate leave-one-out or by folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._errors import ConvergenceError, warn_accuracy
from .._sample.robust_problem import Problem
from .._validation import Floats
from ._scoring import Rows
from ._widening import widened

# The score of a class that a training fold lacks. Its probability is then 1e-13.
_ABSENT = 30.0
# The default grid grows by two decades at a time, at most so often.
_GROWTH, _MOST_GROWTHS = 10 ** (np.arange(1, 7) / 3), 4


@dataclass(frozen=True)
class HeldOut:
    """The (len(rows), d) scores of some rows. A fold also has the fit that gave them."""

    rows: Rows
    scores: Floats
    coef: Floats | None = None
    intercept: Floats | None = None


@dataclass(frozen=True)
class Curve:
    """For each z, what each fold held out, and its merit: (len(z), folds), greater is better."""

    z: Floats
    held_out: list[list[HeldOut]]
    merits: Floats

    @property
    def best(self) -> int:
        """Of equally good z, the largest."""
        mean = self.merits.mean(axis=1)
        if np.isnan(mean).all():
            raise ValueError("scoring must give a number, but gives NaN on the whole grid")
        return int(np.where(mean == np.nanmax(mean), self.z, 0).argmax())

    @property
    def edge(self) -> str | None:
        """The end of the grid, "lower" or "upper" in z, at which the merit still rises."""
        z, first = np.unique(self.z, return_index=True)
        mean = self.merits.mean(axis=1)[first]
        if len(z) < 2 or self.z[self.best] not in (z[0], z[-1]):
            return None
        lower = self.z[self.best] == z[0]
        top, inner = mean[:2] if lower else mean[:-3:-1]
        spread = top - mean[np.isfinite(mean)].min(initial=top)
        rises = top - inner > max(1e-4 * min(abs(top), spread), 1e-6 * spread, 1e-14 * abs(top))
        return ("lower" if lower else "upper") if rises else None


Merit = Callable[[HeldOut], float]


def curve_of(z: Floats, held_out: list[list[HeldOut]], merit: Merit) -> Curve:
    return Curve(z, held_out, np.array([[merit(fold) for fold in folds] for folds in held_out]))


def require_convergence(report: _core.Report) -> None:
    if not report.converged:
        raise ConvergenceError(f"{report.message}, and a larger max_iter may help")


def fit_columns(problem: Problem, z: Floats) -> tuple[Floats, Floats, Floats, int]:
    """Coefficients (z, p, d), intercepts (z, d), scores (z, n, d), and the Newton steps taken."""
    (n, p), d = problem.X.shape, problem.targets.shape[1]
    coef, intercept = np.zeros((len(z), p, d)), np.zeros((len(z), d))
    scores, steps = np.zeros((len(z), n, d)), 0
    for j, y in enumerate(problem.targets.T):
        seen = y[problem.weights > 0]
        if problem.loss.is_margin and problem.fit_intercept and seen.min() == seen.max():
            intercept[:, j] = scores[:, :, j] = _ABSENT * seen[0]
            continue
        fits = _core.robust_fits(problem.X.core(), y, problem.loss.core(), z, problem.options())
        require_convergence(fits.report)
        warn_accuracy(fits.report.warnings)
        steps += fits.report.iterations
        coef[..., j], intercept[:, j], scores[..., j] = fits.coef.T, fits.intercept, fits.scores.T
    return coef, intercept, scores, steps


def by_folds(problem: Problem, z: Floats, folds: list[tuple[Rows, Rows]], merit: Merit) -> Curve:
    """An empty z is the default grid, extended while its best point is at an end."""
    if z.size:
        return curve_of(z, _hold_out(problem, z, folds), merit)
    z = _core.robust_grid(problem.X.core(), problem.targets, problem.loss.core(), problem.options())

    def evaluate(z: Floats) -> list[tuple[list[HeldOut], Floats]]:
        curve = by_folds(problem, z, folds, merit)
        return list(zip(curve.held_out, curve.merits, strict=True))

    def joined(z: Floats, found: list[tuple[list[HeldOut], Floats]]) -> Curve:
        return Curve(z, [held for held, _ in found], np.array([merits for _, merits in found]))

    return joined(
        *widened(z, evaluate, lambda *so_far: [joined(*so_far).edge], _GROWTH, _MOST_GROWTHS)
    )


def _hold_out(problem: Problem, z: Floats, folds: list[tuple[Rows, Rows]]) -> list[list[HeldOut]]:
    """A fold gives its test rows no weight, and keeps z·Σw as it was."""
    weights = problem.weights
    held_out: list[list[Any]] = [[] for _ in z]
    for number, (train, test) in enumerate(folds):
        kept = weights * np.bincount(train, minlength=len(weights))
        if not kept.any():
            raise ValueError(f"cv must leave weight to train on, but split {number} has none")
        if (test := test[weights[test] > 0]).size == 0:
            continue
        fold = replace(problem, weights=kept)
        coef, intercept, scores, _ = fit_columns(fold, z * (weights.sum() / kept.sum()))
        for k, results in enumerate(held_out):
            results.append(HeldOut(test, scores[k, test], coef[k], intercept[k]))
    if not held_out[0]:
        raise ValueError("cv must hold out some row of positive weight, but holds out none")
    return held_out
