"""Finds rows that were taken for independent and are not: copies, and the rows of a series."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._data import Samples, multiply
from .._errors import Doubt
from .._validation import Floats
from ..concentration import Diagnosis
from ..concentration._diagnose import repeats_matter
from .intake import Inputs
from .rows import Rows
from .scaling import Ranges
from .targets import Targets

_LEAST_COPIES = 0.02  # Of the rows. Fewer cannot move an error by much.
_ROUNDING = 1e-13
# Near-copies are linked to so many neighbours, in so many random directions, up to so many times
# the distance that is usual among those that the screen found.
_NEIGHBOURS, _DIRECTIONS, _REACH = 8, 16, 5
_LEAST_SETS = 10
_LEAST_CORRELATION = 0.2
_ROWS_IN_A_BIN = 25
_MOST_ROWS = 50_000
_MOST_OUTPUTS = 4
_EXACT_FIT = 1e-6  # Residuals below this share of the targets' range are rounding errors.
_BLOCKS_IN_A_CLASS = 10


@dataclass(frozen=True)
class Repeats:
    """`sets` numbers the rows that are equal in X. Some are so `by_chance`; the rest are copies.

    Where values are few, independent rows are often equal, and new rows will be too. Many other
    rows then agree with them in half of the columns. Either half alone singles out a copy.
    """

    sets: NDArray[np.intp]
    by_chance: NDArray[np.bool_]
    copies: NDArray[np.bool_]

    @classmethod
    def of(cls, inputs: Inputs, ranges: Ranges | None, rows: Rows) -> "Repeats":
        p = inputs.samples.shape[1]
        weights = np.random.default_rng(0).uniform(1, 2, p)
        if ranges is not None:
            sizes = np.maximum(np.abs(ranges.least), np.abs(ranges.greatest))
            weights /= np.where(np.isfinite(sizes) & (sizes > 1e-300), sizes, 1)
        side = _sides(inputs)
        hashes = multiply(inputs.samples, weights[:, None] * np.column_stack([side, ~side]))
        kept = np.flatnonzero(rows.kept)
        first, second = map(_equal_values, hashes[kept].T)
        sets = np.arange(rows.count) + rows.count
        sets[kept] = np.unique(first * len(kept) + second, return_inverse=True)[1]
        repeated, singled_out = _sizes(sets) > 1, np.zeros(rows.count, dtype=bool)
        singled_out[kept] = np.maximum(_sizes(first), _sizes(second)) == _sizes(sets)[kept]
        are_copies = 2 * singled_out[repeated].sum() > repeated.sum()
        copies = repeated & singled_out & are_copies
        return cls(sets, repeated & ~copies, copies)

    def held_out_together(self, rows: Rows, notes: list[str]) -> Rows:
        if self.copies.sum() < _LEAST_COPIES * rows.kept.sum():
            return rows
        own = np.where(self.copies, self.sets, 2 * rows.count + np.arange(rows.count))
        together = replace(rows, groups=np.unique(own, return_inverse=True)[1])
        if together.independent < 3:
            return rows
        notes.append(_held_out_with(self.copies.sum(), "a copy"))
        return together

    def _near(self, diagnosis: Diagnosis, rows: Rows) -> list[int]:
        """The screened rows that nearly equal another, if they are enough to matter."""
        near = [row for row in diagnosis.duplicates if not (self.by_chance | self.copies)[row]]
        return near if repeats_matter(len(near), diagnosis.rows_screened, rows.count) else []

    def with_near_copies(
        self, diagnosis: Diagnosis, X: Samples, rows: Rows, notes: list[str]
    ) -> Rows | None:
        """The rows in sets of near-copies, if the screen met some, and no blocks hold them."""
        if not (near := self._near(diagnosis, rows)):
            return None
        sets = _near_sets(X, near)
        together, copied = replace(rows, groups=sets), (_sizes(sets) > 1) & rows.kept
        # One large set is a chain of neighbours, or a tight cluster.
        if copied.sum() < _LEAST_COPIES * rows.kept.sum() or together.units < _LEAST_SETS:
            return None
        if rows.independent < together.independent:
            return None
        notes.append(_held_out_with(copied.sum(), "a near-copy"))
        return together

    def caution(self, diagnosis: Diagnosis, rows: Rows) -> list[Doubt]:
        """Of rows that nearly equal another, and could not be put in sets."""
        if not (near := self._near(diagnosis, rows)):
            return []
        text = (
            f"{len(near):,} of {diagnosis.rows_screened:,} rows examined nearly repeat another, so "
            "the error is too low for new subjects: name each row's subject with --groups "
            "(groups= in Python), or remove the repeats"
        )
        return [Doubt("dependent_rows", text)]


def _held_out_with(count: int, what: str) -> str:
    return (
        f"{count:,} rows have {what} in X, and are held out together with it; "
        "--groups (groups=) names each row's subject instead"
    )


def _near_sets(X: Samples, examples: list[int]) -> NDArray[np.intp]:
    """One number for the rows that are about as near each other as `examples` are to theirs."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    n, p = X.shape
    points = multiply(X, np.random.default_rng(0).standard_normal((p, _DIRECTIONS)))
    tree = KDTree(points)
    usual = np.median(tree.query(points[examples], [2])[0])
    reach = max(_REACH * usual, _ROUNDING * np.abs(points).max())
    others = tree.query(points, 1 + _NEIGHBOURS, distance_upper_bound=reach)[1]
    linked, place = np.nonzero(others < n)
    links = csr_array((np.ones(len(linked)), (linked, others[linked, place])), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.intp)


