"""Curves against the regulariser and against the number of samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._analysis.wording import metric_name
from .._validation import Floats, as_count
from ._style import GREY, arms, axes_or_new, colour, finish, line, log_axis_at, markers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Z_LABEL = "regulariser $z$"
_MSE = "mean squared error"

# For each metric: the label of the axis, and each field that a result may have with its legend.
_Metrics = Mapping[str, Sequence[tuple[str, Mapping[str, str]]]]
_PATHS: _Metrics = {
    "loss": [
        (_MSE, {"loo_mse": "held out", "train_mse": "training", "gcv": "GCV"}),
        ("mean loss", {"loo_loss": "held out", "train_loss": "training"}),
    ],
    "error_rate": [("error rate", {"loo_error_rate": "held out"})],
}
_THEORIES: _Metrics = {
    "error_rate": [("error rate", {"error_rate": "test", "train_error_rate": "training"})],
    "loss": [
        (_MSE, {"test_mse": "test", "train_mse": "training"}),
        ("mean loss", {"test_loss": "test", "train_loss": "training"}),
    ],
}
_FORECASTS: _Metrics = {
    "error_rate": [("test error rate", {"error_rate": "error_interval"})],
    "loss": [(f"test {_MSE}", {"mse": "mse_interval"})],
}


def path(result: Any, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """The result of `ridge_path` or `robust_path` against z, with its best z.

    Parameters
    ----------
    result : RidgeCurve or RobustPath
    metric : {"loss", "error_rate"}, optional
        By default, the loss. The error rate is for a classifier.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    ylabel, fields = _choose(_PATHS, metric, result, "ridge_path or robust_path")
    z = _sorted_by_z(result, result.z)
    ax = _axes_along(z, ax)
    for series, (name, label) in enumerate(fields.items()):
        values = _sorted_by_z(result, getattr(result, name))
        ax.plot(z, values, label=label, zorder=3 - series / 10, **line(series, len(z)))
    ax.axvline(result.best_z, color=GREY, linewidth=1, label=f"best $z$ = {result.best_z:.3g}")
    # The error can rise so far, as near p = n, that it flattens its own minimum.
    estimate = np.ravel(getattr(result, next(iter(fields))))
    estimate = estimate[np.isfinite(estimate)]
    if estimate.size and estimate.max() > 8 * estimate.min() > 0 and metric != "error_rate":
        ax.set_yscale("log")
        ax.set_ylim(estimate.min() / 4, estimate.max() * 2)
    return finish(ax, _Z_LABEL, ylabel)


