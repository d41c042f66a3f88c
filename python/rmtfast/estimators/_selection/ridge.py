"""Ridge scores of rows that the fit has not seen, for many alphas, without refitting."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from ... import _core
from ..._data import as_samples, multiply
from ..._errors import without_accuracy_warnings
from ..._sample.ridge_model import RidgeModel
from ..._sample.ridge_path import RidgeCurve, path_of
from ..._validation import Floats
from .folds import Block, Folds, HeldOutScores, Rows, weighed_folds
from .search import Choice, Rate, choose, on_default_grid, on_given_grid

_NUMBERS_PER_BLOCK = 2**22
# With more folds than this, blocks of the hat matrix cost less than a reduction for each fold.
_MOST_DOWNDATES = 10
# The iterative solver refits so many groups side by side, and unites any more.
_MOST_REFITS = 20
_PER_DECADE = 4
_NARROWEST_KERNEL_SCALE = 1e-4
# Of the scores that probabilities are calibrated on, which are far noisier than this.
_CALIBRATION_TOLERANCE = 1e-5

Model = TypeVar("Model", bound=RidgeModel)


def positive_rows(model: RidgeModel) -> Rows:
    return np.flatnonzero(model.weights) if model.weights.size else np.arange(len(model.Y))


def choose_on_curve(
    curve: RidgeCurve, mse: Floats, grid: Floats | None, total_weight: float, unit: float
) -> Choice:
    """The least of a curve's `mse`, scored as −unit·mse. A default grid gains the refined best."""
    if grid is None:
        alpha, least = curve.best_z * total_weight, curve.best_mse
        grid = np.union1d(curve.z * total_weight, alpha)
    else:
        alpha, least = grid[np.nanargmin(mse)], np.nanmin(mse)
    return Choice(grid, np.array([alpha]), np.array([-unit * least]), [curve.best_z_at_edge])


def by_leave_one_out(
    model: RidgeModel, rate: Rate | None, grid: Floats | None, per_target: bool
) -> Choice:
    """With no `rate`, the score is minus the squared error, which the ridge path has at hand."""
    weight, model.refines = model.total_weight, False  # An estimator takes a grid as it is.
    # scikit-learn's score averages w·e² over the rows, not over their weights.
    unit = weight / len(positive_rows(model))
    if rate is None and not per_target:
        path = path_of(model, None if grid is None else grid / weight)
        return choose_on_curve(path, path.loo_mse, grid, weight, unit / model.Y.shape[1])

    def by_path(alphas: Floats) -> tuple[Floats, Floats]:
        errors = model.errors_by_output(alphas / weight)
        return -unit * errors[..., None], errors

    if grid is not None:
        return on_given_grid(rate or by_path, grid)
    return _on_grid_of_path(model, rate or by_path)


def _on_grid_of_path(model: RidgeModel, rate: Rate) -> Choice:
    path = path_of(model, None)
    alphas = path.z * model.total_weight
    if path.method == "direct":
        return on_default_grid(rate, alphas)
    # Each decade down triples the iterative solver's steps, so the grid gains only half of one.
    alphas = np.r_[alphas[0] / 3, alphas]
    return choose(alphas, *rate(alphas))


def by_folds(model: RidgeModel, rate: Rate, grid: Floats | None) -> Choice:
    if grid is not None:
        return on_given_grid(rate, grid)
    if model.core.method == "iterative":
        return _on_grid_of_path(model, rate)
    # From far below the narrowest column's sum of squares to far above that of all columns.
    # It is the same for whole weights as for repeated rows.
    squares = model.total_weight * _scales(model)
    squares = squares[squares > 0] if squares.any() else np.ones(1)
    decades = min(4 + np.log10(squares.sum() / squares.min()), 32)
    steps = np.arange(-np.ceil(_PER_DECADE * decades - 1e-6), 2 * _PER_DECADE + 1)
    # Its low end may be lost in rounding. That matters only if it wins, and the fit then warns.
    with without_accuracy_warnings():
        return on_default_grid(rate, squares.sum() * 10 ** (steps / _PER_DECADE))


def _scales(model: RidgeModel) -> Floats:
    """Each column's mean square. A kernel has no columns, so a range below its trace stands in."""
    if model.kernel:
        weights = model.weights if model.weights.size else None
        trace = np.average(np.asarray(model.X).diagonal(), weights=weights)
        return np.array([_NARROWEST_KERNEL_SCALE * trace, trace])
    mean, variance = _core.column_moments(model.X.core(), model.weights)
    return variance if model.fit_intercept else variance + mean**2


