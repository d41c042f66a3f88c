"""Plain fits under a convex loss, for folds and subsamples."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._data import linear_scores
from .._errors import ConvergenceError, warn_accuracy
from .._validation import Floats, as_grid
from .robust_problem import Problem

# The score of a class that has no weight is minus this. Its probability is then below 1e-13.
_ABSENT = 30.0


def fit_without_leave_one_out(problem: Problem, z: ArrayLike) -> tuple[Floats, Floats, Floats, int]:
    """For m values of z: coefficients (m, p, d), intercepts (m, d), scores (m, n, d), Newton steps.

    Rows of weight zero are scored too.
    """
    grid = as_grid(z)[0]
    (n, p), d = problem.X.shape, problem.targets.shape[1]
    coef, intercept = np.zeros((len(grid), p, d)), np.zeros((len(grid), d))
    scores = np.zeros((len(grid), n, d))
    weighed = problem.weights > 0 if problem.weights.size else np.ones(n, dtype=bool)
    X, options, steps = problem.X.core(), problem.options(), 0

    unfitted = np.ones(d, dtype=bool)
    labels = problem.labels() if problem.is_batched else np.zeros(n, dtype=np.intp)
    present = np.unique(labels[weighed])
    if len(present) > 1:
        places, softmax = np.searchsorted(present, labels), problem.is_softmax
        together = _core.softmax_fits(X, places, grid, options, softmax, np.empty(0))
        steps += _counted_steps(together.report)
        for k, fit in enumerate(together.coefficients):
            coef[k][:, present], intercept[k, present] = fit[:-1], fit[-1]
            scores[k] = linear_scores(problem.X, coef[k], intercept[k])
        unfitted[present] = False
    if problem.is_softmax:
        unfitted[present] = False
        intercept[:, unfitted] = scores[:, :, unfitted] = -_ABSENT
        return coef, intercept, scores, steps

    for j in np.flatnonzero(unfitted):
        y = problem.targets[:, j]
        seen = y[weighed]
        if problem.loss.is_margin and problem.fit_intercept and seen.min() == seen.max():
            intercept[:, j] = scores[:, :, j] = _ABSENT * seen[0]
            continue
        fits = _core.robust_fits(X, y, problem.loss.core(), grid, options)
        steps += _counted_steps(fits.report)
        coef[..., j], intercept[:, j], scores[..., j] = fits.coef.T, fits.intercept, fits.scores.T
    return coef, intercept, scores, steps


def _counted_steps(report: _core.Report) -> int:
    if not report.converged:
        raise ConvergenceError(f"{report.message}, and a larger max_iter may help")
    warn_accuracy(report.warnings)
    return report.iterations
