"""Whether y holds class labels, and how labels become targets and scores become labels."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._errors import Doubt, warn_accuracy
from ._validation import Floats, encode_labels, require_unmasked

Task = Literal["classification", "regression"]

_FEW_CLASSES = 20  # So few distinct values may always be labels.
_MOST_LONE_CLASSES = 1000  # Learning from one row of each class stops short of this.


def as_column(y: Any) -> NDArray[Any]:
    """y as an array, in which a single column, (n, 1), is the same as (n,)."""
    array = np.asarray(y)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def choose_task(y: Any, task: str = "auto") -> Task:
    """`task`, or for "auto" classification if y is one column of text, booleans or class numbers.

    Class numbers are whole. They take at most 20 values, or else every value in their range, five
    times each on average. So counts and ratings pass for classes, and prices do not.
    """
    if not isinstance(task, str) or task not in ("auto", "classification", "regression"):
        raise ValueError(f"task must be 'auto', 'classification' or 'regression', but is {task!r}")
    require_unmasked("y", y)
    labels = _looks_like_labels(as_column(y)) if task == "auto" else task == "classification"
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
    return len(values) <= _FEW_CLASSES or (not _has_gaps(values) and len(values) <= len(y) / 5)


def _has_gaps(values: NDArray[Any]) -> bool:
    """Whether sorted, distinct values are numbers that skip some of their range."""
    return values.dtype.kind in "iuf" and float(values[-1]) - float(values[0]) >= len(values)


def require_labels(classes: NDArray[Any]) -> None:
    """Refuses the distinct values of a y that was to be classified, if they are measurements.

    Whole floats that `choose_task` would take for measurements get a warning.
    """
    if classes.dtype.kind != "f" or len(classes) <= 2:
        return
    if (classes % 1 != 0).any():
        raise ValueError(
            f"y must hold class labels, but holds {len(classes)} continuous values: "
            "for regression use the loss 'huber' or 'squared'"
        )
    if len(classes) > _FEW_CLASSES and _has_gaps(classes):
        warn_accuracy(
            Doubt(
                "ambiguous",
                f"y is fitted as {len(classes):,} classes, but looks like rounded measurements, "
                f"from {classes[0]:g} to {classes[-1]:g}: for regression use the loss 'huber' or "
                "'squared', and give class labels as integers or text",
            )
        )


def require_shared_labels(classes: NDArray[Any], n: int, name: str = "y") -> None:
    """Refuses labels that few of the n rows share: no fit without a row knows its class."""
    if len(classes) > max(_FEW_CLASSES, n / 2):
        raise ValueError(
            f"{name} must hold class labels, but has {len(classes):,} different values in {n:,} "
            "rows, as identifiers or measurements do: choose another target, or for regression "
            "use the loss 'huber' or 'squared' on numbers"
        )


def classes_of(y: Any, n: int, weights: Floats | None = None, name: str = "y") -> NDArray[Any]:
    """The sorted labels, as given, of the rows that have weight. There must be two or more."""
    require_unmasked(name, y)
    labels, places = encode_labels(name, as_column(y), n)
    weighed = weights is not None and weights.any()
    classes = labels[np.unique(places[weights != 0])] if weighed else labels
    if len(classes) < 2:
        raise ValueError(
            f"{name} must hold at least two classes of positive weight, but holds only one class: "
            f"{classes.tolist()}"
        )
    is_continuous = classes.dtype.kind == "f" and (classes % 1 != 0).any()  # See `require_labels`.
    if len(classes) > _MOST_LONE_CLASSES or (_has_gaps(classes) and not is_continuous):
        require_shared_labels(classes, n, name)
    return classes


def places_among(y: Any, classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each label's place among the `classes`, or −1. The number 1 and the text "1" match."""
    labels, index = encode_labels("y", as_column(y), len(y))
    known: dict[Any, int] = {str(label): a for a, label in enumerate(classes.tolist())}
    known |= {label: a for a, label in enumerate(classes.tolist())}
    places = [known.get(label, known.get(str(label), -1)) for label in labels.tolist()]
    return np.array(places, dtype=np.intp)[index]


def indicators(y: Any, classes: NDArray[Any]) -> Floats:
    """One-hot targets, (n, k). A label that is not among the `classes` gets zeros."""
    return (as_column(y)[:, None] == classes).astype(np.float64)


def signs(members: Floats) -> Floats:
    """±1 targets from indicators, for each class against the rest. Two classes need one column."""
    return 2 * (members[:, 1:] if members.shape[1] == 2 else members) - 1


def class_indices(scores: Floats) -> NDArray[np.intp]:
    """The class that each row of scores predicts. Two classes may have one score."""
    if scores.ndim == 2 and scores.shape[1] > 1:
        return scores.argmax(axis=1)
    return (scores.ravel() > 0).astype(np.intp)


def one_hot(y: Any, n: int) -> tuple[NDArray[Any], Floats]:
    """The sorted labels, and the (n, k) indicators."""
    classes = classes_of(y, n)
    require_shared_labels(classes, n)
    return classes, indicators(y, classes)
