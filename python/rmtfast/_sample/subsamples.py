"""The learning curve of any head, from the core's refits on subsamples of its pilot."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._errors import ConvergenceError
from .._metrics import Metric
from .._result import Result
from .._validation import Floats
from .ridge_path import RidgePath
from .robust_problem import MAX_ITERATIONS
from .robust_result import RobustPath


def _name_metrics(attributes: dict[str, Any]) -> None:
    metrics = ["mse", "error_rate"][: len(attributes["own"])]
    attributes.update(metrics=metrics, metric=metrics[-1])


@dataclass(frozen=True, eq=False, repr=False)
class Measured(Result):
    """The fields of the core's `SubsampleErrors`."""

    rows: int
    units: int
    unit: float
    shares: Floats
    own: Floats
    excess: Floats
    covariance: Floats
    squared_variation: float
    z: float
    z_power: float | None
    metrics: list[Metric]
    metric: Metric

    _migrations = (_name_metrics,)


@dataclass(frozen=True, eq=False, repr=False)
class SubsampleCurve(Result):
    measured: Measured
    level: float

    may_be_pickled = True

    def at(self, sizes: Floats) -> _core.Forecast:
        return _core.SubsampleErrors(**vars(self.measured)).at(sizes, self.level)

    def size_for(self, metric: Metric, target: float) -> _core.SizeNeeded:
        return _core.SubsampleErrors(**vars(self.measured)).size_for(metric, target, self.level)


def measure_subsamples(
    path: RidgePath | RobustPath, z: float | None, metric: Metric | None, seed: int
) -> Measured:
    """At z for every size, or else at each size's best.

    Subsamples take their pilot's solver. The direct one would be chosen for its leave-one-out,
    which they do not need.
    """
    if isinstance(path, RobustPath):
        problem = replace(path._unchanged(), method=path.method)
        X, Y, loss, options = problem.X, problem.targets, problem.core_loss(), problem.options()
    else:
        model = path._rows
        model.require_unchanged()
        rows = model.groups, model.gap, model.factors, path.method
        options = _core.RobustOptions(
            model.fit_intercept, model.weights, MAX_ITERATIONS, True, *rows, tolerance=0
        )
        X, Y, loss = model.X, model.Y, None
    at, labels = path.best_z if z is None else z, np.empty(0, np.intp)
    scores, none = path.loo_scores(at), np.empty((0, 0))
    if path.classes is None:
        Y, decisions = Y.reshape(len(Y), -1), none
    else:
        Y, labels, decisions = none, path._labels_and_weights()[0], path._decisions(at)
    try:
        found = _core.measure_subsamples(
            X.core(), Y, labels, loss, options, at, z is None, scores, decisions, metric, seed
        )
    except RuntimeError as error:
        raise ConvergenceError(f"on a subsample, {error}") from None
    fields: dict[str, Any] = {name: getattr(found, name) for name in Measured.__dataclass_fields__}
    fields["covariance"] = np.array(found.covariance)
    return Measured(**fields)
