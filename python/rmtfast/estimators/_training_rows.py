"""The rows that an estimator was fitted to, kept for the methods that need them again."""

from typing import Any

from scipy import sparse

from .._data import Samples
from .._fingerprint import Fingerprint
from .._result import Versioned
from .._validation import Floats
from ._jackknife import Jackknife

_MOST_COPIED_BYTES = 2**24


def _wrap_product(attributes: dict[str, Any]) -> None:
    if attributes["_fingerprint"] is not None:
        attributes["_fingerprint"] = Fingerprint.of_product(attributes["_fingerprint"])


class TrainingRows(Versioned):
    """A copy of a small X. A large one is only referred to, and checked for changes when used."""

    _migrations = (_wrap_product,)
    _transient = ("jackknife",)
    jackknife: Jackknife | None = None

    def __init__(
        self, X: Any, Y: Floats, weights: Floats | None, fit_intercept: bool, grouped: bool
    ) -> None:
        small = not isinstance(X, Samples) and (
            (X.data if sparse.issparse(X) else X).nbytes <= _MOST_COPIED_BYTES
        )
        self._X = X.copy() if small else X
        self._fingerprint = None if small else Fingerprint(X, every_row=True)
        self.Y, self.weights = Y, weights
        self.fit_intercept, self.grouped = fit_intercept, grouped

    def inputs(self) -> Any:
        """X, as it was at the fit."""
        if self._fingerprint is not None and not self._fingerprint.matches(self._X):
            raise ValueError(
                "the X that was given to fit has changed since, and is too large to have been "
                "copied: fit again, on an array that stays as it is"
            )
        return self._X
