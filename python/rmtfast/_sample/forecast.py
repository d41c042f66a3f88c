"""The learning curve of a linear head, from one pilot sample."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, losses
from .._data import as_samples
from .._metrics import Metric, checked_metric, telling_metric
from .._result import Result, checked_report
from .._runtime import Progress, reporting
from .._targets import Task, choose_task, class_indices, one_hot
from .._validation import Floats, as_count, as_floats, as_real, as_scalar
from .forecast_result import Curve, Forecast, ForecastErrors, Method, SizeNeeded, error_fields
from .ridge_model import RidgeModel
from .ridge_path import RidgePath, path_of
from .robust_path import RobustPath, robust_path
from .robust_problem import Softmax, resolve_loss
from .subsamples import SubsampleCurve, measure_subsamples

__all__ = ["Forecast", "ForecastErrors", "SizeNeeded", "forecast", "forecast_from_path"]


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

    @property
    def may_be_pickled(self) -> bool:
        return self.model.keep_data

    def at(self, sizes: Floats) -> _core.Forecast:
        return self.core.at(sizes)

    def size_for(self, metric: Metric, target: float) -> _core.SizeNeeded:
        return self.core.size_for(metric, target)


class _Request:
    """The arguments that both methods take, checked before either starts its work."""

    def __init__(
        self, sizes: ArrayLike, z: float | None, task: Task, metric: str, level: float, seed: int
    ) -> None:
        self.counts = as_floats("sizes", sizes, 0, 1).ravel()
        if self.counts.size == 0:
            raise ValueError("sizes must hold at least one value, but is empty")
        for k in np.flatnonzero(~(self.counts >= 2))[:1]:
            raise ValueError(f"sizes must be at least 2, but sizes[{k}] is {self.counts[k]:g}")
        self.sizes, self.task = as_real("sizes", sizes), task
        self.metric = checked_metric(metric, task == "classification")
        self.z = None if z is None else as_scalar("z", z)
        self.level, self.seed = as_scalar("level", level), as_count("seed", seed, minimum=0)
        if not 0 < self.level < 1:
            raise ValueError(f"level must lie between 0 and 1, but is {self.level:g}")

    def closed_form_metric(self, model: RidgeModel) -> Metric | None:
        """That by which the closed form would answer, or None if it cannot."""
        if not _has_closed_form(model):
            return None
        metric = self.metric or "mse"
        if self.metric is None and self.task == "classification":
            metric = telling_metric(class_indices(model.Y), model.weights)
        return metric if metric in ("mse", "error_rate") else None

    def in_closed_form(self, model: RidgeModel, metric: Metric) -> Forecast:
        if model.groups.size:  # Each has one row.
            model = model.replaced(groups=np.empty(0, np.intp))
        curve = _Curve(model, self.task == "classification", self.z, self.level, self.seed)
        rows = np.count_nonzero(model.weights) or len(model.Y)
        return self._answer(curve, int(rows), "squared", metric, "closed form")

    def by_subsamples(self, path: RidgePath | RobustPath) -> Forecast:
        measured = measure_subsamples(path, self.z, self.metric, self.seed)
        loss = path.loss.name if isinstance(path, RobustPath) else "squared"
        curve = SubsampleCurve(measured, self.level)
        return self._answer(curve, measured.rows, loss, measured.metric, "subsamples")

    def _answer(
        self, curve: Curve, pilot_size: int, loss: str, metric: Metric, method: Method
    ) -> Forecast:
        answer = curve.at(self.counts)
        floor = error_fields(np.array(np.inf), [answer.floor], self.task, metric)
        return Forecast(
            **error_fields(self.sizes, answer.points, self.task, metric),
            floor=ForecastErrors(**floor),
            task=self.task,
            pilot_size=pilot_size,
            level=self.level,
            report=checked_report(answer.report),
            _curve=curve,
            loss=loss,
            method=method,
        )


def _has_closed_form(model: RidgeModel) -> bool:
    """It needs independent rows of one weight, columns under one penalty, and a Gram matrix."""
    kept = model.weights != 0 if model.weights.size else slice(None)
    if model.gap or model.factors.size or len(np.unique(model.weights[kept])) > 1:
        return False
    if model.groups.size and (np.bincount(model.groups[kept]) > 1).any():
        return False
    return model.core.method == "direct"


def forecast_from_path(
    path: RidgePath | RobustPath,
    sizes: ArrayLike,
    z: float | None = None,
    seed: int = 0,
    metric: str = "auto",
) -> Forecast:
    """`forecast` for the head of a path that is already computed, which is not fitted again."""
    task: Task = "regression" if path.classes is None else "classification"
    request = _Request(sizes, z, task, metric, 0.9, seed)
    if isinstance(path, RidgePath) and (closed := request.closed_form_metric(path._rows)):
        return request.in_closed_form(path._rows, closed)
    return request.by_subsamples(path)


def _task_for(y: ArrayLike, task: str, loss: str | losses.Loss) -> Task:
    resolved = resolve_loss(loss)
    if isinstance(resolved, losses.Poisson) and task == "auto":
        return "regression"
    chosen = choose_task(y, task)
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
    fit_intercept: bool = True,
    level: float = 0.9,
    seed: int = 0,
    progress: Progress = None,
    loss: str | losses.Loss = "squared",
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    gap: int = 0,
    metric: str = "auto",
    keep_data: bool = False,
) -> Forecast:
    """The test error that a linear head would have with other numbers of training samples.

    Ridge on independent rows of equal weight has a closed form for its MSE and error rate. Any
    other head, pilot or metric, and a problem too large for the direct solver, is refitted on
    nested subsamples, which reach from an eighth of the pilot to 16 times it.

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
    metric : str
        What `value` and `gain` are of: "error_rate", "balanced_error", "log_loss" or "auc" for
        classes; "mse", "mae" or "poisson_deviance" for numbers. "auto" is the error rate, or the
        log loss where that cannot tell, as with a rare class; the deviance of a Poisson head; or
        else the MSE.
    keep_data : bool
        Let a pickle of the result hold X, which `size_for` needs in the closed form.

    Returns
    -------
    Forecast
        A size that is out of the pilot's reach has NaN, `in_reach` False and an AccuracyWarning.
    """
    samples = as_samples(X)
    request = _Request(sizes, z, _task_for(y, task, loss), metric, level, seed)
    classify = request.task == "classification"
    options: dict[str, Any] = {"sample_weight": sample_weight, "groups": groups, "gap": gap}
    options |= {"fit_intercept": fit_intercept, "classify": classify, "keep_data": keep_data}
    classes, Y = one_hot(y, len(samples)) if classify else (None, as_floats("y", y, 1, 2))
    with reporting(progress):
        if not isinstance(resolve_loss(loss), losses.Squared):
            return request.by_subsamples(robust_path(samples, y, request.z, loss=loss, **options))
        model = RidgeModel(samples, Y, **options)
        if closed := request.closed_form_metric(model):
            return request.in_closed_form(model, closed)
        return request.by_subsamples(path_of(model, request.z, classes))
