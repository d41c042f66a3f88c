"""Find the best regulariser of a linear head on a data set, and its leave-one-out error."""

import argparse
import json
import os
import sys

import numpy as np

from .._analysis import Analysis, analyze
from .._datasets import Dataset, load_dataset
from .._layer import ACTIVATIONS
from .._storage.atomic import atomic_write
from .._validation import as_count
from .options import add_loss, add_plot, chosen_loss

_DIGITS_FEATURES = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="?",
        metavar="DATA",
        help=".npy, .npz, IDX (gzipped or not), a folder of IDX files, CSV, TSV or Parquet "
        f"(default: scikit-learn's digits, with {_DIGITS_FEATURES} features)",
    )
    add("--labels", metavar="FILE", help="labels or targets, if DATA does not hold them")
    add("--target", metavar="COLUMN", help="the column, or .npz array, of labels or targets")
    add("--drop", metavar="COLUMN", action="append", default=[], help="leave a column out")
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="'.' or ',', where a table is ambiguous",
    )
    add("--features", type=int, metavar="P", help="put a random layer first; 0 for none")
    add("--activation", choices=ACTIVATIONS, help="of that layer (default: relu)")
    add_loss(parser, "from the residuals' scale")
    add("--z", type=float, nargs="+", help="regularisers to try (default: fitted to the data)")
    add("--task", choices=["auto", "classification", "regression"], default="auto")
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="scale each column to unit variance (default: for tables)",
    )
    add("--seed", type=int, default=0, help="of all that is random (default: 0)")
    add("--json", action="store_true", help="print JSON in place of the report")
    add("--output", metavar="FILE", help="write the report or the JSON there")
    add_plot(parser)


def run(arguments: argparse.Namespace) -> None:
    loss, features = chosen_loss(arguments), _width(arguments)
    _check_outputs(arguments)
    dataset = _load(arguments)
    analysis = analyze(
        dataset.X,
        dataset.y,
        features=features,
        z=arguments.z,
        activation=arguments.activation or "relu",
        loss=loss,
        task=arguments.task,
        standardize=dataset.is_table if arguments.standardize is None else arguments.standardize,
        seed=arguments.seed,
        progress=sys.stderr.isatty(),
    )
    if arguments.json:
        text = json.dumps({**analysis.to_dict(), "notes": dataset.notes}, allow_nan=False)
    else:
        notes = "".join(f"\nNote: {note}" for note in dataset.notes)
        text = f"{analysis}\n{notes}" if notes else str(analysis)
    if arguments.output is None:
        print(text)
    else:
        with atomic_write(arguments.output) as file:
            file.write(f"{text}\n".encode())
    if arguments.plot is not None:
        _plot(analysis, dataset.y, arguments.plot)


def _width(arguments: argparse.Namespace) -> int | None:
    default = _DIGITS_FEATURES if arguments.data is None else 0
    width = default if arguments.features is None else as_count("--features", arguments.features, 0)
    if arguments.activation is not None and not width:
        raise ValueError("--activation needs a random layer: give its width with --features")
    return width or None


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Refuse, before the work, an output that cannot be written or would replace another file."""
    taken = [os.path.realpath(path) for path in (arguments.data, arguments.labels) if path]
    for option in ("output", "plot"):
        if (path := getattr(arguments, option)) is None:
            continue
        target = os.path.realpath(path)
        if target in taken:
            raise ValueError(f"--{option} must not replace {path}, which this command also uses")
        if os.path.isdir(target) or not os.path.isdir(os.path.dirname(target)):
            raise ValueError(f"--{option} must name a file in a folder that exists, but is {path}")
        taken.append(target)
    if arguments.plot is not None:
        from ..plot._file import check_figure_path

        check_figure_path(arguments.plot)


def _load(arguments: argparse.Namespace) -> Dataset:
    if arguments.data is not None:
        files = arguments.data, arguments.labels
        return load_dataset(*files, arguments.target, arguments.drop, decimal=arguments.decimal)
    for option in ("labels", "target", "drop", "decimal"):
        if getattr(arguments, option):
            raise ValueError(f"--{option} needs DATA, the file of samples")
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    return Dataset(X, y, notes=("with no DATA, these are scikit-learn's handwritten digits",))


def _plot(analysis: Analysis, y: np.ndarray, path: str) -> None:
    from .. import plot
    from ..plot._file import saved_figure

    forecast = analysis.forecast
    with saved_figure(path, 3 if forecast is not None and forecast.in_reach.any() else 2) as axes:
        plot.path(analysis.path, ax=axes[0])
        if analysis.classes:
            plot.histogram(analysis.loo_scores, y.ravel(), ax=axes[1])
        else:
            plot.histogram(y.ravel() - analysis.loo_scores.ravel(), ax=axes[1])
            axes[1].set_xlabel("leave-one-out residual")
        for ax in axes[2:]:
            plot.learning_curve(forecast, ax=ax)
