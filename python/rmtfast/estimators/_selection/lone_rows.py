"""A row that is alone in its class takes that class with it when it is held out. It is then wrong
at every alpha, and least so under the strongest penalty, so it does not vote."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import warn_accuracy
from ..._validation import Floats


def lone_rows(y: NDArray[Any], weights: Floats | None) -> NDArray[np.bool_]:
    weighed = np.ones(len(y), bool) if weights is None else weights > 0
    places = np.unique(y, return_inverse=True)[1]
    return weighed & (np.bincount(places, weighed)[places] == 1)


def can_vote(y: NDArray[Any], weights: Floats | None) -> bool:
    """Whether two classes or more have rows both to fit and to hold out."""
    weighed = y if weights is None else y[weights > 0]
    return bool((np.unique(weighed, return_counts=True)[1] > 1).sum() > 1)


def warn_of_lone_rows(lone: NDArray[np.bool_]) -> None:
    warn_accuracy(
        f"{lone.sum()} of {len(lone)} rows are alone in their class, so nothing can be learnt from "
        "holding them out, and their classes' probabilities are a guess: give each class at least "
        "two rows"
    )
