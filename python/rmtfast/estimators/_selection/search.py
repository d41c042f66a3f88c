"""Chooses ridge's alpha from held-out scores, on a given grid or on one fitted to the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._errors import without_accuracy_warnings
from .._sample.ridge_model import RidgeModel
from .._sample.ridge_path import RidgeCurve, path_of
from .._validation import Floats, as_floats
from ._criterion import Criterion
from ._held_out import Block, HeldOutScores, positive_rows
from ._widening import widened

_PER_DECADE = 4
_MOST_EXTENSIONS, _DECADES_PER_EXTENSION = 3, 3
_MOST_KEPT_SCORES = 2**24


def as_alphas(alphas: Any) -> Floats | None:
    if alphas is None:
        return None
    grid = as_floats("alphas", alphas, 0, 1).flatten()
    if grid.size == 0:
        raise ValueError("alphas must hold at least one value, but is empty")
    for k in np.flatnonzero(~(np.isfinite(grid) & (grid > 0))):
        raise ValueError(f"alphas must be positive and finite, but alphas[{k}] is {grid[k]}")
    return grid


@dataclass
class Choice:
    """The grid, and for the whole fit or for each target: the best alpha, its score, and the end
    of the grid at which the score still improves."""

    alphas: Floats
    alpha: Floats
    score: Floats
    edge: list[str | None]


def choose_on_curve(
    curve: RidgeCurve, mse: Floats, grid: Floats | None, total_weight: float, unit: float
) -> Choice:
    """The least of a curve's `mse`, scored as −unit·mse. A default grid gains the refined best."""
    if grid is None:
        alpha, least = curve.best_z * total_weight, curve.best_mse
        grid = np.union1d(curve.z * total_weight, alpha)
    else:
        alpha, least = grid[mse.argmin()], mse.min()
    return Choice(grid, np.array([alpha]), np.array([-unit * least]), [curve.best_z_at_edge])


class Search:
    """With no criterion, the score is the leave-one-out squared error, from the ridge path."""

    def __init__(
        self,
        model: RidgeModel,
        held_out: HeldOutScores,
        criterion: Criterion | None,
        per_target: bool,
        keep_scores: bool,
    ) -> None:
        self.model, self.held_out, self.criterion = model, held_out, criterion
        self.per_target, self.keep_scores = per_target, keep_scores
        self.kept: list[tuple[Floats, Block]] = []
        # scikit-learn's score averages w·e² over the rows, not over their weights.
        self.unit = model.total_weight / len(positive_rows(model))

    def by_leave_one_out(self, grid: Floats | None) -> Choice:
        weight = self.model.total_weight
        if self.criterion is None and not self.per_target:
            path = path_of(self.model, None if grid is None else grid / weight)
            unit = self.unit / self.model.Y.shape[1]
            return choose_on_curve(path, path.loo_mse, grid, weight, unit)
        if grid is not None:
            return self._on_given_grid(grid)
        return self._on_default_grid(path_of(self.model, None).z * weight)

    def by_folds(self, grid: Floats | None) -> Choice:
        if grid is not None:
            return self._on_given_grid(grid)
        # From far below the narrowest column's sum of squares to far above that of all columns.
        # It is the same for whole weights as for repeated rows.
        model = self.model
        _ = model.core  # Refuses a problem too large for memory, before a pass over X.
        mean, variance = _core.column_moments(model.X.core(), model.weights)
        squares = model.total_weight * (variance if model.fit_intercept else variance + mean**2)
        squares = squares[squares > 0] if squares.any() else np.ones(1)
        decades = min(4 + np.log10(squares.sum() / squares.min()), 24)
        steps = np.arange(-np.ceil(_PER_DECADE * decades - 1e-6), 2 * _PER_DECADE + 1)
        # Its low end may be lost in rounding. That matters only if it wins, and the fit then warns.
        with without_accuracy_warnings():
            return self._on_default_grid(squares.sum() * 10 ** (steps / _PER_DECADE))

    def scores_at(self, alpha: float) -> list[tuple[Any, Floats]]:
        """Each fold's rows and their held-out scores."""
        found = {
            block.fold: (block.rows, block.scores[k])
            for alphas, block in self.kept
            for k in np.flatnonzero(alphas == alpha)
        }
        if len(found) == len(self.held_out.tests):
            return list(found.values())
        return [(b.rows, b.scores[0]) for b in self.held_out.blocks(np.array([alpha]))]

    def _evaluate(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The score and the mean squared error, each with a row for each alpha."""
        if self.criterion is None:
            errors = path_of(self.model, alphas / self.model.total_weight).loo_mse_by_output
            return -self.unit * errors, errors
        tests, d = self.held_out.tests, self.model.Y.shape[1]
        shape = len(alphas), d if self.per_target else 1, len(tests)
        scores, errors = np.empty(shape), np.empty(shape)
        keep = self.keep_scores and len(alphas) * sum(map(len, tests)) * d <= _MOST_KEPT_SCORES
        for block in self.held_out.blocks(alphas):
            place = block.alphas, slice(None), block.fold
            scores[place] = self.criterion(block, alphas[block.alphas])
            errors[place] = self.criterion.pooled(self.criterion.squared_errors(block))
            if keep:
                self.kept.append((alphas[block.alphas], block._replace(fits=None)))
        means = scores.mean(axis=2)
        if np.isnan(means).all(axis=0).any():
            raise ValueError("scoring is NaN at every alpha: is it defined on each test fold?")
        return np.where(np.isnan(means), -np.inf, means), errors.mean(axis=2)

    def _on_given_grid(self, alphas: Floats) -> Choice:
        scores, _ = self._evaluate(alphas)
        best = scores.argmax(axis=0)
        edges: list[str | None] = []
        for k, column in zip(best, scores.T, strict=True):
            others = column[alphas != alphas[k]]
            end = {alphas.min(): "lower", alphas.max(): "upper"}.get(alphas[k])
            edges.append(end if others.size and column[k] > others.max() else None)
        return Choice(alphas, alphas[best], scores.max(axis=0), edges)

    def _on_default_grid(self, alphas: Floats) -> Choice:
        step = np.log10(alphas[1] / alphas[0])
        per_decade = min(round(1 / step), len(alphas) - 1)

        def choose(alphas: Floats, found: list[tuple[Floats, ...]]) -> Choice:
            scores, errors = map(np.array, zip(*found, strict=True))
            # A score such as accuracy has ties, which the squared error breaks.
            tied = np.isclose(scores, scores.max(axis=0), rtol=1e-12, atol=0)
            best = np.where(tied, errors, np.inf).argmin(axis=0)
            edges = [_falling_edge(*pair, per_decade) for pair in zip(errors.T, best, strict=True)]
            return Choice(alphas, alphas[best], scores[best, np.arange(len(best))], edges)

        def evaluate(alphas: Floats) -> list[tuple[Floats, ...]]:
            return list(zip(*self._evaluate(alphas), strict=True))

        factors = 10 ** (step * np.arange(1, _DECADES_PER_EXTENSION * per_decade + 1))
        return choose(
            *widened(
                alphas, evaluate, lambda *so_far: choose(*so_far).edge, factors, _MOST_EXTENSIONS
            )
        )


def _falling_edge(errors: Floats, best: int, per_decade: int) -> str | None:
    """The end at which `best` lies, if the last decade before it gained something that matters."""
    for edge, end, inner in ("lower", 0, per_decade), ("upper", len(errors) - 1, -1 - per_decade):
        if best == end and errors[inner] - errors[end] > 1e-3 * errors[end] + 1e-11 * errors.max():
            return edge
    return None
