"""Ridge scores of rows that the fit has not seen, for many alphas, without refitting."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._sample.ridge_model import RidgeModel
from .._validation import Floats
from ._base import multiply
from ._scoring import Rows

_NUMBERS_PER_BLOCK = 2**22
# With more folds than this, blocks of the hat matrix cost less than a reduction for each fold.
_MOST_DOWNDATES = 10


class Block(NamedTuple):
    """One fold's scores at a run of the alphas. Rows of zero weight are left out."""

    fold: int
    rows: Rows
    alphas: slice
    scores: Floats  # (alphas, rows, d)
    fits: tuple[Floats, Floats] | None = None  # (alphas, p, d) and (alphas, d)


def positive_rows(model: RidgeModel, rows: Rows | None = None) -> Rows:
    """Those of `rows`, or of all rows, whose weight is not zero."""
    rows = np.arange(len(model.Y)) if rows is None else rows
    return rows[model.weights[rows] > 0] if model.weights.size else rows


def _runs(count: int, numbers_per_alpha: int) -> Iterator[slice]:
    length = max(1, _NUMBERS_PER_BLOCK // numbers_per_alpha)
    return (slice(first, first + length) for first in range(0, count, length))


class HatMatrixScores:
    """Leaves out each row, or each of the model's groups, and reports them in the given folds."""

    def __init__(self, model: RidgeModel, tests: list[Rows]) -> None:
        self.model, self.tests = model, tests

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        for run in _runs(len(alphas), self.model.Y.size):
            scores, _ = self.model.leave_one_out(alphas[run] / self.model.total_weight)
            for fold, rows in enumerate(self.tests):
                yield Block(fold, rows, run, scores[:, rows])


class DowndatedScores:
    """Takes each fold's rows out of the Gram matrix, and solves what is left at every alpha."""

    def __init__(self, model: RidgeModel, trains: list[Rows], tests: list[Rows]) -> None:
        self.model, self.trains, self.tests = model, trains, tests

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        p, d = self.model.X.shape[1], self.model.Y.shape[1]
        for fold, (train, rows) in enumerate(zip(self.trains, self.tests, strict=True)):
            rest, X_test = self._trained_on(train), self.model.X.select_rows(rows)
            for run in _runs(len(alphas), d * max(p, len(rows))):
                coef, intercept = rest.fit(alphas[run] / rest.total_weight)
                scores = multiply(X_test, coef.swapaxes(0, 1)) + intercept
                yield Block(fold, rows, run, scores.swapaxes(0, 1), (coef, intercept))

    def _trained_on(self, train: Rows) -> RidgeModel:
        model = self.model
        times = np.bincount(train, minlength=len(model.Y))
        if times.max() <= 1:
            return model.without(np.flatnonzero(times == 0))
        weights = times * model.weights if model.weights.size else times  # A bootstrap sample.
        return RidgeModel(
            model.X, model.Y, fit_intercept=model.fit_intercept, sample_weight=weights
        )


HeldOutScores = HatMatrixScores | DowndatedScores


def held_out_scores(
    model: RidgeModel, folds: list[tuple[Rows, Rows]] | None, need_fits: bool = False
) -> HeldOutScores:
    """The cheapest way to score these folds. None is leave-one-out, reported as a single fold."""
    if folds is None:
        return HatMatrixScores(model, [positive_rows(model)])
    weighed = [(train, positive_rows(model, test)) for train, test in folds]
    trains = [train for train, test in weighed if len(test)]
    tests = [test for _, test in weighed if len(test)]
    if not tests:
        raise ValueError("cv must test at least one row of positive weight, but tests none")
    if need_fits or len(tests) <= _MOST_DOWNDATES or not _is_partition(folds, len(model.Y)):
        return DowndatedScores(model, trains, tests)
    groups = np.empty(len(model.Y), np.intp)
    for fold, (_, test) in enumerate(folds):
        groups[test] = fold
    weights = model.weights if model.weights.size else None
    grouped = RidgeModel(
        model.X, model.Y, fit_intercept=model.fit_intercept, sample_weight=weights, groups=groups
    )
    return HatMatrixScores(grouped, tests)


def _is_partition(folds: list[tuple[Rows, Rows]], n: int) -> bool:
    """Whether each row is tested once, by a fit on all the rows of the other folds."""

    def covers_once(parts: list[Rows]) -> bool:
        return bool((np.bincount(np.concatenate(parts), minlength=n) == 1).all())

    return covers_once([test for _, test in folds]) and all(covers_once([*f]) for f in folds)
