"""What the estimators share: they predict from the linear scores Xβ + b."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._data import as_samples
from .._storage.pickles import VersionedPickle
from .._validation import Floats
from ._inputs import checked_samples


def multiply(X: Any, B: Floats) -> Floats:
    """XB in float64, for B of shape (p, ...), with no copy of X whatever its type."""
    columns = B.reshape(len(B), -1)
    product = X @ columns if sparse.issparse(X) else _core.multiply(as_samples(X).core(), columns)
    return product.reshape(-1, *B.shape[1:])


def class_indices(scores: Floats) -> NDArray[np.intp]:
    """The class that each row of scores predicts. Two classes have one score, (n,)."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


class LinearHead(VersionedPickle, BaseEstimator):
    """A subclass's `fit` sets `coef_`, (p,) or (d, p), and `intercept_`."""

    coef_: Floats
    intercept_: Any

    def _features(self, X: Any) -> Any:
        """The matrix that the coefficients apply to, for checked inputs."""
        return X

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        features = self._features(checked_samples(self, X, reset=False))
        return multiply(features, self.coef_.T) + self.intercept_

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
        return hasattr(self, "coef_")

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
