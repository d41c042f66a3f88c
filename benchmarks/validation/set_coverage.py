"""The coverage and size of a head's sets and intervals, beside those of MAPIE's split method.

python benchmarks/validation/set_coverage.py [--size tiny] [--coverage C] [--linear] [NAME ...]

Each table in the folder RMTFAST_UCI (Parquet, with the target last) gives its first half, or 1,000
rows, to training, and the rest to the test. Banking77 is read from RMTFAST_BANKING77. Where there
are none, digits stand in. MAPIE gets the head that `analyze` finds on three quarters of the
training rows, and conformalises it on the last quarter. The exit status is 1 if the mean coverage
is more than 3 points off, or if the sets are larger than MAPIE's on average.
"""

import argparse
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor

from rmtfast import analyze

sys.path.insert(0, str(Path(__file__).parents[1]))
from harness.real_data import banking77


def problems(size):
    """A name, (X, y) in random order, and (X, y) to test on."""
    folder = os.environ.get("RMTFAST_UCI")
    for file in sorted(Path(folder).glob("*.parquet")) if folder and size != "tiny" else ():
        table = pandas.read_parquet(file)
        X, y, n = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(), min(1000, len(table) // 2)
        yield file.stem, (X[:n], y[:n]), (X[n:], y[n:])
    split = banking77(size)
    order = np.random.default_rng(0).permutation(len(split.y))
    yield split.name, (split.X[order], split.y[order]), (split.X_test, split.y_test)


def of_sets(sets, classes, y):
    return (sets & (y[:, None] == classes)).any(axis=1).mean(), sets.sum(axis=1).mean()


def of_intervals(lower, upper, y):
    """The width is in standard deviations of y."""
    return ((lower <= y) & (y <= upper)).mean(), np.mean(upper - lower) / y.std()


def ours(head, X, y, coverage):
    if head.classes is None:
        return of_intervals(*head.predict_interval(X, coverage), y)
    return of_sets(head.predict_set(X, coverage), head.classes, y)


def split_method(head, held_out, X, y, coverage):
    if head.classes is None:
        model = SplitConformalRegressor(head, coverage).conformalize(*held_out)
        return of_intervals(*model.predict_interval(X)[1][..., 0].T, y)
    known = np.isin(held_out[1], head.classes)  # MAPIE refuses other labels.
    model = SplitConformalClassifier(head, coverage)
    model.conformalize(held_out[0][known], held_out[1][known])
    return of_sets(model.predict_set(X)[1][..., 0], head.classes, y)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these data")
    parser.add_argument("--size", choices=["tiny", "standard"], default="standard")
    parser.add_argument("--coverage", type=float, default=0.9)
    parser.add_argument("--linear", action="store_true", help="try no random layer")
    arguments = parser.parse_args()
    options = {"forecast": False} | ({"features": 0} if arguments.linear else {})
    warnings.simplefilter("ignore")
    print(f"{'data':<22}{'covered':>9}{'size':>8}{'MAPIE':>9}{'size':>8}")
    rows = []
    for name, (X, y), test in problems(arguments.size):
        if arguments.names and name not in arguments.names:
            continue
        found, n = analyze(X, y, **options), 3 * len(y) // 4
        smaller = analyze(X[:n], y[:n], task=found.task, **options).head
        theirs = split_method(smaller, (X[n:], y[n:]), *test, arguments.coverage)
        rows.append([*ours(found.head, *test, arguments.coverage), *theirs])
        print("{:<22}{:>9.1%}{:>8.3f}{:>9.1%}{:>8.3f}".format(name, *rows[-1]), flush=True)
    covered, sizes, their_covered, their_sizes = np.transpose(rows)
    ratio = np.exp(np.log(sizes / their_sizes).mean())
    for who, shares in ("rmtfast", covered), ("MAPIE", their_covered):
        print(f"{who} covers {shares.mean():.1%}, from {shares.min():.1%} to {shares.max():.1%}")
    print(f"Sizes are {ratio:.3f} of MAPIE's, by the geometric mean")
    return int(abs(covered.mean() - arguments.coverage) > 0.03 or ratio > 1)


if __name__ == "__main__":
    sys.exit(main())
