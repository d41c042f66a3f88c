"""What the head is to predict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._targets import (
    Task,
    as_column,
    choose_task,
    classes_of,
    places_among,
    require_shared_labels,
)
from .._validation import Floats, as_floats, require_unmasked
from .rows import Rows


@dataclass(frozen=True)
class Targets:
    """Numbers, (n,) or (n, d); or labels, with each one's place among the classes, or −1."""

    values: NDArray[Any]
    classes: NDArray[Any] | None
    places: NDArray[np.intp]  # Empty for numbers.

    @classmethod
    def of(cls, y: ArrayLike, rows: Rows, task: str) -> "Targets":
        values, classes = _one_for_each_row("y", y, rows.count), None
        if choose_task(values, task) == "classification":
            classes = classes_of(values, rows.count, rows.weights)
            require_shared_labels(classes, rows.count)
        return cls._given("y", values, classes)

    def of_test(self, y: ArrayLike, n: int) -> "Targets":
        """The targets of n other rows, in the same terms."""
        name = "the test's y"
        values = _one_for_each_row(name, y, n)
        if values.shape[1:] != self.values.shape[1:]:
            raise ValueError(
                f"{name} must have the columns of y, which has shape {self.values.shape}, "
                f"but has shape {values.shape}"
            )
        test = self._given(name, values, self.classes)
        if self.classes is not None and (test.places < 0).all():
            raise ValueError(
                f"{name} must share labels with y, but has {values[:3].tolist()} "
                f"where y has {self.classes[:3].tolist()}"
            )
        return test

    @classmethod
    def _given(cls, name: str, values: NDArray[Any], classes: NDArray[Any] | None) -> "Targets":
        if classes is not None:
            return cls(values, classes, places_among(values, classes))
        numbers = as_floats(name, values, 1, 2).copy()
        if not np.isfinite(numbers).all():
            position = np.argwhere(~np.isfinite(numbers))[0].tolist()
            raise ValueError(
                f"{name} must be finite, but y{position} is {numbers[tuple(position)]}"
            )
        return cls(numbers, None, np.empty(0, np.intp))

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    def matrix(self) -> Floats:
        """(n, d): the numbers, or one-hot rows."""
        if self.classes is None:
            return self.values.reshape(len(self.values), -1)
        return (self.places[:, None] == np.arange(len(self.classes))).astype(np.float64)


def _one_for_each_row(name: str, y: ArrayLike, n: int) -> NDArray[Any]:
    require_unmasked(name, y)
    values = as_column(y)
    if values.ndim not in (1, 2) or len(values) != n:
        raise ValueError(
            f"{name} must have one entry for each of the {n} rows of X, "
            f"but has shape {values.shape}"
        )
    return values
