"""Measured distributions under the laws and bounds that describe them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._validation import Floats, as_floats, encode_labels
from ._style import COLOURS, axes_or_new, colour, finish, line, markers, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..concentration import TailBound

_MOST_OVERLAID = 3
_MOST_CLASSES = 20


def histogram(
    scores: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of each class's scores under its Gaussian law.

    Parameters
    ----------
    scores : (n,) or (n, k) array
        Two columns are shown by their difference, and more by each row's score for its own class.
    labels : (n,) array, optional
        Beyond three classes each gets a row, up to the first twenty.
    mean, std : (k,) array, optional
        Of each class's law. By default, those of its scores.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    values = _finite("scores", scores, 1, 2)
    named = labels is not None
    classes, index = encode_labels("labels", labels if named else [0] * len(values), len(values))
    values, xlabel = _one_score_each(values, index, len(classes))
    groups = [values[index == a] for a in range(min(len(classes), _MOST_CLASSES))]
    means = _per_class("mean", mean, len(classes), [group.mean() for group in groups])
    stds = _per_class("std", std, len(classes), [group.std() for group in groups])
    if (stds < 0).any():
        raise ValueError(f"std must be at least 0, but is {stds.min()}")

    ax = axes_or_new(ax)
    edges = _bin_edges(groups, len(values) / len(classes))
    stacked = len(classes) > _MOST_OVERLAID
    left, right = edges[0] - np.ptp(edges) / 2, edges[-1] + np.ptp(edges) / 2
    for a, group in enumerate(groups):
        bars = np.histogram(group, edges)[0] / (len(group) * np.diff(edges))
        x, density = _gaussian_curve(means[a], stds[a], left, right)
        series, floor = (0, a) if stacked else (a, 0)
        scale = 0.9 / (max(bars.max(), density.max(initial=0)) or 1) if stacked else 1
        ax.stairs(
            floor + scale * bars, edges, baseline=floor, fill=True, color=colour(series), alpha=0.35
        )
        label = f"class {plain(classes[a])}" if named else "Gaussian law"
        style = {**line(series), "linewidth": 1.1} if stacked else {**line(series), "label": label}
        ax.plot(x, floor + scale * density, **style)
    if not stacked:
        return finish(ax, xlabel, "density")
    ax.set_yticks(range(len(groups)), [plain(name) for name in classes[: len(groups)]])
    shown = f" (first {len(groups)} of {len(classes)})" if len(groups) < len(classes) else ""
    return finish(ax, xlabel, f"density in each class{shown}")


def spectrum(law: Any, eigenvalues: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """The density and spikes of a `spectrum`, over a histogram of `eigenvalues` of XᵀX/n.

    Parameters
    ----------
    law : Spectrum
    eigenvalues : array, optional
        All p of them, zeros included, from one draw or several. The atom at zero is left out of the
        bars and named in the legend.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    if not hasattr(law, "support"):
        raise ValueError(f"law must be the result of spectrum, but is a {type(law).__name__}")
    values = None if eigenvalues is None else _finite("eigenvalues", eigenvalues).ravel()
    ax = axes_or_new(ax)
    support = np.reshape(law.support, (-1, 2))
    spikes = [spike.location for spike in law.spikes]
    heights = []
    if values is not None and (positive := values[values > 1e-10 * values.max()]).size:
        bulk = positive[positive <= 1.05 * support.max(initial=0)]
        width = np.diff(_bin_edges([bulk if bulk.size else positive], 2 * len(positive)))[0]
        bins = int(np.clip(np.ptp(positive) / width, 1, 400))
        counts, edges = np.histogram(positive, bins)
        bars = counts / (len(values) * np.diff(edges))
        ax.stairs(bars, edges, fill=True, color=COLOURS[5], alpha=0.55, label="eigenvalues")
        heights.append(bars.max())
        # Isolated eigenvalues are too few for their bars to show.
        isolated = np.setdiff1d(positive, bulk)
        ax.vlines(isolated, 0, 0.035, transform=ax.get_xaxis_transform(), color=COLOURS[5], lw=0.8)

    if support.size:
        # Chebyshev points crowd at the edges, where the density has a square root.
        nodes = (1 - np.cos(np.linspace(0, np.pi, max(21, 400 // len(support))))) / 2
        x = support[:, :1] + np.diff(support) * nodes
        density = np.zeros_like(x)
        density[:, 1:-1] = np.reshape(law.density(x[:, 1:-1].ravel()), (len(x), -1))
        atom = f" (and {law.atom:.1%} at zero)" if law.atom > 0 else ""
        ax.plot(x.ravel(), density.ravel(), label=f"density{atom}", **{**line(0), "color": "black"})
        # The density is unbounded at a hard edge.
        heights.append(min(density.max(), 2 * np.quantile(density, 0.85)))
        ax.set_ylim(0, 1.15 * max(heights))
    if spikes:
        style = {**markers(1), "marker": "v", "markersize": 7, "markerfacecolor": colour(1)}
        above_axis = ax.get_xaxis_transform()
        ax.plot(spikes, [0.07] * len(spikes), transform=above_axis, label="spikes", **style)
    return finish(ax, "eigenvalue", "density")


def tails(bound: TailBound, deviations: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """A `TailBound` over the measured tail of `deviations`, draws of Z less its centre.

    Parameters
    ----------
    bound : TailBound
    deviations : array, optional
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    if not hasattr(bound, "radius"):
        raise ValueError(f"bound must be a TailBound, but is a {type(bound).__name__}")
    sizes = np.empty(0) if deviations is None else _finite("deviations", deviations).ravel()
    sizes = np.sort(np.abs(sizes))[::-1]
    ax = axes_or_new(ax)
    lowest = 0.5 / sizes.size if sizes.size else 1e-4
    t = np.linspace(0, max(bound.radius(1 - lowest), sizes.max(initial=0)), 300)
    ax.plot(t, bound.probability(t), label="bound", **line(0))
    if sizes.size:
        ranks = np.unique(np.geomspace(1, sizes.size, 40).round().astype(int))
        shown = sizes[ranks - 1]
        reached = np.searchsorted(-sizes, -shown, side="right")
        ax.plot(shown, reached / sizes.size, label="measured", **markers(1))
    ax.set(yscale="log", ylim=(lowest, 1.5))
    return finish(ax, "$t$", "P(|deviation| ≥ $t$)")


def _finite(name: str, value: ArrayLike, *ranks: int) -> Floats:
    array = as_floats(name, value, *ranks)
    if array.size == 0:
        raise ValueError(f"{name} must hold at least one value, but is empty")
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} must be finite, but {name}{position} is not")
    return array


def _gaussian_curve(mean: float, std: float, left: float, right: float) -> tuple[Floats, Floats]:
    """The density within four standard deviations, cut to [left, right] where it reaches there."""
    if std == 0:
        return np.empty(0), np.empty(0)
    low, high = mean - 4 * std, mean + 4 * std
    if low < right and high > left:
        low, high = max(low, left), min(high, right)
    x = np.linspace(low, high, 161)
    return x, np.exp(-(((x - mean) / std) ** 2) / 2) / (math.sqrt(2 * math.pi) * std)


def _one_score_each(values: Floats, index: Any, classes: int) -> tuple[Floats, str]:
    if values.ndim == 1 or values.shape[1] == 1:
        return values.ravel(), "score"
    if values.shape[1] != classes:
        raise ValueError(
            f"scores must have one column, or one for each of the {classes} classes, "
            f"but has {values.shape[1]}"
        )
    if classes == 2:
        return values[:, 1] - values[:, 0], "second score less the first"
    return values[np.arange(len(values)), index], "score for the sample's own class"


def _per_class(name: str, given: ArrayLike | None, classes: int, default: ArrayLike) -> Floats:
    if given is None:
        return np.asarray(default, dtype=float)
    values = _finite(name, given).ravel()
    if len(values) != classes:
        raise ValueError(f"{name} must have {classes} values, one a class, but has {len(values)}")
    return values


def _bin_edges(groups: list[Floats], count: float) -> Floats:
    """Bins that suit `count` values. Gross outliers fall outside, so as not to hide the rest."""
    least, low, high, most = np.transpose([np.quantile(g, [0, 0.02, 0.98, 1]) for g in groups])
    reach = 2 * (high - low).max() or np.inf
    low, high = max(least.min(), low.min() - reach), min(most.max(), high.max() + reach)
    margin = 0 if high - low > 1e-12 * abs(high) else abs(high) / 10 or 0.5
    return np.linspace(low - margin, high + margin, int(np.clip(2 * count**0.5, 10, 70)) + 1)
