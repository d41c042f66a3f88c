"""The `cv` argument's folds, and the scores that are held out in them."""

import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import model_selection

from ... import _core
from ..._errors import Doubt, doubts_of
from ..._validation import Floats, as_count, encode_labels

Rows = NDArray[np.intp]
Folds = list[tuple[Rows, Rows]]


def make_folds(
    cv: Any, X: Any, y: NDArray[Any], groups: ArrayLike | None, classify: bool, random_state: Any
) -> Folds:
    """The training and test rows of each fold, as scikit-learn reads `cv`.

    For a number of folds, `groups` are kept whole, and a `random_state` shuffles the rows.
    """
    n = len(y)
    if groups is not None:
        encode_labels("groups", groups, n)
    if isinstance(cv, numbers.Integral):
        stratified = "Stratified" * (classify and y.ndim == 1)
        splitter = getattr(model_selection, f"{stratified}{'Group' * (groups is not None)}KFold")
        if isinstance(random_state, np.random.Generator):
            random_state = int(random_state.integers(2**32))
        cv = splitter(
            as_count("cv", cv, 2), shuffle=random_state is not None, random_state=random_state
        )
    elif groups is not None and not hasattr(cv, "split"):
        raise ValueError("groups cannot change a list of splits: pass groups or that cv, not both")
    every = np.arange(n)
    splits = model_selection.check_cv(cv, y, classifier=classify).split(X, y, groups)
    try:
        folds = [(every[np.asarray(train)], every[np.asarray(test)]) for train, test in splits]
    except IndexError as error:
        raise ValueError(f"cv must give indices of the {n} rows of X: {error}") from None
    if not folds:
        raise ValueError("cv must give at least one split, but gave none: is it a spent generator?")
    return folds


class Block(NamedTuple):
    """One fold's scores at a run of the alphas. Rows of zero weight are left out."""

    fold: int
    rows: Rows
    alphas: slice
    scores: Floats  # (alphas, rows, d)
    fits: tuple[Floats, Floats] | None = None  # (alphas, p, d) and (alphas, d)


class HeldOutScores(Protocol):
    """Scores of rows that a fit has not seen. `tests` holds each fold's rows."""

    tests: list[Rows]

    def blocks(self, alphas: Floats) -> Iterator[Block]: ...


def weighed_folds(folds: Folds, weights: Floats) -> Folds:
    """The folds that test any weight, less their test rows of none. Empty weights are equal."""
    weighed = [(train, test[weights[test] > 0] if weights.size else test) for train, test in folds]
    weighed = [(train, test) for train, test in weighed if len(test)]
    if not weighed:
        raise ValueError("cv must test at least one row of positive weight, but tests none")
    return weighed


class LoneRows(NamedTuple):
    """Those that are alone in their class. No score counts them, if others can choose z."""

    rows: NDArray[np.bool_]
    can_choose: bool
    doubts: tuple[Doubt, ...]

    @classmethod
    def of(cls, labels: Rows, weights: Floats) -> "LoneRows":
        rows, can_choose, report = _core.lone_rows(labels, weights)
        return cls(rows, can_choose, doubts_of(report.warnings))

    def scored(self, weights: Floats) -> Floats:
        return np.where(self.rows, 0, weights) if self.can_choose else weights
