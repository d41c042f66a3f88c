"""What `analyze` and `compare` share: the options of the job, and a file's way through it."""

import argparse
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from .._datasets import Dataset, load_column
from .._layer import ACTIVATIONS
from .._metrics import Metric
from .._sample.robust_problem import resolve_loss
from .._validation import as_count
from .files import DATA_OPTIONS, add_data_options, load_data, load_test
from .options import add_loss, chosen_loss
from .terminal import shows_progress

# Each takes a column or a file, and gives this argument of `analyze`.
ROW_OPTIONS = {"groups": "groups", "weights": "sample_weight", "exposure": "exposure"}
FILE_OPTIONS = (*DATA_OPTIONS, *ROW_OPTIONS)


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_data_options(parser)
    add("--test-labels", metavar="FILE", help="the labels of --test, if it does not hold them")
    add("--groups", metavar="COLUMN", help="hold out each subject's rows together; or a file")
    add(
        "--ordered",
        action=argparse.BooleanOptionalAction,
        help="the rows are a series: hold out blocks (default: if neighbours' residuals are alike)",
    )
    add("--weights", metavar="COLUMN", help="each row's weight; or a file")
    add("--exposure", metavar="COLUMN", help="the time over which each count was seen; or a file")
    add("--features", type=int, metavar="P", help="put a random layer first; 0 forbids one")
    add("--activation", choices=ACTIVATIONS, help="of that layer (default: relu)")
    add_loss(parser, "from the residuals' scale", ("auto", "softmax"), "auto")
    add("--metric", choices=["auto", *get_args(Metric)], default="auto", help="to judge heads by")
    add("--z", type=float, nargs="+", help="regularisers to try (default: fitted to the data)")
    add("--task", choices=["auto", "classification", "regression"], default="auto")
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="scale each column to unit variance (default: for tables)",
    )
    add("--seed", type=int, default=0, help="of all that is random (default: 0)")


def job_options(arguments: argparse.Namespace, default_width: int | None = None) -> dict[str, Any]:
    """The arguments of `analyze` that need no file."""
    width = arguments.features
    width = default_width if width is None else as_count("--features", width, 0)
    is_auto = arguments.loss.lower() == "auto"
    has_layer = width or (is_auto and width is None) or getattr(arguments, "widths", None)
    if arguments.activation is not None and not has_layer:
        raise ValueError("--activation needs a random layer: give its width with --features")
    if is_auto and arguments.threshold is not None:
        raise ValueError("--threshold needs --loss huber, but the loss is auto")
    if arguments.test_labels is not None and arguments.test is None:
        raise ValueError("--test-labels needs --test, the file of their samples")
    if arguments.ordered and arguments.groups is not None:
        raise ValueError("give --groups for several subjects or --ordered for a series, not both")
    return {
        "features": width,
        "z": arguments.z,
        "activation": arguments.activation or "relu",
        "loss": "auto" if is_auto else chosen_loss(arguments, resolve_loss),
        "metric": arguments.metric,
        "task": arguments.task,
        "standardize": arguments.standardize,
        "ordered": arguments.ordered,
        "seed": arguments.seed,
        "progress": shows_progress(),
    }


def read_rows(path: str, arguments: argparse.Namespace) -> tuple[Dataset, dict[str, Any]]:
    """A file's data, and the arguments of `analyze` that have a value for each of its rows."""
    dataset = load_data(path, arguments, list(_row_columns(arguments).values()))
    options = {}
    for option, argument in ROW_OPTIONS.items():
        if (name := getattr(arguments, option)) is None:
            continue
        values = dataset.aside.get(name)
        if values is None:
            reading = {"decimal": arguments.decimal, "charset": arguments.charset}
            values = load_column(name, len(dataset.y), **reading)
        options[argument] = _row_values(option, values)
    return dataset, options


def read_test(
    path: str | None, dataset: Dataset, arguments: argparse.Namespace
) -> tuple[Dataset, tuple[Any, ...] | None]:
    """`dataset` with the test file's notes, and the argument `test` of `analyze`.

    The test rows have the groups and weights that their own columns give, and need an exposure.
    """
    if path is None:
        return dataset, dataset.test if arguments.exposure is None else None
    columns = _row_columns(arguments)
    if arguments.exposure is not None and "exposure" not in columns:
        raise ValueError("--test needs --exposure to name a column that both files have")
    own = argparse.Namespace(**vars(arguments) | {"test": path})
    optional = [option for option in columns if option != "exposure"]
    for lacking in [], *([option] for option in optional):
        with suppress(ValueError):
            present = [name for option, name in columns.items() if option not in lacking]
            new = load_test(own, dataset.encoding, present)
            break
    else:
        new = load_test(own, dataset.encoding, [columns[o] for o in columns if o not in optional])
    options = {
        ROW_OPTIONS[option]: _row_values(option, new.aside[name])
        for option, name in columns.items()
        if name in new.aside
    }
    if len(set(options.get("groups", ()))) < 2:  # One group alone gives no standard error.
        options.pop("groups", None)
    notes = (f"in the test rows, {note}" for note in new.notes if note not in dataset.notes)
    return replace(dataset, notes=(*dataset.notes, *notes)), (new.X, new.y, options)


def _row_columns(arguments: argparse.Namespace) -> dict[str, str]:
    """Those of `ROW_OPTIONS` that name a column, and not a file."""
    names = {option: getattr(arguments, option) for option in ROW_OPTIONS}
    return {
        option: name
        for option, name in names.items()
        if name is not None and not os.path.isfile(name)
    }


def _row_values(option: str, values: Any) -> NDArray[Any]:
    """A column may come as text, since it may be of groups."""
    try:
        return np.asarray(values, None if option == "groups" else np.float64)
    except ValueError as error:
        raise ValueError(f"--{option} must hold numbers: {error}") from None