def errors(
    theory: Any,
    simulation: Any = None,
    *,
    metric: str | None = None,
    training: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The errors that `ridge_theory` or `robust_theory` predicts against z, over `simulate`'s.

    Parameters
    ----------
    theory : RidgeTheory or RobustTheory
    simulation : Simulation, optional
        Its bars span two standard errors on each side, cut to the possible range.
    metric : {"error_rate", "loss"}, optional
        By default, the error rate where there is one.
    training : bool
        Whether to draw the training error too.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    ylabel, fields = _choose(_THEORIES, metric, theory, "ridge_theory or robust_theory")
    z = _sorted_by_z(theory, theory.z)
    ax = _axes_along(z, ax)
    for series, (name, label) in enumerate(list(fields.items())[: 2 if training else 1]):
        values = _sorted_by_z(theory, getattr(theory, name))
        ax.plot(z, values, label=f"{label}, theory", **line(series, len(z)))
        if _has(simulation, name):
            measured, se = getattr(simulation, name), getattr(simulation.standard_error, name)
            ax.errorbar(
                simulation.z,
                measured,
                arms(measured, _two_errors(measured, se, name)),
                label=f"{label}, simulation ± 2 s.e.",
                elinewidth=1,
                **markers(series),
            )
    return finish(ax, _Z_LABEL, ylabel)


def scores(
    theory: Any, simulation: Any = None, *, true_class: int = 0, ax: Axes | None = None
) -> Axes:
    """The mean of a fresh sample's score against z, in a band of one standard deviation.

    Parameters
    ----------
    theory : RidgeTheory or RobustTheory
        With one output there is a curve for each class, and with several one for each output.
    simulation : Simulation, optional
        Shown likewise, by markers and bars.
    true_class : int
        With several outputs, the index of the sample's class.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    mean, std, labels, ylabel = _score_curves("theory", theory, true_class)
    z = _sorted_by_z(theory, theory.z)
    ax = _axes_along(z, ax)
    for series, label in enumerate(labels):
        centre, spread = mean[:, series], std[:, series]
        ax.plot(z, centre, label=label, **line(series, len(z)))
        ax.fill_between(z, centre - spread, centre + spread, color=colour(series), alpha=0.16, lw=0)
    if simulation is not None:
        mean, std, measured, _ = _score_curves("simulation", simulation, true_class)
        if len(measured) != len(labels):
            raise ValueError(
                f"simulation must have the theory's {len(labels)} scores, but has {len(measured)}"
            )
        z = _sorted_by_z(simulation, simulation.z)
        for series in range(len(labels)):
            ax.errorbar(z, mean[:, series], std[:, series], lw=0.8, capsize=2, **markers(series))
        ax.plot([], [], label="simulation, mean ± s.d.", **{**markers(0), "color": GREY})
    return finish(ax, _Z_LABEL, ylabel)


def learning_curve(
    forecast: Any,
    *,
    metric: str | None = None,
    today: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The result of `forecast` against the number of samples, in its interval, above its floor.

    Parameters
    ----------
    forecast : Forecast
    metric : {"error_rate", "loss"}, optional
        By default, the forecast's own.
    today : Performance or (float, float), optional
        The pilot's own held-out result, drawn in its 95% interval; or its error and standard error,
        drawn with a bar of two on each side.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    if not hasattr(forecast, "sizes"):
        raise ValueError(f"expected the result of forecast, but got a {type(forecast).__name__}")
    ylabel, fields = _choose(_FORECASTS, metric, forecast, "forecast")
    if metric is None and forecast.metric not in fields:
        ylabel, fields = f"test {metric_name(forecast.metric)}", {"value": "interval"}
    ((name, interval),) = fields.items()
    ax = axes_or_new(ax)
    sizes = np.atleast_1d(forecast.sizes)
    order = np.argsort(sizes)[: np.isfinite(sizes).sum()]
    sizes, values = sizes[order], np.atleast_1d(getattr(forecast, name))[order]
    low, high = np.reshape(getattr(forecast, interval), (-1, 2))[order].T
    ax.plot(sizes, values, label="forecast", **{**line(0), "marker": "."})
    band = f"{forecast.level:.0%} interval"
    ax.fill_between(sizes, low, high, color=colour(0), alpha=0.16, label=band)
    if (bound := np.atleast_1d(forecast.is_bound)[order]).any():
        ax.plot(sizes[bound], values[bound], label="upper bound", **{**markers(0), "marker": "v"})
    if forecast.floor.in_reach:
        label = "unlimited data" + (", at most" if forecast.floor.is_bound else "")
        ax.axhline(getattr(forecast.floor, name), label=label, **line(1))
    if today is None:
        ax.axvline(forecast.pilot_size, color=GREY, linewidth=1, label="pilot")
    else:
        style = {**markers(0), "color": "black"}
        if hasattr(today, "interval"):
            value, span, label = today.error, today.error_interval, "today, 95% interval"
            if name == "value":
                value, span = today.value, today.interval
        else:
            value, span, label = today[0], _two_errors(today[0], today[1], name), "today ± 2 s.e."
        ax.errorbar(forecast.pilot_size, value, arms(value, span), label=label, capsize=3, **style)
        sizes = np.union1d(sizes, forecast.pilot_size)
    log_axis_at(ax, sizes)
    return finish(ax, "training samples", ylabel)


def _axes_along(z: Floats, ax: Axes | None) -> Axes:
    """Axes with a logarithmic z, and a decade on each side of one that is alone."""
    ax = axes_or_new(ax)
    ax.set_xscale("log")
    if z[0] == z[-1]:
        ax.update_datalim([(z[0] / 10, 1), (z[0] * 10, 1)], updatey=False)
    return ax


def _two_errors(value: Any, se: Any, name: str) -> tuple[Any, Any]:
    """Two standard errors on each side, of a loss or of a rate."""
    return np.maximum(value - 2 * se, 0), np.minimum(
        value + 2 * se, 1 if "rate" in name else np.inf
    )


def _has(result: Any, name: str) -> bool:
    return getattr(result, name, None) is not None


def _choose(
    metrics: _Metrics, metric: str | None, result: Any, source: str
) -> tuple[str, dict[str, str]]:
    """The axis label and the fields that `result` has, for `metric` or the first that it offers."""
    offered = {
        name: (ylabel, {field: text for field, text in fields.items() if _has(result, field)})
        for name, kinds in metrics.items()
        for ylabel, fields in reversed(kinds)  # The first kind that it has wins.
        if _has(result, next(iter(fields)))
    }
    if not offered:
        raise ValueError(f"expected the result of {source}, but got a {type(result).__name__}")
    if metric is not None and metric not in offered:
        raise ValueError(f"metric must be one of {list(offered)} here, but is {metric!r}")
    return offered[metric or next(iter(offered))]


def _sorted_by_z(result: Any, values: Any) -> Floats:
    """A field with a leading axis in ascending z, even where z was a scalar."""
    if np.ndim(result.z) == 0:
        return np.asarray(values)[np.newaxis]
    return np.asarray(values)[np.argsort(result.z)]


def _score_curves(name: str, result: Any, true_class: int) -> tuple[Floats, Floats, list[str], str]:
    """Means and standard deviations as (z, curves), the curves' labels and that of the axis."""
    if not hasattr(result, "score_mean"):
        raise ValueError(f"{name} must have a score_mean, but is a {type(result).__name__}")
    mean = _sorted_by_z(result, result.score_mean)
    if mean.ndim == 2:
        std = _sorted_by_z(result, result.score_std)
    else:
        std = np.sqrt(np.maximum(np.einsum("zkdd->zkd", _sorted_by_z(result, result.score_cov)), 0))
    count = mean.shape[1]
    if as_count("true_class", true_class, 0) >= count:
        raise ValueError(f"true_class must be below the {count} classes, but is {true_class}")
    if mean.ndim == 2 or mean.shape[2] == 1:
        labels = [f"class {index}" for index in range(count)]
        return mean.reshape(-1, count), std.reshape(-1, count), labels, "score, mean ± s.d."
    labels = [f"output {output}" for output in range(mean.shape[2])]
    ylabel = f"score of class {true_class}, mean ± s.d."
    return mean[:, true_class], std[:, true_class], labels, ylabel