def trained_on(model: Model, train: Rows) -> Model:
    times = np.bincount(train, minlength=len(model.Y))
    if times.max() <= 1:
        return model.without(np.flatnonzero(times == 0))
    # A bootstrap sample.
    return model.replaced(weights=times * (model.weights if model.weights.size else 1.0))


def _runs(count: int, numbers_per_alpha: int) -> Iterator[slice]:
    length = max(1, _NUMBERS_PER_BLOCK // numbers_per_alpha)
    return (slice(first, first + length) for first in range(0, count, length))


def as_for_new_rows(model: RidgeModel, scores: Floats) -> Floats:
    """A classifier's held-out scores, (alphas, n, d), less what a row's absence does to its class.

    Without `classify`, each column is a label of its own. The correction does not depend on X.
    """
    if model.classify:
        return np.array([model.core.decisions(at_z) for at_z in scores])
    blank, shifts = np.zeros((len(model.Y), 1)), []
    for label in model.Y.T:
        alone = model.replaced(X=as_samples(blank), Y=label[:, None], classify=True, kernel=False)
        shifts.append(alone.core.decisions(blank))
    return scores + np.hstack(shifts)


class HatMatrixScores:
    """Leaves out each row, or each of the model's groups, and reports them in the given folds.

    If it `decides`, a classifier's scores are those that new rows would get.
    """

    def __init__(self, model: RidgeModel, tests: list[Rows], decides: bool = False) -> None:
        self.model, self.tests, self.decides = model, tests, decides

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        for run in _runs(len(alphas), self.model.Y.size):
            scores = self._scores(alphas[run] / self.model.total_weight)
            if self.decides:
                scores = as_for_new_rows(self.model, scores)
            for fold, rows in enumerate(self.tests):
                yield Block(fold, rows, run, scores[:, rows])

    def _scores(self, z: Floats) -> Floats:
        if self.model.keeps_leverages and len(z) == 1:
            return self.model.scores_after_path(z[0], _CALIBRATION_TOLERANCE)[0][None]
        return self.model.leave_one_out(z)[0]


class DowndatedScores:
    """Takes each fold's rows out of the Gram matrix, and solves what is left at every alpha."""

    def __init__(self, model: RidgeModel, trains: list[Rows], tests: list[Rows]) -> None:
        self.model, self.trains, self.tests = model, trains, tests

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        p, d = self.model.X.shape[1], self.model.Y.shape[1]
        for fold, (train, rows) in enumerate(zip(self.trains, self.tests, strict=True)):
            rest, X_test = trained_on(self.model, train), self.model.X.select_rows(rows)
            for run in _runs(len(alphas), d * max(p, len(rows))):
                coef, intercept = rest.fit(alphas[run] / rest.total_weight)
                scores = multiply(X_test, coef.swapaxes(0, 1)) + intercept
                yield Block(fold, rows, run, scores.swapaxes(0, 1), (coef, intercept))


def held_out_scores(
    model: RidgeModel,
    folds: Folds | None,
    scored: Floats,
    need_fits: bool = False,
    decides: bool = False,
) -> HeldOutScores:
    """The cheapest way to score these folds' rows of positive weight in `scored`.

    None is leave-one-out, reported as a single fold.
    """
    if folds is None:
        return HatMatrixScores(model, [np.flatnonzero(scored)], decides)
    trains, tests = map(list, zip(*weighed_folds(folds, scored), strict=True))
    iterative = model.core.method == "iterative"
    as_groups = len(folds) <= _MOST_REFITS if iterative else len(tests) > _MOST_DOWNDATES
    if need_fits or not as_groups or not _is_partition(folds, len(model.Y)):
        return DowndatedScores(model, trains, tests)
    groups = np.empty(len(model.Y), np.intp)
    for fold, (_, test) in enumerate(folds):
        groups[test] = fold
    return HatMatrixScores(model.replaced(groups=groups), tests)


def _is_partition(folds: Folds, n: int) -> bool:
    """Whether each row is tested once, by a fit on all the rows of the other folds."""

    def covers_once(parts: list[Rows]) -> bool:
        return bool((np.bincount(np.concatenate(parts), minlength=n) == 1).all())

    return covers_once([test for _, test in folds]) and all(covers_once([*f]) for f in folds)
