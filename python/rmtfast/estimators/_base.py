"""What the estimators share: they predict from the linear scores Xβ + b."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._data import multiply
from .._storage.pickles import VersionedPickle
from .._targets import class_indices
from .._validation import Floats
from ._inputs import checked_samples


class LinearHead(VersionedPickle, BaseEstimator):
    """A subclass's `fit` sets `intercept_`, and the coefficients of its features, (p,) or (d, p).

    scikit-learn takes `coef_` to be by input column, so a head on other features names them
    otherwise.
    """

    _coef_name: ClassVar[str] = "coef_"
    coef_: Floats
    intercept_: Any

    @property
    def _coef(self) -> Floats:
        return getattr(self, self._coef_name)

    def _features(self, X: Any) -> Any:
        """The matrix that the coefficients apply to, for checked inputs."""
        return X

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        features = self._features(checked_samples(self, X, reset=False))
        return multiply(features, self._coef.T) + self.intercept_

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        """Store a (p, d) and a (d,) array in scikit-learn's shapes."""
        raise NotImplementedError

    def _stand_in(self, alpha: float, coef: Floats, intercept: Floats) -> Self:
        """The estimator as a fold has fitted it, for a scorer that is given an array."""
        fold = copy.copy(self)
        fold.__dict__.pop("feature_names_in_", None)
        fold.alpha_ = alpha
        fold._set_fit(coef, intercept)
        return fold

    def _forget(self) -> None:
        """Drop all that an earlier fit set, so that a failed fit leaves no mixture of two."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _require_flags(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if not isinstance(value, bool | np.bool_):
                raise ValueError(f"{name} must be True or False, but is {value!r}")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._coef_name)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, LinearHead):
    def predict(self, X: Any) -> Floats:
        """The predictions, (n,) or (n, d)."""
        return self._scores(X)


class LinearClassifier(ClassifierMixin, LinearHead):
    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> Floats:
        """The scores, (n, k). For two classes they are (n,), and positive for `classes_[1]`."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1:] == (1,) else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The labels, as they were given."""
        indices = class_indices(self.decision_function(X))
        return self.classes_[indices]
