"""The rows that an estimator was fitted to, kept for the methods that need them again."""

from typing import Any

import numpy as np
from scipy import sparse

from .._data import Samples, multiply
from .._result import Versioned
from .._validation import Floats
from ._jackknife import Jackknife

_MOST_COPIED_BYTES = 2**24


class TrainingRows(Versioned):
    """A copy of a small X. A large one is only referred to, and checked for changes when used."""

    _transient = ("jackknife",)
    jackknife: Jackknife | None = None

    def __init__(
        self, X: Any, Y: Floats, weights: Floats | None, fit_intercept: bool, grouped: bool
    ) -> None:
        small = not isinstance(X, Samples) and (
            (X.data if sparse.issparse(X) else X).nbytes <= _MOST_COPIED_BYTES
        )
        self._X = X.copy() if small else X
        self._fingerprint = None if small else self._probe()
        self.Y, self.weights = Y, weights
        self.fit_intercept, self.grouped = fit_intercept, grouped

    def inputs(self) -> Any:
        """X, as it was at the fit."""
        if (known := self._fingerprint) is not None:
            single = isinstance(self._X, Samples) and self._X.core().single_precision
            tolerance = (1e-5 if single else 1e-11) * np.abs(known).max()
            if not np.allclose(self._probe(), known, rtol=0, atol=tolerance):
                raise ValueError(
                    "the X that was given to fit has changed since, and is too large to have been "
                    "copied: fit again, on an array that stays as it is"
                )
        return self._X

    def _probe(self) -> Floats:
        return multiply(self._X, 2 + np.cos(np.arange(self._X.shape[1])))
