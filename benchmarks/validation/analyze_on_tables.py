"""`analyze` with no options on published tables, beside gradient boosting's defaults.

python benchmarks/validation/analyze_on_tables.py [--rows N] [TABLE ...]

RMTFAST_UCI names a folder of shuffled Parquet tables, each with its target last. The first half of
a table, or --rows rows, is for training, and the rest for testing. A regression's error is its MSE
over y's variance. The ratio has 0.005 added to each error, and is averaged geometrically. The exit
status is 1 if that mean is above 0.85, or fewer than 9 claims in 10 are within two standard errors.
"""

import argparse
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from rmtfast import AccuracyWarning, analyze


def error_of(predicted, y):
    if y.dtype == "category":
        return np.mean(predicted.astype(str) != y.astype(str))
    return np.mean((predicted - y) ** 2) / y.var(ddof=0)


def boosted(X, y, X_test):
    kind = (
        HistGradientBoostingClassifier if y.dtype == "category" else HistGradientBoostingRegressor
    )
    known = X.columns[X.notna().any()]  # It refuses a column with no values.
    return kind(random_state=0).fit(X[known], y).predict(X_test[known])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help="their names (default: all)")
    parser.add_argument("--rows", type=int, default=1000, help="the most training rows")
    arguments = parser.parse_args()
    if not (folder := os.environ.get("RMTFAST_UCI")):
        sys.exit("set RMTFAST_UCI to a folder of Parquet tables")
    warnings.simplefilter("ignore", AccuracyWarning)
    print(f"{'table':<15}{'head':<9}  claimed    test  boosting  ratio  gap/s.e.  seconds  CPU")
    ratios, gaps, times = [], [], []
    for file in sorted(Path(folder).glob("*.parquet")):
        if arguments.tables and file.stem not in arguments.tables:
            continue
        table = pandas.read_parquet(file)
        X, y, n = table.iloc[:, :-1], table.iloc[:, -1], min(arguments.rows, len(table) // 2)
        start = time.perf_counter(), time.process_time()
        found = analyze(X[:n], y[:n], test=(X[n:], y[n:]))
        wall, cpu = time.perf_counter() - start[0], time.process_time() - start[1]
        with warnings.catch_warnings(action="ignore"):  # Of unseen categories.
            ours = error_of(found.head.predict(X[n:]), y[n:])
        theirs = error_of(boosted(X[:n], y[:n], X[n:]), y[n:])
        ratios.append((ours + 0.005) / (theirs + 0.005))
        noise = np.hypot(found.error_se, found.test.error_se)
        gaps.append((found.test.error - found.error) / (noise or 1))
        times.append(wall)
        claimed = found.error / (1 if found.classes else y[n:].var(ddof=0))
        print(
            f"{file.stem:<15}{found.chosen:<9}{claimed:9.4f}{ours:8.4f}{theirs:10.4f}"
            f"{ratios[-1]:7.2f}{gaps[-1]:+10.1f}{wall:9.1f}{cpu:5.1f}",
            flush=True,
        )
    ratio, held = np.exp(np.mean(np.log(ratios))), np.mean(np.abs(gaps) <= 2)
    print(
        f"ratio {ratio:.3f}; ahead on {np.sum(np.less(ratios, 1))} of {len(ratios)}; {held:.0%} of "
        f"claims within two standard errors; seconds: {np.median(times):.1f} at the median, "
        f"{max(times):.1f} at most"
    )
    return int(ratio > 0.85 or held < 0.9)


if __name__ == "__main__":
    sys.exit(main())
