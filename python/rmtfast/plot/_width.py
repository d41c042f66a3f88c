"""The error against the width of a random layer."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._sample.width import WidthForecast
from ._style import GREY, axes_or_new, finish, line, log_axis_at, markers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_METRICS = {"error_rate": ("error_rate", "error rate"), "loss": ("mse", "mean squared error")}


def width_curve(
    result: WidthForecast, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """The result of `forecast_width` against the width, above the error of an infinite layer.

    Parameters
    ----------
    result : WidthForecast
    metric : {"error_rate", "loss"}, optional
        By default the error rate, where there is one.
    ax : Axes, optional
    """
    if not isinstance(result, WidthForecast):
        kind = type(result).__name__
        raise ValueError(f"expected the result of forecast_width, but got a {kind}")
    offered = [name for name, (field, _) in _METRICS.items() if getattr(result, field) is not None]
    if metric is not None and metric not in offered:
        raise ValueError(f"metric must be one of {offered} here, but is {metric!r}")
    field, ylabel = _METRICS[metric or offered[0]]
    ax = axes_or_new(ax)
    widths = np.atleast_1d(result.widths)
    order = np.argsort(widths)[: np.isfinite(widths).sum()]
    widths, values = widths[order], np.atleast_1d(getattr(result, field))[order]
    ax.plot(widths, values, label="forecast", **{**line(0), "marker": "."})
    if (bound := np.atleast_1d(result.is_bound)[order]).any():
        ax.plot(widths[bound], values[bound], label="upper bound", **{**markers(0), "marker": "v"})
    label = "infinite layer" + (", at most" if result.floor.is_bound else "")
    ax.axhline(getattr(result.floor, field), label=label, **line(1))
    if result.pilot_width is not None:
        ax.axvline(result.pilot_width, color=GREY, linewidth=1, label="pilot")
    log_axis_at(ax, widths)
    return finish(ax, "width of the layer", ylabel)
