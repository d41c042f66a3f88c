"""Huber regression that chooses its own threshold and alpha."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, losses
from .._data import multiply
from .._errors import ConvergenceError, without_accuracy_warnings
from .._sample.robust_problem import Problem
from .._validation import Floats, as_scalar
from ._base import LinearRegressor
from ._inputs import checked_samples, checked_targets, checked_weights
from ._robust_head import RobustHead, warn_of_edge
from ._selection.convex import RefittedScores, default_alphas
from ._selection.folds import Folds
from ._selection.search import given_grid


class HuberRegressorCV(LinearRegressor, RobustHead):
    """Minimises Σ w·huber(y - s) + alpha·‖β‖², with alpha chosen by approximate leave-one-out.

    The loss is r²/2 up to the threshold and linear beyond, so outliers in y have bounded influence.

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
    loo_scores_ : array of shape (n,)
        Held-out predictions at `alpha_`: by leave-one-out, or out of fold. Not pickled.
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
        """Choose alpha and fit.

        Parameters
        ----------
        X : (n, p) array
        y : (n,) array
        sample_weight : (n,) array, optional
        groups : (n,) array, optional
            Rows with one label here are held out together.
        """
        self._forget()
        X = checked_samples(self, X, reset=True)
        y = checked_targets(y, X.shape[0], multi_output=False)
        alphas, epsilon = given_grid("alphas", self.alphas), as_scalar("epsilon", self.epsilon)
        if not 0 < epsilon < np.inf:
            raise ValueError(f"epsilon must be finite and above zero, but is {self.epsilon!r}")
        problem = self._problem(
            X, y, losses.Huber(self.threshold), checked_weights(sample_weight, y), groups
        )
        folds = self._folds(X, y, groups)
        threshold = self.threshold
        if threshold is None:
            threshold = epsilon * _residual_scale(problem, folds)
        problem = replace(problem, loss=losses.Huber(threshold))

        choice = self._fit_path(problem, X, y, alphas, folds, problem.weights)
        self.threshold_, self.scale_ = float(threshold), float(threshold / epsilon)
        self.outliers_ = abs(y - multiply(X, self.coef_) - self.intercept_) > threshold
        self.alphas_, self.alpha_ = choice.alphas, float(choice.alpha[0])
        self.alpha_at_edge_ = choice.edge[0]
        warn_of_edge("alpha", self.alpha_, self.alpha_at_edge_)
        return self

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        self.coef_, self.intercept_ = coef[:, 0].copy(), float(intercept[0])


def _residual_scale(problem: Problem, folds: Folds | None) -> float:
    """The least robust standard deviation, over z, of the held-out residuals of Huber fits."""
    y, weights = problem.targets[:, 0], problem.weights
    if folds is None:
        return problem.huber_threshold() / _core.HUBER_THRESHOLD

    def held_out(alpha: float, threshold: float) -> tuple[Floats, Floats] | None:
        fits = RefittedScores(replace(problem, loss=losses.Huber(threshold)), folds, weights)
        try:
            scores = np.concatenate([b.scores[0, :, 0] for b in fits.blocks(np.array([alpha]))])
        except ConvergenceError:
            return None
        rows = np.concatenate(fits.tests)
        return y[rows] - scores, weights[rows]

    alphas = default_alphas(replace(problem, loss=losses.Squared()))
    with without_accuracy_warnings():
        return _core.least_huber_scale(y, weights, alphas, held_out)
