"""The learning curve of a linear head, from one pilot sample.

Two internal entry points reuse work that is already done. `forecast_from_path` takes the pilot's
`RidgePath` or `RobustPath`, for any loss, weights, groups and gap, and picks the method.
`forecast_of` takes a `RidgeModel` of independent, equally weighted rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, losses
from .._data import as_samples
from .._result import Report, Result, checked_report
from .._runtime import Progress, reporting
from .._targets import Task, choose_task
from .._validation import Floats, as_count, as_floats, as_real, as_scalar
from .forecast_heads import head_of
from .forecast_pilot import Pilot, make_pilot
from .forecast_result import (
    Curve,
    Forecast,
    ForecastErrors,
    Method,
    Point,
    SizeNeeded,
    as_estimate,
    error_fields,
)
from .power_law import SubsampleCurve
from .ridge_model import RidgeModel
from .ridge_path import RidgePath, ridge_path
from .robust_path import RobustPath, robust_path
from .robust_problem import Softmax, resolve_loss
from .subsamples import measure_subsamples

__all__ = [
    "Forecast",
    "ForecastErrors",
    "SizeNeeded",
    "forecast",
    "forecast_from_path",
    "forecast_of",
]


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

    def at(self, sizes: Floats) -> tuple[list[Point], Point, Report]:
        answer = self.core.at(sizes)
        return list(map(_point, answer.points)), _point(answer.floor), checked_report(answer.report)

    def size_for(self, metric: Literal["mse", "error_rate"], target: float) -> SizeNeeded:
        needed = self.core.size_for(metric == "error_rate", target)
        size = needed.size
        return SizeNeeded(
            int(size.value) if needed.reachable else None,
            (size.lower, size.upper),
            needed.reachable,
            needed.reason,
            checked_report(needed.report),
        )


def _point(point: _core.ForecastPoint) -> Point:
    return Point(
        point.z,
        as_estimate(point.mse),
        as_estimate(point.mse_gain),
        as_estimate(point.error_rate),
        as_estimate(point.error_gain),
        point.in_reach,
        point.is_bound,
        point.reason,
    )


class _Request:
    """The arguments that both methods take, checked before either starts its work."""

    def __init__(
        self, sizes: ArrayLike, z: float | None, task: Task, level: float, seed: int
    ) -> None:
        self.counts = as_floats("sizes", sizes, 0, 1).ravel()
        if self.counts.size == 0:
            raise ValueError("sizes must hold at least one value, but is empty")
        for k in np.flatnonzero(~(self.counts >= 2))[:1]:
            raise ValueError(f"sizes must be at least 2, but sizes[{k}] is {self.counts[k]:g}")
        self.sizes, self.task = as_real("sizes", sizes), task
        self.z = None if z is None else as_scalar("z", z)
        self.level, self.seed = as_scalar("level", level), as_count("seed", seed, minimum=0)
        if not 0 < self.level < 1:
            raise ValueError(f"level must lie between 0 and 1, but is {self.level:g}")

    def in_closed_form(self, model: RidgeModel) -> Forecast:
        curve = _Curve(model, self.task == "classification", self.z, self.level, self.seed)
        rows = np.count_nonzero(model.weights) or len(model.Y)
        return self._answer(curve, int(rows), "squared", "closed form")

    def by_subsamples(self, pilot: Pilot, path: RidgePath | RobustPath) -> Forecast:
        head = head_of(path, pilot)
        z = path.best_z if self.z is None else self.z
        measured = measure_subsamples(pilot, head, path.loo_scores(z), z, self.z is None, self.seed)
        curve = SubsampleCurve(measured, self.level)
        return self._answer(curve, measured.rows, head.name, "subsamples")

    def _answer(self, curve: Curve, pilot_size: int, loss: str, method: Method) -> Forecast:
        points, floor, report = curve.at(self.counts)
        return Forecast(
            **error_fields(self.sizes, points, self.task),
            floor=ForecastErrors(**error_fields(np.array(np.inf), [floor], self.task)),
            task=self.task,
            pilot_size=pilot_size,
            level=self.level,
            report=report,
            _curve=curve,
            loss=loss,
            method=method,
        )


def forecast_of(
    model: RidgeModel,
    sizes: ArrayLike,
    z: float | None = None,
    *,
    task: Task,
    level: float = 0.9,
    seed: int = 0,
) -> Forecast:
    """The closed form, on a model's reduction. For classification its Y is one-hot."""
    return _Request(sizes, z, task, level, seed).in_closed_form(model)


