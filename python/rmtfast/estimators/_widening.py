"""Extends a default grid while its best point lies at an end."""

from collections.abc import Callable, Collection
from typing import TypeVar

import numpy as np

from .._validation import Floats

Found = TypeVar("Found")


def widened(
    grid: Floats,
    evaluate: Callable[[Floats], list[Found]],
    edges: Callable[[Floats, list[Found]], Collection[str | None]],
    factors: Floats,
    most: int,
) -> tuple[Floats, list[Found]]:
    """The ascending grid, and what `evaluate` finds at each of its points.

    At most `most` times, each end that `edges` names, "lower" or "upper", gains a point for each
    of the ascending `factors`.
    """
    found = evaluate(grid)
    for _ in range(most):
        ends = edges(grid, found)
        if not any(ends):
            break
        if "lower" in ends:
            more = grid[0] / factors[::-1]
            grid, found = np.r_[more, grid], evaluate(more) + found
        if "upper" in ends:
            more = grid[-1] * factors
            grid, found = np.r_[grid, more], found + evaluate(more)
    return grid, found
