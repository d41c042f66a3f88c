"""The softmax's held-out estimates and its choice of z, beside real folds and a test set.

python benchmarks/validation/softmax_accuracy.py [NAME ...]

It reads the .npz file RMTFAST_BANKING77, and the IDX files in the folder RMTFAST_MNIST.
"""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

import rmtfast
from rmtfast._datasets import load_dataset
from rmtfast._sample.robust_problem import make_problem

FOLDS, DRAWS = 20, 2


def banking77():
    with np.load(os.environ["RMTFAST_BANKING77"]) as data:
        classes, y = np.unique(data["y_train"], return_inverse=True)
        X, X_test = (data[name].astype(np.float32) for name in ("X_train", "X_test"))
        return X, y, X_test, np.searchsorted(classes, data["y_test"])


def mnist_features():
    data = load_dataset(next(Path(os.environ["RMTFAST_MNIST"]).glob("t10k-images*")))
    W = np.random.default_rng(0).standard_normal((784, 1024)) / 28
    X, y = np.maximum(data.X / 255 @ W, 0).astype(np.float32), data.y.astype(np.intp)
    # The file's later images are easier than its earlier ones, so the split is drawn at random.
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [8000])
    return X[train], y[train], X[test], y[test]


def imbalanced():
    """Banking77 with each class thinned, to a share that falls from 1 to 1/20."""
    X, y, X_test, y_test = banking77()
    rng = np.random.default_rng(0)
    shares = np.geomspace(1, 1 / 20, 77)[np.argsort(np.argsort(-np.bincount(y), kind="stable"))]
    train, test = (rng.random(len(labels)) < shares[labels] for labels in (y, y_test))
    train[[row for c in range(77) for row in np.flatnonzero(y == c)[:3]]] = True
    return X[train], y[train], X_test[test], y_test[test]


def shots(count):
    """So many rows of each class of Banking77."""
    X, y, X_test, y_test = banking77()
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.choice(np.flatnonzero(y == c), count, False) for c in range(77)])
    return X[rows], y[rows], X_test, y_test


def figures(scores, y):
    return -log_softmax(scores, axis=1)[np.arange(len(y)), y].mean(), np.mean(scores.argmax(1) != y)


def figures_of_folds(X, y, z, stratified):
    """The mean over several draws, since one draw moves an error rate by some 0.2 points."""
    rng, drawn = np.random.default_rng(1), []
    for _ in range(DRAWS):
        order = np.lexsort([rng.random(len(y)), y * stratified])
        folds = np.argsort(order) % FOLDS  # Groups are scored by real refits.
        path = rmtfast.robust_path(X, y, z, loss="softmax", groups=folds)
        drawn.append(figures(path.loo_scores(), y))
    return np.mean(drawn, axis=0)


def table_row(name, X, y, X_test, y_test):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        path = rmtfast.robust_path(X, y, loss="softmax")
    fine = path.best_z * np.geomspace(0.1, 10, 11)
    estimates = [
        (path.best_loss, path.best_error_rate),
        figures_of_folds(X, y, path.best_z, stratified=False),
        figures_of_folds(X, y, path.best_z, stratified=True),
        figures(path.predict(X_test), y_test),
    ]
    problem = make_problem(X, y, "softmax", fit_intercept=True, sample_weight=None)
    heads = zip(*problem.fits(fine)[:2], strict=True)
    least = min(figures(X_test @ coef + intercept, y_test)[0] for coef, intercept in heads)
    cells = [f"{loss:.4f}, {error:.2%}" for loss, error in estimates]
    notes = [str(warning.message) for warning in seen]
    return " | ".join([name, str(len(y)), *cells, f"{least:.4f}", *notes])


if __name__ == "__main__":
    cases = {case.__name__: case for case in (banking77, mnist_features, imbalanced)}
    cases |= {f"{count}_shots": partial(shots, count) for count in (4, 8, 16)}
    print(f"Data | n | ALO | {FOLDS} folds | Stratified | Test | Least test loss")
    for name in sys.argv[1:] or cases:
        print(table_row(name, *cases[name]()), flush=True)
