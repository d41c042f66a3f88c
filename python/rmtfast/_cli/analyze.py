"""Find the best linear head for a data set, and its error on rows that it has not seen."""

import argparse
from dataclasses import replace
from functools import partial
from typing import Any

from .._analysis import analyze
from .._datasets import Dataset, load_dataset
from .job import FILE_OPTIONS, add_job_options, in_terms_of, job_options, read_rows, standardizes
from .options import add_plot, add_report, check_outputs, deliver_report

_DIGITS_FEATURES = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="?",
        metavar="DATA",
        help=".npy, .npz, IDX or a folder of it, CSV, TSV, Parquet, ARFF or libsvm "
        f"(default: scikit-learn's digits, with {_DIGITS_FEATURES} features)",
    )
    add_job_options(parser, default_loss="squared")
    add("--test", metavar="FILE", help="score the head on these rows (default: X_test in DATA)")
    add("--test-labels", metavar="FILE", help="their labels, if that file does not hold them")
    add("--widths", type=int, nargs="+", metavar="P", help="forecast a layer of these widths")
    add("--no-forecast", action="store_true", help="skip the forecast for more data")
    add("--save", metavar="HEAD", help="write the model there, for rmtfast apply")
    add("--theory", action="store_true", help="add δ, the Gaussian law and the concentration check")
    add_report(parser)
    add_plot(parser)


def run(arguments: argparse.Namespace) -> None:
    options = job_options(arguments, _DIGITS_FEATURES if arguments.data is None else 0)
    inputs = ("data", "labels", "groups", "weights", "test", "test_labels")
    check_outputs(arguments, ("output", "plot", "save"), [getattr(arguments, i) for i in inputs])
    if arguments.test_labels is not None and arguments.test is None:
        raise ValueError("--test-labels needs --test, the file of their samples")
    if arguments.plot is not None:
        from ..plot._file import check_figure_path

        check_figure_path(arguments.plot)

    dataset, of_file = (
        read_rows(arguments.data, arguments) if arguments.data else _digits(arguments)
    )
    test, test_notes = (dataset.test, ()) if arguments.test is None else _test(dataset, arguments)
    analysis = analyze(
        dataset.X,
        dataset.y,
        test=test,
        widths=arguments.widths,
        forecast=not arguments.no_forecast,
        **options,
        **of_file,
    )
    analysis = in_terms_of(replace(dataset, notes=(*dataset.notes, *test_notes)), analysis)

    if arguments.save is not None:
        analysis.head.save(arguments.save)
    deliver_report(arguments, analysis.to_text(arguments.theory), analysis.to_dict())
    if arguments.plot is not None:
        from ..plot._report import save_report

        save_report(analysis, arguments.plot, arguments.theory)


def _digits(arguments: argparse.Namespace) -> tuple[Dataset, dict[str, Any]]:
    for option in FILE_OPTIONS:
        if getattr(arguments, option):
            raise ValueError(f"--{option} needs DATA, the file of samples")
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    dataset = Dataset(X, y, notes=("with no DATA, these are scikit-learn's handwritten digits",))
    return dataset, {"standardize": standardizes(dataset, arguments)}


def _test(dataset: Dataset, arguments: argparse.Namespace) -> tuple[Any, tuple[str, ...]]:
    """The test rows, with their groups if they too have that column, and notes."""
    files = arguments.test, arguments.test_labels, arguments.target
    load = partial(load_dataset, *files, decimal=arguments.decimal, encoding=dataset.encoding)
    try:
        new = load(set_aside=[arguments.groups] if arguments.groups in dataset.aside else [])
    except ValueError:
        new = load()
    # One group alone gives no standard error.
    groups = [values for values in new.aside.values() if len(set(values)) > 1]
    notes = (f"in the test rows, {note}" for note in new.notes if note not in dataset.notes)
    return (new.X, new.y, *groups), tuple(notes)
