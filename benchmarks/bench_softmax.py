import importlib.util
import os
from functools import partial

import numpy as np
import pytest
from rmtfast._sample.robust_fits import fit_without_leave_one_out

from baselines import softmax as peers
from harness import Baseline, fastest
from rmtfast import robust_path
from rmtfast._sample.robust_problem import make_problem

SOLVERS = ("newton-cg", "lbfgs")
C = 100


def embeddings(n, p, k, noise=2.0):
    """Unit-length rows in k classes that come in related families, with a falling spectrum."""
    rng, y = np.random.default_rng(0), np.arange(n) % k
    means = rng.standard_normal((k // 4 + 1, p))[np.arange(k) // 4]
    means += 0.7 * rng.standard_normal((k, p))
    X = means.astype(np.float32)[y] + noise * rng.standard_normal((n, p), dtype=np.float32)
    X /= np.sqrt(np.arange(10, p + 10, dtype=np.float32))
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


@pytest.fixture(scope="module")
def intents(size, sized):
    """X, y, X_test, y_test of Banking77, or of a stand-in of its shape."""
    if size != "tiny" and (file := os.environ.get("RMTFAST_BANKING77")):
        with np.load(file) as data:
            classes, y = np.unique(data["y_train"], return_inverse=True)
            X, X_test = (data[name].astype(np.float32) for name in ("X_train", "X_test"))
            return X, y, X_test, np.searchsorted(classes, data["y_test"])
    n, p, k = sized(tiny=(300, 12, 5), standard=(10_003, 384, 77))
    X, y = embeddings(n + n // 3, p, k)
    return X[:n], y[:n], X[n:], y[n:]


def softmax_path(X, y, z=None):
    return robust_path(X, y, z, loss="softmax", fit_intercept=True)


def tuned_beside_cross_validation(side_by_side, data, Cs, target):
    X, y, X_test, y_test = data

    def ours():
        path = softmax_path(X, y)
        return path.coef(), path.intercept(), path.loo_probabilities()

    def same_test_loss(ours, theirs):
        loss = partial(peers.log_loss, X_test, y_test)
        assert loss(*ours[:2]) == pytest.approx(loss(*theirs), rel=0.05)

    solvers = {solver: partial(peers.cross_validated, X, y, Cs, solver) for solver in SOLVERS}
    side_by_side(
        ours,
        {"LogisticRegressionCV": fastest(solvers, target=target, slow=True)},
        check=same_test_loss,
        n=len(X),
        p=X.shape[1],
    )


def test_softmax_on_embeddings(side_by_side, intents):
    tuned_beside_cross_validation(side_by_side, intents, np.geomspace(0.1, 3000, 10), target=12)


def test_softmax_on_relu_features(side_by_side, mnist, sized):
    (images, y), (n, p) = mnist, sized(tiny=(300, 12), standard=(8000, 1024))
    W = np.random.default_rng(0).standard_normal((images.shape[1], p)) / np.sqrt(images.shape[1])
    X = np.maximum(images @ W, 0).astype(np.float32)
    data = X[:n], y[:n], X[n:], y[n:]
    tuned_beside_cross_validation(side_by_side, data, np.geomspace(0.01, 300, 10), target=15)


@pytest.fixture(scope="module")
def one_fit(intents):
    """z, and each peer at the loosest tolerance that brings it within 1e-6 of our objective."""
    X, y = intents[:2]
    z = 1 / (2 * len(X) * C)
    path = softmax_path(X, y, z)
    least = peers.objective(X, y, z, path.coef(), path.intercept())

    def is_good(fit):
        return peers.objective(X, y, z, *fit) <= least * (1 + 1e-6)

    fits = {solver: partial(peers.by_scikit_learn, X, y, z, solver=solver) for solver in SOLVERS}
    # In float32 L-BFGS can stop short at any tolerance.
    fits["lbfgs in float64"] = partial(
        peers.by_scikit_learn, X.astype(np.float64), y, z, solver="lbfgs"
    )
    if importlib.util.find_spec("cyanure"):
        fits["cyanure"] = partial(peers.by_cyanure, X, y, z)
    return z, is_good, peers.at_loosest_tolerances(fits, is_good)


@pytest.mark.parametrize("with_alo", [False, True], ids=["fit", "fit and ALO"])
def test_softmax_at_one_C(side_by_side, intents, one_fit, with_alo):
    (X, y), (z, is_good, solvers) = intents[:2], one_fit

    def ours():
        if with_alo:
            path = softmax_path(X, y, z)
            return path.coef(), path.intercept()
        problem = make_problem(X, y, "softmax", fit_intercept=True, sample_weight=None)
        coef, intercept, *_ = fit_without_leave_one_out(problem, z)
        return coef[0], intercept[0]

    side_by_side(
        ours,
        {"one fit": fastest(solvers, target=None if with_alo else 2, slow=True)},
        check=lambda ours, theirs: is_good(ours) and is_good(theirs),
        n=len(X),
        p=X.shape[1],
    )


@pytest.mark.full
def test_a_thousand_classes_from_a_memory_map(side_by_side, tmp_path):
    """One z, with its held-out scores. The peak memory should be under 4 GB."""
    n, p, k, z = 100_000, 512, 1000, 1e-6
    X, y = embeddings(n, p, k)
    np.save(tmp_path / "X.npy", X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")

    def error_rate(rows):
        return softmax_path(X[:rows], y[:rows], z * n / rows).best_error_rate

    side_by_side(
        partial(error_rate, n),
        {"a tenth of the rows": Baseline(partial(error_rate, n // 10), 1, slow=True, scale=10)},
        check=lambda all_rows, a_tenth: all_rows <= a_tenth,
        n=n,
        p=p,
        slow=True,
    )
