"""Predict the errors of a linear head from class statistics, beside a simulation."""

import argparse
import json
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import losses
from .._errors import AccuracyWarning
from .._layer import random_layer
from .._result import format_table
from .._simulate import Simulation, default_targets, require_fittable, simulate, with_errors
from .._storage.json import plain
from .._storage.refusal import one_line
from .._theory.mixture import Mixture
from .._theory.ridge import ridge_theory
from .._theory.robust import robust_theory
from .._validation import Floats, as_count
from .options import add_loss, add_plot, chosen_loss
from .terminal import shows_progress

FORMAT_VERSION = 1

_EXAMPLE = "the two ReLU classes of Louart and Couillet's Figure 2"
_RIDGE_FIELDS = (
    "delta",
    "train_mse",
    "test_mse",
    "error_rate",
    "score_mean",
    "score_cov",
    "confusion",
)
_ROBUST_FIELDS = (
    "kappa",
    "train_loss",
    "test_loss",
    "error_rate",
    "score_mean",
    "score_std",
    "train_error_rate",
    "intercept",
)
_HEADINGS = {
    "train_mse": "train MSE",
    "test_mse": "test MSE",
    "train_loss": "train loss",
    "test_loss": "test loss",
    "error_rate": "error rate",
}


@dataclass(frozen=True)
class _Head:
    """One fit: ridge on all the classes, or another loss on one class against the rest."""

    positive_class: Any  # None for ridge.
    curve: Any  # The theory on a fine grid, for the best z and the plot.
    theory: Any  # The theory at the z that are printed.
    simulation: Simulation | None

    @property
    def fields(self) -> tuple[str, ...]:
        return _RIDGE_FIELDS if self.positive_class is None else _ROBUST_FIELDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("mixture", nargs="?", metavar="MIXTURE.npz", help=f"a saved Mixture (default: {_EXAMPLE})")
    add("--simulate", type=int, metavar="TRIALS", help="also measure the theory in so many trials")
    add_loss(parser, "1.345")
    add("--z", type=float, nargs="+", help="regularisers (default: a power of ten in each decade)")
    add("--intercept", action="store_true", help="fit an unpenalised intercept")
    add("--seed", type=int, default=0, help="of the simulation (default: 0)")
    add("--json", action="store_true", help="print JSON in place of the table")
    add_plot(parser)


def run(arguments: argparse.Namespace) -> None:
    loss = chosen_loss(arguments)
    if arguments.simulate is not None:
        as_count("--simulate", arguments.simulate, 2)
        as_count("--seed", arguments.seed, 0)
        require_fittable(loss)
    if arguments.plot is not None:
        from ..plot._file import check_figure_path

        check_figure_path(arguments.plot)
    mixture = _example_mixture() if arguments.mixture is None else Mixture.load(arguments.mixture)
    heads = [_predict(mixture, loss, *problem, arguments) for problem in _problems(mixture, loss)]
    if arguments.json:
        print(json.dumps(plain(_as_document(mixture, loss, heads, arguments)), allow_nan=False))
    else:
        print(_as_text(mixture, loss, heads, arguments))
    if arguments.plot is not None:
        _plot(heads, arguments.plot)


def _example_mixture() -> Mixture:
    """ReLU features, under an orthogonal layer, of N(0, I) and N(0, 2I) in 256 dimensions."""
    inputs = Mixture(np.zeros((2, 256)), [1.0, 2.0], [2048, 2048])
    return random_layer(256, 256, "relu", "orthogonal", 0).mixture(inputs)


def _problems(mixture: Mixture, loss: losses.Loss) -> list[tuple[Any, Floats]]:
    """The positive class and the targets of each head."""
    labels = mixture.classes.tolist()
    targets = default_targets(len(labels), loss)
    if isinstance(loss, losses.Squared):
        return [(None, targets)]
    if targets.ndim == 1:
        return [(labels[1], targets)]
    return [(labels[a], targets[:, a]) for a in np.flatnonzero(mixture.counts)]


def _predict(
    mixture: Mixture,
    loss: losses.Loss,
    positive_class: Any,
    targets: Floats,
    arguments: argparse.Namespace,
) -> _Head:
    options = {
        "targets": targets,
        "fit_intercept": arguments.intercept,
        "progress": shows_progress(),
    }
    solve: Any = partial(robust_theory, loss=loss)
    if positive_class is None:  # Each class has exactly its count, as in the simulation.
        solve = partial(ridge_theory, fixed_counts=True)
    curve = theory = solve(mixture, arguments.z, **options)
    if arguments.z is None:
        low, high = np.log10([curve.z.min(), curve.z.max()]).round(6)
        powers = [float(f"1e{power}") for power in range(math.ceil(low), math.floor(high) + 1)]
        with warnings.catch_warnings():  # The curve spans these z, and has warned for them.
            warnings.simplefilter("ignore", AccuracyWarning)
            theory = solve(mixture, powers, **options)
    if arguments.simulate is None:
        return _Head(positive_class, curve, theory, None)
    simulation = simulate(
        mixture, theory.z, trials=arguments.simulate, loss=loss, seed=arguments.seed, **options
    )
    return _Head(positive_class, curve, theory, simulation)


