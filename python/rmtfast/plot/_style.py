"""The axes, colours and labels that all pictures share."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from .._storage.refusal import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PANEL_INCHES = (5.2, 3.7)
# Okabe and Ito's palette, which colour-blind readers can tell apart, less its faint yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#555555"
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"


def matplotlib_module(name: str) -> Any:
    try:
        import_module("matplotlib")
    except ImportError:
        raise ImportError("plots need matplotlib: pip install 'rmtfast[plot]'") from None
    return import_module(f"matplotlib.{name}")


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    return matplotlib_module("pyplot").subplots(figsize=PANEL_INCHES, layout="constrained")[1]


def colour(series: int) -> str:
    return COLOURS[series % len(COLOURS)]


def line(series: int, points: int = 2) -> dict[str, Any]:
    """Series differ in their dashes as well as their colour. A lone point needs a marker."""
    style = {"color": colour(series), "linestyle": _DASHES[series % len(_DASHES)], "linewidth": 1.8}
    return style if points > 1 else {**style, "marker": "_", "markersize": 20}


def markers(series: int) -> dict[str, Any]:
    return {
        "color": colour(series),
        "marker": _MARKERS[series % len(_MARKERS)],
        "markersize": 4.5,
        "markerfacecolor": "white",
        "linestyle": "none",
    }


def arms(value: Any, interval: Any) -> Any:
    """The lengths of error bars that span (low, high), as matplotlib takes them."""
    low, high = interval
    return np.maximum([np.subtract(value, low), np.subtract(high, value)], 0).reshape(2, -1)


def as_percentages(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:,g}%")


def log_axis_at(ax: Axes, counts: Any) -> None:
    """A logarithmic x, with a tick at each count if they are few."""
    ax.set_xscale("log")
    if len(counts) <= 8:
        ax.set_xticks(counts, [f"{count:,.0f}" for count in counts])
        ax.set_xticks([], minor=True)


def plain(label: object) -> str:
    """A user's label, kept from being read as mathematics or as control codes."""
    return one_line(str(label)).replace("$", r"\$")


def finish(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if ylabel.endswith(("error rate", "balanced error")) and ax.get_yscale() == "linear":
        as_percentages(ax.yaxis)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(True, color="#E4E4E4", linewidth=0.6)
    ax.set_axisbelow(True)
    if entries := len(ax.get_legend_handles_labels()[1]):
        ax.legend(loc="best", fontsize="small", ncols=1 + entries // 7, edgecolor="none")
    return ax
