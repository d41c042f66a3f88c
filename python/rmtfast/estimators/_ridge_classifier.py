"""Classification by ridge regression on ±1 targets, with calibrated probabilities."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from .._calibration import Calibration
from .._data import as_samples, multiply
from .._storage.pickles import Migration, added
from .._targets import class_indices, classes_of, indicators, signs
from .._validation import Floats
from ._base import LinearClassifier
from ._inputs import checked_labels, checked_samples, checked_weights, weights_of_classes
from ._ridge_head import RidgeHead
from ._selection.folds import LoneRows

_UNCALIBRATED = (
    "probabilities are calibrated at the end of fit, so they are unavailable after partial_fit and "
    "to `scoring`: use decision_function"
)


class _UnavailableError(ValueError, AttributeError):
    """`hasattr` takes it for absence."""


class _NeedsCalibration:
    """A method that a head lacks after `partial_fit`. scikit-learn's `available_if`
    would lose the reason."""

    def __init__(self, method: Callable[[Any, Any], Floats]) -> None:
        self.method = method

    def __get__(self, head: Any, owner: type) -> Callable[..., Floats]:
        if head is not None and head._moments is not None:
            raise _UnavailableError(_UNCALIBRATED)
        return self.method.__get__(head, owner)


class RidgeClassifierHead(LinearClassifier, RidgeHead):
    class_weight: Any

    # In version 1 a classifier's pickle held no rows, whatever this said.
    _migrations: ClassVar[tuple[Migration, ...]] = (added(keep_data=False),)
    _calibrations: tuple[Calibration, ...] = ()  # One, or one for each column of an indicator y.

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha, fit and calibrate. Rows with one label in `groups` are held out together.

        y holds labels, or is a 0/1 matrix with a column for each label.
        """
        self._forget()
        X = checked_samples(self, X, reset=True)
        y = checked_labels(y, X.shape[0], multilabel=True)
        weights = checked_weights(sample_weight, y, self.class_weight)
        self._set_classes(y, y)
        if y.ndim == 1:
            classes_of(y, len(y), weights)
        Y = self._signs(y)
        shares = np.ones(len(y)) if weights is None else weights
        lone = LoneRows.of(class_indices(Y), shares) if y.ndim == 1 else None
        rate = self._fit_ridge(X, y, Y, weights, groups, lone=lone)

        rows, scores = map(np.concatenate, zip(*rate.scores_at(self.alpha_), strict=True))
        if lone is not None and lone.rows.any():
            # Their training scores are the better guess at those of new rows.
            features = as_samples(self._features(X)).select_rows(np.flatnonzero(lone.rows))
            fitted = multiply(features, self._coef.T) + self.intercept_
            scores = np.vstack([scores[~lone.rows[rows]], fitted.reshape(len(fitted), -1)])
            rows = np.r_[rows[~lone.rows[rows]], np.flatnonzero(lone.rows)]
        self._calibrations = tuple(
            Calibration.fit(scores[:, part], class_indices(Y[rows, part]), shares[rows])
            for part in self._problems()
        )
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch to the rows seen so far, and choose alpha again, by GCV.

        The first call needs `classes`: every label that any batch will hold. Only sums of order
        p×p are kept, so `predict_proba` is then unavailable.
        """
        first = not self.__sklearn_is_fitted__()
        X = checked_samples(self, X, reset=first)
        y = checked_labels(y, X.shape[0], multilabel=True)
        if first:
            if y.ndim == 1:
                if classes is None:
                    raise ValueError("classes must be passed on the first call to partial_fit")
                classes_of(classes, np.size(classes), name="classes")
            self._set_classes(y, classes)
        elif self._multilabel != (y.ndim == 2):
            kind = "a 0/1 matrix" if self._multilabel else "a vector of labels"
            raise ValueError(f"y must be {kind} as before, but has shape {y.shape}")
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes must be {self.classes_} as before, but is {classes}")
        Y = self._signs(y)
        weights = checked_weights(sample_weight, y, self._fixed_class_weight(), all_zero=not first)
        self._add_batch(X, Y, weights)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The labels as they were given, or a 0/1 matrix if y was one."""
        if self.__sklearn_is_fitted__() and self._multilabel:
            return (self.decision_function(X) > 0).astype(self._label_type)
        return super().predict(X)

    @_NeedsCalibration
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, (n, k), calibrated on held-out scores.

        `predict` takes the greatest score, which may not be the most probable class.
        If y was a 0/1 matrix, each column is the probability of its label.
        """
        return np.exp(self.predict_log_proba(X))

    @_NeedsCalibration
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`."""
        return self._calibrated(self._scores(X))

    @property
    def loo_proba_(self) -> Floats:
        """The training rows' probabilities, (n, k), each from the fit without the row."""
        check_is_fitted(self)
        return np.exp(self._calibrated(self._held_out(decides=True, classify=not self._multilabel)))

    def _calibrated(self, scores: Floats) -> Floats:
        if not self._calibrations:
            raise _UnavailableError(_UNCALIBRATED)
        scores = scores.reshape(len(scores), -1)
        logs = [
            calibration.log_probabilities(scores[:, part])
            for calibration, part in zip(self._calibrations, self._problems(), strict=True)
        ]
        return np.column_stack([log[:, 1] for log in logs]) if self._multilabel else logs[0]

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        super()._set_fit(coef, intercept)
        self._calibrations = ()

    def _set_classes(self, y: NDArray[Any], labels: Any) -> None:
        self._multilabel, self._label_type = y.ndim == 2, y.dtype
        self.classes_ = np.arange(y.shape[1]) if self._multilabel else np.unique(labels)

    def _problems(self) -> list[slice]:
        """The columns of scores that are calibrated together."""
        if self._multilabel:
            return [slice(c, c + 1) for c in range(len(self.classes_))]
        return [slice(None)]

    def _signs(self, y: NDArray[Any]) -> Floats:
        """±1, with a column for each class; of two classes, for the second alone."""
        if self._multilabel:
            return 2.0 * y.astype(bool) - 1
        members = indicators(y, self.classes_)
        for i in np.flatnonzero(~members.any(axis=1)):
            raise ValueError(f"y must hold the classes {self.classes_}, but y[{i}] is {y[i]}")
        return signs(members)

    def _fixed_class_weight(self) -> Any:
        """`class_weight` in a form that means the same in every batch."""
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all of y at once: give partial_fit a dict, such as "
                "from sklearn.utils.class_weight.compute_class_weight"
            )
        if not isinstance(self.class_weight, dict) or self._multilabel:
            return self.class_weight
        factors = weights_of_classes(self.class_weight, self.classes_)
        return dict(zip(self.classes_.tolist(), factors, strict=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class RidgeClassifierCV(RidgeClassifierHead):
    """A ridge regression on ±1 targets for each class, with one alpha chosen from the data.

    Parameters
    ----------
    alphas : array of positive numbers, or None
        None is a grid that is fitted to the data and extends until it holds the best alpha.
    fit_intercept : bool
    scoring : str, callable or None
        None is the negative mean squared error under leave-one-out, and accuracy under `cv`.
    cv : int, splitter, list of splits or None
        None is leave-one-out. It is exact, and folds are downdates of one Gram matrix, unless n and
        p are both so large that the iterative solver of `ridge_path` runs.
    class_weight : dict, "balanced" or None
        Multiplies `sample_weight`, in the fit, the score and the calibration.
    store_cv_results : bool
        Keep `cv_results_`. Needs `cv=None`.
    keep_data : bool
        Let a pickle hold the training rows, for `loo_scores_` and `partial_fit` after `fit`.
    random_state : int, RandomState, Generator or None
        If given, shuffles the rows when `cv` is a number of folds. Nothing else is random.

    Attributes
    ----------
    classes_ : array of shape (k,)
    coef_ : array of shape (k, p), or (p,) for two classes
    intercept_ : array of shape (k,), or (1,) for two classes
    alpha_, best_score_ : float
    alphas_ : array
        The grid that was searched.
    alpha_at_edge_ : "lower", "upper" or None
        The end of the grid at which the score still improves.
    cv_results_ : array of shape (n, k, len(alphas_)), with k = 1 for two classes
        Weighted squared leave-one-out errors, or with `scoring` the scores.
    """

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
        keep_data: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.class_weight = class_weight
        self.store_cv_results = store_cv_results
        self.keep_data = keep_data
        self.random_state = random_state
