"""What a worker does with one chunk of rows for a convex loss."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from dask.sizeof import sizeof
from numpy.typing import NDArray

from .. import _core
from .._data import Samples, as_samples, multiply
from .._sample.moments import Moments
from .._sample.robust_problem import core_loss
from .._targets import as_column
from .._validation import Floats, as_floats, as_weights, encode_labels
from ..losses import Loss
from ._chunks import on_chunk

Counts = NDArray[np.intp]


@dataclass(frozen=True)
class Columns:
    """Weighted moments of the columns of some rows."""

    weight: float
    mean: Floats
    variances: Floats

    @staticmethod
    def merged(*parts: "Columns") -> "Columns":
        weight = sum(part.weight for part in parts)
        mean = np.sum([part.weight / weight * part.mean for part in parts], axis=0)
        spreads = [p.weight / weight * (p.variances + (p.mean - mean) ** 2) for p in parts]
        return Columns(weight, mean, np.sum(spreads, axis=0))


@dataclass(frozen=True)
class Census:
    """Of a chunk's rows of positive weight, by label. A regression has the one label 0."""

    labels: NDArray[Any]
    sizes: Counts
    entries: int
    single_precision: bool


@dataclass(frozen=True)
class Deal:
    """A chunk's part in dealing all rows among the folds, class after class.

    For each label of its census: the class, that class's first place in the deal, and its rows in
    earlier chunks. Every `step`th row of each class is also in a sample that stands for all.
    """

    classes: Counts
    starts: Counts
    earlier: Counts
    step: int


class Rows:
    """The checked rows from `first` on."""

    def __init__(self, first: int, X: Any, y: Any, sample_weight: Any, classify: bool) -> None:
        # An array that came in a message may be unaligned, and would then round in another way.
        self._given = X = np.require(X, requirements="A") if type(X) is np.ndarray else X
        self.first, self.classify = first, classify
        with on_chunk(first):
            self.X = as_samples(X)
            n = len(self.X)
            self.entries = int(getattr(X, "nnz", n * self.X.shape[1]))
            self.single_precision = X.dtype == np.float32
            self.weights = as_weights(1.0 if sample_weight is None else sample_weight, n)
            self.y = as_column(y) if classify else as_floats("y", as_column(y), 1)
            encode_labels("y", self.y, n)  # Refuses what is missing.
        self.kept = np.flatnonzero(self.weights)
        named = self.y[self.kept] if classify else np.zeros(len(self.kept), np.intp)
        self.labels, self.places = np.unique(named, return_inverse=True)

    def __sizeof__(self) -> int:
        return sizeof(self._given) + 32 * len(self.y)

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.first, self._given, self.y, self.weights, self.classify)

    def census(self) -> Census:
        with on_chunk(self.first):
            _core.require_finite_data(self.X.core())
        sizes = np.bincount(self.places, minlength=len(self.labels))
        return Census(self.labels, sizes, self.entries, self.single_precision)

    def columns(self) -> Columns:
        with on_chunk(self.first):
            return Columns(self.weights.sum(), *_core.column_moments(self.X.core(), self.weights))

    def moments(self) -> Moments:
        with on_chunk(self.first):
            return Moments().add(self.X, sample_weight=self.weights)

    def dealt(self, deal: Deal) -> tuple[Counts, NDArray[np.bool_], Floats]:
        """For each kept row: its fold, whether it is sampled, and its target or class."""
        shuffled = np.random.default_rng(self.first).permutation(len(self.kept))
        order = shuffled[np.argsort(self.places[shuffled], kind="stable")]
        ranks, ordered = np.empty_like(order), self.places[order]
        ranks[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
        ranks += deal.earlier[self.places]
        folds = (deal.starts[self.places] + ranks) % _core.CHUNK_FOLDS
        targets = deal.classes[self.places] if self.classify else self.y[self.kept]
        return folds, ranks % deal.step == 0, targets.astype(np.float64)

    def fold_weights(self, deal: Deal, classes: int) -> Floats:
        """Of each class in each fold."""
        weights = np.zeros((_core.CHUNK_FOLDS, classes))
        own = self.dealt(deal)[0], deal.classes[self.places]
        np.add.at(weights, own, self.weights[self.kept])
        return weights

    def sample(self, deal: Deal, fits: Floats | None = None) -> Floats:
        """The sampled rows' targets and weights, and their held-out scores, side by side."""
        folds, sampled, targets = self.dealt(deal)
        rows = self.kept[sampled]
        scores = [] if fits is None else [self._scores(rows, folds[sampled], fits)]
        return np.column_stack([targets[sampled], self.weights[rows], *scores])

    def held_out_scores(self, deal: Deal, fits: Floats) -> Floats:
        """`fits` has B above b without each fold, and last with all, for rows of no weight."""
        folds = np.full(len(self.y), -1)
        folds[self.kept] = self.dealt(deal)[0]
        return self._scores(np.arange(len(folds)), folds, fits)

    def _scores(self, rows: Counts, folds: Counts, fits: Floats) -> Floats:
        scores = np.empty((len(rows), fits.shape[-1]))
        with on_chunk(self.first):
            for fold in np.unique(folds):
                own, fit = folds == fold, fits[fold].astype(np.float64)
                scores[own] = multiply(self.X.select_rows(rows[own]), fit[:-1]) + fit[-1]
        return scores


@dataclass(eq=False)
class Chunk:
    """Rows as the core's passes take them."""

    rows: Rows
    deal: Deal
    loss: Loss
    weight: float
    mean: Floats
    fold_shares: Floats
    fit_intercept: bool

    def __sizeof__(self) -> int:
        return sizeof(self.rows)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "core"}

    @cached_property
    def core(self) -> _core.RowChunk:
        rows, (folds, _, targets) = self.rows, self.rows.dealt(self.deal)
        X: Samples = rows.X if len(rows.kept) == len(rows.y) else rows.X.select_rows(rows.kept)
        shares, loss = rows.weights[rows.kept] / self.weight, core_loss(self.loss)
        of_all_rows = self.mean, self.fold_shares, self.fit_intercept
        return _core.RowChunk(X.core(), targets, shares, folds, loss, *of_all_rows)

    def slopes(self, request: Any, fits: tuple[Floats, Floats]) -> tuple[Floats, _core.Curvature]:
        with on_chunk(self.rows.first):
            sums, curvature = self.core.slopes(request, _joined(fits))
        return sums.astype(fits[0].dtype), curvature

    def hessian_times(self, slopes: Any, directions: tuple[Floats, Floats]) -> Floats:
        with on_chunk(self.rows.first):
            sums = self.core.hessian_times(slopes[1], _joined(directions))
        return sums.astype(directions[0].dtype)

    def sampled_grams(self, slopes: Any, thresholds: Floats) -> Floats:
        with on_chunk(self.rows.first):
            return self.core.sampled_grams(slopes[1], thresholds)


def packed(fits: Floats, in_float: bool) -> tuple[Floats, Floats]:
    """As they travel. An intercept keeps its digits, as the targets may be far from zero."""
    return fits[:, :-1].astype(np.float32 if in_float else np.float64), fits[:, -1].copy()


def _joined(fits: tuple[Floats, Floats]) -> Floats:
    return np.vstack([fits[0].T, fits[1]]).T


def sums_of(slopes: tuple[Floats, _core.Curvature]) -> Floats:
    return slopes[0]


def added(*parts: Floats) -> Floats:
    return sum(parts[1:], parts[0])


sizeof.register(_core.Curvature)(lambda curvature: curvature.nbytes)
