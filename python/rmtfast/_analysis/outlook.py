"""Whether more data, or a wider layer, would pay."""

import numpy as np
from numpy.typing import ArrayLike

from .._data import Samples
from .._errors import ConvergenceError, without_accuracy_warnings
from .._layer import InfiniteLayer, random_layer
from .._sample.forecast import Forecast, forecast_from_path
from .._sample.width import WidthForecast, forecast_width
from .._validation import Floats, as_floats
from .fits import Fit, Fitter
from .inputs import Preparation, centre_and_scale
from .rows import Rows

_FORECAST_FACTORS = np.array([2, 4, 16])
# The kernel of an infinite layer is n×n. With more rows than this, a pilot layer stands in for it.
_MOST_KERNEL_ROWS = 3000
_PILOT_WIDTH = 2048
_MOST_REFITTED_SIZE = 5e7  # Rows times coefficients.


def more_data(chosen: Fit, first: Fit, fitter: Fitter, notes: list[str]) -> Forecast | None:
    """The forecast for the chosen head, from its path; or a note on why there is none.

    Any head but ridge is refitted on subsamples, which takes longer than all the rest. So on a
    large problem the forecast is for the first head: ridge, unless the user named another.
    """
    rows = fitter.rows
    fit = chosen if rows.count * chosen.head.coef.size <= _MOST_REFITTED_SIZE else first
    if rows.independent < 3:
        return None
    try:
        with without_accuracy_warnings():  # The report says what is out of reach.
            z = fit.path.best_z if fitter.z is not None and np.size(fitter.z) == 1 else None
            return forecast_from_path(fit.path, rows.kept.sum() * _FORECAST_FACTORS, z, fitter.seed)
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


def other_widths(widths: Floats, inputs: Samples, fitter: Fitter, activation: str) -> WidthForecast:
    """From the head's own layer; or, if it has none, for the one that `features` would draw."""
    X, law, steps = fitter.features, None, fitter.preparation
    if steps.layer is None:
        centre, scale = steps.centre, steps.scale
        if centre is None:
            centre, scale = centre_and_scale(inputs, fitter.rows, by_column=False)
        if len(inputs) <= _MOST_KERNEL_ROWS:
            law, layer = InfiniteLayer(activation), None
        else:
            width = int(min(widths[-1], _PILOT_WIDTH))
            layer = random_layer(steps.n_inputs, width, activation, random_state=fitter.seed)
        X = Preparation(steps.n_inputs, None, centre, scale, layer).stored_features(inputs)
    targets = fitter.targets
    return forecast_width(
        X,
        targets.values,
        widths,
        layer=law,
        task=targets.task,
        fit_intercept=True,
        seed=fitter.seed,
    )
