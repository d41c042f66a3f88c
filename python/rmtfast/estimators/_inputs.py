"""Checks an estimator's inputs: by scikit-learn's rules, and naming the first bad value."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from .. import _core
from .._data import Samples, as_samples
from .._validation import Floats, as_floats, as_weights, encode_labels, require_unmasked, widened


def checked_samples(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as an array of its own type, a CSR matrix or lazy features, with finite values.

    With `reset`, the estimator records the number and names of the columns; otherwise they must
    be those that it recorded.
    """
    if isinstance(X, Samples):  # Their sources are checked as they are read.
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    if np.ma.isMaskedArray(X):
        as_samples(X)  # Refuses masked values, which scikit-learn would unmask.
    X = validate_data(
        estimator, widened(X), reset=reset, accept_sparse="csr", ensure_all_finite=False
    )
    if X.dtype.kind == "O":
        X = as_floats("X", X)
    values = X.data if sparse.issparse(X) else X
    with np.errstate(over="ignore", invalid="ignore"):
        suspect = values.dtype.kind == "f" and not np.isfinite(values.sum())
    if suspect:
        try:
            _core.require_finite_data(as_samples(X).core())
        except ValueError as error:
            raise ValueError(f"{error}: fill or drop every NaN and infinity first") from None
    return X


def checked_targets(y: Any, n: int, *, multi_output: bool) -> Floats:
    """Real targets, (n,) or with `multi_output` also (n, d)."""
    targets = as_floats("y", _one_per_row(y, n), 1, 2)
    if not multi_output:
        targets = column_or_1d(targets, warn=True)
    _require("y", targets, np.isfinite(targets), "finite")
    return targets


def checked_labels(y: Any, n: int, *, multilabel: bool) -> NDArray[Any]:
    """Labels as given, (n,), or with `multilabel` also an (n, k) indicator matrix."""
    labels = _one_per_row(y, n)
    if multilabel and labels.ndim == 2 and labels.shape[1] > 1:
        _require("y", labels, (labels == 0) | (labels == 1), "0 or 1 if it has several columns")
        return labels.astype(int) if labels.dtype.kind == "O" else labels
    labels = column_or_1d(labels, warn=True)
    encode_labels("y", labels, n)  # Names a missing label.
    check_classification_targets(labels)
    return labels


def checked_weights(
    sample_weight: ArrayLike | None,
    y: NDArray[Any],
    class_weight: Any = None,
    *,
    all_zero: bool = False,
    balance_weights: bool = False,
) -> Floats | None:
    """Each row's weight times that of its class, or None if neither is given.

    `all_zero` allows a batch that adds nothing to earlier ones. "balanced" evens out the classes'
    rows or, with `balance_weights`, their weights, as scikit-learn's logistic class does.
    """
    if sample_weight is None and class_weight is None:
        return None
    weights = as_weights(1.0 if sample_weight is None else sample_weight, len(y))
    valid = np.isfinite(weights) & (weights >= 0)
    _require("sample_weight", weights, valid, "finite and not negative")
    if class_weight is not None:
        weights *= _class_factors(class_weight, y, weights if balance_weights else np.sign(weights))
    if not (all_zero or weights.any()):
        raise ValueError("sample_weight must hold a positive weight, but all weights are zero")
    return weights


def weights_of_classes(class_weight: dict[Any, float], classes: NDArray[Any]) -> Floats:
    """A class that has no key has weight 1. The key 7 also names the label "7"."""
    labels = classes.tolist()
    by_text = {str(key): key for key in class_weight if isinstance(key, numbers.Integral)}
    keys = [label if label in class_weight else by_text.get(label, label) for label in labels]
    unknown = [key for key in class_weight if key not in keys]
    if unknown and any(key not in class_weight for key in keys):
        raise ValueError(
            f"class_weight must have the classes {labels} as its keys, but has {unknown}"
        )
    factors = as_floats("class_weight", [class_weight.get(key, 1) for key in keys], 1)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative, but is {class_weight}")
    return factors


def _class_factors(class_weight: Any, y: NDArray[Any], counts: Floats) -> Floats:
    """`counts` says how much each row adds to the size of its class."""
    if isinstance(class_weight, dict):
        if y.ndim == 2:
            return compute_sample_weight(class_weight or None, y)
        classes, places = np.unique(y, return_inverse=True)
        return weights_of_classes(class_weight, classes)[places]
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(
            f"class_weight must be a dict, 'balanced' or None, but is {class_weight!r}"
        )
    factors, present = np.zeros(len(y)), counts > 0
    factors[present] = 1
    for labels in y[present].reshape(present.sum(), -1).T if present.any() else ():
        places = np.unique(labels, return_inverse=True)[1]
        sizes = np.bincount(places, counts[present] / counts.max())
        factors[present] *= (sizes.mean() / sizes)[places]
    return factors


def _one_per_row(y: Any, n: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    require_unmasked("y", y)
    array = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if array.shape[:1] != (n,):
        raise ValueError(
            f"y must have one row for each of the {n} rows of X, but has shape {array.shape}"
        )
    return array


def _require(name: str, values: NDArray[Any], valid: NDArray[np.bool_], rule: str) -> None:
    if not valid.all():
        first = np.unravel_index(valid.argmin(), valid.shape)
        place = ", ".join(map(str, first))
        raise ValueError(f"{name} must be {rule}, but {name}[{place}] is {values[first]}")
