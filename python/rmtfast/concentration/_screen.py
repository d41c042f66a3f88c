"""Finds gross outliers and repeated rows, from a few numbers kept for each row."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._validation import Floats
from ._subsample import Indices

_FINGERPRINT_SIZE = 8


class Screen:
    """Starts from some rows of each class, which fix its centre, and takes more block by block."""

    def __init__(self, rows: list[Indices], blocks: list[Floats], rng: np.random.Generator) -> None:
        self._centres = np.array([_column_medians(block[:256]) for block in blocks])
        self._directions = rng.standard_normal((self._centres.shape[1], _FINGERPRINT_SIZE)).T.copy()
        self._first_blocks = blocks
        self._records: list[tuple[Indices, Indices, Floats, Floats]] = []
        for a, (part, block) in enumerate(zip(rows, blocks, strict=True)):
            self.add(part, block, np.full(len(part), a))

    @property
    def size(self) -> int:
        return sum(len(record[0]) for record in self._records)

    def add(self, rows: Indices, block: Floats, classes: Indices) -> None:
        """Record these rows. Those of class −1 have no centre, and are only compared."""
        distances = lengths(block - self._centres[classes])
        # Not by BLAS, whose threads would then spin beside the core's.
        fingerprints = np.einsum("ij,kj->ik", block - self._centres[0], self._directions)
        self._records.append((rows, classes, distances, fingerprints))

    def outliers(self) -> tuple[Indices, float]:
        """The gross outliers, and the worst one's distance over the usual one of its class."""
        rows, classes, distances, _ = self._columns()
        found, worst = np.zeros(len(rows), dtype=bool), 0.0
        for a in range(len(self._centres)):
            own = distances[classes == a]
            found[classes == a] = far = own > _outlier_distance(own)
            if far.any():
                worst = max(worst, float(own.max()) / _usual(own))
        return np.sort(rows[found]), worst

    def duplicates(self, dimension: float) -> Indices:
        """Rows that equal another; or nearly do, if `dimension` is too high for that by chance.

        Indicators add nothing to it here, as many independent rows share all of theirs.
        """
        dimension = min(dimension, _columns_of_many_values(self._first_blocks))
        rows, classes, distances, fingerprints = self._columns()
        if _ties_by_chance(self._first_blocks):
            return rows[:0]
        scale = min(_usual(distances[classes == a]) for a in range(len(self._centres)))
        # Fingerprints spread as widely as distances. The second term prevents overflow.
        cell = np.maximum(
            (0.03 if dimension >= 16 else 1e-9) * scale, 1e-300 * np.abs(fingerprints)
        )
        return np.sort(rows[_repeated(np.rint(fingerprints / cell))])

    def _columns(self) -> list[NDArray[Any]]:
        return [np.concatenate(column) for column in zip(*self._records, strict=True)]


def lengths(rows: Floats) -> Floats:
    """Each row's norm, free of overflow and underflow."""
    with np.errstate(over="ignore", under="ignore"):
        norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    if (extreme := ~((norms > 1e-140) & (norms < 1e140))).any():
        norms[extreme] = _rescaled_lengths(rows[extreme])
    return norms


def _rescaled_lengths(rows: Floats) -> Floats:
    unit = np.abs(rows).max(axis=1, keepdims=True)
    unit[unit == 0] = 1
    scaled = rows / unit
    return np.sqrt(np.einsum("ij,ij->i", scaled, scaled)) * unit[:, 0]


def _column_medians(block: Floats) -> Floats:
    """A vectorised sort of contiguous columns is faster than `np.median`'s selection."""
    columns = np.array(block.T, order="C")
    columns.sort()
    return columns[:, (len(block) - 1) // 2 : len(block) // 2 + 1].mean(axis=1)


def _usual(distances: Floats) -> float:
    return float(np.median(distances[distances > 0])) if distances.any() else math.inf


def _outlier_distance(distances: Floats) -> float:
    """How far from its class's centre a row must be to count as a gross outlier.

    That is 8 standard deviations for one Gaussian feature, and in high dimension, where all
    distances are alike, 2.5 times the usual one. A small class's quantiles get an allowance.
    """
    median, upper = np.quantile(distances, [0.5, 0.85], method="lower")
    reach = median + 10 * (1 + 40 / len(distances)) * (upper - median)
    return max(reach, 2.5 * median) or math.inf


def _repeated(cells: Floats) -> NDArray[np.bool_]:
    """Whether each row equals another."""
    order = np.lexsort(cells.T)
    tied = (cells[order[1:]] == cells[order[:-1]]).all(axis=1)
    found = np.zeros(len(cells), dtype=bool)
    found[order[1:][tied]] = found[order[:-1][tied]] = True
    return found


def _columns_of_many_values(blocks: list[Floats]) -> int:
    ascending = np.sort(np.concatenate([block[: 256 // len(blocks)] for block in blocks]), axis=0)
    return int(((np.diff(ascending, axis=0) != 0).sum(axis=0) > 1).sum())


def _ties_by_chance(blocks: list[Floats]) -> bool:
    """Whether independent rows could well be equal: few features, and none of them continuous.

    A feature counts as continuous if it tells nearly all distinct rows apart.
    """
    columns = np.any([(block != blocks[0][0]).any(axis=0) for block in blocks], axis=0)
    if not 1 < columns.sum() < 32:
        return bool(columns.sum() <= 1)
    distinct = np.unique(np.concatenate([block[:, columns] for block in blocks]), axis=0)
    values = max(len(np.unique(column)) for column in distinct.T)
    return values < 0.99 * len(distinct) or len(distinct) < 20
