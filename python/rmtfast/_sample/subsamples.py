"""How much worse a head does on a half, a quarter and an eighth of its pilot.

Subsamples are nested, and made of whole units: groups, blocks of consecutive rows if there is a
gap, or else rows. Each fit is scored on the rows that it lacks, and paired with the pilot's own
held-out scores of those rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._errors import without_accuracy_warnings
from .._result import Result
from .._runtime import reporting
from .._validation import Floats
from .forecast_heads import Head, Rows
from .forecast_pilot import Pilot

PARTS = (2, 4, 8)  # The pilot is cut into this many.
_LEAST_ROWS = 4  # In a subsample.
# Each level has fits on about this many rows in all, and at most this many fits.
_ROWS_PER_LEVEL, _MOST_FITS = 4000, 4
# Rows in order of time form up to this many blocks, each this many gaps long if there is room.
_MOST_BLOCKS, _GAPS_PER_BLOCK = 32, 4
# z is tuned on a quarter. The search starts where the best z would be if it went as this power of
# the size, and the power that it finds is kept within these limits.
_TUNED_PARTS, _USUAL_POWER, _POWERS = 4, -0.75, (-3.0, 0.5)
_Z_PER_DECADE = 2


@dataclass(frozen=True, eq=False, repr=False)
class Measured(Result):
    """The MSE and, for classification, the error rate: m metrics at L levels.

    unit: of the MSE in all that follows, so that its square does not overflow.
    shares: (L,), the mean size of a level's subsamples over the pilot's `rows`.
    own: (m,), the pilot's held-out errors. excess: (m, L), each level's errors less those.
    covariance: (m, 1 + L, 1 + L), of `own` and `excess` together, over independent `units`.
    squared_variation: that of the pilot's squared errors, for their tail.
    z_power: the best z goes as the size to this power. None if z is given.
    """

    rows: int
    units: int
    unit: float
    shares: Floats
    own: Floats
    excess: Floats
    covariance: Floats
    squared_variation: float
    z: float
    z_power: float | None


@dataclass(frozen=True)
class _Subsample:
    fitted: Rows
    scored: NDArray[np.bool_]


def _units(pilot: Pilot, kept: Rows) -> Rows:
    """The unit of each kept row, numbered from 0."""
    if pilot.groups is not None:
        return np.unique(pilot.groups[kept], return_inverse=True)[1]
    n = len(kept)
    blocks = (
        np.clip(n // (_GAPS_PER_BLOCK * pilot.gap), PARTS[-1], _MOST_BLOCKS) if pilot.gap else n
    )
    return np.arange(n) * min(blocks, n) // n


def _subsample(pilot: Pilot, fitted: Rows) -> _Subsample:
    n = len(pilot.weights)
    gap, rows = min(pilot.gap, n), np.arange(n)
    near = np.searchsorted(fitted, rows + gap, "right") > np.searchsorted(fitted, rows - gap)
    return _Subsample(fitted, ~near & (pilot.weights > 0))


def _draw(pilot: Pilot, kept: Rows, units: Rows, seed: int) -> dict[int, list[_Subsample]]:
    """The subsamples for each number of parts that leaves something to fit and to score."""
    count, rng = units.max() + 1, np.random.default_rng(seed)
    places = [rng.permutation(count)[units] for _ in range(_MOST_FITS // PARTS[0])]
    levels = {}
    for parts in (parts for parts in PARTS if parts <= count):
        fits = min(_MOST_FITS, -(-_ROWS_PER_LEVEL * parts // len(kept)))
        drawn = [
            _subsample(pilot, kept[places[k // parts] * parts // count == k % parts])
            for k in range(fits)
        ]
        if usable := [s for s in drawn if len(s.fitted) >= _LEAST_ROWS and s.scored.any()]:
            levels[parts] = usable
    return levels


def _z_power(head: Head, subsample: _Subsample, z: float, share: float) -> float:
    weights = head.pilot.weights * subsample.scored
    tried: dict[float, float] = {}

    def held_out_losses(grid: Floats) -> Floats:
        scores = head.scores(subsample.fitted, grid)
        values = [np.average(head.row_losses(each), weights=weights) for each in scores]
        tried.update(zip(grid, values, strict=True))
        return np.array(values)[:, None]

    start, step = z * share**_USUAL_POWER, 10 ** (1 / _Z_PER_DECADE)
    ceiling, floor = z * share ** np.array(_POWERS)
    _core.scan(start / step, start * step, _Z_PER_DECADE, floor, ceiling, 1, held_out_losses)
    best = _core.curve_minimum(list(tried), list(tried.values()))
    return float(np.clip(np.log(best / z) / np.log(share), *_POWERS))


def _mean_and_influence(values: Floats, weights: Floats, units: Rows) -> tuple[Floats, Floats]:
    """The weighted mean of each column, and each unit's part in its error: (m,), (m, units)."""
    shares = weights / weights.sum()
    mean = shares @ values
    return mean, np.array([np.bincount(units, shares * column) for column in (values - mean).T])


def measure_subsamples(
    pilot: Pilot, head: Head, held_out_scores: Floats, z: float, tune: bool, seed: int
) -> Measured:
    """`held_out_scores` are the whole pilot's at z, which is its best if z is to be tuned."""
    kept = np.flatnonzero(pilot.weights > 0)
    units, weights = _units(pilot, kept), pilot.weights[kept] / pilot.weights.max()
    levels = _draw(pilot, kept, units, seed)
    shares = {
        parts: np.mean([len(subsample.fitted) for subsample in level]) / len(kept)
        for parts, level in levels.items()
    }
    own_errors = head.errors(held_out_scores.reshape(len(pilot.Y), -1))[kept]
    unit = float(own_errors[:, 0].mean()) or 1.0
    scale = np.array([unit, 1.0])[: own_errors.shape[1]]
    own_errors /= scale
    means = [_mean_and_influence(own_errors, weights, units)]
    power = 0.0
    with without_accuracy_warnings(), reporting(None) as listener:  # The pilot's path has warned.
        if tune and _TUNED_PARTS in levels:
            tuned = max(levels[_TUNED_PARTS], key=lambda subsample: len(subsample.fitted))
            power = _z_power(head, tuned, z, len(tuned.fitted) / len(kept))
        for done, level in enumerate(levels.values()):
            if listener:
                listener("Refitting subsamples", done, len(levels))
            totals, counts = np.zeros_like(own_errors), np.zeros(len(kept))
            for subsample in level:
                z_here = z * (len(subsample.fitted) / len(kept)) ** power
                (scores,) = head.scores(subsample.fitted, np.array([z_here]))
                scored = subsample.scored[kept]
                totals[scored] += (head.errors(scores)[kept] / scale - own_errors)[scored]
                counts += scored
            excess = totals / np.maximum(counts, 1)[:, None]
            means.append(_mean_and_influence(excess, weights * (counts > 0), units))

    values = np.stack([mean for mean, _ in means], axis=1)
    influence = np.stack([influence for _, influence in means], axis=1)
    count = int(units.max()) + 1
    relative = own_errors[:, 0] / (values[0, 0] or 1)
    return Measured(
        rows=len(kept),
        units=count,
        unit=unit,
        shares=np.array(list(shares.values())),
        own=values[:, 0],
        excess=values[:, 1:],
        covariance=influence @ influence.transpose(0, 2, 1) * count / max(count - 1, 1),
        squared_variation=float(np.average(np.square(relative - 1), weights=weights)),
        z=z,
        z_power=power if tune else None,
    )
