"""Forecasts in width against real layers, each at its best z by exact leave-one-out.

python benchmarks/validation/forecast_width.py [--rows N] [--error E] [--pilots N] [--seed N]

docs/methods/width.md sums up its tables. RMTFAST_MNIST names a folder of IDX files; without
it, the images are scikit-learn's digits.
"""

import argparse
import os
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.datasets import load_digits, make_friedman1

import rmtfast

NARROWER = [30, 60, 120]
ACTIVATIONS = ("relu", "erf", "cos")
BIAS = 0.5
# Widths, as multiples of the number of rows. A layer of each but the last also serves as a pilot.
FACTORS = np.array([1 / 15, 1 / 4, 1, 4])
ALLOWED = {"kernel": 2, "error rate": 1.5, "layer": 3}
LEAST_LAYERS = 12
KERNEL_COLUMNS = ["Width", "Layers", "Real MSE", "Spread", "Miss", "Real error", "Miss"]
LAYER_COLUMNS = ["Widths", "Bounds", "Miss", "Spread", "Own luck", "Error miss"]
UNMARKED_COLUMNS = ["Forecasts that are no bounds", "Miss", "Standard error", "Spread"]


@dataclass
class Layers:
    """Real layers of one width, and what the first few forecast for the next width."""

    width: int
    mse: np.ndarray
    error_rate: np.ndarray
    forecasts: list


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


def spread(values):
    return np.std(values, ddof=1) / np.mean(values)


def draw_layers(S, y, activation, width, wider, args, rng):
    """As many as give their mean MSE the standard error that was asked for."""
    labelled = y.dtype.kind in "iu"
    mse, rates, forecasts = [], [], []
    least = max(LEAST_LAYERS, args.pilots if wider else 0)
    while len(mse) < least or spread(mse) / np.sqrt(len(mse)) > args.error:
        X = rmtfast.RandomFeatures(width, activation, random_state=rng, bias=BIAS).fit_transform(S)
        path = rmtfast.ridge_path(X, y, classify=labelled, fit_intercept=True)
        mse.append(path.best_mse)
        rates.append(path.best_error_rate if labelled else np.nan)
        if wider and len(forecasts) < args.pilots:
            forecasts.append(rmtfast.forecast_width(X, y, wider, fit_intercept=True))
    return Layers(width, np.array(mse), np.array(rates), forecasts)


def miss(share, kind):
    text = f"{100 * share:+.1f}"
    return text if abs(100 * share) <= ALLOWED[kind] else f"**{text}**"


def kernel_cells(real, mse, rate):
    cells = [f"{real.width:,}", f"{len(real.mse)}", f"{real.mse.mean():#.4g}"]
    cells += [f"{100 * spread(real.mse):.1f}", miss(mse / real.mse.mean() - 1, "kernel")]
    if rate is None:
        return [*cells, "", ""]
    real_rate = real.error_rate.mean()
    return [*cells, f"{real_rate:.1%}", miss(rate - real_rate, "error rate")]


def layer_misses(pilots, real):
    misses = np.array([result.mse for result in pilots.forecasts]) / real.mse.mean() - 1
    return misses, np.array([result.is_bound for result in pilots.forecasts])


def unmarked_cells(misses):
    deviation = 100 * np.std(misses, ddof=1)
    cells = [f"{len(misses)}", miss(np.mean(misses), "layer")]
    return [*cells, f"{deviation / np.sqrt(len(misses)):.1f}", f"{deviation:.1f}"]


def layer_cells(pilots, real):
    misses, is_bound = layer_misses(pilots, real)
    bounds = is_bound.mean()
    luck = np.corrcoef(misses, pilots.mse[: len(misses)])[0, 1]
    cells = [f"{pilots.width:,} → {real.width:,}", f"{bounds:.0%}", miss(misses.mean(), "layer")]
    cells += [f"{100 * misses.std(ddof=1):.1f}", f"{luck:.2f}"]
    if pilots.forecasts[0].error_rate is None:
        return [*cells, ""]
    rate = np.mean([result.error_rate for result in pilots.forecasts])
    return [*cells, f"{100 * (rate - real.error_rate.mean()):+.1f}"]


def narrower_cells(S, y, activation, rng, pilot_width=240, pilots=16, shuffles=4):
    """The mean miss at each narrower width, against random sets of the pilots' columns."""
    options, forecasts, real = {"fit_intercept": True}, [], []
    fit = partial(rmtfast.ridge_path, Y=y, classify=y.dtype.kind in "iu", **options)
    for _ in range(pilots):
        layer = rmtfast.RandomFeatures(pilot_width, activation, random_state=rng, bias=BIAS)
        X = layer.fit_transform(S)
        forecasts.append(rmtfast.forecast_width(X, y, NARROWER, **options))
        for _ in range(shuffles):
            parts = (np.hsplit(rng.permutation(X, axis=1), pilot_width // w) for w in NARROWER)
            real.append([np.mean([fit(part).best_mse for part in split]) for split in parts])
    misses = np.mean([result.mse for result in forecasts], axis=0) / np.mean(real, axis=0) - 1
    bounds = np.mean([result.is_bound for result in forecasts], axis=0)
    return [f"{miss(m, 'layer')} ({b:.0%})" for m, b in zip(misses, bounds, strict=True)]


def print_table(columns, rows):
    if not rows:
        return
    print(f"| Problem | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for cells in rows:
        print(f"| {' | '.join(cells)} |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=800)
    parser.add_argument("--error", type=float, default=0.007, help="of each real mean, relative")
    parser.add_argument("--pilots", type=int, default=32, help="of each width; 0 for none")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--narrower", action="store_true", help="only forecasts for fewer units")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    widths = (args.rows * FACTORS).round().astype(int)
    from_kernel, from_layer, unmarked, narrower = [], [], [], []
    for name, inputs, y in list(problems(args.rows, rng)):
        S = inputs - inputs.mean(axis=0)
        S /= S.std()
        for activation in ACTIVATIONS:
            problem, law = f"{name}, {activation}", rmtfast.RandomFeatures(1, activation, bias=BIAS)
            if args.narrower:
                narrower.append([problem, *narrower_cells(S, y, activation, rng)])
                continue
            kernel = rmtfast.forecast_width(S, y, widths, layer=law, fit_intercept=True)
            real = [
                draw_layers(S, y, activation, width, wider, args, rng)
                for width, wider in zip(widths, [*widths[1:], None], strict=True)
            ]
            kept = []
            for k, layers in enumerate(real):
                rate = None if kernel.error_rate is None else kernel.error_rate[k]
                from_kernel.append([problem, *kernel_cells(layers, kernel.mse[k], rate)])
                if k and args.pilots:
                    from_layer.append([problem, *layer_cells(real[k - 1], layers)])
                    misses, is_bound = layer_misses(real[k - 1], layers)
                    kept.extend(misses[~is_bound])
            if len(kept) > 1:
                unmarked.append([problem, *unmarked_cells(kept)])
    print_table(KERNEL_COLUMNS, from_kernel)
    print_table(LAYER_COLUMNS, from_layer)
    print_table(UNMARKED_COLUMNS, unmarked)
    print_table([f"240 → {width}" for width in NARROWER], narrower)


if __name__ == "__main__":
    main()
