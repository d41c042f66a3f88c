"""Whether y holds class labels, and how labels become targets and scores become labels."""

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


def require_labels(classes: NDArray[Any]) -> None:
    """Refuses the distinct values of a y that was to be classified, if they are measurements."""
    if classes.dtype.kind == "f" and (classes % 1 != 0).any() and len(classes) > 2:
        raise ValueError(
            f"y must hold class labels, but holds {len(classes)} continuous values: "
            "for regression use the loss 'huber' or 'squared'"
        )


def classes_of(y: Any, n: int, weights: Floats | None = None, name: str = "y") -> NDArray[Any]:
    """The sorted labels, as given, of the rows that have weight. There must be two or more."""
    labels, places = encode_labels(name, y, n)
    weighed = weights is not None and weights.any()
    classes = labels[np.unique(places[weights != 0])] if weighed else labels
    if len(classes) < 2:
        raise ValueError(
            f"{name} must hold at least two classes of positive weight, but holds only one class: "
            f"{classes.tolist()}"
        )
    return classes


def indicators(y: Any, classes: NDArray[Any]) -> Floats:
    """One-hot targets, (n, k). A label that is not among the `classes` gets zeros."""
    return (np.asarray(y)[:, None] == classes).astype(np.float64)


def signs(members: Floats) -> Floats:
    """±1 targets from indicators, for each class against the rest. Two classes need one column."""
    return 2 * (members[:, 1:] if members.shape[1] == 2 else members) - 1


def class_indices(scores: Floats) -> NDArray[np.intp]:
    """The class that each row of scores predicts. Two classes may have one score, (n,)."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def one_hot(y: Any, n: int) -> tuple[NDArray[Any], NDArray[np.intp], Floats]:
    """The sorted labels, each sample's place among them, and the (n, k) indicators."""
    classes = classes_of(y, n)
    targets = indicators(y, classes)
    return classes, class_indices(targets), targets
