"""The whole job, against a peer's search alone and against its own path."""

import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegressionCV

from harness import Baseline, agree, at_its_best, fastest, real_data
from rmtfast import analyze, load_dataset, ridge_path, robust_path


def error_on(split):
    return lambda predicted: float(np.mean(predicted != split.y_test))


def whole_job(split, **options):
    analysis = analyze(split.X, split.y, **options)
    assert str(analysis)
    return analysis.head.predict(split.X_test)


def about_as_good(split, within):
    def check(ours, theirs):
        assert error_on(split)(ours) < error_on(split)(theirs) + within

    return check


@pytest.mark.headline
def test_auto_against_its_own_softmax_path(side_by_side, size, sized):
    split = real_data.banking77(size)

    def path():
        return robust_path(split.X, split.y, loss="softmax").predict(split.X_test).argmax(axis=1)

    side_by_side(
        lambda: whole_job(split),
        {"1.5 softmax paths": Baseline(path, target=1, scale=1.5, slow=True)},
        check=about_as_good(split, sized(tiny=0.05, standard=0.002)),
        data=split,
        test_loss=error_on(split),
        slow=True,
    )


@pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)
def test_auto_on_banking77(side_by_side, size, sized):
    split = real_data.banking77(size).first(sized(tiny=300, standard=10_003))

    def theirs(solver, n_jobs):
        search = LogisticRegressionCV(Cs=sized(tiny=3, standard=10), solver=solver, n_jobs=n_jobs)
        return search.fit(split.X, split.y).predict(split.X_test)

    side_by_side(
        lambda: whole_job(split),
        {"LogisticRegressionCV": fastest(at_its_best(theirs, ["lbfgs"]), target=4, slow=True)},
        check=about_as_good(split, sized(tiny=0.05, standard=0.01)),
        data=split,
        test_loss=error_on(split),
        slow=True,
    )


def test_text_from_a_file(side_by_side, size):
    """Banking77's questions as text: at most 11.5% on the test file, claimed within 1.5 points."""
    if size == "tiny" or not (folder := os.environ.get("RMTFAST_TEXT")):
        pytest.skip("needs Banking77's CSV files in RMTFAST_TEXT, and the standard size")

    def ours():
        data = load_dataset(Path(folder, "banking77_train.csv"), target="category")
        new = load_dataset(Path(folder, "banking77_test.csv"), encoding=data.encoding)
        analysis = analyze(data, test=(new.X, new.y))
        assert analysis.test.error <= 0.115 and abs(analysis.test.error - analysis.error) <= 0.015
        return analysis.test.error

    side_by_side(ours, {}, test_loss=float, n=10_003, slow=True)


def test_the_network_with_ten_times_the_rows(side_by_side, sized):
    """Both sizes have more rows than the layer has units, from where its cost is linear."""
    rng, n = np.random.default_rng(0), sized(tiny=50, standard=5000)
    X = rng.standard_normal((10 * n, 10))
    y = X[:, 0] * X[:, 1] + rng.standard_normal(10 * n)

    def job(rows):
        return analyze(X[:rows], y[:rows]).heads["network"].error

    side_by_side(
        lambda: job(10 * n),
        {"ten of a tenth": Baseline(lambda: job(n), target=1, scale=10, slow=True)},
        check=agree(rtol=sized(tiny=1, standard=0.1)),
        n=10 * n,
        p=10,
        slow=True,
    )


def against_the_path(side_by_side, X, y):
    def path():
        return ridge_path(X, y, classify=True).best_mse

    side_by_side(
        lambda: analyze(X, y, loss="squared").loo_mse,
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
