"""What `forecast` returns, by either of its methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._metrics import Metric
from .._result import Report, Result, checked_report, format_table, per_z
from .._runtime import Progress, reporting
from .._storage.pickles import Migration, added
from .._targets import Task
from .._validation import Floats, as_scalar

Method = Literal["closed form", "subsamples"]
# The field of each estimate, and that of its interval.
_INTERVALS = {
    "mse": "mse_interval",
    "mse_gain": "mse_gain_interval",
    "error_rate": "error_interval",
    "error_gain": "error_gain_interval",
    "value": "interval",
    "gain": "gain_interval",
}
# The metrics that have fields of their own, and those of their gains.
_GAINS = {"mse": "mse_gain", "error_rate": "error_gain"}


class Curve(Protocol):
    """A method's account of one pilot."""

    @property
    def may_be_pickled(self) -> bool: ...

    def at(self, sizes: Floats) -> _core.Forecast: ...

    def size_for(self, metric: Metric, target: float) -> _core.SizeNeeded: ...


def _add_gains(attributes: dict[str, Any]) -> None:
    for error, gain in _GAINS.items():
        for source, name in (error, gain), (_INTERVALS[error], _INTERVALS[gain]):
            attributes[name] = None if attributes[source] is None else np.nan * attributes[source]


def _add_metric(attributes: dict[str, Any]) -> None:
    attributes["metric"] = metric = "mse" if attributes["error_rate"] is None else "error_rate"
    attributes.update(_as_chosen(attributes, metric))


def _as_chosen(fields: dict[str, Any], metric: str) -> dict[str, Any]:
    """`value`, `gain` and their intervals, for a metric that has fields of its own."""
    own = {"value": metric, "gain": _GAINS[metric]}
    own |= {_INTERVALS[name]: _INTERVALS[source] for name, source in own.items()}
    return {name: fields[source] for name, source in own.items()}


@dataclass(frozen=True, eq=False, repr=False)
class ForecastErrors(Result):
    """The test errors expected from training sets of each size: a row for each, or scalars.

    Attributes
    ----------
    sizes, z : ndarray
    metric : str
        What the forecast is judged by.
    value, interval, gain, gain_interval : ndarray
        That metric, and by how much it is better than at the pilot's own size, with intervals.
    mse, error_rate : ndarray
        `error_rate` and the other `error_` fields are None for regression. The MSE of a softmax
        or logistic head is that of its probabilities: the Brier score.
    mse_interval, error_interval : ndarray
        (lower, upper), the pilot's sampling noise included.
    mse_gain, error_gain : ndarray
        The error at the pilot's own size less that at this one, so positive for more data. NaN in
        a result that was pickled without them.
    mse_gain_interval, error_gain_interval : ndarray
        (lower, upper). Both errors come from the same rows, so most of their noise cancels.
    in_reach : ndarray of bool
        False where the pilot cannot tell, and the errors are NaN.
    is_bound : ndarray of bool
        True where a smaller z than the pilot can judge may do better. The errors are right for
        the `z` shown, so they bound those of the best z from above.
    reasons : ndarray of str
        For each size that is out of reach or a bound, why; otherwise "".
    """

    sizes: NDArray[Any]
    z: Floats
    mse: Floats
    mse_interval: Floats
    error_rate: Floats | None
    error_interval: Floats | None
    in_reach: NDArray[np.bool_]
    is_bound: NDArray[np.bool_]
    reasons: NDArray[np.str_]
    mse_gain: Floats
    mse_gain_interval: Floats
    error_gain: Floats | None
    error_gain_interval: Floats | None
    metric: Metric
    value: Floats
    interval: Floats
    gain: Floats
    gain_interval: Floats

    _migrations: ClassVar[tuple[Migration, ...]] = (_add_gains, _add_metric)

    def __repr__(self) -> str:
        return _table([self])


