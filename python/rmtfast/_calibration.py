"""Class probabilities from scores: by a loss's own link, or by Platt's scaling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._result import Result, checked_report
from ._validation import Floats


def linked_log_probabilities(scores: Floats, softmax: bool) -> Floats:
    """(n, k), from the scores of a softmax or else of logistic fits. Two classes may have (n,)."""
    return _core.log_probabilities(scores, softmax)


@dataclass(frozen=True, eq=False)
class Calibration(Result):
    """softmax(slope·scores + offsets). Two classes may have a single column of scores."""

    slope: float
    offsets: Floats

    @classmethod
    def fit(cls, scores: Floats, labels: NDArray[np.intp], weights: Floats) -> "Calibration":
        """By maximum likelihood, from held-out decisions. Empty weights are equal."""
        slope, offsets, report = _core.calibrate(scores, labels, weights)
        checked_report(report)
        return cls(slope, offsets)

    def log_probabilities(self, scores: Floats) -> Floats:
        return _core.calibrated(scores, self.slope, self.offsets)