def forecast_from_path(
    path: RidgePath | RobustPath,
    X: Any,
    y: ArrayLike,
    sizes: ArrayLike,
    z: float | None = None,
    *,
    task: Task,
    fit_intercept: bool,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    gap: int = 0,
    level: float = 0.9,
    seed: int = 0,
) -> Forecast:
    """`forecast` for the head of a path that is already computed, which is not fitted again.

    X, y, `fit_intercept`, `sample_weight`, `groups` and `gap` are those that the path was given.
    For classification y holds the labels, and a ridge path was fitted to one-hot targets.
    """
    request = _Request(sizes, z, task, level, seed)
    model = path._model if isinstance(path, RidgePath) and groups is None else None
    if isinstance(model, RidgeModel) and sample_weight is None and not gap:
        return request.in_closed_form(model)
    pilot = make_pilot(X, y, task, fit_intercept, sample_weight, groups, gap)
    if not (isinstance(path, RidgePath) and pilot.is_independent):
        return request.by_subsamples(pilot, path)
    return request.in_closed_form(model if isinstance(model, RidgeModel) else pilot.ridge_model())


def _path_of(
    pilot: Pilot, y: ArrayLike, z: float | None, loss: str | losses.Loss
) -> RidgePath | RobustPath:
    options: dict[str, Any] = {
        "fit_intercept": pilot.fit_intercept,
        "sample_weight": pilot.weights,
        "groups": pilot.groups,
        "gap": pilot.gap,
    }
    if _is_ridge(loss):
        return ridge_path(pilot.X, pilot.Y, z, **options)
    return robust_path(pilot.X, y, z, loss=loss, classify=pilot.classification, **options)


def _is_ridge(loss: str | losses.Loss) -> bool:
    return isinstance(resolve_loss(loss), losses.Squared)


def _task_for(y: ArrayLike, task: str, loss: str | losses.Loss) -> Task:
    chosen, resolved = choose_task(y, task), resolve_loss(loss)
    if not (resolved.is_margin or isinstance(resolved, Softmax)):
        return chosen
    if task == "regression":
        raise ValueError(f"task must not be 'regression' with the loss {resolved.name!r}")
    return "classification"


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
    loss: str | losses.Loss = "squared",
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    gap: int = 0,
) -> Forecast:
    """The test error that a linear head would have with other numbers of training samples.

    Ridge on independent rows of equal weight has a closed form. Any other head or pilot is
    refitted on nested subsamples, which reach from an eighth of the pilot to 16 times it.

    Parameters
    ----------
    X : array of shape (n, p)
        The pilot, in any form that `ridge_path` takes, drawn from the population that the larger
        sample will come from.
    y : array of shape (n,) or (n, d)
        Labels, which ridge fits as one-hot targets, or numbers.
    sizes : number or array
        Numbers of training rows, larger or smaller than n.
    z : float, optional
        One regulariser for every size. By default, each size's best by the head's loss.
    task : {"auto", "classification", "regression"}
        "auto" takes text, booleans and whole numbers of few distinct values for labels.
    fit_intercept : bool
    level : float
        Of the intervals.
    seed : int
        Of the bootstrap behind the error rates, or of the subsamples.
    progress : bool or callable, optional
        True for a bar, or a callback (stage, done, total).
    loss : str or Loss
        "squared" for ridge, or any loss of `robust_path`.
    groups : array of shape (n,), optional
        Rows with one label depend on each other. More data then means more groups like these.
    sample_weight : array of shape (n,), optional
        Weighs the fits and the errors. Rows of weight zero do not count towards a size.
    gap : int
        For rows in order of time: a row is scored only by fits that lack those this near to it.

    Returns
    -------
    Forecast
        A size that is out of the pilot's reach has NaN, `in_reach` False and an AccuracyWarning.
    """
    samples = as_samples(X)
    request = _Request(sizes, z, _task_for(y, task, loss), level, seed)
    pilot = make_pilot(samples, y, request.task, fit_intercept, sample_weight, groups, gap)
    with reporting(progress):
        if _is_ridge(loss) and pilot.is_independent:
            return request.in_closed_form(pilot.ridge_model())
        return request.by_subsamples(pilot, _path_of(pilot, y, request.z, loss))
