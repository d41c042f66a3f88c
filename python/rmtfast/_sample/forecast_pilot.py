"""A pilot sample as the forecasts take it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._data import Samples, as_samples
from .._targets import Task, one_hot
from .._validation import Floats, as_count, as_floats, as_weights, encode_labels
from .ridge_model import RidgeModel


@dataclass(frozen=True)
class Pilot:
    """Y is one-hot for classification. `groups` numbers each row's group from 0."""

    X: Samples
    Y: Floats
    classification: bool
    fit_intercept: bool
    weights: Floats
    groups: NDArray[np.intp] | None
    gap: int

    @property
    def is_independent(self) -> bool:
        """Whether the rows that have weight are independent, and weigh the same."""
        kept = self.weights != 0
        if self.gap or len(np.unique(self.weights[kept])) > 1:
            return False
        return self.groups is None or bool((np.bincount(self.groups[kept]) <= 1).all())

    def ridge_model(self) -> RidgeModel:
        """Without the groups."""
        weights = None if (self.weights == 1).all() else self.weights
        return RidgeModel(self.X, self.Y, fit_intercept=self.fit_intercept, sample_weight=weights)


def targets_of(y: ArrayLike, n: int, task: Task) -> Floats:
    return one_hot(y, n)[2] if task == "classification" else as_floats("y", y, 1, 2)


def make_pilot(
    X: Any,
    y: ArrayLike,
    task: Task,
    fit_intercept: bool,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    gap: int,
) -> Pilot:
    samples = as_samples(X)
    n = len(samples)
    return Pilot(
        samples,
        targets_of(y, n, task),
        task == "classification",
        bool(fit_intercept),
        np.ones(n) if sample_weight is None else as_weights(sample_weight, n),
        None if groups is None else encode_labels("groups", groups, n)[1],
        as_count("gap", gap, minimum=0),
    )
