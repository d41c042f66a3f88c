"""The learning curve of any head, from the core's refits on subsamples of its pilot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._errors import ConvergenceError
from .._result import Result
from .._validation import Floats
from .ridge_model import RidgeModel
from .ridge_path import RidgePath
from .robust_problem import MAX_ITERATIONS
from .robust_result import RobustPath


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


@dataclass(frozen=True, eq=False, repr=False)
class SubsampleCurve(Result):
    measured: Measured
    level: float

    def at(self, sizes: Floats) -> _core.Forecast:
        return _core.SubsampleErrors(**vars(self.measured)).at(sizes, self.level)

    def size_for(self, error_rate: bool, target: float) -> _core.SizeNeeded:
        return _core.SubsampleErrors(**vars(self.measured)).size_for(error_rate, target, self.level)


def measure_subsamples(path: RidgePath | RobustPath, z: float | None, seed: int) -> Measured:
    """At z for every size, or else at each size's best."""
    if isinstance(path, RobustPath):
        problem = path._unchanged()
        X, Y, loss, options = problem.X, problem.targets, problem.core_loss(), problem.options()
    else:
        model = path._model
        assert isinstance(model, RidgeModel)
        rows = model.groups, model.gap, model.factors
        options = _core.RobustOptions(
            model.fit_intercept, model.weights, MAX_ITERATIONS, True, *rows
        )
        X, Y, loss = model.X, model.Y, None
    at, labels = path.best_z if z is None else z, np.empty(0, np.intp)
    if path.classes is None:
        Y, scores = Y.reshape(len(Y), -1), path.loo_scores(at)
    else:
        Y, labels, scores = np.empty((0, 0)), path._labels_and_weights()[0], path._decisions(at)
    try:
        found = _core.measure_subsamples(
            X.core(), Y, labels, loss, options, at, z is None, scores, seed
        )
    except RuntimeError as error:
        raise ConvergenceError(f"on a subsample, {error}") from None
    fields: dict[str, Any] = {name: getattr(found, name) for name in Measured.__dataclass_fields__}
    return Measured(**fields | {"covariance": np.array(found.covariance)})
