"""Jackknife+ intervals (Barber, Candès, Ramdas and Tibshirani, 2021) for ridge, without refits."""

import math

import numpy as np

from .._data import Samples
from .._errors import Doubt, doubts_of, warn_accuracy
from .._sample.ridge_model import RidgeModel
from .._validation import Floats
from ._selection.ridge import positive_rows

_NUMBERS_PER_PANEL = 2**22


class Jackknife:
    """Without row i, the prediction at x is μ(x) − S[x, i]·r_i, for the smoother matrix S and the
    leave-one-out residual r_i. `alpha` is one number, or one for each output."""

    def __init__(self, model: RidgeModel, alpha: float | Floats) -> None:
        self.model, self.rows = model, positive_rows(model)
        self.z = np.broadcast_to(alpha / model.total_weight, model.Y.shape[1])
        self.residuals = (model.Y - model.leave_each_out(self.z))[self.rows].T

    def margins(self, X: Samples, coverage: float) -> tuple[Floats, Floats]:
        """What to add to the predictions for the two ends of the intervals, each (rows, d)."""
        warn_accuracy(doubts_of(self.model.core.warnings))
        n, count = len(self.rows), len(X)
        lower, upper = (np.full((count, len(self.z)), end) for end in (-np.inf, np.inf))
        rank = min(n, math.floor((1 - coverage) * (n + 1) + 1e-9))
        if rank == 0:
            warn_accuracy(
                Doubt(
                    "out_of_reach",
                    f"{n} training rows allow a coverage of at most {n}/{n + 1}, so the "
                    f"intervals at {coverage} are infinite",
                )
            )
            return lower, upper
        length = max(16, _NUMBERS_PER_PANEL // n)
        for first in range(0, count, length):
            panel = np.arange(first, min(first + length, count))
            for z in np.unique(self.z):
                S = self.model.smoother(X.select_rows(panel), z).take(self.rows, axis=1)
                for c in np.flatnonzero(self.z == z):
                    shifts, sizes = -S * self.residuals[c], np.abs(self.residuals[c])
                    lower[panel, c] = np.partition(shifts - sizes, rank - 1)[:, rank - 1]
                    upper[panel, c] = np.partition(shifts + sizes, n - rank)[:, n - rank]
        return lower, upper
