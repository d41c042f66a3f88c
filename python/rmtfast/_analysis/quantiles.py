"""Quantiles of how far held-out rows were from their targets, which size sets and intervals."""

from dataclasses import dataclass

import numpy as np

from .._result import Result
from .._validation import Floats, as_scalar
from .rows import Rows

_COVERAGES = np.concatenate([np.arange(1, 1000) / 1000, np.arange(9991, 10000) / 10000])
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(Result):
    """A new row's miss is at most `misses[j]` with a probability of about `coverages[j]`.

    Both ascend. `misses` is (m,), or (m, d) for several outputs.
    """

    coverages: Floats
    misses: Floats

    @classmethod
    def of(cls, misses: Floats, rows: Rows) -> "Quantiles":
        """Of n independent rows, the ⌈(n + 1)·coverage⌉-th miss: the jackknife's rule."""
        columns = misses.reshape(rows.count, -1).T
        n = _effective_rows(columns[0], rows)
        coverages = _COVERAGES[_COVERAGES * (n + 1) <= n + _ROUNDING]
        shares = coverages * (n + 1) / n
        found = np.column_stack([_quantiles(column, shares, rows) for column in columns])
        return cls(coverages, found.reshape(len(coverages), *misses.shape[1:]))

    def at(self, coverage: float) -> Floats:
        """The miss of the least coverage kept that is no less than this one."""
        coverage = as_scalar("coverage", coverage)
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, as 0.9 does, but is {coverage:g}")
        place = np.searchsorted(self.coverages, coverage - _ROUNDING)
        if place == len(self.coverages):
            raise ValueError(
                f"coverage must be at most {self.coverages[-1]:g}, but is {coverage:g}: the head "
                "was fitted on too few independent rows to tell of rarer misses"
            )
        return self.misses[place]


def _quantiles(values: Floats, shares: Floats, rows: Rows) -> Floats:
    """The least values below which, or at which, these shares of the weight lie."""
    order = np.flatnonzero(rows.kept)
    order = order[np.argsort(values[order])]
    weights = np.ones(len(order)) if rows.weights is None else rows.weights[order]
    places = np.searchsorted(np.cumsum(weights) / weights.sum(), shares - _ROUNDING / len(order))
    return values[order[np.minimum(places, len(order) - 1)]]


def _effective_rows(misses: Floats, rows: Rows) -> float:
    """How many independent rows would place the median miss as well as these do.

    Groups whose rows miss alike count as one row each, and groups whose rows do not, as their rows.
    """
    weights = np.ones(rows.count) if rows.weights is None else rows.weights / rows.weights.max()
    kish = float(weights.sum() ** 2 / (weights @ weights))
    if rows.groups is None:
        return kish
    share, se = rows.estimate(misses <= _quantiles(misses, np.array([0.5]), rows)[0])
    return min(kish, max(rows.independent, share * (1 - share) / se**2)) if se else kish
