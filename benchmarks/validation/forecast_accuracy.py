"""Forecasts against really training at each size, beside a power law fitted to the same pilots.

python benchmarks/validation/forecast_accuracy.py [--tiny] [--seed N] [--pilots N]

RMTFAST_MNIST and RMTFAST_FASHION_MNIST name folders of IDX files; the second defaults to that of
Debian's dataset-fashion-mnist.
"""

import argparse
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import nnls
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import learning_curve

import rmtfast
from rmtfast._datasets import load_dataset

FACTORS = (0.5, 2, 4, 16)
MOST_ROWS, MOST_TEST_ROWS = 52_000, 20_000
LEAST_COVERAGE = 0.8


def squared_error(scores, Y):
    return np.square(scores.reshape(Y.shape) - Y, dtype=np.float64).sum(axis=1).mean()


def error_rate(scores, Y):
    return np.mean(scores.argmax(axis=1) != Y.argmax(axis=1))


@dataclass(frozen=True)
class Metric:
    field: str
    interval: str
    measure: object
    relative: bool  # Misses are in percent of the truth, or else in points.
    allowed: float


MSE = Metric("mse", "mse_interval", squared_error, relative=True, allowed=5)
ERROR_RATE = Metric("error_rate", "error_interval", error_rate, relative=False, allowed=2)


@dataclass(frozen=True)
class Cell:
    """One metric at one size, from all the pilots of one size."""

    metric: Metric
    problem: str
    pilot_size: int
    size: int
    truth: float
    forecasts: np.ndarray
    intervals: np.ndarray
    bounds: int
    power_laws: np.ndarray  # (pilots, 2): with a floor, and without.

    def misses(self, values):
        return 100 * (values - self.truth) / (self.truth if self.metric.relative else 1)

    @property
    def covered(self):
        return (self.intervals[:, 0] <= self.truth) & (self.truth <= self.intervals[:, 1])

    @property
    def met(self):
        return abs(self.misses(self.forecasts).mean()) <= self.metric.allowed


