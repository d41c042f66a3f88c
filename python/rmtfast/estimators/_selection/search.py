"""Picks the best alpha of a given grid, or of a default one that widens until it holds it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _core
from ..._validation import Floats, as_floats
from .criterion import Criterion
from .folds import Block, HeldOutScores, Rows

_MOST_KEPT_SCORES = 2**24

# For each alpha: the scores, (alphas, targets, folds), and the losses, (alphas, targets). There is
# one target unless each has its own alpha.
Rate = Callable[[Floats], tuple[Floats, Floats]]


def given_grid(name: str, values: Any) -> Floats | None:
    if values is None:
        return None
    grid = as_floats(name, values, 0, 1).flatten()
    if grid.size == 0:
        raise ValueError(f"{name} must hold at least one value, but is empty")
    for k in np.flatnonzero(~(np.isfinite(grid) & (grid > 0))):
        raise ValueError(f"{name} must be positive and finite, but {name}[{k}] is {grid[k]}")
    return grid


@dataclass
class Choice:
    """The grid, and for the whole fit or for each target: the best alpha, its score, and the end
    of the grid at which the score still improves. `by_fold` is as `Rate` gives it."""

    alphas: Floats
    alpha: Floats
    score: Floats
    edge: list[str | None]
    by_fold: Floats | None = None


class Rater:
    """A `Rate` from held-out scores, which it can keep while they are few."""

    def __init__(self, held_out: HeldOutScores, criterion: Criterion, keep: bool = False) -> None:
        self.held_out, self.criterion, self.keep = held_out, criterion, keep
        self.kept: list[tuple[Floats, Block]] = []

    def __call__(self, alphas: Floats) -> tuple[Floats, Floats]:
        tests, d = self.held_out.tests, self.criterion.Y.shape[1]
        shape = len(alphas), d if self.criterion.per_target else 1, len(tests)
        scores, losses = np.empty(shape), np.empty(shape)
        keep = self.keep and len(alphas) * sum(map(len, tests)) * d <= _MOST_KEPT_SCORES
        for block in self.held_out.blocks(alphas):
            place = block.alphas, slice(None), block.fold
            scores[place] = self.criterion(block, alphas[block.alphas])
            losses[place] = self.criterion.losses(block)
            if keep:
                self.kept.append((alphas[block.alphas], block._replace(fits=None)))
        return scores, losses.mean(axis=2)

    def scores_at(self, alpha: float) -> list[tuple[Rows, Floats]]:
        """Each fold's rows and their held-out scores."""
        found = {
            block.fold: (block.rows, block.scores[k])
            for alphas, block in self.kept
            for k in np.flatnonzero(alphas == alpha)
        }
        if len(found) == len(self.held_out.tests):
            return list(found.values())
        return [(b.rows, b.scores[0]) for b in self.held_out.blocks(np.array([alpha]))]


def choose(alphas: Floats, by_fold: Floats, losses: Floats | None = None) -> Choice:
    """A score such as accuracy has ties. The `losses` break them, or else, as scikit-learn does on
    a given grid, the order of the alphas."""
    scores = by_fold.mean(axis=2)
    best, edges = _core.choose_on_grid(alphas, scores, losses)
    return Choice(alphas, alphas[best], scores[best, np.arange(len(best))], edges, by_fold)


def on_given_grid(rate: Rate, alphas: Floats) -> Choice:
    return choose(alphas, rate(alphas)[0])


def on_default_grid(rate: Rate, first: Floats) -> Choice:
    """`first` ascends evenly in log alpha. It widens while a score or a loss improves at an end,
    and gains a point where a loss has a sharp minimum between two."""
    found: list[tuple[Floats, Floats, Floats]] = []

    def evaluate(alphas: Floats) -> tuple[Floats, Floats]:
        scores, losses = rate(alphas)
        found.append((alphas, scores, losses))
        return scores.mean(axis=2), losses

    _core.explore_grid(first, evaluate)
    alphas, scores, losses = map(np.concatenate, zip(*found, strict=True))
    return choose(*(values[alphas.argsort()] for values in (alphas, scores, losses)))
