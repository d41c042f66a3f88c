"""The ranking of `compare` as a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._analysis import Comparison
from .._analysis.layout import shortened
from .._analysis.performance import RATES
from .._analysis.wording import metric_name
from .._metrics import gain_sign
from ._style import GREY, arms, as_percentages, axes_or_new, colour, finish, markers, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def comparison(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each representation's held-out figure, the best at the top, beside any on the test rows.

    A bar is the 95% interval of the paired difference from the best. One that reaches the best's
    line may be as good.

    Parameters
    ----------
    result : Comparison
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    if not isinstance(result, Comparison):
        raise ValueError(f"expected the result of compare, but got a {type(result).__name__}")
    best, *others = result.ranking
    metric: Any = result.metric
    values, places = [entry.value for entry in result.ranking], np.arange(len(result.ranking))
    gains = np.array([entry.gain_interval for entry in others])
    ends = np.sort(best.value - gain_sign(metric) * gains, axis=1).T
    if metric != "loss":  # A custom loss has no known range.
        ends = np.clip(ends, 0, 1 if metric in (*RATES, "auc") else np.inf)

    ax = axes_or_new(ax)
    ax.axvline(best.value, color=GREY, linewidth=1)
    ax.plot(values, places, "o", color=colour(0), label="held out", zorder=3)
    style: dict[str, Any] = {"fmt": "none", "color": colour(0), "capsize": 3}
    label = "95% interval of the gap to the best"
    ax.errorbar(values[1:], places[1:], xerr=arms(values[1:], ends), label=label, **style)
    tests = [analysis.test for analysis in result.analyses.values()]
    if any(tests):
        found = [test.metrics.get(metric, np.nan) if test else np.nan for test in tests]
        ax.plot(found, places + 0.2, label="test rows", **markers(1))
    ax.set_yticks(places, [plain(shortened(entry.name, 28)) for entry in result.ranking])
    ax.set_ylim(len(places) - 0.5, -0.5)
    if metric in RATES:
        as_percentages(ax.xaxis)
    return finish(ax, metric_name(metric), "")
