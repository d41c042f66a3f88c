"""Does the theory apply to these data?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data import as_samples
from .._sample.ridge_path import ridge_path
from .._storage.refusal import one_line
from .._targets import as_column, choose_task
from .._validation import Floats, as_count, as_floats, encode_labels
from . import _observe
from ._diagnosis import ClassDiagnosis, Diagnosis, Observation
from ._screen import Screen, lengths
from ._subsample import FoldedRows, further_rows, stratified_rows

_LEAST_ROWS = 20
_MOST_CLASSES = 32
_MOST_OUTPUTS = 4


def diagnose(
    X: Any,
    y: ArrayLike | None = None,
    *,
    task: str = "auto",
    max_rows: int = 2048,
    seed: int = 0,
) -> Diagnosis:
    """Look for signs that the rows of X are not independent, concentrated vectors in each class.

    Only part of a large X is read, so time and memory are bounded, and a pass is evidence, not
    proof.

    Parameters
    ----------
    X : array-like of shape (n, p)
        Anything that `ridge_path` takes.
    y : array-like of shape (n,) or (n, d), optional
        Class labels or continuous targets. Pass labels if there are any: classes of different
        scales, taken together, look heavy-tailed.
    task : {"auto", "classification", "regression"}
        What `y` holds, where "auto" guesses wrong.
    max_rows : int
        At most so many rows are measured, and 16 times as many are screened for outliers and
        repeats; fewer where rows are very wide.
    seed : int
        Of the rows and directions that are drawn.

    Returns
    -------
    Diagnosis
        The verdict, its reasons and the measurements of each class.
    """
    samples = as_samples(X)
    n, p = samples.shape
    if n == 0 or p == 0:
        raise ValueError(f"X must not be empty, but has shape {(n, p)}")
    max_rows = as_count("max_rows", max_rows, 2 * _LEAST_ROWS)
    rng = np.random.default_rng(as_count("seed", seed, 0))
    labels, index, targets = _read_targets(y, task, n)
    if n < _LEAST_ROWS:
        return Diagnosis("inconclusive", (f"it takes {_LEAST_ROWS} rows to judge, and X has {n}",))

    # Wide rows cost more to read: past 2¹⁵ columns, fewer are taken.
    budget = min(max_rows, max(48, max_rows * 2**15 // p))
    labels, index, notes = _classes_to_judge(labels, index, min(_MOST_CLASSES, budget // 24))
    rows = stratified_rows([np.flatnonzero(index == a) for a in range(len(labels))], budget, rng)
    reader = FoldedRows(samples, 512 if min(n, budget) > 512 else 2048, rng)
    blocks = [reader.read(part) for part in rows]

    screen = Screen(rows, blocks, rng)
    screened = min(n, 16 * max_rows, max_rows * 2**14 // p)
    for part, block in reader.blocks(further_rows(n, np.concatenate(rows), screened, rng)):
        screen.add(part, block, index[part])
    outliers, worst = screen.outliers()

    kept = [~np.isin(part, outliers) for part in rows]
    blocks = [block[keep] for block, keep in zip(blocks, kept, strict=True)]
    varied = [a for a, block in enumerate(blocks) if np.ptp(block, axis=0).any()]
    if not varied:
        return Diagnosis("inconclusive", ("the rows examined do not vary within a class",))
    if targets is not None:
        targets = targets[rows[0][kept[0]]]
    classes = _measure([labels[a] for a in varied], [blocks[a] for a in varied], targets, rng)
    duplicates = screen.duplicates(min(entry.dimension for entry in classes))

    reasons = []
    if len(outliers):
        reasons.append(
            f"gross outliers, up to {worst:.3g} times the usual distance from the centre: "
            f"{_some('row', outliers)}"
        )
    if len(duplicates):
        (reasons if repeats_matter(len(duplicates), screen.size, n) else notes).append(
            "duplicated rows, which make leave-one-out estimates optimistic: "
            f"{_some('row', duplicates)}"
        )
    reasons += _class_reasons(classes)
    if len(varied) < len(labels):
        constant = [label for a, label in enumerate(labels) if a not in varied]
        notes.append(f"not judged, as the rows do not vary: {_some('class', constant)}")
    if screen.size < n:
        notes.append(f"{screen.size:,} of the {n:,} rows were screened for outliers and repeats")
    return Diagnosis(
        "flagged" if reasons else "passed",
        tuple(reasons),
        tuple(notes),
        tuple(classes),
        tuple(outliers.tolist()),
        tuple(duplicates.tolist()),
        screen.size,
    )


def repeats_matter(found: int, screened: int, n: int) -> bool:
    """Whether 1% of n rows are repeats. A subsample holds a row's twin as often as any row."""
    return found > 0 and found / screened >= 0.01 * screened / n


