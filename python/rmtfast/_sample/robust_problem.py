"""A data set and a loss as the robust solvers take them, and one fit as they return it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, losses
from .._data import Samples, as_samples
from .._result import Result
from .._targets import classes_of, indicators, require_labels, signs
from .._validation import Floats, as_count, as_floats, as_weights

MAX_ITERATIONS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The arrays of one z, each with a last axis for the columns of the targets."""

    coef: Floats
    intercept: Floats
    scores: Floats
    alo_scores: Floats
    kappa: Floats
    leverage: Floats
    doubtful_samples: NDArray[np.bool_]

    @classmethod
    def of(cls, fit: _core.RobustFit) -> "Fit":
        return cls(**{name: getattr(fit, name) for name in cls.__dataclass_fields__})


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Result):
    """`targets` is n×d: one column for regression or two classes, else one for each class."""

    X: Samples
    targets: Floats
    classes: NDArray[Any] | None
    loss: losses.Loss
    fit_intercept: bool
    weights: Floats
    max_iterations: int
    mixed_precision: bool

    def options(self) -> _core.RobustOptions:
        return _core.RobustOptions(
            self.fit_intercept, self.weights, self.max_iterations, self.mixed_precision
        )

    def with_threshold(self) -> "Problem":
        """The same, with a threshold from the data for a Huber regression that has none."""
        if self.loss != losses.Huber():
            return self
        threshold = _core.HUBER_THRESHOLD
        if self.classes is None:
            threshold = _core.huber_threshold(self.X.core(), self.targets[:, 0], self.options())
        return replace(self, loss=losses.Huber(threshold))


def make_problem(
    X: Any,
    y: ArrayLike,
    loss: str | losses.Loss,
    *,
    fit_intercept: bool,
    sample_weight: ArrayLike | None,
    max_iterations: int = MAX_ITERATIONS,
    mixed_precision: bool = True,
    classify: bool = False,
) -> Problem:
    """With a margin loss, or with `classify`, y holds labels."""
    samples, loss = as_samples(X), losses.resolve(loss)
    n = len(samples)
    weights = as_weights(sample_weight, n)
    if classify or loss.is_margin:
        if n == 0:
            raise ValueError("X must have at least one row, but has none")
        classes = classes_of(y, n, weights)
        require_labels(classes)
        targets = signs(indicators(y, classes))
    else:
        classes, targets = None, as_floats("y", y, 1)[:, None].copy()
    iterations = as_count("max_iterations", max_iterations)
    return Problem(
        samples,
        targets,
        classes,
        loss,
        bool(fit_intercept),
        weights,
        iterations,
        bool(mixed_precision),
    )
