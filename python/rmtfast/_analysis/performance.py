"""How well scores predict their targets: errors, metrics, confusions and suspect rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._storage.pickles import VersionedPickle
from .._targets import class_indices
from .._validation import Floats, Label
from .head import Head
from .rows import Rows
from .targets import Targets

CLEARLY = 2  # A difference counts from this many standard errors.

_BLOCK_ENTRIES = 2**16
_LEAST_CLASSES_FOR_TOP_5 = 10
_MOST_SUSPECTS = 100
_SUSPECT_ODDS = 10  # Another class is this many times as probable as the label.
_SUSPECT_DEVIATIONS = 5
_DEVIATIONS_PER_MEDIAN = 1.4826  # Of the absolute value of a Gaussian.


@dataclass(frozen=True)
class Performance(VersionedPickle):
    """How one way to predict did on rows that it had not seen.

    Attributes
    ----------
    name : str
    n_samples : int
    error, error_se : float
        The error rate, or for numbers the mean squared error, and its standard error.
    metrics : dict
        Those that fit the task, of `error_rate`, `log_loss`, `macro_f1`, `auc`, `top5_error_rate`;
        `mse`, `mae`, `r2`, `r2_by_output`.
    gain, gain_se : float or None
        How far `error` is below a reference, and the standard error of that paired difference. In
        an analysis the reference is ridge, and in a comparison it is the winner.
    """

    name: str
    n_samples: int
    error: float
    error_se: float
    metrics: dict[str, Any] = field(default_factory=dict)
    gain: float | None = None
    gain_se: float | None = None


@dataclass(frozen=True)
class Suspect(VersionedPickle):
    """A row of X whose label or target the other rows contradict.

    Attributes
    ----------
    row : int
    label, predicted : int, float or str
        As given, and as the other rows predict it.
    probability : float or None
        The held-out probability of its label; None for numbers.
    """

    row: int
    label: Label
    predicted: Label
    probability: float | None


@dataclass(frozen=True)
class Outcome:
    """`errors` holds each row's squared error, or whether it is misclassified."""

    performance: Performance
    errors: NDArray[Any]
    absolute_errors: Floats | None = None
    confusion: NDArray[Any] | None = None
    suspects: tuple[Suspect, ...] = ()


def paired(performance: Performance, errors: Any, reference: Any, rows: Rows) -> Performance:
    """`performance` with the gain of its rows' `errors` over those of a reference."""
    gain, gain_se = rows.estimate(np.subtract(reference, errors, dtype=np.float64))
    return replace(performance, gain=gain, gain_se=gain_se)


def is_clearly_better(challenger: Outcome, holder: Outcome, rows: Rows) -> bool:
    """By the error; or by the absolute error, which outliers blur less, at no cost in the error."""
    gain, noise = rows.estimate(np.subtract(holder.errors, challenger.errors, dtype=np.float64))
    if gain > CLEARLY * noise:
        return True
    if gain < 0 or holder.absolute_errors is None or challenger.absolute_errors is None:
        return False
    gain, noise = rows.estimate(holder.absolute_errors - challenger.absolute_errors)
    return gain > CLEARLY * noise


def judge(name: str, head: Head, scores: Floats, targets: Targets, rows: Rows) -> Outcome:
    """The outcome of `scores`, (n, d), which are on the scale of `head`'s."""
    if targets.classes is None:
        return _judge_numbers(name, scores, targets, rows)
    return _judge_classes(name, head, scores, targets, rows)


def trivial_baseline(targets: Targets, rows: Rows) -> Outcome:
    """Always the mean, or the commonest class with the classes' shares for probabilities."""
    if targets.classes is None:
        Y = targets.matrix()
        means = np.average(Y, axis=0, weights=rows.weights)
        return _judge_numbers("mean", np.broadcast_to(means, Y.shape), targets, rows)
    shares = np.bincount(np.maximum(targets.places, 0), rows.weights) / rows.total_weight
    wrong = targets.places != shares.argmax()
    rate, rate_se = rows.estimate(wrong)
    metrics = {"error_rate": rate, "log_loss": float(-(shares * np.log(shares)).sum())}
    return Outcome(Performance("commonest class", rows.count, rate, rate_se, metrics), wrong)


