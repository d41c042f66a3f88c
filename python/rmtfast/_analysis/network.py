"""The paper's network as a candidate: ridge behind a random layer whose input scales are learnt."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._layer import Layer, learn_input_scales, random_layer
from .._runtime import stage
from .fits import Fit, Fitter, HeldOut
from .inputs import BIAS
from .intake import Inputs
from .scaling import Ranges, standardised

NAME = "network"

_WIDTH = 2048
_MOST_INPUTS = 256  # Of more, so many units would see too few directions.
_LEAST_ROWS = 40
# From here on, the scales are learnt from a quarter of the rows, which flatters next to nothing.
_MANY_ROWS = 4000
_LEAST_TRIAL_WIDTH, _TRIAL_UNITS_PER_INPUT = 256, 4


def may_help(inputs: Inputs, fitter: Fitter) -> bool:
    blocks = inputs.encoding.blocks if inputs.encoding else ()
    return (
        inputs.samples.shape[1] <= _MOST_INPUTS
        and fitter.sample.rows.kept.sum() >= _LEAST_ROWS
        and not any(block.kind == "text" for block in blocks)
    )


def fit_network(
    linear: Fitter,
    inputs: Inputs,
    ranges: Ranges,
    by_column: bool,
    activation: str,
    is_promising: Callable[[Fit], bool],
) -> Fit:
    """With many rows a narrow layer goes first, and is the answer unless it `is_promising`."""
    sample, rows = linear.sample, linear.sample.rows
    low, high = ranges.tight()
    steps = replace(linear.steps, centre=None, scale=None, low=low, high=high)
    steps = standardised(steps, inputs, rows, by_column)
    S, q = steps.scaled(sample.samples), steps.n_inputs
    centre, variance = _core.column_moments(S.core(), rows.core_weights)
    gain = np.sqrt(q / ((centre**2 + variance).sum() or q))  # So that Ws has unit mean square.
    drawn = random_layer(q, _WIDTH, activation, random_state=linear.seed, bias=BIAS, scale=gain)

    def behind(layer: Layer) -> Fitter:
        return replace(linear, steps=replace(steps, layer=layer), clips=True)

    with stage("Fitting the network"):
        n = int(rows.kept.sum())
        learnt = learn_input_scales(
            drawn,
            S,
            sample.targets.matrix(),
            rows.weights,
            rows.groups,
            linear.seed,
            most_rows=n if n < _MANY_ROWS else n // 4,
        )
        layer = drawn.with_input_scales(learnt.scales)
        if n >= _MANY_ROWS:
            narrow = behind(layer.first(max(_LEAST_TRIAL_WIDTH, _TRIAL_UNITS_PER_INPUT * q)))
            if not is_promising(trial := narrow.finished(NAME, *narrow.ridge_path())):
                return trial
        fitter = behind(layer)
        path, held_out = fitter.ridge_path()
        if n < _MANY_ROWS:
            others = [behind(drawn.with_input_scales(own)) for own in learnt.by_half[::-1]]
            held_out = _crossed(held_out, others, learnt.halves, path.best_z)
        return fitter.finished(NAME, path, held_out)


def _crossed(own: HeldOut, others: list[Fitter], halves: NDArray[np.intp], z: float) -> HeldOut:
    """Each half's held-out scores from behind the layer whose scales the other half gave."""
    scores, decisions = own.scores.copy(), own.decisions.copy()
    for half, fitter in enumerate(others):
        found, rows = replace(fitter, z=z).ridge_path()[1], halves == half
        scores[rows], decisions[rows] = found.scores[rows], found.decisions[rows]
    return HeldOut(scores, decisions, own.deltas, own.scores)
