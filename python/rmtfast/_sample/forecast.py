"""The learning curve of ridge regression, from one pilot sample."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import as_samples
from .._result import Report, Result, checked_report, format_table, per_z
from .._runtime import Progress, reporting
from .._targets import Task, choose_task, one_hot
from .._validation import Floats, as_count, as_floats, as_real, as_scalar
from .ridge_model import RidgeModel


@dataclass(frozen=True, eq=False, repr=False)
class _Curve(Result):
    """A pilot sample, and the core's decomposition, which is made when first needed."""

    model: RidgeModel
    classification: bool
    z: float | None
    level: float
    seed: int

    _transient = ("core",)

    @cached_property
    def core(self) -> _core.LearningCurve:
        return _core.LearningCurve(
            self.model.core, self.classification, self.z, self.level, self.seed
        )


@dataclass(frozen=True, eq=False, repr=False)
class ForecastErrors(Result):
    """The test errors expected from training sets of each size: a row for each, or scalars.

    mse_interval, error_interval: (lower, upper), the pilot's sampling noise included.
    error_rate, error_interval: None for regression.
    in_reach: False where the pilot cannot tell, and the errors are NaN.
    is_bound: True where a smaller z than the pilot can judge may do better. The errors are right
        for the `z` shown, so they bound those of the best z from above.
    reasons: for each size that is out of reach or a bound, why; otherwise "".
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

    def __repr__(self) -> str:
        return _table([self])


@dataclass(frozen=True, eq=False, repr=False)
class SizeNeeded(Result):
    """How many samples a target error takes.

    size: None if no size is forecast to meet the target.
    interval: the sizes at which the ends of the error's interval meet it; either may be infinite.
    reachable: True; False if the target lies below the floor's interval; None if the pilot
        cannot tell.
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
    """

    floor: ForecastErrors
    task: Task
    pilot_size: int
    level: float
    report: Report
    _curve: _Curve

    def size_for(
        self,
        *,
        mse: float | None = None,
        error_rate: float | None = None,
        progress: Progress = None,
    ) -> SizeNeeded:
        """The number of samples at which the forecast meets one target, or that none does."""
        if (mse is None) == (error_rate is None):
            raise ValueError("give exactly one target, mse or error_rate")
        target = as_scalar("error_rate", error_rate) if mse is None else as_scalar("mse", mse)
        with reporting(progress):
            needed = self._curve.core.size_for(mse is None, target)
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
            f"Forecast: {self.task} from {self.pilot_size:,} samples, "
            f"with {100 * self.level:g}% intervals\n{_table([self, self.floor])}"
        )


def _size_text(size: float) -> str:
    return f"{size:,.0f}" if np.isfinite(size) else "unlimited"


def _table(parts: list[ForecastErrors]) -> str:
    def joined(name: str) -> Any:
        return np.concatenate([np.ravel(getattr(part, name)) for part in parts])

    def cells(name: str, interval: str, layout: str) -> list[str]:
        rows = zip(joined(name), joined(interval).reshape(-1, 2), strict=True)
        return [
            "-" if np.isnan(value) else f"{value:{layout}} ({low:{layout}} to {high:{layout}})"
            for value, (low, high) in rows
        ]

    reasons = joined("reasons").tolist()
    notes = [reason for reason in dict.fromkeys(reasons) if reason]
    columns = {
        "size": [_size_text(size) for size in joined("sizes")],
        "z": ["-" if np.isnan(z) else f"{z:.3g}" for z in joined("z")],
        "mse": cells("mse", "mse_interval", "#.4g"),
    }
    if parts[0].error_rate is not None:
        columns["error_rate"] = cells("error_rate", "error_interval", ".1%")
    if notes:
        columns["note"] = [str(notes.index(reason) + 1) if reason else "" for reason in reasons]
    lines = [line.rstrip() for line in format_table(columns, most_rows=24).splitlines()]
    return "\n".join(lines + [f"{number}: {note}" for number, note in enumerate(notes, 1)])


def _fields(
    sizes: NDArray[Any], points: list[_core.ForecastPoint], classification: bool
) -> dict[str, Any]:
    columns: dict[str, Any] = {
        "z": [point.z for point in points],
        "mse": [point.mse.value for point in points],
        "mse_interval": [(point.mse.lower, point.mse.upper) for point in points],
        "in_reach": [point.in_reach for point in points],
        "is_bound": [point.is_bound for point in points],
        "reasons": [point.reason for point in points],
        "sizes": sizes.ravel(),
    }
    if classification:
        rates = [point.error_rate for point in points]
        columns["error_rate"] = [rate.value for rate in rates]
        columns["error_interval"] = [(rate.lower, rate.upper) for rate in rates]
    fields = {name: per_z(np.array(values), sizes.ndim == 0) for name, values in columns.items()}
    return {"error_rate": None, "error_interval": None, **fields}


def forecast_of(
    model: RidgeModel,
    sizes: ArrayLike,
    z: float | None = None,
    *,
    task: Task,
    level: float = 0.9,
    seed: int = 0,
) -> Forecast:
    """`forecast` on a model's reduction. For classification its Y is one-hot."""
    counts = as_floats("sizes", sizes, 0, 1).ravel()
    if counts.size == 0:
        raise ValueError("sizes must hold at least one value, but is empty")
    curve = _Curve(
        model,
        task == "classification",
        None if z is None else as_scalar("z", z),
        as_scalar("level", level),
        as_count("seed", seed, minimum=0),
    )
    answer = curve.core.at(counts)
    return Forecast(
        **_fields(as_real("sizes", sizes), answer.points, curve.classification),
        floor=ForecastErrors(**_fields(np.array(np.inf), [answer.floor], curve.classification)),
        task=task,
        pilot_size=len(model.Y),
        level=curve.level,
        report=checked_report(answer.report),
        _curve=curve,
    )


def forecast(
    X: Any,
    y: ArrayLike,
    sizes: ArrayLike,
    z: float | None = None,
    *,
    task: str = "auto",
    fit_intercept: bool = False,
    level: float = 0.9,
    seed: int = 0,
    progress: Progress = None,
) -> Forecast:
    """The test error that ridge regression would have with other numbers of training samples.

    X: the pilot, (n, p), in any form that `ridge_path` takes. Its rows must be independent draws
        from the population that the larger sample will come from.
    y: (n,) labels, which are fitted as one-hot targets; or (n,) or (n, d) numbers.
    sizes: numbers of training samples, larger or smaller than n.
    z: one regulariser for every size, or None for each size's best by MSE.
    task: "classification", "regression", or "auto", which takes text, booleans and whole numbers
        of few distinct values for labels.
    level: of the intervals.
    seed: of the bootstrap behind the error rates.
    progress: True for a bar, or a callback (stage, done, total).

    A size that is out of the pilot's reach gives NaN, `in_reach` False and an AccuracyWarning.
    """
    samples, chosen = as_samples(X), choose_task(y, task)
    Y = one_hot(y, len(samples))[2] if chosen == "classification" else as_floats("y", y, 1, 2)
    model = RidgeModel(samples, Y, fit_intercept=fit_intercept)
    with reporting(progress):
        return forecast_of(model, sizes, z, task=chosen, level=level, seed=seed)
