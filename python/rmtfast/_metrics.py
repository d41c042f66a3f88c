"""What heads, comparisons and forecasts are judged by. Weights may be None or empty."""

from typing import Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._validation import Floats

Metric = Literal[
    "error_rate", "balanced_error", "log_loss", "auc", "mse", "mae", "poisson_deviance"
]


class Judgement(NamedTuple):
    """`value` is the weighted mean of `terms`, (n,), and has the sampling error of that mean."""

    value: float
    terms: Floats


def checked_metric(metric: str, classification: bool) -> Metric | None:
    """None for "auto"."""
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name, such as 'auto', but is {metric!r}")
    if metric == "auto":
        return None
    _core.require_metric(metric, classification)
    return cast(Metric, metric)


def gain_sign(metric: Metric) -> int:
    """1 where less is better, and -1 for the AUC."""
    return -1 if metric == "auc" else 1


def judge_classes(
    metric: Metric, logs: Floats, labels: NDArray[np.intp], weights: Floats | None = None
) -> Judgement:
    """From (n, k) log-probabilities. A label of -1 is of a class that the head has never seen."""
    return Judgement(*_core.judge_classes(metric, logs, labels, _or_empty(weights)))


def judge_numbers(
    metric: Metric, predictions: Floats, Y: Floats, weights: Floats | None = None
) -> Judgement:
    """Both are (n,) or (n, d), on one scale: for the deviance, expected counts beside counts."""
    return Judgement(*_core.judge_numbers(metric, predictions, Y, _or_empty(weights)))


def telling_metric(
    labels: NDArray[np.intp], weights: Floats | None = None, scores: Floats | None = None
) -> Metric:
    """The error rate, or the log loss where that cannot tell: see rmtfast/metrics.hpp."""
    return cast(Metric, _core.telling_metric(labels, _or_empty(weights), _or_empty(scores)))


def _or_empty(values: Floats | None) -> Floats:
    return np.empty(0) if values is None else values
