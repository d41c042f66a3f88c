"""The options that say how a data file is read, and the reading of one by them."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from .._datasets import ColumnEncoding, Dataset, load_dataset
from .._runtime import reporting, stage
from .terminal import shows_progress

_LISTS = ("drop", "categories", "text")
# These mean nothing without a file.
DATA_OPTIONS = ("labels", "target", *_LISTS, "decimal", "header", "charset", "sheet")


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """For a file of samples and their labels."""
    add = parser.add_argument
    add("--labels", metavar="FILE", help="labels or targets, if DATA does not hold them")
    add("--target", metavar="COLUMN", help="the column, or .npz array, of labels or targets")
    names = partial(add, metavar="A,B", action="append", default=[])
    names("--drop", help="leave columns out")
    names("--categories", help="columns of codes, such as postcodes, that only look like numbers")
    names("--text", help="columns of text (default: those with several words in a cell)")
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    """What a file may not tell of itself."""
    add = parser.add_argument
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="'.' or ',', where a table is ambiguous",
    )
    add("--header", choices=["yes", "no"], help="whether a table has one (default: its rows tell)")
    add("--charset", metavar="NAME", help="of text that is not UTF-8, such as cp1252 or utf-16")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first with the columns)")


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options of `add_reading`, as `load_dataset` takes them."""
    options = {name: getattr(arguments, name) for name in ("decimal", "charset", "sheet")}
    return {**options, "header": arguments.header and arguments.header == "yes"}


def load_data(path: str, arguments: argparse.Namespace, set_aside: Sequence[str] = ()) -> Dataset:
    """Commas part the names of columns, unless it takes the whole of them to name the columns."""
    options = {"task": arguments.task, "set_aside": set_aside, **reading_options(arguments)}
    load = partial(load_dataset, path, arguments.labels, arguments.target, **options)
    whole = {option: getattr(arguments, option) for option in _LISTS}
    parted: dict[str, Any] = {
        option: [name for names in given for name in names.split(",") if name or not names]
        for option, given in whole.items()
    }
    with reporting(shows_progress()), stage("Reading the file"):
        try:
            return load(**parted)
        except ValueError:
            if parted != whole:
                with suppress(ValueError):
                    return load(**whole)
            raise


def load_test(
    arguments: argparse.Namespace, encoding: ColumnEncoding | None, set_aside: Sequence[str] = ()
) -> Dataset:
    """The file of --test, read as the training file was."""
    files = arguments.test, arguments.test_labels, arguments.target
    options = {"task": arguments.task, "set_aside": set_aside, **reading_options(arguments)}
    with reporting(shows_progress()), stage("Reading the test file"):
        return load_dataset(*files, encoding=encoding, **options)
