"""The mistakes of Gaussian scores that are assigned to the nearest of k targets, (k, d)."""

from typing import Any

from .. import _core
from .._validation import Floats


def confusion_of(means: Floats, covariances: Floats, targets: Floats, seed: int = 0) -> Floats:
    """(..., k): the chance of each target, for means (..., d) and covariances (..., d, d)."""
    k, d = targets.shape
    rows = _core.gaussian_confusion(means.reshape(-1, d), covariances.reshape(-1, d), targets, seed)
    return rows.reshape(*means.shape[:-1], k)


def error_rate_of(confusion: Floats, targets: Floats, counts: Floats) -> Any:
    """The chance of a target that differs from the class's own, for a (..., k, k) confusion."""
    # Adding up the mistakes keeps the digits of a tiny rate.
    mistakes = (targets[:, None] != targets).any(axis=2) * (counts / counts.sum())[:, None]
    return (confusion * mistakes).sum(axis=(-2, -1))