def _judge_numbers(name: str, scores: Floats, targets: Targets, rows: Rows) -> Outcome:
    squared, absolute = np.zeros(rows.count), np.zeros(rows.count)
    errors, variances = [], []
    for fitted, y in zip(scores.T, targets.matrix().T, strict=True):
        squared += (squares := (y - fitted) ** 2)
        absolute += np.abs(y - fitted)
        errors.append(rows.mean(squares))
        variances.append(rows.mean((y - rows.mean(y)) ** 2) if np.ptp(y) else 0.0)
    mse, mse_se = rows.estimate(squared)
    metrics: dict[str, Any] = {"mse": mse, "mae": rows.mean(absolute)}
    metrics["r2"] = _r2(mse, sum(variances))
    suspects: tuple[Suspect, ...] = ()
    if len(errors) > 1:
        metrics["r2_by_output"] = list(map(_r2, errors, variances))
    elif metrics["r2"] is not None:
        usual = max(float(np.median(absolute[rows.kept])), 1e-6 * variances[0] ** 0.5)
        far = rows.kept & (absolute > _SUSPECT_DEVIATIONS * _DEVIATIONS_PER_MEDIAN * usual)
        suspects = tuple(
            Suspect(i, float(targets.values[i]), float(scores[i, 0]), None)
            for i in _least_first(-absolute, far)
        )
    performance = Performance(name, rows.count, mse, mse_se, metrics)
    return Outcome(performance, squared, absolute, suspects=suspects)


def _r2(mse: float, variance: float) -> float | None:
    return 1 - mse / variance if variance > 0 else None


def _judge_classes(name: str, head: Head, scores: Floats, targets: Targets, rows: Rows) -> Outcome:
    assert targets.classes is not None
    labels, places, k = targets.classes.tolist(), targets.places, len(targets.classes)
    predicted = class_indices(scores[:, 0] if scores.shape[1] == 1 else scores)
    own, greatest, rivals = _log_probabilities_of_labels(head, scores, places)
    # A label that the head has never seen is an error, and has no probability.
    wrong, known = predicted != places, rows.kept & (places >= 0)
    weights = None if rows.weights is None else rows.weights[known]
    confusion = np.bincount(k * places[known] + predicted[known], weights, k * k).reshape(k, k)
    rate, rate_se = rows.estimate(wrong)
    sizes = confusion.sum(axis=0) + confusion.sum(axis=1)
    metrics = {
        "error_rate": rate,
        "log_loss": -float(np.average(own[known], weights=weights)),
        "macro_f1": float(np.mean(2 * confusion.diagonal()[sizes > 0] / sizes[sizes > 0])),
    }
    if k >= _LEAST_CLASSES_FOR_TOP_5:
        metrics["top5_error_rate"] = rows.mean((rivals >= 5) | (places < 0))
    if k == 2 and confusion.sum(axis=1).all():
        from sklearn.metrics import roc_auc_score

        margins = scores[known, -1] - (scores[known, 0] if scores.shape[1] == 2 else 0)
        metrics["auc"] = float(roc_auc_score(places[known], margins, sample_weight=weights))
    suspects = tuple(
        Suspect(i, labels[places[i]], labels[predicted[i]], float(np.exp(own[i])))
        for i in _least_first(own, known & (greatest - own > np.log(_SUSPECT_ODDS)))
    )
    performance = Performance(name, rows.count, rate, rate_se, metrics)
    return Outcome(performance, wrong, confusion=confusion, suspects=suspects)


def _log_probabilities_of_labels(head: Head, scores: Floats, places: NDArray[np.intp]) -> Floats:
    """(3, n): that of each row's label, the greatest, and how many classes are more probable."""
    found = np.empty((3, len(scores)))
    step = max(1, _BLOCK_ENTRIES // scores.shape[1])
    for start in range(0, len(scores), step):
        block = slice(start, start + step)
        logs = head._log_probabilities(scores[block])
        own = np.take_along_axis(logs, places[block, None], axis=1)
        found[:, block] = own[:, 0], logs.max(axis=1), (logs > own).sum(axis=1)
    return found


def _least_first(values: Floats, chosen: NDArray[np.bool_]) -> list[int]:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(values[rows], kind="stable")[:_MOST_SUSPECTS]].tolist()
