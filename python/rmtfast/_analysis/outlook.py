"""Whether more data, or a wider layer, would pay."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._errors import ConvergenceError
from .._layer import InfiniteLayer, random_layer
from .._runtime import stage
from .._sample.forecast import Forecast, forecast_from_path
from .._sample.width import WidthForecast, forecast_width
from .._validation import Floats, as_floats
from .fits import Fit, Fitter
from .inputs import BIAS
from .rows import Rows
from .scaling import centre_and_scale

_FORECAST_FACTORS = np.array([2, 4, 16])
# The kernel of an infinite layer is n×n. With more rows than this, a pilot layer stands in for it.
_MOST_KERNEL_ROWS = 3000
_PILOT_WIDTH = 2048


def more_data(fit: Fit, fitter: Fitter, metric: str, notes: list[str]) -> Forecast | None:
    """The forecast for a head, from its path; or a note on why there is none."""
    rows = fitter.sample.rows
    if rows.independent < 3 or metric == "loss":
        return None
    z = fit.path.best_z if fitter.z is not None and np.size(fitter.z) == 1 else None
    try:
        with stage("Forecasting more data"):
            sizes = rows.kept.sum() * _FORECAST_FACTORS
            return forecast_from_path(fit.path, sizes, z, fitter.seed, metric)
    except (ValueError, ConvergenceError, MemoryError) as error:
        notes.append(f"no forecast for more data: {error}")
        return None


def checked_widths(widths: ArrayLike, rows: Rows) -> Floats:
    values = as_floats("widths", widths, 0, 1).ravel()
    if not values.size or not (np.isfinite(values) & (values >= 1)).all():
        raise ValueError(f"widths must be one or more numbers of at least 1, but is {widths!r}")
    if rows.options():
        raise ValueError(
            "widths needs independent rows of equal weight: with groups, ordered or weights, "
            "analyze each width in turn, as features"
        )
    return np.sort(values)


def other_widths(
    widths: Floats, fitter: Fitter, activation: str, notes: list[str]
) -> WidthForecast | None:
    """From the layer that `features` gave; or, if it gave none, for the one that it would draw."""
    X, law, steps, sample = fitter.features, None, fitter.steps, fitter.sample
    if sample.rows.options():
        notes.append("no forecast for other widths, as the rows depend on each other")
        return None
    if steps.layer is None:
        by_column = steps.scale is not None
        steps = replace(steps, centre=None, scale=None)
        centre, scale = centre_and_scale(steps.scaled(sample.samples), sample.rows, by_column)
        if len(X) <= _MOST_KERNEL_ROWS:
            law, layer = InfiniteLayer(activation, bias=BIAS), None
        else:
            shape = steps.n_inputs, int(min(widths[-1], _PILOT_WIDTH))
            layer = random_layer(*shape, activation, random_state=fitter.seed, bias=BIAS)
        X = replace(steps, centre=centre, scale=scale, layer=layer).stored_features(sample.samples)
    targets = sample.targets
    with stage("Forecasting other widths"):
        return forecast_width(
            X, targets.values, widths, layer=law, task=targets.task, seed=fitter.seed
        )
