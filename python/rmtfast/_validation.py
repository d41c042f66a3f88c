"""Turns arguments into arrays of the right type and rank. The core checks their values."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
# A class, or for a regression a target.
Label = int | float | str


def require_unmasked(name: str, value: Any) -> None:
    """NumPy's conversions would bring back the values under a mask."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} must have no masked values: fill or drop them first")


def widened(value: Any) -> Any:
    """NumPy has no bfloat16 of its own. float32 holds it exactly."""
    if not str(getattr(value, "dtype", "")).endswith("bfloat16"):
        return value
    return value.float() if hasattr(value, "float") else value.astype(np.float32)


def as_real(name: str, value: Any) -> NDArray[Any]:
    """An array of booleans, integers or floats, with no copy if it is one already."""
    require_unmasked(name, value)
    try:
        array = np.asarray(widened(value))
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, but has dtype {array.dtype}")
    return array


def as_floats(name: str, value: Any, *ranks: int) -> Floats:
    """A float64 array with one of the given numbers of dimensions (any, if none is given)."""
    array = as_real(name, value)
    if ranks and array.ndim not in ranks:
        allowed = " or ".join(map(str, ranks))
        raise ValueError(f"{name} must have {allowed} dimension(s), but has shape {array.shape}")
    return array.astype(np.float64, copy=False)


def as_scalar(name: str, value: Any) -> float:
    return float(as_floats(name, value, 0))


def as_count(name: str, value: Any, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, but is {value!r}")
    if int(value) >= 2**63:
        raise ValueError(f"{name} must be below 2**63, but is {value!r}")
    return int(value)


def as_grid(z: ArrayLike | None) -> tuple[Floats, bool]:
    """z as a vector, empty for the default grid, and whether it was a scalar."""
    if z is None:
        return np.empty(0), False
    grid = as_floats("z", z, 0, 1)
    if grid.size == 0:
        raise ValueError("z must hold at least one value, but is empty")
    return grid.flatten(), grid.ndim == 0


def as_weights(sample_weight: ArrayLike | None, n: int) -> Floats:
    """A vector of n weights, or an empty one for None. A scalar is repeated."""
    if sample_weight is None:
        return np.empty(0)
    weights = as_floats("sample_weight", sample_weight, 0, 1)
    if weights.ndim == 1 and len(weights) != n:
        raise ValueError(
            f"sample_weight must have one value for each of the {n} rows of X, "
            f"but has {len(weights)}"
        )
    return np.broadcast_to(weights, n).copy()


def as_groups(groups: ArrayLike | None, n: int) -> NDArray[np.intp]:
    """Each row's group, numbered from 0. Empty for None."""
    return np.empty(0, np.intp) if groups is None else encode_labels("groups", groups, n)[1]


def as_factors(penalty_factors: ArrayLike | None) -> Floats:
    """A vector of its own, or an empty one for None."""
    if penalty_factors is None:
        return np.empty(0)
    factors = as_floats("penalty_factors", penalty_factors, 1).copy()
    if factors.size == 0:
        raise ValueError("penalty_factors must have a value for each column, but is empty")
    return factors


def encode_labels(name: str, labels: Any, n: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct labels in sorted order, as given, and each of the n samples' place in them."""
    require_unmasked(name, labels)
    array = np.asarray(labels)
    if array.shape != (n,):
        raise ValueError(
            f"{name} must have one label for each of the {n} rows of X, but has shape {array.shape}"
        )
    try:
        bad = ~np.isfinite(array) if array.dtype.kind == "f" else array != array
        if bad.any():
            first = int(bad.argmax())
            raise ValueError(f"{name} must be finite, but {name}[{first}] is {array[first]}")
        return np.unique(array, return_inverse=True)
    except TypeError:
        raise ValueError(f"{name} must hold labels of one kind, with none missing") from None
