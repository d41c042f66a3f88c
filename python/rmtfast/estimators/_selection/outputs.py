"""Chooses alphas for many outputs from their squared errors, and never holds their scores."""

import numpy as np

from ... import _core
from ..._sample.streamed_ridge import StreamedModel
from ..._validation import Floats
from .folds import Folds, Rows, weighed_folds
from .ridge import trained_on
from .search import Choice

SCORINGS = (None, "neg_mean_squared_error", "r2")
_NUMBERS_PER_BLOCK = 2**22


class StreamedRater:
    """A `Rate` for one of `SCORINGS`. No folds is leave-one-out, reported as a single fold."""

    def __init__(
        self, model: StreamedModel, folds: Folds | None, scoring: str | None, per_target: bool
    ) -> None:
        self.model, self.per_target = model, per_target
        self.weights = model.weights if model.weights.size else np.ones(len(model.Y))
        self.folds = None if folds is None else weighed_folds(folds, model.weights)
        for train, _ in self.folds or ():  # A fold's Gram matrix comes before the core's own check.
            rows = int(np.count_nonzero(self.weights[np.unique(train)]))
            _core.require_streamable(min(rows, model.X.shape[1]))
        tests = [np.flatnonzero(self.weights)] if self.folds is None else [t for _, t in self.folds]
        self.variances = None
        if scoring == "r2":
            self.variances = np.column_stack([self._variances(rows) for rows in tests])

    def __call__(self, alphas: Floats) -> tuple[Floats, Floats]:
        errors = self._errors(alphas)
        if self.variances is None:
            scores = -errors
        else:
            varies = self.variances > 0
            scores = np.where(varies, 1 - errors / np.where(varies, self.variances, 1), errors == 0)
        if self.per_target:
            return scores, errors.mean(axis=2)
        return scores.mean(axis=1, keepdims=True), errors.mean(axis=2).mean(axis=1, keepdims=True)

    def _errors(self, alphas: Floats) -> Floats:
        """(alphas, d, folds)"""
        if self.folds is None:
            return self.model.errors_by_output(alphas / self.model.total_weight)[..., None]
        errors = np.empty((len(alphas), self.model.Y.shape[1], len(self.folds)))
        for fold, (train, rows) in enumerate(self.folds):
            rest = trained_on(self.model, train)
            errors[..., fold] = rest.test_errors(
                rows, self.weights[rows], alphas / rest.total_weight
            )
        return errors

    def _variances(self, rows: Rows) -> Floats:
        if len(rows) < 2:
            raise ValueError(
                "R² needs two rows in each test fold: pass scoring='neg_mean_squared_error'"
            )
        shares, Y = self.weights[rows] / self.weights[rows].sum(), self.model.Y
        width, parts = max(1, _NUMBERS_PER_BLOCK // len(rows)), []
        for first in range(0, Y.shape[1], width):
            block = Y[rows, first : first + width].astype(np.float64)
            block -= block[0].copy()  # So that a constant output has no variance at all.
            block -= np.einsum("i,ij->j", shares, block)
            parts.append(np.einsum("i,ij,ij->j", shares, block, block))
        return np.concatenate(parts)


def by_scouting(model: StreamedModel) -> Choice:
    """Each output's alpha on a default grid, by leave-one-out."""
    minima, weight = model.minima(), model.total_weight
    rows = np.count_nonzero(model.weights) or len(model.Y)
    return Choice(minima.grid * weight, minima.z * weight, -weight / rows * minima.mse, minima.edge)
