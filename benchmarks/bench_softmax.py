import importlib.util
from functools import partial

import numpy as np
import pytest

from baselines import softmax as peers
from harness import Baseline, at_its_best, fastest, on_threads, real_data
from rmtfast import robust_path
from rmtfast._sample.robust_problem import make_problem

SOLVERS = ("newton-cg", "lbfgs")
C = 100
EMBEDDING_CS = np.geomspace(0.1, 3000, 10)


def embeddings(n, p, k, noise=2.0):
    """Unit-length rows in k classes that come in related families, with a falling spectrum."""
    rng, y = np.random.default_rng(0), np.arange(n) % k
    means = rng.standard_normal((k // 4 + 1, p))[np.arange(k) // 4]
    means += 0.7 * rng.standard_normal((k, p))
    X = means.astype(np.float32)[y] + noise * rng.standard_normal((n, p), dtype=np.float32)
    X /= np.sqrt(np.arange(10, p + 10, dtype=np.float32))
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


@pytest.fixture(scope="module")
def intents(size):
    return real_data.banking77(size)


def softmax_path(X, y, z=None):
    return robust_path(X, y, z, loss="softmax")


def tuned(data):
    path = softmax_path(data.X, data.y)
    path.loo_probabilities()
    return path.coef(), path.intercept()


def beside_cross_validation(side_by_side, data, ours, contenders, target):
    def test_loss(head):
        return peers.log_loss(data.X_test, data.y_test, *head)

    side_by_side(
        ours,
        {"LogisticRegressionCV": fastest(contenders, target=target, slow=True)},
        check=lambda ours, theirs: test_loss(ours) <= 1.05 * test_loss(theirs),
        data=data,
        test_loss=test_loss,
    )


@pytest.mark.headline
def test_softmax_on_embeddings(side_by_side, intents):
    fit = partial(peers.cross_validated, intents.X, intents.y, EMBEDDING_CS)
    contenders = at_its_best(fit, SOLVERS)
    beside_cross_validation(side_by_side, intents, partial(tuned, intents), contenders, target=10)


@pytest.mark.headline
def test_softmax_on_eight_rows_a_class(side_by_side, intents):
    """On one thread each, with four folds."""
    data = intents.few_shot(8)
    fit = partial(peers.cross_validated, data.X, data.y, EMBEDDING_CS, folds=4)
    contenders = {solver: on_threads(1, partial(fit, solver=solver)) for solver in SOLVERS}
    ours = on_threads(1, partial(tuned, data))
    beside_cross_validation(side_by_side, data, ours, contenders, target=2)


def test_softmax_on_relu_features(side_by_side, size):
    data = real_data.mnist(size).astype(np.float32).relu_features(12 if size == "tiny" else 1024)
    fit = partial(peers.cross_validated, data.X, data.y, np.geomspace(0.01, 300, 10))
    contenders = at_its_best(fit, SOLVERS)
    beside_cross_validation(side_by_side, data, partial(tuned, data), contenders, target=10)


@pytest.fixture(scope="module")
def one_fit(intents):
    """z, and each peer at the loosest tolerance that brings it within 1e-6 of our objective."""
    X, y = intents.X, intents.y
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
    X, y, (z, is_good, solvers) = intents.X, intents.y, one_fit

    def ours():
        if with_alo:
            path = softmax_path(X, y, z)
            return path.coef(), path.intercept()
        problem = make_problem(X, y, "softmax", fit_intercept=True, sample_weight=None)
        coef, intercept, _ = problem.fits(np.array([z]))
        return coef[0], intercept[0]

    side_by_side(
        ours,
        {"one fit": fastest(solvers, target=None if with_alo else 2, slow=True)},
        check=lambda ours, theirs: is_good(ours) and is_good(theirs),
        data=intents,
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
