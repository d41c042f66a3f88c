"""The whole job, against a peer's search alone and against its own path."""

import os

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegressionCV

from harness import Baseline, agree
from rmtfast import analyze, ridge_path


@pytest.fixture(scope="module")
def intents(size):
    """(X, y, X_test, y_test): Banking77's embeddings, or at tiny size some digits."""
    if size == "tiny":
        X, y = load_digits(return_X_y=True)
        return X[:1200:3] / 16, y[:1200:3], X[1::3] / 16, y[1::3]
    if not (path := os.environ.get("RMTFAST_BANKING77")):
        pytest.skip("set RMTFAST_BANKING77 to the .npz of Banking77's embeddings")
    with np.load(path) as arrays:
        X, X_test = (arrays[name].astype(np.float32) for name in ("X_train", "X_test"))
        return X, arrays["y_train"], X_test, arrays["y_test"]


@pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)
def test_auto_on_banking77(side_by_side, intents, sized):
    X, y, X_test, y_test = intents

    def ours():
        analysis = analyze(X, y, loss="auto")
        assert str(analysis)
        return np.mean(analysis.head.predict(X_test) != y_test)

    def theirs():
        return np.mean(LogisticRegressionCV().fit(X, y).predict(X_test) != y_test)

    side_by_side(
        ours,
        {"LogisticRegressionCV": Baseline(theirs, target=4, slow=True)},
        check=agree(rtol=0, atol=sized(tiny=0.05, standard=0.01)),
        n=len(X),
        p=X.shape[1],
        slow=True,
    )


def against_the_path(side_by_side, X, y):
    def path():
        return ridge_path(X, y, classify=True, fit_intercept=True).best_mse

    side_by_side(
        lambda: analyze(X, y).loo_mse,
        {"two of ridge_path": Baseline(path, target=1, scale=2, slow=True)},
        check=agree(rtol=1e-5),
        n=len(X),
        p=X.shape[1],
        slow=True,
    )


def ten_classes(X, rng):
    rng.standard_normal(out=X)
    return np.clip(X[:, :5].sum(axis=1) + rng.standard_normal(len(X)) + 5, 0, 9).astype(int)


def test_analyze_in_memory(side_by_side, sized):
    X = np.empty(sized(tiny=(300, 20), standard=(8192, 2048)))
    against_the_path(side_by_side, X, ten_classes(X, np.random.default_rng(0)))


def test_analyze_on_a_memory_map(side_by_side, sized, tmp_path):
    """At the standard size the file takes 3.2 GB."""
    shape = sized(tiny=(2000, 8), standard=(10**6, 400))
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float64, shape)
    try:
        y = ten_classes(X, np.random.default_rng(0))
        X.flush()
        against_the_path(side_by_side, np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    finally:
        (tmp_path / "X.npy").unlink()
