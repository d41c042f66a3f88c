"""Rank several representations of the same rows by the held-out error of their best heads."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from .._analysis import compare
from .._targets import as_column
from .job import ROW_OPTIONS, add_job_options, job_options, read_rows, read_test
from .options import add_plot, add_report, check_outputs, deliver_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="two or more files with the same rows, in order"
    )
    add_job_options(parser)
    parser.add_argument("--test", nargs="+", metavar="FILE", help="test rows, a file for each DATA")
    add_report(parser)
    add_plot(parser)


def run(arguments: argparse.Namespace) -> None:
    paths, options = arguments.data, job_options(arguments)
    if len(set(paths)) != len(paths) or len(paths) < 2:
        raise ValueError("compare needs two or more different files")
    if arguments.test is not None and len(arguments.test) != len(paths):
        raise ValueError(f"--test needs one file for each of the {len(paths)} that are compared")
    others = [getattr(arguments, option) for option in ("labels", "test_labels", *ROW_OPTIONS)]
    check_outputs(arguments, ["output", "plot"], [*paths, *others, *(arguments.test or ())])
    if arguments.plot is not None:
        from ..plot._file import check_figure_path

        check_figure_path(arguments.plot)

    stems = [Path(path).stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else paths
    files = [read_rows(path, arguments) for path in paths]
    _require_the_same_rows(paths, [(dataset.y, of_rows) for dataset, of_rows in files])
    datasets, test = [dataset for dataset, _ in files], None
    if arguments.test is not None:
        pairs = zip(arguments.test, datasets, strict=True)
        read: list[Any] = [read_test(*pair, arguments) for pair in pairs]
        datasets, tests = [dataset for dataset, _ in read], [own for _, own in read]
        _require_the_same_rows(arguments.test, [own[1:] for own in tests])
        test = {name: own[0] for name, own in zip(names, tests, strict=True)}, *tests[0][1:]
    representations = dict(zip(names, datasets, strict=True))
    comparison = compare(representations, test=test, **options, **files[0][1])

    deliver_report(arguments, str(comparison), comparison.to_dict())
    if arguments.plot is not None:
        from ..plot._report import save_comparison

        save_comparison(comparison, arguments.plot)


def _require_the_same_rows(paths: list[str], rows: list[tuple[Any, dict[str, Any]]]) -> None:
    """`rows` has each file's y, and its other values for each row."""
    words = {"groups": "groups", "sample_weight": "weights", "exposure": "exposures"}
    described = [
        {"targets": as_column(y)} | {word: options.get(name, ()) for name, word in words.items()}
        for y, options in rows
    ]
    for path, own in zip(paths, described, strict=True):
        for what, values in own.items():
            if not np.array_equal(values, described[0][what]):
                raise ValueError(
                    f"{path}: its {what} differ from those of {paths[0]}, but the files must hold "
                    "the same rows in the same order"
                )
