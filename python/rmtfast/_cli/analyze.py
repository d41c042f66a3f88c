"""Find the best head for a data set, and its error on rows that it has not seen."""

import argparse

from .._analysis import analyze
from .._datasets import Dataset
from .._runtime import reporting, stage
from .job import (
    FILE_OPTIONS,
    ROW_OPTIONS,
    add_job_options,
    job_options,
    read_rows,
    read_test,
)
from .options import add_plot, add_report, check_outputs, deliver_report
from .terminal import shows_progress

_DIGITS_FEATURES = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="?",
        metavar="DATA",
        help=".npy, .npz, IDX or a folder of it, CSV, TSV, .xlsx, Parquet, ARFF or libsvm "
        f"(default: scikit-learn's digits, with {_DIGITS_FEATURES} features)",
    )
    add_job_options(parser)
    add("--test", metavar="FILE", help="score the head on these rows (default: X_test in DATA)")
    add("--widths", type=int, nargs="+", metavar="P", help="forecast a layer of these widths")
    add("--no-forecast", action="store_true", help="skip the forecast for more data")
    add("--save", metavar="HEAD", help="write the model there, for rmtfast apply")
    add("--theory", action="store_true", help="add δ, the Gaussian law and the concentration check")
    add_report(parser)
    add_plot(parser)


def run(arguments: argparse.Namespace) -> None:
    options = job_options(arguments, _DIGITS_FEATURES if arguments.data is None else None)
    inputs = ("data", "labels", *ROW_OPTIONS, "test", "test_labels")
    check_outputs(arguments, ("output", "plot", "save"), [getattr(arguments, i) for i in inputs])
    if arguments.plot is not None:
        from ..plot._file import check_figure_path

        check_figure_path(arguments.plot)

    dataset, of_rows = (
        read_rows(arguments.data, arguments) if arguments.data else (_digits(arguments), {})
    )
    dataset, test = read_test(arguments.test, dataset, arguments)
    analysis = analyze(
        dataset,
        test=test,
        widths=arguments.widths,
        forecast=not arguments.no_forecast,
        **options,
        **of_rows,
    )

    if arguments.save is not None:
        analysis.head.save(arguments.save)
    deliver_report(arguments, analysis.to_text(arguments.theory), analysis.to_dict())
    if arguments.plot is not None:
        from ..plot._report import save_report

        save_report(analysis, arguments.plot, arguments.theory)


def _digits(arguments: argparse.Namespace) -> Dataset:
    for option in FILE_OPTIONS:
        if getattr(arguments, option):
            raise ValueError(f"--{option} needs DATA, the file of samples")
    with reporting(shows_progress()), stage("Loading the digits"):
        from sklearn.datasets import load_digits

        X, y = load_digits(return_X_y=True)
    return Dataset(X, y, notes=("with no DATA, these are scikit-learn's handwritten digits",))
