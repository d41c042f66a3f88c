"""How well scores predict their targets: errors, metrics, confusions and suspect rows."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core, losses
from .._metrics import gain_sign, judge_classes, judge_numbers
from .._storage.pickles import VersionedPickle
from .._validation import Floats, Label
from . import intervals
from .head import Head
from .intervals import Interval
from .rows import Rows
from .targets import Targets

# A task's plain error is the first of these that it has. "loss" is a custom loss's own value.
_PLAIN_ERRORS = ("error_rate", "poisson_deviance", "loss", "mse")
RATES = ("error_rate", "balanced_error")

_LIKE_RIDGE = ("squared", "squared_hinge", "huber")
_RECOUNT_DOUBT = 0.7  # Its standard deviation, as a share of its size.
_LEAST_CLASSES_FOR_TOP_5 = 10
_RARE_SHARE = 0.2
_SUSPECT_ODDS = 10  # Another class is this many times as probable, and as likely, as the label.
_SUSPECT_DEVIATIONS = 5
_DEVIATIONS_PER_MEDIAN = 1.4826  # Of the absolute value of a Gaussian.


def _judge_by_the_error(state: dict[str, Any]) -> None:
    metric = "error_rate" if "error_rate" in state["metrics"] else "mse"
    state.update(metric=metric, value_se=state["error_se"], units=state["n_samples"])
    state["weighted"] = False


@dataclass(frozen=True)
class Performance(VersionedPickle):
    """How one way to predict did on rows that it had not seen.

    Attributes
    ----------
    name : str
    n_samples : int
    error, error_se : float
        The error rate; for numbers the mean squared error; for counts the Poisson deviance. And its
        standard error.
    metrics : dict
        Those that fit the task: `error_rate`, `balanced_error`, `log_loss`, `macro_f1`, `auc`,
        `top5_error_rate`, `thresholds`; `mse`, `mae`, `r2`, `r2_by_output`; `poisson_deviance`,
        `d2`. A custom loss whose scores are not on the scale of y has only `loss`.
    metric : str
        The one that it is judged by, which has `value`, `value_se` and `interval`.
    gain, gain_se : float or None
        How much better `value` is than a reference's, and the standard error of that paired
        difference. In an analysis the reference is the first head, and in a comparison the winner.
    units : float
        The effective number of independent rows or groups, on which the intervals rest.
    weighted : bool
    """

    name: str
    n_samples: int
    error: float
    error_se: float
    metrics: dict[str, Any] = field(default_factory=dict)
    gain: float | None = None
    gain_se: float | None = None
    metric: str = "error_rate"
    value_se: float = 0.0
    units: float = 1.0
    weighted: bool = False

    _migrations = (_judge_by_the_error,)

    @property
    def value(self) -> float:
        """`metrics[metric]`, or NaN if these rows cannot give it."""
        return self.metrics.get(self.metric, np.nan)

    @property
    def error_interval(self) -> Interval:
        """The 95% interval of `error`, as (low, high)."""
        return self._interval(self._error_name, self.error, self.error_se)

    @property
    def interval(self) -> Interval:
        """The 95% interval of `value`."""
        return self._interval(self.metric, self.value, self.value_se)

    @property
    def gain_interval(self) -> Interval | None:
        """The 95% interval of `gain`. A difference is clear if this leaves out zero."""
        if self.gain is None or self.gain_se is None:
            return None
        return intervals.around(self.gain, self.gain_se, self.units)

    @property
    def _error_name(self) -> str:
        return _error_name(self.metrics)

    def _interval(self, metric: str, value: float, se: float) -> Interval:
        if metric == "loss" or np.isnan(value):
            return intervals.around(value, se, self.units)
        if metric in (*RATES, "auc"):
            variance = (
                intervals.rate_variance(value, self.units) if metric == "error_rate" else None
            )
            return intervals.of_rate(value, se, self.units, self.n_samples, variance)
        return intervals.of_loss(value, se, self.units)

    def _to_dict(self) -> dict[str, Any]:
        derived = "value", "error_interval", "interval", "gain_interval"
        return asdict(self) | {name: getattr(self, name) for name in derived}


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


# For each metric that heads may be compared by, a term for each row whose mean is that metric.
Terms = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Outcome:
    """All that one set of predictions showed."""

    metrics: dict[str, Any]
    terms: Terms
    confusion: NDArray[Any] | None = None
    suspects: tuple[Suspect, ...] = ()
    mse_noise: float = 0.0  # What an iterative solver's random probes leave in the MSE.
    rate_noise: float = 0.0  # And what the recount of the closest calls leaves in the error rate.

    def standard_error(self, metric: str, rows: Rows) -> float:
        if metric not in self.terms:
            return np.nan
        sampling = rows.estimate(self.terms[metric])[1]
        noise = {"mse": self.mse_noise, "error_rate": self.rate_noise}.get(metric, 0)
        return float(np.hypot(sampling, noise))

    @property
    def errors(self) -> NDArray[Any]:
        """Each row's part in the plain error: for classes, whether it is misclassified."""
        return self.terms[_error_name(self.metrics)]

    def performance(
        self, name: str, metric: str, rows: Rows, reference: Terms | None = None
    ) -> Performance:
        found = Performance(
            name,
            rows.count,
            rows.mean(self.errors),
            self.standard_error(_error_name(self.metrics), rows),
            self.metrics,
            metric=metric,
            value_se=self.standard_error(metric, rows),
            units=rows.units,
            weighted=rows.weights is not None,
        )
        if reference is None:
            return found
        gain, gain_se = gain_over(reference, self.terms, metric, rows)
        return replace(found, gain=gain, gain_se=gain_se)


