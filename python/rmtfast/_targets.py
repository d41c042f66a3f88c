"""Whether y holds class labels or numbers to regress on."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._validation import Floats, encode_labels, require_unmasked

Task = Literal["classification", "regression"]


def choose_task(y: Any, task: str = "auto") -> Task:
    """`task`, or for "auto" classification if y is one column of text, booleans or class numbers.

    Class numbers are whole. They take at most 20 values, or else every value in their range, five
    times each on average. So counts and ratings pass for classes, and prices do not.
    """
    if not isinstance(task, str) or task not in ("auto", "classification", "regression"):
        raise ValueError(f"task must be 'auto', 'classification' or 'regression', but is {task!r}")
    require_unmasked("y", y)
    labels = _looks_like_labels(np.asarray(y)) if task == "auto" else task == "classification"
    return "classification" if labels else "regression"


def _looks_like_labels(y: Any) -> bool:
    if y.ndim != 1:
        return False
    if y.dtype.kind == "O" and all(isinstance(value, int | float | np.number) for value in y):
        y = y.astype(np.float64)
    if y.dtype.kind not in "iuf":
        return y.dtype.kind != "c"
    if not (y == np.round(y)).all():
        return False
    values = np.unique(y)
    count = len(values)
    return count <= 20 or (float(values[-1]) - float(values[0]) < count <= len(y) / 5)


def one_hot(y: Any, n: int) -> tuple[NDArray[Any], NDArray[np.intp], Floats]:
    """The sorted labels, each sample's place among them, and the (n, k) indicators."""
    classes, places = encode_labels("y", y, n)
    if len(classes) < 2:
        raise ValueError(f"y must hold at least two classes, but holds only {classes.tolist()}")
    targets = np.zeros((n, len(classes)))
    targets[np.arange(n), places] = 1
    return classes, places, targets
