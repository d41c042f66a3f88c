"""Whether y holds labels or numbers: as it is declared, or else as the rows suggest."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data import Samples, Standardised, multiply
from .._targets import Task, as_column, choose_task

_ALWAYS_CLASSES = 10  # So few whole numbers are labels, in order or not.
_MOST_CLASSES_BY_DEFAULT = 20
_MOST_ROWS, _MOST_DIRECTIONS = 4096, 256
_CLEAR = 4  # Standard errors.
# Rows lie along the means of the neighbouring values by at least this share of their own's,
# if those are quantities. Lists of classes often put like ones together, so they need more.
_NEIGHBOURLY, _NEIGHBOURLY_IN_A_LIST = 0.15, 0.6


def declared_task(y: Any) -> str:
    """That of a series of categories or booleans, in pandas, Polars or Arrow; else "auto"."""
    types = getattr(y, "dtypes", None) if getattr(y, "shape", ())[1:] == (1,) else None
    kind = getattr(y, "dtype", getattr(y, "type", "")) if types is None else next(iter(types))
    is_declared = str(kind).lower().startswith(("categor", "enum", "dictionary"))
    return "classification" if is_declared else "auto"


def settle_task(y: Any, task: str, views: Iterable[Samples], notes: list[str]) -> Task:
    """`task`, or for "auto" what the first view of the rows that can tell says of bare integers."""
    guess, values = choose_task(y, task), as_column(y)
    if task != "auto" or values.ndim != 1 or not _are_whole(values):
        return guess
    distinct, places = np.unique(values.astype(np.float64), return_inverse=True)
    k = len(distinct)
    if k <= _ALWAYS_CLASSES or 2 * k > len(values):
        return guess
    is_a_list = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == k - 1
    measured = (_likeness_of_neighbours(X, places) for X in views if len(X) == len(values))
    if (likeness := next((found for found in measured if found is not None), None)) is None:
        alike, reason = not (is_a_list or k <= _MOST_CLASSES_BY_DEFAULT), ""
    else:
        alike = likeness > (_NEIGHBOURLY_IN_A_LIST if is_a_list else _NEIGHBOURLY)
        reason = f", as rows with neighbouring values are {'' if alike else 'not '}alike"
    taken, other = ("quantities", "classification") if alike else ("classes", "regression")
    notes.append(
        f"took y's {k:,} whole numbers for {taken}{reason}; --task {other} (task=) changes that"
    )
    return "regression" if alike else "classification"


def _are_whole(values: NDArray[Any]) -> bool:
    kind = values.dtype.kind
    return kind in "iu" or (kind == "f" and np.isfinite(values).all() and not (values % 1).any())


def _likeness_of_neighbours(X: Samples, places: NDArray[np.intp]) -> float | None:
    """The correlation of neighbouring values' means; None if the rows do not differ by value.

    With x centred, the mean of x·μ is the variance between values if μ is the mean of the other
    rows of x's value, and the covariance of neighbours if it is that of the values on either side.
    """
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(X))[:_MOST_ROWS])
    some, places = X.select_rows(rows), np.unique(places[rows], return_inverse=True)[1]
    centre, variance = _core.column_moments(some.core(), np.empty(0))
    if not hasattr(X, "matrix"):  # Scaled, the rare columns of a sparse X would drown the rest.
        some = Standardised(some, centre, np.sqrt(np.where(variance > 0, variance, 1)))
    p = X.shape[1]
    width = min(_MOST_DIRECTIONS, max(16, 2**22 // p))
    x = multiply(some, np.eye(p) if p <= width else rng.standard_normal((p, width)))
    x -= x.mean(axis=0)
    counts = np.bincount(places + 1, minlength=places.max() + 3)
    sums = np.zeros((len(counts), x.shape[1]))
    np.add.at(sums, places + 1, x)
    usable = (counts[places + 1] > 1) & (counts[places] + counts[places + 2] > 0)
    if usable.sum() < 2:
        return None
    x, at = x[usable], places[usable] + 1
    own = np.einsum("ij,ij->i", x, sums[at] - x) / (counts[at] - 1)
    near = np.einsum("ij,ij->i", x, sums[at - 1] + sums[at + 1]) / (counts[at - 1] + counts[at + 1])
    # Each pair of rows is met twice, which doubles the variance of a mean.
    if not own.mean() > _CLEAR * own.std() * np.sqrt(2 / len(own)):
        return None
    return float(near.mean() / own.mean())