def gain_over(reference: Terms, terms: Terms, metric: Any, rows: Rows) -> tuple[float, float]:
    """How much better `terms` are, and the standard error of that paired difference."""
    difference = np.subtract(reference[metric], terms[metric], dtype=np.float64)
    return rows.estimate(gain_sign(metric) * difference)


def _error_name(metrics: dict[str, Any]) -> str:
    return next(name for name in _PLAIN_ERRORS if name in metrics)


@dataclass(frozen=True)
class Judge:
    """Gives the outcome of any head's scores, on the training rows or on new ones.

    `loss` is set if scores are not on the scale of y. `shares` are those of the training classes.
    """

    asked: str | None
    loss: losses.Loss | None
    shares: Floats | None

    @classmethod
    def of(cls, asked: str | None, loss: losses.Loss, targets: Targets, rows: Rows) -> "Judge":
        if targets.classes is not None:
            shares = np.bincount(np.maximum(targets.places, 0), rows.weights) / rows.total_weight
            return cls(asked, None, shares)
        is_own = isinstance(loss, losses.Poisson) or not _aims_at(targets.values, loss)
        if asked == "poisson_deviance" and not isinstance(loss, losses.Poisson):
            raise ValueError(f"the metric {asked} needs the poisson loss, but it is {loss.name}")
        if asked and is_own and not isinstance(loss, losses.Poisson):
            raise ValueError(
                f"the metric {asked} needs scores on the scale of y, which the {loss.name} loss "
                "does not give: leave the metric out, and that loss itself is reported"
            )
        return cls(asked, loss if is_own else None, None)

    @property
    def plain_error(self) -> str:
        if self.loss is None:
            return "mse" if self.shares is None else "error_rate"
        return "poisson_deviance" if isinstance(self.loss, losses.Poisson) else "loss"

    def outcome(
        self, head: Head, scores: Floats, targets: Targets, rows: Rows, held_out: bool = False
    ) -> Outcome:
        """`scores`, (n, d), are on the scale of `head`'s. `held_out` ones are of its own rows."""
        if targets.classes is None:
            return self._of_numbers(head._predictions(scores), targets, rows)
        logs = head._log_probabilities(scores)
        if held_out:
            return self._recounted(logs, targets, rows, head.loss in _LIKE_RIDGE)
        return self._of_classes(logs, head._places(scores), targets, rows)

    def baseline(self, targets: Targets, rows: Rows) -> tuple[str, Outcome]:
        """Always the mean, or the commonest class with the classes' shares for probabilities."""
        if self.shares is not None:
            logs = np.broadcast_to(np.log(self.shares), (rows.count, len(self.shares)))
            return "commonest class", self._recounted(logs, targets, rows, False)
        Y = targets.matrix()
        name, constant = "mean", np.average(Y, axis=0, weights=rows.weights)
        if self.loss is not None and self.plain_error == "loss":
            name, constant = "best constant", _best_constant(self.loss, targets.values, rows)
        return name, self._of_numbers(np.broadcast_to(constant, Y.shape), targets, rows)

    def _of_numbers(self, predicted: Floats, targets: Targets, rows: Rows) -> Outcome:
        Y = targets.matrix()
        if self.loss is not None and self.plain_error == "loss":
            values = np.asarray(self.loss.value(Y[:, 0], predicted[:, 0]))
            return Outcome({"loss": rows.mean(values)}, {"loss": values})
        names: Any = dict.fromkeys([self.plain_error, "mse", "mae"])
        terms = {name: judge_numbers(name, predicted, Y, rows.weights).terms for name in names}
        metrics: dict[str, Any] = {name: rows.mean(values) for name, values in terms.items()}
        variances = [rows.mean((y - rows.mean(y)) ** 2) if np.ptp(y) else 0.0 for y in Y.T]
        metrics["r2"] = _explained(metrics["mse"], sum(variances))
        suspects: tuple[Suspect, ...] = ()
        if self.loss is not None:
            means = np.full(Y.shape, rows.mean(Y[:, 0]))
            null = judge_numbers("poisson_deviance", means, Y, rows.weights).value
            metrics["d2"] = _explained(metrics["poisson_deviance"], null)
        elif len(variances) > 1:
            errors = (rows.mean((y - own) ** 2) for y, own in zip(Y.T, predicted.T, strict=True))
            metrics["r2_by_output"] = list(map(_explained, errors, variances))
        elif metrics["r2"] is not None:
            misses = terms["mae"]
            usual = max(float(np.median(misses[rows.kept])), 1e-6 * variances[0] ** 0.5)
            far = rows.kept & (misses > _SUSPECT_DEVIATIONS * _DEVIATIONS_PER_MEDIAN * usual)
            suspects = tuple(
                Suspect(i, float(Y[i, 0]), float(predicted[i, 0]), None)
                for i in _least_first(-misses, far)
            )
        return Outcome(metrics, terms, suspects=suspects)

    def _recounted(self, logs: Floats, targets: Targets, rows: Rows, is_ridge: bool) -> Outcome:
        """Of the rows that set the classes' shares: equation (C4)."""
        groups = np.empty(0, np.intp) if rows.groups is None else rows.groups
        labels = np.maximum(targets.places, 0)  # Only a row of no weight has none.
        counted = _core.counted_classes(logs, labels, rows.core_weights, groups, is_ridge)
        found = self._of_classes(logs, counted, targets, rows)
        return replace(found, rate_noise=_RECOUNT_DOUBT * rows.mean(counted != logs.argmax(axis=1)))

    def _of_classes(
        self, logs: Floats, predicted: NDArray[np.intp], targets: Targets, rows: Rows
    ) -> Outcome:
        assert targets.classes is not None and self.shares is not None
        labels, places, k = targets.classes.tolist(), targets.places, len(targets.classes)
        # A label that the head has never seen is an error, and has no probability.
        known = rows.kept & (places >= 0)
        weights = None if rows.weights is None else rows.weights[known]
        confusion = np.bincount(k * places[known] + predicted[known], weights, k * k).reshape(k, k)
        terms: Terms = {"error_rate": predicted != places}
        has_auc = k == 2 or self.asked == "auc"
        for name in ("balanced_error", "log_loss", *["auc"] * has_auc):
            value, own_terms = judge_classes(name, logs, places, rows.weights)  # type: ignore[arg-type]
            if not np.isnan(value):
                terms[name] = own_terms
        metrics: dict[str, Any] = {name: rows.mean(values) for name, values in terms.items()}
        sizes = confusion.sum(axis=0) + confusion.sum(axis=1)
        metrics["macro_f1"] = float(np.mean(2 * confusion.diagonal()[sizes > 0] / sizes[sizes > 0]))
        own = logs[np.arange(rows.count), places]
        if k >= _LEAST_CLASSES_FOR_TOP_5:
            rivals = np.count_nonzero(logs > own[:, None], axis=1)
            metrics["top5_error_rate"] = rows.mean((rivals >= 5) | (places < 0))
        if k == 2 and self.shares.min() <= _RARE_SHARE:
            rare = int(self.shares.argmin())
            metrics["thresholds"] = [
                {"label": labels[rare], **_found_at(level, logs[:, rare], places == rare, rows)}
                for level in _thresholds(self.shares[rare])
            ]
        # Without the second test, a row would be a suspect just for being of a rare class.
        odds = logs[np.arange(rows.count), predicted] - own
        prior_odds = np.log(self.shares[predicted] / self.shares[places])
        doubted = known & (np.minimum(odds, odds - prior_odds) > np.log(_SUSPECT_ODDS))
        suspects = tuple(
            Suspect(i, labels[places[i]], labels[predicted[i]], float(np.exp(own[i])))
            for i in _least_first(own, doubted)
        )
        compared = {"error_rate", "log_loss", self.asked}
        return Outcome(
            metrics, {n: v for n, v in terms.items() if n in compared}, confusion, suspects
        )


