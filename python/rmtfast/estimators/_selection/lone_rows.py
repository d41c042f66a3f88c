"""A row that is alone in its class takes that class with it when it is held out. It is then wrong
at every alpha, and least so under the strongest penalty, so it does not vote."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import warn_accuracy
from ..._validation import Floats
from .folds import Block, HeldOutScores


def lone_rows(y: NDArray[Any], weights: Floats | None) -> NDArray[np.bool_]:
    weighed = np.ones(len(y), bool) if weights is None else weights > 0
    places = np.unique(y, return_inverse=True)[1]
    return weighed & (np.bincount(places, weighed)[places] == 1)


def can_vote(y: NDArray[Any], weights: Floats | None) -> bool:
    """Whether two classes or more have rows both to fit and to hold out."""
    weighed = y if weights is None else y[weights > 0]
    return bool((np.unique(weighed, return_counts=True)[1] > 1).sum() > 1)


class VotersScores:
    """Held-out scores without the abstaining rows, or the folds that test no other."""

    def __init__(self, whole: HeldOutScores, abstaining: NDArray[np.bool_]) -> None:
        self.whole, self.votes = whole, ~abstaining
        self.folds = [k for k, rows in enumerate(whole.tests) if self.votes[rows].any()]
        if not self.folds:
            raise ValueError("cv must test a row that is not alone in its class, but tests none")
        self.tests = [whole.tests[k][self.votes[whole.tests[k]]] for k in self.folds]

    def blocks(self, alphas: Floats) -> Iterator[Block]:
        for block in self.whole.blocks(alphas):
            if (kept := self.votes[block.rows]).any():
                fold = self.folds.index(block.fold)
                yield block._replace(fold=fold, rows=block.rows[kept], scores=block.scores[:, kept])


def warn_of_lone_rows(lone: NDArray[np.bool_]) -> None:
    warn_accuracy(
        f"{lone.sum()} of {len(lone)} rows are alone in their class, so nothing can be learnt from "
        "holding them out, and their classes' probabilities are a guess: give each class at least "
        "two rows"
    )