def _as_text(
    mixture: Mixture, loss: losses.Loss, heads: list[_Head], arguments: argparse.Namespace
) -> str:
    k, p = mixture.means.shape
    lines = [
        f"Mixture: {arguments.mixture or _EXAMPLE}",
        f"k = {k}, p = {p}, n = {mixture.counts.sum():g}; {loss.name} loss, "
        + ("with an intercept" if arguments.intercept else "no intercept"),
    ]
    if arguments.simulate:
        lines.append(f"Simulated: the mean of {arguments.simulate} trials ± one standard error")
    for head in heads:
        lines.append("")
        if k > 2 and head.positive_class is not None:
            lines.append(f"Class {one_line(str(head.positive_class))} against the rest")
        lines.append(_table(head, partial(_errors, head)))
        if np.size(head.curve.z) > 1:
            note = ", where the grid ends: widen it" if head.curve.best_z_at_edge else ""
            lines.append(f"Least {_HEADINGS[head.fields[2]]} at z = {head.curve.best_z:.3g}{note}")
    if k == 2:
        labels, head = [one_line(str(label)) for label in mixture.classes.tolist()], heads[0]
        whose = f" of class {labels[0]}" if head.positive_class is None else ""
        lines += ["", f"Mean score of a fresh sample{whose}"]
        lines.append(_table(head, partial(_mean_scores, head, labels)))
    if arguments.mixture is None and not arguments.intercept:
        lines += ["", "These classes differ only in scale: it takes --intercept to separate them."]
    return "\n".join(lines)


def _table(head: _Head, quantities: Callable[[Any], dict[str, Any]]) -> str:
    """The theory's `quantities` by heading, each followed by the simulation's."""
    columns = {"z": head.theory.z}
    for place, (heading, values) in enumerate(quantities(head.theory).items()):
        columns[heading] = values
        if head.simulation is not None:
            # Leading spaces tell the columns of this heading apart.
            columns[" " * place + "simulated"] = with_errors(
                quantities(head.simulation)[heading],
                quantities(head.simulation.standard_error)[heading],
            )
    return format_table(columns, most_rows=len(head.theory.z))


def _errors(head: _Head, result: Any) -> dict[str, Any]:
    return {_HEADINGS[name]: getattr(result, name) for name in head.fields if name in _HEADINGS}


def _mean_scores(head: _Head, labels: list[Any], result: Any) -> dict[str, Any]:
    if head.positive_class is None:
        return {f"output {a}": result.score_mean[:, 0, j] for j, a in enumerate(labels)}
    return {f"class {a}": result.score_mean[:, j] for j, a in enumerate(labels)}


def _as_document(
    mixture: Mixture, loss: losses.Loss, heads: list[_Head], arguments: argparse.Namespace
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "classes": mixture.classes,
        "counts": mixture.counts.tolist(),
        "dimension": mixture.means.shape[1],
        "loss": loss.name,
        "threshold": arguments.threshold,
        "fit_intercept": arguments.intercept,
        "trials": arguments.simulate,
        "seed": arguments.seed,
        "heads": [_head_document(head) for head in heads],
    }


def _head_document(head: _Head) -> dict[str, Any]:
    def numbers(result: Any) -> dict[str, Any]:
        return {name: getattr(result, name) for name in head.fields}

    simulation = head.simulation
    return {
        "positive_class": head.positive_class,
        "best_z": head.curve.best_z,
        "best_z_at_edge": head.curve.best_z_at_edge,
        "z": head.theory.z.tolist(),
        "theory": numbers(head.theory),
        "simulation": simulation and numbers(simulation),
        "standard_error": simulation and numbers(simulation.standard_error),
        "warnings": list(head.curve.report.warnings),
    }


def _plot(heads: list[_Head], path: str) -> None:
    from .. import plot
    from ..plot._file import saved_figure
    from ..plot._style import plain as plain_label

    if len(heads) == 1:
        curve, simulation = heads[0].curve, heads[0].simulation
        with saved_figure(path, 3 if np.ptp(curve.error_rate) > 1e-9 else 2) as axes:
            plot.scores(curve, simulation, ax=axes[0])
            plot.errors(curve, simulation, metric="loss", ax=axes[1])
            for ax in axes[2:]:  # A constant error rate would show only round-off.
                plot.errors(curve, simulation, ax=ax)
        return
    with saved_figure(path, len(heads)) as axes:
        for head, ax in zip(heads, axes, strict=True):
            plot.errors(head.curve, head.simulation, ax=ax)
            ax.set_title(f"class {plain_label(head.positive_class)} against the rest")
