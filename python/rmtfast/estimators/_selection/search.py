"""Picks the best alpha of a given grid, or of a default one that widens until it holds it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _core
from ..._validation import Floats, as_floats
from .criterion import Criterion
from .folds import Block, HeldOutScores, Rows

# A default grid gains this many decades at a time, and this factor in all at either end.
_DECADES_PER_STEP, _WIDEST = 2, 1e9
# It gains a point, at one of this many parts of a step, to save this share of a loss.
_PARTS_OF_A_STEP, _GAIN_BETWEEN_POINTS = 4, 3e-3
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
    if np.isnan(scores).all(axis=0).any():
        raise ValueError("scoring is NaN at every alpha: is it defined on each test fold?")
    scores = np.where(np.isnan(scores), -np.inf, scores)
    if losses is None:
        best, criteria = scores.argmax(axis=0), -scores
    else:
        tied = np.isclose(scores, scores.max(axis=0), rtol=1e-12, atol=0)
        best, criteria = np.where(tied, losses, np.inf).argmin(axis=0), losses
    edges = [
        _edge(alphas, alphas[k], criterion) for k, criterion in zip(best, criteria.T, strict=True)
    ]
    return Choice(alphas, alphas[best], scores[best, np.arange(len(best))], edges, by_fold)


def _edge(alphas: Floats, best: float, criterion: Floats) -> str | None:
    """The end at which `best` lies, if it has no equal and the criterion still falls there."""
    end = {alphas.min(): "lower", alphas.max(): "upper"}.get(best)
    if end is None or (criterion[alphas != best] == criterion.min()).any():
        return None
    return end if _core.falling_edge(alphas, criterion) == end else None


def on_given_grid(rate: Rate, alphas: Floats) -> Choice:
    return choose(alphas, rate(alphas)[0])


def on_default_grid(rate: Rate, first: Floats) -> Choice:
    """`first` ascends evenly in log alpha. It widens while a score or a loss improves at an end,
    and gains a point where a loss has a sharp minimum between two."""
    found: list[tuple[Floats, Floats, Floats]] = []

    def evaluate(alphas: Floats) -> Floats:
        scores, losses = rate(alphas)
        found.append((alphas, scores, losses))
        return np.hstack([-scores.mean(axis=2), losses])

    def ascending() -> list[Floats]:
        alphas, scores, losses = map(np.concatenate, zip(*found, strict=True))
        return [values[alphas.argsort()] for values in (alphas, scores, losses)]

    low, high = first[0], first[-1]
    per_decade = (len(first) - 1) / np.log10(high / low)
    step = round(_DECADES_PER_STEP * per_decade)
    _core.scan(low, high, per_decade, low / _WIDEST, high * _WIDEST, step, evaluate)
    alphas, _, losses = ascending()
    if (between := _sharp_minima(alphas, losses)).size:
        evaluate(between)
    return choose(*ascending())


def _sharp_minima(alphas: Floats, losses: Floats) -> Floats:
    """Where a parabola through three points of an even grid dips well below its target's least."""
    left, middle, right = losses[:-2], losses[1:-1], losses[2:]
    least = np.fmin.reduce(losses, axis=0)
    with np.errstate(all="ignore"):
        offset = (left - right) / (2 * (left - 2 * middle + right))
        dips = middle - offset * (left - right) / 4 < least - _GAIN_BETWEEN_POINTS * abs(least)
    k, target = np.nonzero(dips & (middle <= left) & (middle <= right))
    parts = np.round(_PARTS_OF_A_STEP * (k + 1 + offset[k, target]))
    places = np.unique(parts[parts % _PARTS_OF_A_STEP != 0]) / _PARTS_OF_A_STEP
    return np.exp(np.interp(places, np.arange(len(alphas)), np.log(alphas)))
