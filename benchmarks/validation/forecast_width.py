"""Forecasts in width against real layers, each at its best z by exact leave-one-out.

python benchmarks/validation/forecast_width.py [--rows N] [--layers N] [--seed N]

It prints the table of docs/methods/width.md. RMTFAST_MNIST names a folder of IDX files; without
it, the images are scikit-learn's digits.
"""

import argparse
import os

import numpy as np
from sklearn.datasets import load_digits, make_friedman1

import rmtfast

ACTIVATIONS = ("relu", "erf", "cos")
BIAS = 0.5
# Widths, as multiples of the number of rows. A layer of each but the last also serves as a pilot.
FACTORS = np.array([1 / 15, 1 / 4, 1, 4])
ALLOWED = {"kernel": 2, "error rate": 1.5, "layer": 3}


def problems(n, rng):
    if folder := os.environ.get("RMTFAST_MNIST"):
        mnist = rmtfast.load_dataset(folder)
        name, images, labels = "MNIST", np.asarray(mnist.X), np.asarray(mnist.y)
    else:
        name, (images, labels) = "digits", load_digits(return_X_y=True)
    rows = rng.choice(len(labels), n, replace=False)
    yield name, images[rows], labels[rows]
    half = images.shape[1] // 2  # Regression: the lower half's brightness, from the upper half.
    yield "Brightness", images[rows, :half], images[rows, half:].mean(axis=1) / images.std()
    yield "Friedman", *make_friedman1(n, noise=1, random_state=rng.integers(2**31))


def real_errors(X, y):
    labelled = y.dtype.kind in "iu"
    path = rmtfast.ridge_path(X, y, classify=labelled, fit_intercept=True)
    return path.best_mse, path.best_error_rate if labelled else np.nan


def miss(value, kind):
    return f"{value:+.1f}" if abs(value) <= ALLOWED[kind] else f"**{value:+.1f}**"


def table_rows(S, y, activation, layers, rng):
    widths = (len(y) * FACTORS).round().astype(int)
    law = rmtfast.RandomFeatures(1, activation, bias=BIAS)
    kernel = rmtfast.forecast_width(S, y, widths, layer=law, fit_intercept=True)
    real, widened = [], []
    for width, wider in zip(widths, [*widths[1:], None], strict=True):
        real.append([])
        widened.append([])
        # Narrow layers scatter more, and cost less.
        for _ in range(layers * np.clip(len(y) // width, 1, 8)):
            layer = rmtfast.RandomFeatures(width, activation, random_state=rng, bias=BIAS)
            X = layer.fit_transform(S)
            real[-1].append(real_errors(X, y))
            if wider:
                widened[-1].append(rmtfast.forecast_width(X, y, wider, fit_intercept=True))
    for k, width in enumerate(widths):
        mse, rate = np.mean(real[k], axis=0)
        cells = [f"{width:,}", f"{mse:#.4g}", miss(100 * (kernel.mse[k] / mse - 1), "kernel")]
        if k:
            misses = 100 * (np.array([result.mse for result in widened[k - 1]]) / mse - 1)
            bounds = np.mean([result.is_bound for result in widened[k - 1]])
            cells += [f"{miss(misses.mean(), 'layer')} ({misses.std():.1f})", f"{bounds:.0%}"]
        else:
            cells += ["", ""]
        if kernel.error_rate is not None:
            cells += [f"{rate:.1%}", miss(100 * (kernel.error_rate[k] - rate), "error rate")]
            if k:
                rates = [result.error_rate for result in widened[k - 1]]
                cells.append(f"{100 * (np.mean(rates) - rate):+.1f}")
        yield cells + [""] * (8 - len(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=800)
    parser.add_argument("--layers", type=int, default=4, help="drawn at a width of n or more")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    print("| Problem | Width | Real MSE | Kernel | Layer | Bounds | Real error | Kernel | Layer |")
    print("|---" + "|--:" * 8 + "|")
    for name, inputs, y in problems(args.rows, rng):
        S = inputs - inputs.mean(axis=0)
        S /= S.std()
        for activation in ACTIVATIONS:
            for cells in table_rows(S, y, activation, args.layers, rng):
                print(f"| {name}, {activation} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
