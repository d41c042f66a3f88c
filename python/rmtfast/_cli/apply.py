"""Predict with a saved head, for each row of a file."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from .._analysis import Head
from .._datasets import iter_inputs
from .._runtime import reporting, stage
from .._storage.atomic import atomic_write
from .._storage.refusal import naming
from .._validation import Floats
from .files import add_reading, reading_options
from .options import check_outputs
from .predictions import WRITERS, Predictions
from .terminal import shows_progress, standard_output, tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("head", metavar="HEAD", help="a file from analyze --save")
    add("data", metavar="DATA", help="new rows, in any format that analyze reads")
    add("--output", metavar="FILE", help="write there (default: standard output)")
    add("--format", choices=WRITERS, help="default: by the suffix of --output, else csv")
    add(
        "--only",
        choices=["predictions", "probabilities"],
        help="default: both, but predictions in an .npy",
    )
    add(
        "--coverage",
        type=float,
        metavar="SHARE",
        help="add a set of labels, or an interval, that holds the truth this often, such as 0.9",
    )
    add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    check_outputs(arguments, ["output"], [arguments.head, arguments.data])
    suffix = Path(arguments.output or "").suffix[1:].lower()
    form = arguments.format or (suffix if suffix in WRITERS else "csv")
    if form == "npy" and arguments.output is None:
        raise ValueError("--format npy needs a file: give --output")
    if form == "npy" and arguments.coverage is not None:
        raise ValueError("--coverage needs CSV or JSON, since an .npy holds one array")
    head = Head.load(arguments.head)
    if arguments.coverage is not None:
        head._quantile(arguments.coverage)  # Refuses what it cannot give, before any reading.
    if arguments.only == "probabilities" and head.classes is None:
        raise ValueError(f"--only probabilities needs classes, but {arguments.head} gives numbers")
    only = arguments.only or ("predictions" if form == "npy" or head.classes is None else None)
    if arguments.output is None and sys.stdout is None:
        raise ValueError("standard output is closed: give --output")
    # A bar would tear the rows that go to its own terminal.
    has_bar = shows_progress() and (arguments.output is not None or not sys.stdout.isatty())
    with (
        reporting(has_bar),
        stage("Predicting"),
        atomic_write(arguments.output) if arguments.output else standard_output() as file,
    ):
        WRITERS[form](file, Predictions(head, _scores(head, arguments), only, arguments.coverage))


def _scores(head: Head, arguments: argparse.Namespace) -> Iterator[Floats]:
    encoding, empty = head._preparation.encoding, 0
    for X, notes in iter_inputs(arguments.data, encoding, **reading_options(arguments)):
        for note in notes:
            tell("note", note)
        with naming(arguments.data):
            scores = head._scores(X)
        if arguments.coverage is not None and head.classes is not None:
            empty += int((~head._sets(scores, arguments.coverage).any(axis=1)).sum())
        yield scores
    if empty:
        tell(
            "note",
            f"the set is empty in {empty:,} of the rows, where no label is probable enough: "
            "a higher --coverage leaves fewer",
        )
