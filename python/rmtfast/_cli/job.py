"""What `analyze` and `compare` share: the options of the job, and a file's way through it."""

import argparse
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._analysis import Analysis
from .._datasets import Dataset, load_dataset
from .._datasets.load import _load_labels
from .._layer import ACTIVATIONS
from .._sample.robust_problem import resolve_loss
from .._validation import as_count, as_floats
from .options import add_decimal, add_loss, chosen_loss
from .terminal import shows_progress

FILE_OPTIONS = ("labels", "target", "drop", "decimal", "groups", "weights")


def add_job_options(parser: argparse.ArgumentParser, default_loss: str) -> None:
    add = parser.add_argument
    add("--labels", metavar="FILE", help="labels or targets, if DATA does not hold them")
    add("--target", metavar="COLUMN", help="the column, or .npz array, of labels or targets")
    add("--drop", metavar="A,B", action="append", default=[], help="leave columns out")
    add_decimal(parser)
    add("--groups", metavar="COLUMN", help="hold out each subject's rows together; or a file")
    add("--ordered", action="store_true", help="the rows are a series: hold out blocks")
    add("--weights", metavar="COLUMN", help="each row's weight; or a file")
    add("--features", type=int, metavar="P", help="put a random layer first; 0 for none")
    add("--activation", choices=ACTIVATIONS, help="of that layer (default: relu)")
    add_loss(parser, "from the residuals' scale", ("auto", "softmax"), default_loss)
    add("--z", type=float, nargs="+", help="regularisers to try (default: fitted to the data)")
    add("--task", choices=["auto", "classification", "regression"], default="auto")
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="scale each column to unit variance (default: for tables)",
    )
    add("--seed", type=int, default=0, help="of all that is random (default: 0)")


def job_options(arguments: argparse.Namespace, default_width: int = 0) -> dict[str, Any]:
    """The arguments of `analyze` that need no file."""
    width = arguments.features
    width = default_width if width is None else as_count("--features", width, 0)
    if arguments.activation is not None and not width and not getattr(arguments, "widths", None):
        raise ValueError("--activation needs a random layer: give its width with --features")
    is_auto = arguments.loss.lower() == "auto"
    if is_auto and arguments.threshold is not None:
        raise ValueError("--threshold needs --loss huber, but the loss is auto")
    if arguments.ordered and arguments.groups is not None:
        raise ValueError("give --groups for several subjects or --ordered for a series, not both")
    return {
        "features": width or None,
        "z": arguments.z,
        "activation": arguments.activation or "relu",
        "loss": "auto" if is_auto else chosen_loss(arguments, resolve_loss),
        "task": arguments.task,
        "ordered": arguments.ordered,
        "seed": arguments.seed,
        "progress": shows_progress(),
    }


def read_rows(path: str, arguments: argparse.Namespace) -> tuple[Dataset, dict[str, Any]]:
    """A file's data, and the arguments of `analyze` that depend on it."""
    named = [name for name in (arguments.groups, arguments.weights) if name is not None]
    load = partial(
        load_dataset,
        path,
        arguments.labels,
        arguments.target,
        decimal=arguments.decimal,
        set_aside=[name for name in named if not os.path.isfile(name)],
    )
    dataset = _load_without(load, arguments.drop)
    options: dict[str, Any] = {"standardize": standardizes(dataset, arguments)}
    if arguments.groups is not None:
        options["groups"] = _for_each_row(arguments.groups, dataset, arguments.decimal)
    if arguments.weights is not None:
        weights = _for_each_row(arguments.weights, dataset, arguments.decimal)
        options["sample_weight"] = as_floats("--weights", weights, 1)
    return dataset, options


def _load_without(load: Callable[[list[str]], Dataset], drop: list[str]) -> Dataset:
    """Commas part the names, unless it takes the whole of them to name the columns."""
    parted = [name for names in drop for name in names.split(",") if name or not names]
    try:
        return load(parted)
    except ValueError:
        if parted != drop:
            with suppress(ValueError):
                return load(drop)
        raise


def standardizes(dataset: Dataset, arguments: argparse.Namespace) -> bool:
    return dataset.is_table if arguments.standardize is None else arguments.standardize


def _for_each_row(name: str, dataset: Dataset, decimal: str | None) -> NDArray[Any]:
    if not os.path.isfile(name):
        return dataset.aside[name]
    values = _load_labels(name, None, len(dataset.y), decimal, [])
    if len(values) != len(dataset.y):
        raise ValueError(f"{name}: holds {len(values):,} values for {len(dataset.y):,} samples")
    return np.asarray(values)


def in_terms_of(dataset: Dataset, analysis: Analysis) -> Analysis:
    """The analysis of a file's numbers, with that file's encoding, notes and row numbers."""
    steps = replace(analysis.head._preparation, encoding=dataset.encoding)
    return replace(
        analysis,
        head=replace(analysis.head, _preparation=steps),
        notes=(*dataset.notes, *analysis.notes),
        file_rows=None if dataset.encoding is None else dataset.rows,  # Arrays count from 0.
    )