def _aims_at(y: Floats, loss: losses.Loss) -> bool:
    """Whether the loss is least where the score is y, as it is not if the score is a log-rate."""
    if not isinstance(loss, losses.Custom):
        return True
    some = y[:: 1 + len(y) // 64]
    step = 1e-3 * (np.abs(some) + y.std()) + 1e-300
    return bool(
        np.all(
            (loss.derivative(some, some - step) <= 0) & (loss.derivative(some, some + step) >= 0)
        )
    )


def _best_constant(loss: losses.Loss, y: Floats, rows: Rows) -> Floats:
    from scipy.optimize import minimize_scalar

    return np.array([minimize_scalar(lambda score: rows.mean(np.asarray(loss.value(y, score)))).x])


def _explained(error: float, null: float) -> float | None:
    return 1 - error / null if null > 0 else None


def _thresholds(share: float) -> list[float]:
    """From the rare class's own share to a half, which is `predict`'s, in equal ratios."""
    return [float(f"{level:.2g}") for level in np.geomspace(share, 0.5, 3)]


def _found_at(level: float, logs: Floats, members: NDArray[np.bool_], rows: Rows) -> dict[str, Any]:
    flagged = logs >= np.log(level)
    hits, called, present = map(rows.mean, (flagged & members, flagged, members))
    return {
        "probability": level,
        "precision": hits / called if called else None,
        "recall": hits / present if present else None,
    }


def _least_first(values: Floats, chosen: NDArray[np.bool_]) -> list[int]:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(values[rows], kind="stable")].tolist()
