"""Forecast errors and gains at four times the pilot, for each head, against really training there.

python benchmarks/validation/forecast_gains.py [--pilots N] [--seed N] [--only TEXT]

RMTFAST_MNIST names a folder of IDX files and RMTFAST_BANKING77 an .npz file; a problem whose data
are missing is left out.
"""

import argparse
import os
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.datasets import make_friedman1

import rmtfast

FACTOR = 4
MOST_TEST_ROWS = 8000


@dataclass(frozen=True)
class Problem:
    name: str
    loss: str
    X: np.ndarray
    y: np.ndarray
    pilot_size: int
    group_size: int = 1  # Runs of this many rows form a group.

    @property
    def labelled(self):
        return self.y.dtype.kind != "f"

    def split(self, size, rng):
        """Rows to fit with their options, and other rows."""
        rows = rng.permutation(np.arange(len(self.y)).reshape(-1, self.group_size)).ravel()
        options = {}
        if self.group_size > 1:
            options["groups"] = rows[:size] // self.group_size
        return rows[:size], options, rows[size:][:MOST_TEST_ROWS]

    def trained(self, size, rng):
        """The error rate, or else the MSE, of a head that is tuned on `size` rows."""
        rows, options, others = self.split(size, rng)
        X, y = self.X[rows], self.y[rows]
        if self.loss == "squared":
            path = rmtfast.ridge_path(X, y, classify=self.labelled, **options)
        else:
            path = rmtfast.robust_path(X, y, loss=self.loss, **options)
        scores = path.predict(self.X[others])
        if not self.labelled:
            return np.mean(np.square(scores - self.y[others]))
        chosen = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.mean(path.classes[chosen] != self.y[others])

    def forecast(self, rng):
        rows, options, _ = self.split(self.pilot_size, rng)
        size = FACTOR * self.pilot_size
        return rmtfast.forecast(self.X[rows], self.y[rows], size, loss=self.loss, **options)


def relu_features(inputs, count):
    centred = inputs - inputs.mean(axis=0)
    return rmtfast.RandomFeatures(count, random_state=0).fit_transform(centred / centred.std())


def problems(rng):
    if folder := os.environ.get("RMTFAST_MNIST"):
        mnist = rmtfast.load_dataset(folder)
        X, y = relu_features(np.asarray(mnist.X), 150), np.asarray(mnist.y)
        yield Problem("MNIST", "squared", X, y, 600)
        yield Problem("MNIST", "softmax", X, y, 600)
        yield Problem("MNIST, odd or even", "logistic", X, y % 2, 600)
    if file := os.environ.get("RMTFAST_BANKING77"):
        with np.load(file) as arrays:
            X, y = arrays["X_train"].astype(np.float32), arrays["y_train"]
        yield Problem("Banking77", "squared", X, y, 1000)
        yield Problem("Banking77", "softmax", X, y, 1000)
    inputs, y = make_friedman1(20_000, noise=1, random_state=0)
    X = relu_features(inputs, 100)
    yield Problem("Friedman", "squared", X, y, 500)
    yield Problem("Friedman", "huber", X, y, 500)
    near_copies = np.repeat(X[:4000], 5, axis=0) + 0.05 * rng.standard_normal(X.shape)
    yield Problem("Friedman, groups of 5", "squared", near_copies, np.repeat(y[:4000], 5), 1000, 5)


def table_row(problem, pilots, rng):
    today = np.mean([problem.trained(problem.pilot_size, rng) for _ in range(pilots // 2)])
    later = np.mean([problem.trained(FACTOR * problem.pilot_size, rng) for _ in range(pilots // 5)])
    results = [problem.forecast(rng) for _ in range(pilots)]
    fields = [("mse", "mse_interval"), ("mse_gain", "mse_gain_interval")]
    layout, unit = "#.3g", later
    if problem.labelled:
        fields = [("error_rate", "error_interval"), ("error_gain", "error_gain_interval")]
        layout, unit = ".1%", 1
    cells = [problem.name, problem.loss, results[0].method, f"{problem.pilot_size:,}"]
    for (field, interval), truth in zip(fields, (later, today - later), strict=True):
        misses = 100 * (np.array([getattr(result, field) for result in results]) - truth) / unit
        low, high = np.array([getattr(result, interval) for result in results]).T
        cells += [
            f"{truth:{layout}}",
            f"{misses.mean():+.1f} ({np.sqrt(np.mean(misses**2)):.1f})",
            f"{np.sum((low <= truth) & (truth <= high))}/{pilots}",
        ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pilots", type=int, default=20, help="at least 5")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the rows whose 'problem loss' holds this text")
    args = parser.parse_args()
    warnings.simplefilter("ignore", rmtfast.AccuracyWarning)
    print("| Problem | Loss | Method | Pilot | Error | Miss | Covered | Gain | Miss | Covered |")
    print("|---" * 3 + "|--:" * 7 + "|")
    for problem in problems(np.random.default_rng(args.seed)):
        if args.only in f"{problem.name} {problem.loss}":
            print(table_row(problem, args.pilots, np.random.default_rng(args.seed)), flush=True)


if __name__ == "__main__":
    main()
