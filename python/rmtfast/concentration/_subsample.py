"""Reads a bounded, seeded part of any sample matrix, folded to a bounded width."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data import Samples
from .._validation import Floats

Indices = NDArray[np.intp]

_BLOCK_ENTRIES = 2**18


def stratified_rows(members: list[Indices], budget: int, rng: np.random.Generator) -> list[Indices]:
    """At most `budget` rows in all, shared evenly among the classes and in random order."""
    chosen = list(members)
    smallest_first = np.argsort([len(rows) for rows in members], kind="stable")
    for done, a in enumerate(smallest_first):
        count = min(len(members[a]), budget // (len(members) - done))
        chosen[a] = rng.choice(members[a], count, replace=False)
        budget -= count
    return chosen


def further_rows(n: int, taken: Indices, total: int, rng: np.random.Generator) -> Indices:
    """Random rows of n, in ascending order, that bring those `taken` up to `total`."""
    drawn = rng.choice(n, total, replace=False)
    return np.sort(drawn[~np.isin(drawn, taken)][: max(total - len(taken), 0)])


class FoldedRows:
    """The rows of X, with column j randomly weighted and added to column j mod `width`.

    Folding is linear and nearly keeps distances, so concentrated rows stay concentrated and
    outliers, heavy tails and repeats stay visible. Rows no wider than `width` are left alone.
    """

    def __init__(self, samples: Samples, width: int, rng: np.random.Generator) -> None:
        self._samples = samples
        self._columns = samples.shape[1]
        self.width = min(width, self._columns)
        # Unequal magnitudes keep two different sparse rows from folding to the same one.
        self._weights = rng.random(self._columns, dtype=np.float32)
        self._weights -= 0.5
        self._weights *= 0.4
        self._weights += np.copysign(np.float32(0.9), self._weights)

    def blocks(self, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        step = max(1, _BLOCK_ENTRIES // self._columns)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            yield part, self._read_block(part)

    def read(self, rows: Indices) -> Floats:
        result = np.empty((len(rows), self.width))
        order = np.argsort(rows)
        result[order] = np.concatenate([block for _, block in self.blocks(rows[order])])
        return result

    def _read_block(self, rows: Indices) -> Floats:
        block = _core.to_array(self._samples.select_rows(rows).core()).astype(float, copy=False)
        if not np.isfinite(block).all():
            i, j = np.argwhere(~np.isfinite(block))[0]
            raise ValueError(f"X must be finite, but X[{rows[i]}, {j}] is {block[i, j]}")
        if self.width == self._columns:
            return block
        block *= self._weights
        whole = self._columns - self._columns % self.width
        folded = block[:, :whole].reshape(len(rows), -1, self.width).sum(axis=1)
        folded[:, : self._columns - whole] += block[:, whole:]
        return folded