def _read_targets(y: ArrayLike | None, task: str, n: int) -> tuple[list[Any], Any, Floats | None]:
    """The labels, each row's place among them, and continuous targets as (n, d) or None."""
    labelled = choose_task([] if y is None else y, task) == "classification"
    together = np.zeros(n, dtype=np.intp)
    if y is None:
        return [None], together, None
    if labelled:
        labels, index = encode_labels("y", as_column(y), n)
        return labels.tolist(), index, None
    targets = as_floats("y", y, 1, 2)
    if len(targets) != n or targets.size == 0:
        raise ValueError(f"y must have one row for each of the {n} of X, but is {targets.shape}")
    if not np.isfinite(targets).all():
        position = np.argwhere(~np.isfinite(targets))[0].tolist()
        raise ValueError(f"y must be finite, but y{position} is not")
    return [None], together, targets.reshape(n, -1)[:, :_MOST_OUTPUTS]


def _classes_to_judge(labels: list[Any], index: Any, most: int) -> tuple[list[Any], Any, list[str]]:
    """The largest classes that are large enough, each row's place among them or −1, and notes."""
    counts = np.bincount(index)
    largest = np.argsort(-counts, kind="stable")[:most]
    judged = np.sort(largest[counts[largest] >= _LEAST_ROWS])
    if not len(judged):
        note = f"no class has {_LEAST_ROWS} rows, so all rows are judged together"
        return [None], np.zeros_like(index), [note]
    places = np.full(len(labels), -1)
    places[judged] = np.arange(len(judged))
    left = [label for label, place in zip(labels, places, strict=True) if place < 0]
    rule = f"only the {most} largest classes of at least {_LEAST_ROWS} rows are judged"
    notes = [f"{rule}, which leaves out {_some('class', left)}"] if left else []
    return [labels[a] for a in judged], places[index], notes


def _measure(
    labels: list[Any], blocks: list[Floats], targets: Floats | None, rng: np.random.Generator
) -> list[ClassDiagnosis]:
    ends = np.cumsum([len(block) for block in blocks])
    groups = [slice(end - len(block), end) for end, block in zip(ends, blocks, strict=True)]
    means = [block.mean(axis=0) for block in blocks]
    centred = np.concatenate([block - mean for block, mean in zip(blocks, means, strict=True)])
    norms = lengths(centred)
    unit = _normalise(centred)
    forms, dimensions = _observe.leave_one_out_forms(centred, groups, z=1.0)
    gaps = _score_gaps(blocks, groups, targets)

    def seen(values: Floats) -> Observation:
        return Observation(float(_observe.diameter(values)), _observe.tail_exponent(values))

    classes = []
    for a, group in enumerate(groups):
        linear = unit * _observe.linear_observations(centred[group], means[a] / unit, rng)
        classes.append(
            ClassDiagnosis(
                label=labels[a],
                samples=len(blocks[a]),
                linear=seen(linear[:, _observe.diameter(linear).argmax()]),
                norm=seen(norms[group]),
                quadratic=seen(forms[group] / forms[group].mean()),
                dimension=dimensions[a],
                radial_spread=_observe.radial_spread(forms[group], dimensions[a]),
                score_gap=gaps[a],
            )
        )
    return classes


def _normalise(rows: Floats) -> float:
    """Divide by a unit, in place, so that the mean non-zero eigenvalue of XᵀX/n is 1."""
    unit = float(lengths(rows.reshape(1, -1))[0] / np.sqrt(len(rows) * min(rows.shape)))
    rows /= unit
    return unit


def _score_gaps(blocks: list[Floats], groups: list[slice], targets: Floats | None) -> list[float]:
    """How far from Gaussian a ridge fit's leave-one-out scores are, in each class."""
    if targets is None and len(blocks) == 1:
        return [np.nan]
    rows = np.concatenate(blocks)
    rows -= rows.mean(axis=0)
    _normalise(rows)
    if targets is None:
        one_hot = np.repeat(np.eye(len(blocks)), [len(block) for block in blocks], axis=0)
        scores = ridge_path(rows, one_hot, 1.0, fit_intercept=True).loo_scores(1.0)
        return [_observe.gaussian_gap(scores[group, a]) for a, group in enumerate(groups)]
    # Ranks keep one wild target, which is no fault of X, from shaping every score.
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in targets.T])
    scores = ridge_path(rows, ranks, 1.0, fit_intercept=True).loo_scores(1.0)
    return [float(np.fmax.reduce([_observe.gaussian_gap(column) for column in scores.T]))]


def _class_reasons(classes: list[ClassDiagnosis]) -> list[str]:
    """One line for each objection, with the classes that raise it and the first one's evidence."""
    raised: dict[str, list[tuple[Any, str]]] = {}
    for entry in classes:
        for objection, evidence in entry._objections().items():
            raised.setdefault(objection, []).append((entry.label, evidence))
    reasons = []
    for objection, cases in raised.items():
        (first, evidence), others = cases[0], [label for label, _ in cases[1:]]
        where = "" if first is None else f"in class {one_line(str(first))} "
        likewise = f"; likewise {_some('class', others)}" if others else ""
        reasons.append(f"{objection}: {where}{evidence}{likewise}")
    return reasons


def _some(noun: str, items: Any) -> str:
    plural = "" if len(items) == 1 else "es" if noun.endswith("s") else "s"
    more = f" and {len(items) - 5:,} more" if len(items) > 5 else ""
    return f"{noun}{plural} {one_line(', '.join(map(str, items[:5])))}{more}"
