"""Held-out scores of a convex loss, by approximate leave-one-out or by refitting each fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ... import _core
from ..._errors import ConvergenceError, warn_accuracy
from ..._sample.robust_problem import Problem
from ..._validation import Floats
from .folds import Block, Folds, weighed_folds

# The score of a class that a training fold lacks. Its probability is then 1e-13.
_ABSENT = 30.0


def require_convergence(report: _core.Report) -> None:
    if not report.converged:
        raise ConvergenceError(f"{report.message}, and a larger max_iter may help")


def default_alphas(problem: Problem) -> Floats:
    X, loss = problem.X.core(), problem.loss.core()
    return problem.weights.sum() * _core.robust_grid(X, problem.targets, loss, problem.options())


def fit_columns(problem: Problem, alphas: Floats) -> tuple[Floats, Floats, Floats, int]:
    """For m alphas: coefficients (m, p, d), intercepts (m, d), scores (m, n, d), Newton steps."""
    (n, p), d, z = problem.X.shape, problem.targets.shape[1], alphas / problem.weights.sum()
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


class RefittedScores:
    """A fold gives its test rows no weight."""

    def __init__(self, problem: Problem, folds: Folds) -> None:
        self.problem, self.folds = problem, weighed_folds(folds, problem.weights)
        self.tests = [test for _, test in self.folds]

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        weights = self.problem.weights
        for fold, (train, test) in enumerate(self.folds):
            kept = weights * np.bincount(train, minlength=len(weights))
            if not kept.any():
                raise ValueError(f"cv must leave weight to train on, but split {fold} has none")
            coef, intercept, scores, _ = fit_columns(replace(self.problem, weights=kept), alphas)
            yield Block(fold, test, slice(None), scores[:, test], (coef, intercept))


class AloScores:
    """The path over `alphas`, or over its own default grid, as a single fold."""

    def __init__(self, problem: Problem, alphas: Floats | None) -> None:
        X, loss, total = problem.X.core(), problem.loss.core(), problem.weights.sum()
        z = np.empty(0) if alphas is None else alphas / total
        self.path = _core.robust_path(X, problem.targets, loss, z, problem.options())
        require_convergence(self.path.report)
        fits = self.path.fits
        self.alphas = total * np.array([fit.z for fit in fits]) if alphas is None else alphas
        self.fits = dict(zip(self.alphas, fits, strict=True))
        self.tests = [np.flatnonzero(problem.weights)]

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        for k, alpha in enumerate(alphas):
            scores = self.fits[alpha].alo_scores[self.tests[0]]
            yield Block(0, self.tests[0], slice(k, k + 1), scores[None])
