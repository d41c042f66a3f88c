"""Signs that rows which were taken for independent are not."""

import numpy as np
from numpy.typing import NDArray

from .._errors import Doubt
from .._validation import Floats
from ..concentration import Diagnosis
from ..concentration._diagnose import repeats_matter
from .rows import Rows
from .targets import Targets

_LEAST_CORRELATION = 0.2
_ROWS_IN_A_BIN = 25
_MOST_ROWS = 50_000
_MOST_OUTPUTS = 4
_EXACT_FIT = 1e-6  # Residuals below this share of the targets' range are rounding errors.


def dependence_warnings(
    scores: Floats, targets: Targets, rows: Rows, diagnosis: Diagnosis
) -> list[Doubt]:
    """What the held-out `scores`, (n, d), and the check for repeats give cause to say."""
    if rows.groups is not None:
        return []
    found = []
    if repeats_matter(len(diagnosis.duplicates), diagnosis.rows_screened, rows.count):
        found.append(
            f"{len(diagnosis.duplicates):,} of {diagnosis.rows_screened:,} rows examined repeat "
            "another, so the error is too low for new subjects: name each row's subject with "
            "--groups (groups= in Python), or remove the repeats"
        )
    kept = np.flatnonzero(rows.kept)[:_MOST_ROWS]
    correlation = _serial_correlation(scores, targets, kept)
    if correlation > max(_LEAST_CORRELATION, 4 / np.sqrt(len(kept))):
        found.append(
            f"the held-out residuals of neighbouring rows have correlation {correlation:.2f}, so "
            "the error may be too low: pass --ordered for a series, or --groups for rows that "
            "share a subject (ordered=True or groups= in Python)"
        )
    return [Doubt("dependent_rows", text) for text in found]


def _serial_correlation(scores: Floats, targets: Targets, kept: NDArray[np.intp]) -> float:
    """The lag-1 correlation of the residuals' ranks, less their mean among like targets.

    A residual depends on its target, so that without the last step any file sorted by its target
    would pass for a series.
    """
    if targets.classes is not None:
        places = targets.places[kept]
        return _lag_one(_ranks(scores[kept, np.minimum(places, scores.shape[1] - 1)]), places)
    outputs = targets.matrix()[kept, :_MOST_OUTPUTS].T
    correlations = [
        _lag_one(_ranks(y - fitted), _ranks(y) // _ROWS_IN_A_BIN)
        for y, fitted in zip(outputs, scores[kept, :_MOST_OUTPUTS].T, strict=True)
        if np.ptp(y - fitted) > _EXACT_FIT * np.ptp(y) > 0
    ]
    return max(correlations, default=0.0)


def _ranks(values: Floats) -> NDArray[np.intp]:
    """Equal values have one rank."""
    return np.searchsorted(np.sort(values), values)


def _lag_one(values: NDArray[np.intp], bins: NDArray[np.intp]) -> float:
    means = np.bincount(bins, values) / np.maximum(np.bincount(bins), 1)
    centred = values - means[bins]
    return float((centred[1:] * centred[:-1]).sum() / (np.square(centred).sum() or 1))
