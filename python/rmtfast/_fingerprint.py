"""Notices that a matrix has changed while a result refers to it."""

from typing import Any

import numpy as np

from ._data import Samples, _Dense, _Sparse, as_samples, multiply
from ._result import Versioned
from ._storage.pickles import added
from ._validation import Floats

# A larger matrix, or one that is computed as it is read, is probed at evenly spaced rows.
_MOST_PROBED_ENTRIES, _SPACED_ROWS = 2**27, 64


class Fingerprint(Versioned):
    """The product of the matrix with one fixed vector. It costs at most one pass."""

    _migrations = (added(every_row=False),)

    def __init__(self, X: Any, every_row: bool = False) -> None:
        self.known, self.every_row = _probe(as_samples(X), every_row), every_row

    @classmethod
    def of_product(cls, known: Floats) -> "Fingerprint":
        """From the product at every row, which is all that older pickles hold."""
        fingerprint = cls.__new__(cls)
        fingerprint.known, fingerprint.every_row = known, True
        return fingerprint

    def matches(self, X: Any) -> bool:
        samples = as_samples(X)
        rounding = 1e-5 if _is_lazy(samples) and samples.core().single_precision else 1e-11
        now, known = _probe(samples, self.every_row), self.known
        return now.shape == known.shape and (abs(now - known) <= rounding * abs(known).max()).all()

    def require_unchanged(self, X: Any, name: str = "X") -> None:
        if not self.matches(X):
            raise ValueError(
                f"{name} has changed since this result was computed, and the result refers to it: "
                f"compute it again, on an {name} that stays as it is or on a copy"
            )


def _is_lazy(X: Samples) -> bool:
    return not isinstance(X, _Dense | _Sparse)


def _probe(X: Samples, every_row: bool) -> Floats:
    n, p = X.shape
    if not every_row and n > _SPACED_ROWS and (_is_lazy(X) or n * p > _MOST_PROBED_ENTRIES):
        X = X.select_rows(np.linspace(0, n - 1, _SPACED_ROWS).astype(np.intp))
    return multiply(X, 2 + np.cos(np.arange(p)))