@dataclass(frozen=True, eq=False, repr=False)
class SizeNeeded(Result):
    """How many samples a target error takes.

    Attributes
    ----------
    size : int or None
        None if no size is forecast to meet the target.
    interval : tuple of float
        The sizes at which the ends of the error's interval meet it; either may be infinite.
    reachable : bool or None
        True; False if the target lies below the floor's interval; None if the pilot cannot tell.
    reason : str
    """

    size: int | None
    interval: tuple[float, float]
    reachable: bool | None
    reason: str
    report: Report

    def __repr__(self) -> str:
        if self.size is None:
            verdict = "no size" if self.reachable is False else "the pilot cannot tell"
        else:
            low, high = map(_size_text, self.interval)
            verdict = f"{self.size:,} samples ({low} to {high})"
        return f"SizeNeeded: {verdict}" + (f"; {self.reason}" if self.reason else "")


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(ForecastErrors):
    """A learning curve, and in `floor` the same fields for unlimited data.

    In the closed form it refers to X, which must not change while it is in use. A pickle holds X
    only with `keep_data`.

    Attributes
    ----------
    floor : ForecastErrors
    task : {"classification", "regression"}
    loss : str
        The name of the head's loss: "squared" for ridge.
    method : {"closed form", "subsamples"}
    pilot_size : int
        The pilot's rows of positive weight.
    level : float
        Of the intervals.
    """

    floor: ForecastErrors
    task: Task
    pilot_size: int
    level: float
    report: Report
    _curve: Curve | None
    loss: str
    method: Method

    _migrations = (_add_gains, added(loss="squared", method="closed form"), _add_metric)

    def _without_rows(self) -> dict[str, Any]:
        return {} if self._curve is None or self._curve.may_be_pickled else {"_curve": None}

    def size_for(
        self,
        *,
        mse: float | None = None,
        error_rate: float | None = None,
        value: float | None = None,
        progress: Progress = None,
    ) -> SizeNeeded:
        """The number of samples at which the forecast meets one target, or that none does.

        Parameters
        ----------
        mse, error_rate, value : float, optional
            The target, where `value` is one for `metric`. Give one of them.
        progress : bool or callable, optional
            True for a bar, or a function of the stage, the steps done and their total.
        """
        targets: list[tuple[Metric, float | None]]
        targets = [("mse", mse), ("error_rate", error_rate), (self.metric, value)]
        given = [(metric, target) for metric, target in targets if target is not None]
        if len(given) != 1:
            raise ValueError("give exactly one target: mse, error_rate or value")
        if self._curve is None:
            raise ValueError(
                "size_for needs the rows of X, which a pickle holds only if the forecast was made "
                "with keep_data=True"
            )
        metric, target = given[0]
        with reporting(progress):
            needed = self._curve.size_for(metric, as_scalar(metric, target))
        size = needed.size
        return SizeNeeded(
            int(size.value) if needed.reachable else None,
            (size.lower, size.upper),
            needed.reachable,
            needed.reason,
            checked_report(needed.report),
        )

    def __repr__(self) -> str:
        return (
            f"Forecast: {self.task} from {self.pilot_size:,} samples "
            f"({self.loss} loss, {self.method}), "
            f"with {100 * self.level:g}% intervals\n{_table([self, self.floor])}"
        )


def _size_text(size: float) -> str:
    return f"{size:,.0f}" if np.isfinite(size) else "unlimited"


def _table(parts: list[ForecastErrors]) -> str:
    def joined(name: str) -> Any:
        return np.concatenate([np.ravel(getattr(part, name)) for part in parts])

    def cells(name: str, layout: str) -> list[str]:
        rows = zip(joined(name), joined(_INTERVALS[name]).reshape(-1, 2), strict=True)
        return [
            "-" if np.isnan(value) else f"{value:{layout}} ({low:{layout}} to {high:{layout}})"
            for value, (low, high) in rows
        ]

    reasons = joined("reasons").tolist()
    notes = [reason for reason in dict.fromkeys(reasons) if reason]
    columns = {
        "size": [_size_text(size) for size in joined("sizes")],
        "z": ["-" if np.isnan(z) else f"{z:.3g}" for z in joined("z")],
        "mse": cells("mse", "#.4g"),
    }
    if parts[0].error_rate is not None:
        columns["error_rate"] = cells("error_rate", ".1%")
    metric = parts[0].metric
    is_rate = metric in ("error_rate", "balanced_error")
    if metric not in _GAINS:
        columns[metric] = cells("value", ".1%" if is_rate else "#.4g")
    if np.isfinite(joined("gain")).any():
        columns[_GAINS.get(metric, "gain")] = cells("gain", ".1%" if is_rate else ".3g")
    if notes:
        columns["note"] = [str(notes.index(reason) + 1) if reason else "" for reason in reasons]
    lines = [line.rstrip() for line in format_table(columns, most_rows=24).splitlines()]
    return "\n".join(lines + [f"{number}: {note}" for number, note in enumerate(notes, 1)])


def error_fields(
    sizes: NDArray[Any], points: Sequence[_core.ForecastPoint], task: Task, metric: Metric
) -> dict[str, Any]:
    """The fields of a `ForecastErrors`."""
    columns: dict[str, Any] = {
        "sizes": sizes.ravel(),
        "z": [point.z for point in points],
        "in_reach": [point.in_reach for point in points],
        "is_bound": [point.is_bound for point in points],
        "reasons": [point.reason for point in points],
    }
    for name, interval in _INTERVALS.items():
        if task == "classification" or not name.startswith("error"):
            estimates = [getattr(point, name) for point in points]
            columns[name] = [estimate.value for estimate in estimates]
            columns[interval] = [(estimate.lower, estimate.upper) for estimate in estimates]
    fields = {name: per_z(np.array(values), sizes.ndim == 0) for name, values in columns.items()}
    if metric in _GAINS:
        fields |= _as_chosen(fields, metric)
    return dict.fromkeys([*_INTERVALS, *_INTERVALS.values()]) | fields | {"metric": metric}
