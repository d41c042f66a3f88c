"""Rank several representations of the same rows by the held-out error of their best heads."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from .._analysis.comparison import named_analysis, ranked
from .._targets import as_column
from .job import add_job_options, in_terms_of, job_options, read_rows
from .options import add_report, check_outputs, deliver_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="two or more files with the same rows, in order"
    )
    add_job_options(parser, default_loss="auto")
    add_report(parser)


def run(arguments: argparse.Namespace) -> None:
    paths, options = arguments.data, job_options(arguments)
    if len(set(paths)) != len(paths) or len(paths) < 2:
        raise ValueError("compare needs two or more different files")
    inputs = [*paths, arguments.labels, arguments.groups, arguments.weights]
    check_outputs(arguments, ["output"], inputs)
    files = [read_rows(path, arguments) for path in paths]
    first = _of_the_rows(*files[0])
    for path, file in zip(paths, files, strict=True):
        for what, values in _of_the_rows(*file).items():
            if not np.array_equal(values, first[what]):
                raise ValueError(
                    f"{path}: its {what} differ from those of {paths[0]}, but the files must hold "
                    "the same rows in the same order"
                )
    stems = [Path(path).stem for path in paths]
    analyses = {}
    for name, (dataset, of_file) in zip(
        stems if len(set(stems)) == len(stems) else paths, files, strict=True
    ):
        analysis = named_analysis(name, dataset.X, dataset.y, {**options, **of_file})
        analyses[name] = in_terms_of(dataset, analysis)
    comparison = ranked(analyses)
    deliver_report(arguments, str(comparison), comparison.to_dict())


def _of_the_rows(dataset: Any, options: dict[str, Any]) -> dict[str, Any]:
    groups, weights = options.get("groups", ()), options.get("sample_weight", ())
    return {"targets": as_column(dataset.y), "groups": groups, "weights": weights}
