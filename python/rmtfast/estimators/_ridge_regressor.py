"""Ridge regression that chooses its own alpha."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from .._data import as_samples, multiply
from .._errors import Doubt, warn_accuracy
from .._sample.streamed_ridge import has_many_outputs
from .._validation import Floats, as_real, as_scalar
from ._base import LinearRegressor
from ._inputs import checked_samples, checked_targets, checked_weights
from ._jackknife import Jackknife
from ._ridge_head import RidgeHead
from ._selection.outputs import SCORINGS


class RidgeRegressorHead(MultiOutputMixin, LinearRegressor, RidgeHead):
    alpha_per_target: bool

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha and fit. Rows with one label in `groups` are held out together."""
        self._forget()
        self._require_flags("alpha_per_target")
        X = checked_samples(self, X, reset=True)
        if self._streams(X, y):
            self._vector_y = False
            Y = as_real("y", y)
            self._fit_many_outputs(
                X, Y, checked_weights(sample_weight, Y), groups, self.alpha_per_target
            )
            return self
        y = checked_targets(y, X.shape[0], multi_output=True)
        Y, weights = y.reshape(len(y), -1), checked_weights(sample_weight, y)
        self._vector_y = y.ndim == 1
        self._fit_ridge(X, y, Y, weights, groups, self.alpha_per_target and Y.shape[1] > 1)
        if self.store_cv_results and self._vector_y:
            self.cv_results_ = self.cv_results_[:, 0]
        return self

    def _streams(self, X: Any, y: Any) -> bool:
        """Whether y is an array of many outputs, whose scores need never be held."""
        if not (isinstance(y, np.ndarray) and y.shape[:1] == X.shape[:1]):
            return False
        by_errors = not callable(self.scoring) and self.scoring in SCORINGS
        return (
            by_errors and not self.store_cv_results and has_many_outputs(self._feature_shape(X), y)
        )

    def _feature_shape(self, X: Any) -> tuple[int, int]:
        return X.shape[0], getattr(self, "n_features", X.shape[1])

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add a batch to the rows seen so far, and choose alpha again, by GCV.

        Only sums of order p×p are kept, so `predict_interval` is then unavailable.
        """
        first = not self.__sklearn_is_fitted__()
        X = checked_samples(self, X, reset=first)
        y = checked_targets(y, X.shape[0], multi_output=True)
        weights = checked_weights(sample_weight, y, all_zero=not first)
        if first:
            self._vector_y = y.ndim == 1
        self._add_batch(X, y.reshape(len(y), -1), weights)
        return self

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends of jackknife+ intervals, each shaped like `predict(X)`.

        For new rows drawn like the training rows, about this share of the intervals hold the
        target. At a fixed alpha, at least 2·coverage − 1 of them do, whatever the distribution.
        """
        check_is_fitted(self)
        coverage = as_scalar("coverage", coverage)
        if not 0.5 <= coverage < 1:
            raise ValueError(f"coverage must be at least 0.5 and below 1, but is {coverage}")
        rows = self._kept_rows("predict_interval")
        features = self._training_features(checked_samples(self, X, reset=False))
        rows.inputs()  # Refuses rows that have changed.
        if rows.grouped:
            warn_accuracy(
                Doubt(
                    "dependent_rows",
                    "the intervals leave out single rows, so may be too short for new groups",
                )
            )
        if rows.jackknife is None:
            rows.jackknife = Jackknife(self._kept_model(rows), self.alpha_)
        centre = multiply(features, self._coef.T) + self.intercept_
        lower, upper = rows.jackknife.margins(as_samples(features), coverage)
        return centre + lower.reshape(centre.shape), centre + upper.reshape(centre.shape)

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        super()._set_fit(coef, intercept)
        if self._vector_y:
            self.intercept_ = np.ravel(self.intercept_)[0]


class RidgeCV(RidgeRegressorHead):
    """Ridge regression, minimising Σ w‖y − b − βᵀx‖² + alpha‖β‖², with alpha chosen from the data.

    Parameters
    ----------
    alphas : array of positive numbers, or None
        None is a grid that is fitted to the data and extends until it holds the best alpha.
    fit_intercept : bool
    scoring : str, callable or None
        None is the negative mean squared error under leave-one-out, and R² under `cv`. With many
        outputs, a float32 or memory-mapped y is read in blocks under None, "r2" and
        "neg_mean_squared_error". Any other scoring copies it to float64.
    cv : int, splitter, list of splits or None
        None is leave-one-out. It is exact, and folds are downdates of one Gram matrix, unless n and
        p are both so large that the iterative solver of `ridge_path` runs.
    gcv_mode : None or "auto"
        The method is chosen by the shape and the conditioning of X; other modes are refused.
    store_cv_results : bool
        Keep `cv_results_`, which is a copy of y's size for each alpha. Needs `cv=None`, and copies
        y to float64.
    alpha_per_target : bool
        Choose an alpha for each column of y.
    keep_data : bool
        Let a pickle hold the training rows. `predict_interval` and `loo_scores_` need them, and
        so does `partial_fit` after `fit`.
    random_state : int, RandomState, Generator or None
        If given, shuffles the rows when `cv` is a number of folds. Nothing else is random.

    Attributes
    ----------
    coef_ : array of shape (p,) or (d, p)
    intercept_ : float or array of shape (d,)
    alpha_, best_score_ : float, or array of shape (d,) with `alpha_per_target`
    alphas_ : array
        The grid that was searched.
    alpha_at_edge_ : "lower", "upper" or None; a list of these with `alpha_per_target`
        The end of the grid at which the score still improves.
    cv_results_ : array of shape (n, len(alphas_)) or (n, d, len(alphas_))
        Weighted squared leave-one-out errors, or with `scoring` the predictions.
    loo_scores_ : array of shape (n,) or (n, d)
        The leave-one-out or leave-group-out predictions at `alpha_`, computed on request.
    """

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        keep_data: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.keep_data = keep_data
        self.random_state = random_state

    def _fit_features(self, X: Any, Y: Floats, weights: Floats | None, groups: Any = None) -> None:
        if self.gcv_mode not in (None, "auto"):
            raise ValueError(
                f"gcv_mode must be None or 'auto', but is {self.gcv_mode!r}: the fit turns to an "
                "SVD by itself wherever accuracy needs one"
            )