def problems(tiny, seed):
    """(name, inputs, y, number of ReLU features)"""
    if tiny:
        yield "digits", *load_digits(return_X_y=True), 64
        yield "Friedman", *make_friedman1(4000, noise=1, random_state=seed), 64
        return
    if not (folder := os.environ.get("RMTFAST_MNIST")):
        sys.exit("set RMTFAST_MNIST to a folder of MNIST's IDX files")
    mnist = load_dataset(next(iter(sorted(Path(folder).glob("t10k-images*"))), folder))
    fashion = load_dataset(
        os.environ.get("RMTFAST_FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
    )
    images, labels = fashion.X[:MOST_ROWS], fashion.y[:MOST_ROWS]
    yield "MNIST", mnist.X, mnist.y, 1200
    yield "Fashion", images, labels, 400
    yield "Fashion", images, labels, 1200
    yield "Brightness", images[:, :392], images[:, 392:].mean(axis=1) / 25.5, 1200
    yield "Friedman", *make_friedman1(MOST_ROWS, noise=1, random_state=seed), 400


def relu_features(inputs, count, rng):
    centred = inputs.astype(np.float32)
    centred -= centred.mean(axis=0)
    centred /= centred.std()
    return rmtfast.RandomFeatures(count, random_state=rng).fit_transform(centred)


def train(X, Y, size, metrics, rng):
    """Mean held-out errors of fits to `size` rows, each tuned by its own leave-one-out."""
    held = min(len(X) - size, MOST_TEST_ROWS)
    results = []
    for _ in range(max(min(8, 8000 // size), -(-10_000 // held))):
        fitted, tested = np.split(rng.permutation(len(X))[: size + held], [size])
        path = rmtfast.ridge_path(X[fitted].astype(np.float64), Y[fitted], fit_intercept=True)
        scores = X[tested] @ path.coef(path.best_z).astype(X.dtype) + path.intercept(path.best_z)
        results.append([metric.measure(scores, Y[tested]) for metric in metrics])
    return np.mean(results, axis=0)


def power_laws(X, Y, alpha, metric, sizes):
    """a + b·n⁻ᶜ with a, b ≥ 0, and b·n⁻ᶜ, fitted to a five-fold learning curve: (sizes, 2)."""
    known, _, errors = learning_curve(
        Ridge(alpha), X, Y, scoring=lambda fit, X, Y: metric.measure(fit.predict(X), Y)
    )
    errors = errors.mean(axis=1)
    fits = {
        c: nnls(np.c_[np.ones(len(known)), known**-c], errors) for c in np.linspace(0.02, 2, 100)
    }
    c = min(fits, key=lambda c: fits[c][1])
    a, b = fits[c][0]
    line = np.polyfit(np.log(known), np.log(errors), 1)
    return np.c_[a + b * sizes**-c, np.exp(np.polyval(line, np.log(sizes)))]


def validate(tiny=False, seed=0, pilots=10):
    """Yields a Cell for each problem, pilot size, size and metric."""
    for number, (name, inputs, y, p) in enumerate(problems(tiny, seed)):
        rng = np.random.default_rng([seed, number])
        X = relu_features(inputs, p, rng)
        labelled = y.dtype.kind in "iu"
        Y = (np.eye(y.max() + 1)[y] if labelled else y[:, None]).astype(np.float32)
        metrics = [MSE, ERROR_RATE] if labelled else [MSE]
        truths = {}
        for n in (300,) if tiny else (1000, 2000):
            # Where the data do not allow 16 times the pilot, the largest size is what they allow.
            most = 2 ** int(np.log2(0.8 * len(X) / n))
            sizes = np.unique([int(n * min(factor, most)) for factor in FACTORS])
            results, laws = [], []
            for _ in range(pilots):
                rows = rng.choice(len(X), n, replace=False)
                results.append(rmtfast.forecast(X[rows], y[rows], [*sizes, n], fit_intercept=True))
                alpha = n * results[-1].z[-1]
                laws.append([power_laws(X[rows], Y[rows], alpha, m, sizes) for m in metrics])
            for k, size in enumerate(sizes):
                if size not in truths:
                    truths[size] = train(X, Y, size, metrics, rng)
                for j, metric in enumerate(metrics):
                    yield Cell(
                        metric,
                        f"{name}, p = {p}",
                        n,
                        size,
                        truths[size][j],
                        np.array([getattr(result, metric.field)[k] for result in results]),
                        np.array([getattr(result, metric.interval)[k] for result in results]),
                        sum(result.is_bound[k] for result in results),
                        np.array(laws)[:, j, k],
                    )


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))


def table(cells):
    def miss(cell, values):
        misses = cell.misses(values)
        return f"{misses.mean():+.1f} ({rms(misses):.1f})"

    lines = [
        "| Problem | Pilot | Size | Trained | Forecast | Covered | Bounds | a + bn⁻ᶜ | bn⁻ᶜ |",
        "|---|--:|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for cell in cells:
        ours, covered = miss(cell, cell.forecasts), f"{cell.covered.sum()}/{len(cell.covered)}"
        entries = [
            cell.problem,
            f"{cell.pilot_size:,}",
            f"{cell.size:,}",
            f"{cell.truth:#.4g}" if cell.metric.relative else f"{cell.truth:.1%}",
            ours if cell.met else f"**{ours}**",
            covered if cell.covered.mean() >= LEAST_COVERAGE else f"**{covered}**",
            str(cell.bounds or ""),
            *(miss(cell, values) for values in cell.power_laws.T),
        ]
        lines.append(f"| {' | '.join(entries)} |")
    return "\n".join(lines)


def summary(cells):
    """The figures of one metric over all its rows; the triples are ours and the two power laws'."""
    misses = [cell.misses(np.c_[cell.forecasts, cell.power_laws]) for cell in cells]
    means = np.abs([values.mean(axis=0) for values in misses])
    return {
        "rows": len(cells),
        "rows within the aim": (means <= cells[0].metric.allowed).sum(axis=0),
        "worst mean miss": means.max(axis=0).round(1),
        "root mean square miss": rms(np.concatenate(misses)).round(1),
        "coverage": np.mean([cell.covered for cell in cells]).round(3),
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tiny", action="store_true", help="small problems that need no files")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pilots", type=int, default=10)
    cells = list(validate(**vars(parser.parse_args(arguments))))
    for metric in (MSE, ERROR_RATE):
        own = [cell for cell in cells if cell.metric is metric]
        print(f"\n{metric.field}\n\n{table(own)}\n")
        for name, value in summary(own).items():
            print(f"{name}: {value}")
    return cells


if __name__ == "__main__":
    main()
