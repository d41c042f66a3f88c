"""The report of `analyze` as a picture, with a panel for each of its answers."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._analysis import Analysis, Comparison
from .._analysis.layout import shortened
from .._analysis.performance import RATES
from .._analysis.report import commonest_confusions, forecast_origin, worst_classes
from .._analysis.wording import figure as written
from .._analysis.wording import metric_name
from ..losses import Poisson
from ._comparison import comparison
from ._curves import learning_curve, path
from ._file import add_panels, saved_figure
from ._laws import histogram
from ._style import GREY, arms, as_percentages, colour, finish, matplotlib_module, plain
from ._width import width_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    _Panel = Callable[[Analysis, Axes], None]

_MOST_BARS = 10
_MOST_POINTS = 3000


def report(analysis: Analysis, *, theory: bool = False) -> Figure:
    """What the report of `analyze` says, on a new pyplot figure.

    Parameters
    ----------
    analysis : Analysis
    theory : bool
        Add the held-out scores under their Gaussian law.

    Returns
    -------
    matplotlib.figure.Figure
        Error bars are 95% intervals.
    """
    if not isinstance(analysis, Analysis):
        raise ValueError(f"expected the result of analyze, but got a {type(analysis).__name__}")
    panels = _panels(analysis, theory)
    figure = matplotlib_module("pyplot").figure(layout="constrained")
    for draw, ax in zip(panels, add_panels(figure, len(panels)), strict=True):
        draw(analysis, ax)
    return figure


def save_report(analysis: Analysis, file: str | os.PathLike[str], theory: bool) -> None:
    panels = _panels(analysis, theory)
    with saved_figure(file, len(panels)) as axes:
        for draw, ax in zip(panels, axes, strict=True):
            draw(analysis, ax)


def save_comparison(result: Comparison, file: str | os.PathLike[str]) -> None:
    with saved_figure(file, 1) as (ax,):
        comparison(result, ax=ax)


def _panels(a: Analysis, theory: bool) -> list[_Panel]:
    shown = {
        _heads: True,
        _columns: a.importances.is_known and len(a.importances) > 1 and a.loo_loss > 0,
        _regulariser: True,
        _classes: worst_classes(a, 1),
        _confusions: a.confusion is not None and len(a.classes) > 2 and a.error > 0,
        _rates if a.loss == Poisson() else _predictions: not a.classes and a.loo_scores.ndim == 1,
        _outputs: "r2_by_output" in a.metrics,
        _more_data: a.forecast is not None and a.forecast.in_reach.any(),
        _wider_layer: a.width_forecast is not None,
        _score_law: theory and a.rows.kept.all(),
    }
    return [panel for panel, applies in shown.items() if applies]


def _bars(
    ax: Axes, names: list[str], values: list[float], text: Callable[[float], str], **style: Any
) -> None:
    """Labelled bars, from the top down."""
    bars = ax.barh(range(len(names)), values, **{"color": colour(0), **style})
    ax.bar_label(bars, list(map(text, values)), padding=3, fontsize="small")
    ax.set_yticks(range(len(names)), [plain(name) for name in names], fontsize="small")
    ax.invert_yaxis()
    ax.margins(x=0.2)
    ax.locator_params(axis="x", nbins=5)


def _shares(ax: Axes, names: list[str], values: list[float]) -> None:
    _bars(ax, names, values, "{:z.1%}".format)
    as_percentages(ax.xaxis)
    if max(values) <= 1:  # The room for the labels may pass 100%.
        left, right = ax.get_xlim()
        ax.set_xticks([tick for tick in ax.get_xticks() if left <= tick <= min(right, 1)])


def _heads(a: Analysis, ax: Axes) -> None:
    entries = {a.baseline.name: a.baseline, **a.heads}
    if a.test is not None and np.isfinite(a.test.value):
        entries[f"{a.test.name}, test rows"] = a.test
    values = [entry.value for entry in entries.values()]
    _bars(
        ax,
        list(entries),
        values,
        lambda value: written(value, a.metric),
        xerr=arms(values, np.transpose([entry.interval for entry in entries.values()])),
        color=[colour(0) if entry.name == a.chosen else "#BBBBBB" for entry in entries.values()],
    )
    if a.metric in RATES:
        as_percentages(ax.xaxis)
    finish(ax, f"{metric_name(a.metric)}, with 95% intervals", "").set_title("How good")


def _columns(a: Analysis, ax: Axes) -> None:
    shown = list(a.importances)[:_MOST_BARS]
    names = [shortened(name, 28) if isinstance(name, str) else f"column {name}" for name in shown]
    _shares(ax, names, [a.importances[name] / a.loo_loss for name in shown])
    finish(ax, "rise in the held-out loss without it", "").set_title("Columns that matter")


def _regulariser(a: Analysis, ax: Axes) -> None:
    path(a.path, ax=ax).set_title(plain(f"The regulariser of {_subject(a.chosen)}"))


def _subject(head: str) -> str:
    return "the network" if head == "network" else head


def _classes(a: Analysis, ax: Axes) -> None:
    entries = [a.classes[place] for place in worst_classes(a, _MOST_BARS)]
    names = [shortened(str(entry.label), 28) for entry in entries]
    _shares(ax, names, [entry.error_rate for entry in entries])
    finish(ax, "error rate", "").set_title("Worst classes")


def _confusions(a: Analysis, ax: Axes) -> None:
    found = commonest_confusions(a, _MOST_BARS)
    names = [f"{shortened(label, 20)} → {shortened(taken, 20)}" for label, taken, _ in found]
    _shares(ax, names, [share for *_, share in found])
    finish(ax, "share of all errors", "").set_title("Commonest confusions")


def _predictions(a: Analysis, ax: Axes) -> None:
    step, predicted = -(-a.n_samples // _MOST_POINTS), a.head._predictions(a.loo_scores)
    ax.plot(predicted[::step], a.y[::step], ".", color=colour(0), alpha=0.4, markersize=4)
    if suspects := [entry.row for entry in a.suspects[:_MOST_POINTS]]:
        ax.plot(predicted[suspects], a.y[suspects], "x", color=colour(1), label="suspect")
    ax.axline((a.y.mean(), a.y.mean()), slope=1, color=GREY, linewidth=1)
    finish(ax, "held-out prediction", "target").set_title("Each row")


def _rates(a: Analysis, ax: Axes) -> None:
    """Single counts are mostly noise, so rows are pooled by their predicted rate."""
    predicted, rows = a.head._predictions(a.loo_scores), np.flatnonzero(a.rows.kept)
    weights = np.ones(a.n_samples) if a.rows.weights is None else a.rows.weights
    pools = np.array_split(rows[np.argsort(predicted[rows])], min(_MOST_BARS, len(rows)))
    means = [
        [np.average(v[pool], weights=weights[pool]) for pool in pools] for v in (predicted, a.y)
    ]
    ax.plot(*means, "o", color=colour(0))
    ax.axline((means[0][0], means[0][0]), slope=1, color=GREY, linewidth=1)
    finish(ax, "held-out predicted rate, in pools of rows", "observed rate").set_title(
        "Predicted and observed"
    )


def _outputs(a: Analysis, ax: Axes) -> None:
    known = [(r2, j) for j, r2 in enumerate(a.metrics["r2_by_output"]) if r2 is not None]
    worst = sorted(known)[:_MOST_BARS]
    _bars(ax, [f"output {j}" for _, j in worst], [r2 for r2, _ in worst], "{:.3f}".format)
    finish(ax, "R²", "").set_title("Worst outputs")


def _more_data(a: Analysis, ax: Axes) -> None:
    name, _ = forecast_origin(a)
    learning_curve(a.forecast, today=a.heads[name], ax=ax)
    ax.set_title(plain(f"More data, for {_subject(name)}"))


def _wider_layer(a: Analysis, ax: Axes) -> None:
    assert a.width_forecast is not None
    width_curve(a.width_forecast, ax=ax).set_title("Other widths, for ridge")


def _score_law(a: Analysis, ax: Axes) -> None:
    if a.classes:
        histogram(a.loo_scores, a.y, ax=ax)
    else:
        histogram(np.ravel(a.y - a.head._predictions(a.loo_scores)), ax=ax).set_xlabel(
            "held-out residual"
        )
    ax.set_title("The Gaussian law")
