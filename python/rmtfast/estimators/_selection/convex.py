"""Held-out scores of a convex loss, from its path or by refitting each fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._data import multiply
from ..._errors import ConvergenceError, warn_accuracy, without_accuracy_warnings
from ..._sample.robust_path import solve_path
from ..._sample.robust_problem import Problem
from ..._validation import Floats
from .folds import Block, Folds, weighed_folds

_NEAR = 3  # A warning of one z also bears on any up to this multiple of it.


def default_alphas(problem: Problem) -> Floats:
    return problem.weights.sum() * problem.core.grid()


class RefittedScores:
    """A fold gives its test rows no weight. Rows with no `scored` are not scored."""

    def __init__(self, problem: Problem, folds: Folds, scored: Floats) -> None:
        self.problem, self.folds = problem, weighed_folds(folds, scored)
        self.tests = [test for _, test in self.folds]

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        weights = self.problem.weights
        for fold, (train, test) in enumerate(self.folds):
            kept = weights * np.bincount(train, minlength=len(weights))
            if not kept.any():
                raise ValueError(f"cv must leave weight to train on, but split {fold} has none")
            coef, intercept, _ = replace(self.problem, weights=kept).fits(alphas / kept.sum())
            scores = multiply(self.problem.X.select_rows(test), coef.swapaxes(0, 1)) + intercept
            yield Block(fold, test, slice(None), scores.swapaxes(0, 1), (coef, intercept))


class PathScores:
    """The path over `alphas`, or over its own default grid, as a single fold."""

    def __init__(self, problem: Problem, alphas: Floats | None, scored: Floats) -> None:
        total = problem.weights.sum()
        with without_accuracy_warnings():
            self.path = solve_path(problem, None if alphas is None else alphas / total, False)
        if not self.path.report.converged:
            raise ConvergenceError(f"{self.path.report.message}, and a larger max_iter may help")
        self.alphas = total * self.path.z if alphas is None else alphas
        self.z = dict(zip(self.alphas, self.path.z, strict=True))
        self.tests = [np.flatnonzero(scored)]

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        for k, alpha in enumerate(alphas):
            with without_accuracy_warnings():
                scores = self.decisions(self.z[alpha])[self.tests[0]]
            yield Block(0, self.tests[0], slice(k, k + 1), scores.reshape(1, len(scores), -1))

    def decisions(self, z: float) -> Floats:
        """The held-out scores that a scorer sees: for classes, as new rows would get them."""
        return self.path.loo_scores(z) if self.path.classes is None else self.path._decisions(z)

    def chosen_scores(self, z: float) -> Floats:
        """The held-out scores of all rows at z, with the warnings that bear on that z."""
        warn_accuracy(
            doubt
            for doubt in self.path.report.warnings
            if doubt.code != "grid_edge" and not z > _NEAR * doubt.z
        )
        return self.path.loo_scores(z)
