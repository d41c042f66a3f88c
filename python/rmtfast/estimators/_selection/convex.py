"""Held-out scores of a convex loss, by approximate leave-one-out or by refitting each fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ... import _core, losses
from ..._errors import ConvergenceError, warn_accuracy, without_accuracy_warnings
from ..._sample.robust_fits import fit_without_leave_one_out
from ..._sample.robust_path import solve_path
from ..._sample.robust_problem import Problem, require_room
from ..._targets import signs
from ..._validation import Floats
from .folds import Block, Folds, weighed_folds

# How a path's warnings begin that speak of its grid's end, and of its best z alone.
_OF_EDGE, _OF_BEST_Z = ("the best z",), ("up to z", "approximate leave-one-out")
_NEAR = 3  # The latter also bear on any z up to this multiple of the best.


def default_alphas(problem: Problem) -> Floats:
    """The softmax has the scales of one class against the rest."""
    require_room(problem.X, problem.fit_intercept, problem.weights, default_grid=True)
    loss, targets = problem.loss, problem.targets
    if problem.is_softmax:
        loss, targets = losses.Logistic(), signs(targets.astype(np.float64))
    z = _core.robust_grid(problem.X.core(), targets, loss.core(), problem.options())
    return problem.weights.sum() * z


def fit_at(problem: Problem, alphas: Floats) -> tuple[Floats, Floats, Floats, int]:
    return fit_without_leave_one_out(problem, alphas / problem.weights.sum())


class RefittedScores:
    """A fold gives its test rows no weight. Rows with no `votes` are not scored."""

    def __init__(self, problem: Problem, folds: Folds, votes: Floats) -> None:
        self.problem, self.folds = problem, weighed_folds(folds, votes)
        self.tests = [test for _, test in self.folds]

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        weights = self.problem.weights
        for fold, (train, test) in enumerate(self.folds):
            kept = weights * np.bincount(train, minlength=len(weights))
            if not kept.any():
                raise ValueError(f"cv must leave weight to train on, but split {fold} has none")
            coef, intercept, scores, _ = fit_at(replace(self.problem, weights=kept), alphas)
            yield Block(fold, test, slice(None), scores[:, test], (coef, intercept))


class AloScores:
    """The path over `alphas`, or over its own default grid, as a single fold."""

    def __init__(self, problem: Problem, alphas: Floats | None, votes: Floats) -> None:
        total = problem.weights.sum()
        with without_accuracy_warnings():
            self.path = solve_path(problem, None if alphas is None else alphas / total, False)
        if not self.path.report.converged:
            raise ConvergenceError(f"{self.path.report.message}, and a larger max_iter may help")
        self.alphas = total * self.path.z if alphas is None else alphas
        self.z = dict(zip(self.alphas, self.path.z, strict=True))
        self.tests = [np.flatnonzero(votes)]

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        for k, alpha in enumerate(alphas):
            with without_accuracy_warnings():
                scores = self.path.alo_scores(self.z[alpha])[self.tests[0]]
            yield Block(0, self.tests[0], slice(k, k + 1), scores.reshape(1, len(scores), -1))

    def chosen_scores(self, z: float) -> Floats:
        """The held-out scores of all rows at z, with the warnings that bear on that z."""
        others = _OF_EDGE if z <= _NEAR * self.path.best_z else _OF_EDGE + _OF_BEST_Z
        warn_accuracy(text for text in self.path.report.warnings if not text.startswith(others))
        return self.path.alo_scores(z)
