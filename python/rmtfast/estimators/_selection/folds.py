"""The `cv` and `scoring` arguments: folds, and a scorer that takes weights."""

import inspect
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import model_selection
from sklearn.metrics import get_scorer

from .._validation import Floats, as_count, encode_labels

Rows = NDArray[np.intp]


def make_folds(
    cv: Any, X: Any, y: NDArray[Any], groups: ArrayLike | None, classify: bool, random_state: Any
) -> list[tuple[Rows, Rows]]:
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


def make_scorer(scoring: Any) -> Callable[[Any, Any, NDArray[Any], Floats | None], float]:
    """`scoring`, a name or a callable, as a function of (estimator, X, y, weights or None)."""
    if not isinstance(scoring, str) and not callable(scoring):
        raise ValueError(f"scoring must be a scorer's name, a callable or None, but is {scoring!r}")
    scorer = get_scorer(scoring)
    parameters = inspect.signature(scorer).parameters.values()
    takes_weights = any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)

    def score(estimator: Any, X: Any, y: NDArray[Any], weights: Floats | None) -> float:
        if weights is None or weights.min() == weights.max():
            return float(scorer(estimator, X, y))
        if not takes_weights:
            raise ValueError("scoring must accept sample_weight, because the rows have weights")
        return float(scorer(estimator, X, y, sample_weight=weights))

    return score
