"""Huber regression that chooses its own threshold and alpha."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, losses
from .._sample.robust_problem import Problem
from .._validation import Floats, as_scalar
from ._base import LinearRegressor, multiply
from ._inputs import checked_samples, checked_targets, checked_weights
from ._robust_head import RobustHead, positive_grid, warn_of_edge
from ._robust_search import by_folds
from ._scoring import Rows

_MOST_SCALE_ROUNDS = 6


class HuberRegressorCV(LinearRegressor, RobustHead):
    """Minimises Σ w·huber(y - s) + alpha·‖β‖², with alpha chosen by approximate leave-one-out.

    The loss is r²/2 up to the threshold and linear beyond, so outliers in y have bounded pull.

    Parameters
    ----------
    alphas : array of positive numbers, or None
        None is a grid that is fitted to the data and extends until it holds the best alpha.
    epsilon : float
        The threshold, in robust standard deviations of the held-out residuals.
    threshold : float or None
        The threshold in the units of y, in place of `epsilon`.
    fit_intercept : bool
    cv : int, splitter, list of splits or None
        None is approximate leave-one-out, which needs no refits.
    scoring : str, callable or None
        None is minus the mean Huber loss.
    max_iter : int
        Newton steps allowed at each alpha.
    random_state : int, RandomState, Generator or None
        If given, shuffles the rows when `cv` is a number of folds. Nothing else is random.

    Attributes
    ----------
    coef_ : array of shape (p,)
    intercept_, alpha_, best_score_, threshold_ : float
    scale_ : float
        `threshold_` / `epsilon`.
    outliers_ : array of shape (n,)
        Whether each training residual lies beyond the threshold.
    alphas_ : array
        The grid that was searched.
    scores_ : array of shape (folds, len(alphas_)), with one row for leave-one-out
    alpha_at_edge_ : "lower", "upper" or None
        The end of the grid at which the score still improves.
    n_iter_ : int
        Newton steps of the fits to all rows.
    """

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        epsilon: float = 1.35,
        threshold: float | None = None,
        fit_intercept: bool = True,
        cv: Any = None,
        scoring: Any = None,
        max_iter: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.alphas = alphas
        self.epsilon = epsilon
        self.threshold = threshold
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.scoring = scoring
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha and fit. With `cv`, rows of one label in `groups` are held out together."""
        self._forget()
        X = checked_samples(self, X, reset=True)
        y = checked_targets(y, X.shape[0], multi_output=False)
        alphas, epsilon = positive_grid("alphas", self.alphas), as_scalar("epsilon", self.epsilon)
        if not 0 < epsilon < np.inf:
            raise ValueError(f"epsilon must be finite and above zero, but is {self.epsilon!r}")
        problem = self._problem(
            X, y, losses.Huber(self.threshold), checked_weights(sample_weight, y)
        )
        folds, total = self._folds(X, y, groups), problem.weights.sum()
        threshold = self.threshold
        if threshold is None:
            threshold = epsilon * _residual_scale(problem, folds)
        problem = replace(problem, loss=losses.Huber(threshold))

        choice = self._fit_path(problem, alphas / total, folds, self._merit(problem, X, y))
        self.threshold_, self.scale_ = float(threshold), float(threshold / epsilon)
        self.outliers_ = abs(y - multiply(X, self.coef_) - self.intercept_) > threshold
        self.alphas_ = alphas if alphas.size else total * choice.curve.z
        self.alpha_ = float(
            total * choice.z if choice.index is None else self.alphas_[choice.index]
        )
        self.alpha_at_edge_ = choice.edge
        warn_of_edge("alpha", self.alpha_, choice.edge)
        return self

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        self.coef_, self.intercept_ = coef[:, 0].copy(), float(intercept[0])


def _residual_scale(problem: Problem, folds: list[tuple[Rows, Rows]] | None) -> float:
    """The least robust standard deviation, over z, of the held-out residuals of Huber fits."""
    y, weights = problem.targets[:, 0], problem.weights
    if folds is None:
        return _core.huber_threshold(problem.X.core(), y, problem.options()) / _core.HUBER_THRESHOLD
    scale = _core.robust_scale(y, weights)
    grid = _core.robust_grid(problem.X.core(), y, losses.Squared().core(), problem.options())
    for _ in range(_MOST_SCALE_ROUNDS):
        trial = replace(problem, loss=losses.Huber(_core.HUBER_THRESHOLD * scale))
        previous = scale
        # From the bottom of the grid, once further down, and upwards by decades.
        for parts in by_folds(trial, np.r_[grid[0] / 1e3, grid[::3]], folds, lambda _: 0).held_out:
            rows = np.concatenate([part.rows for part in parts])
            scores = np.concatenate([part.scores[:, 0] for part in parts])
            scale = min(scale, _core.robust_scale(y[rows] - scores, weights[rows]))
        if scale > 0.8 * previous:
            break
    return scale
