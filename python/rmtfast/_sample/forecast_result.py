"""What `forecast` returns, by either of its methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import _core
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
}


class Curve(Protocol):
    """A method's account of one pilot."""

    def at(self, sizes: Floats) -> _core.Forecast: ...

    def size_for(self, error_rate: bool, target: float) -> _core.SizeNeeded: ...


def _add_gains(attributes: dict[str, Any]) -> None:
    for error, gain in ("mse", "mse_gain"), ("error_rate", "error_gain"):
        for source, name in (error, gain), (_INTERVALS[error], _INTERVALS[gain]):
            attributes[name] = None if attributes[source] is None else np.nan * attributes[source]


@dataclass(frozen=True, eq=False, repr=False)
class ForecastErrors(Result):
    """The test errors expected from training sets of each size: a row for each, or scalars.

    Attributes
    ----------
    sizes, z : ndarray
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

    _migrations: ClassVar[tuple[Migration, ...]] = (_add_gains,)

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

    It refers to X, which must not change while it is in use; a pickle includes X.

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
    _curve: Curve
    loss: str
    method: Method

    _migrations = (_add_gains, added(loss="squared", method="closed form"))

    def size_for(
        self,
        *,
        mse: float | None = None,
        error_rate: float | None = None,
        progress: Progress = None,
    ) -> SizeNeeded:
        """The number of samples at which the forecast meets one target, or that none does.

        Parameters
        ----------
        mse, error_rate : float, optional
            The target. Give one of them.
        progress : bool or callable, optional
            True for a bar, or a function of the stage, the steps done and their total.
        """
        if (mse is None) == (error_rate is None):
            raise ValueError("give exactly one target, mse or error_rate")
        target = as_scalar("error_rate", error_rate) if mse is None else as_scalar("mse", mse)
        with reporting(progress):
            needed = self._curve.size_for(mse is None, target)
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
    gain, layout = ("mse_gain", ".3g") if parts[0].error_rate is None else ("error_gain", ".1%")
    if np.isfinite(joined(gain)).any():
        columns[gain] = cells(gain, layout)
    if notes:
        columns["note"] = [str(notes.index(reason) + 1) if reason else "" for reason in reasons]
    lines = [line.rstrip() for line in format_table(columns, most_rows=24).splitlines()]
    return "\n".join(lines + [f"{number}: {note}" for number, note in enumerate(notes, 1)])


def error_fields(
    sizes: NDArray[Any], points: Sequence[_core.ForecastPoint], task: Task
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
        if task == "classification" or name.startswith("mse"):
            estimates = [getattr(point, name) for point in points]
            columns[name] = [estimate.value for estimate in estimates]
            columns[interval] = [(estimate.lower, estimate.upper) for estimate in estimates]
    fields = {name: per_z(np.array(values), sizes.ndim == 0) for name, values in columns.items()}
    return dict.fromkeys([*_INTERVALS, *_INTERVALS.values()]) | fields