def _sides(inputs: Inputs) -> NDArray[np.bool_]:
    """Parts the columns of X in two. A category's stay together, as each tells of the others."""
    p = inputs.samples.shape[1]
    side = np.arange(p) < p // 2
    blocks = inputs.encoding.blocks if inputs.encoding else ()
    for turn, block in enumerate(sorted(blocks, key=lambda block: block.kind)):
        is_wide = block.kind in ("embedding", "text")
        side[block.features] = (turn + is_wide * np.arange(p)[block.features]) % 2
    return side


def _equal_values(values: Floats) -> NDArray[np.intp]:
    """One number for the values that are equal to rounding."""
    order, numbers = np.argsort(values), np.zeros(len(values), np.intp)
    ascending = values[order]
    numbers[order[1:]] = np.cumsum(np.diff(ascending) > _ROUNDING * np.abs(ascending[1:]))
    return numbers


def _sizes(sets: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.bincount(sets)[sets]


def serial_correlation(predicted: Floats, targets: Targets, rows: Rows) -> float | None:
    """That of neighbouring rows' held-out residuals, if it is too high for independent rows.

    It is the lag-1 correlation of their ranks, less the mean among like targets. A residual depends
    on its target, so that without the last step any file sorted by its target would be a series.
    """
    kept = np.flatnonzero(rows.kept)
    if rows.groups is not None:  # Of copies: one row stands for each.
        kept = kept[np.sort(np.unique(rows.groups[kept], return_index=True)[1])]
    kept = kept[:_MOST_ROWS]
    if targets.classes is not None:
        places = targets.places[kept]
        found = [
            _lag_one(_ranks(predicted[kept, np.minimum(places, predicted.shape[1] - 1)]), places)
        ]
    else:
        outputs = targets.matrix()[kept, :_MOST_OUTPUTS].T
        found = [
            _lag_one(_ranks(y - fitted), _ranks(y) // _ROWS_IN_A_BIN)
            for y, fitted in zip(outputs, predicted[kept, :_MOST_OUTPUTS].T, strict=True)
            if np.ptp(y - fitted) > _EXACT_FIT * np.ptp(y) > 0
        ]
    correlation = max(found, default=0.0)
    return correlation if correlation > max(_LEAST_CORRELATION, 4 / np.sqrt(len(kept))) else None


def in_blocks(rows: Rows, targets: Targets, correlation: float, notes: list[str]) -> Rows:
    """The rows of a series. If whole classes would leave with a block, each class is cut up."""
    blocks = Rows.of(rows.count, ordered=True, sample_weight=rows.weights)
    assert blocks.groups is not None
    notes.append(
        f"{_neighbours(correlation)}, so they are held out in blocks; if new rows will lie between "
        "these, pass --no-ordered (ordered=False)"
    )
    if targets.classes is None:
        return blocks
    places = targets.places + 1
    spans = np.bincount(np.unique(np.column_stack([places, blocks.groups]), axis=0)[:, 0])
    if np.mean(spans[places] <= blocks.independent // 4) < 0.1:
        return blocks
    order, rank = np.argsort(places, kind="stable"), np.empty(rows.count, np.intp)
    rank[order] = np.arange(rows.count) - np.searchsorted(places[order], places[order])
    return replace(rows, groups=rank * _BLOCKS_IN_A_CLASS // _sizes(places))


def series_caution(correlation: float) -> Doubt:
    return Doubt(
        "dependent_rows",
        f"{_neighbours(correlation)}, so the error may be too low: pass --ordered for a series, or "
        "--groups for rows that share a subject (ordered=True or groups= in Python)",
    )


def _neighbours(correlation: float) -> str:
    return f"the held-out residuals of neighbouring rows have correlation {correlation:.2f}"


def _ranks(values: Floats) -> NDArray[np.intp]:
    """Equal values have one rank."""
    return np.searchsorted(np.sort(values), values)


def _lag_one(values: NDArray[np.intp], bins: NDArray[np.intp]) -> float:
    means = np.bincount(bins, values) / np.maximum(np.bincount(bins), 1)
    centred = values - means[bins]
    return float((centred[1:] * centred[:-1]).sum() / (np.square(centred).sum() or 1))
