"""The iterative solver of the convex heads, against the direct one and against refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

from oracles import softmax
from rmtfast import AccuracyWarning, ConvergenceError, losses, robust_path
from rmtfast._sample.robust_problem import make_problem
from rmtfast.estimators import LogisticRegressionCV


def words(n, p, k, seed=0):
    """Unit rows of a dozen words, by Zipf's law, of which a third are their class's own."""
    rng = np.random.default_rng(seed)
    y = rng.integers(k, size=n)
    ranks = (p ** rng.random((n, 12))).astype(int)
    columns = np.where(rng.random((n, 12)) < 0.33, (ranks * k + y[:, None]) % p, ranks)
    X = sparse.csr_array((np.ones(12 * n), (np.repeat(np.arange(n), 12), columns.ravel())), (n, p))
    return sparse.csr_array(X / sparse.linalg.norm(X, axis=1)[:, None]), y


def features(n, p, k, seed=0):
    """Dense, far from the origin, and strongly correlated."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    y = rng.integers(k, size=n)
    hidden = 0.5 * fixed.standard_normal((k, 30))[y] + rng.standard_normal((n, 30))
    return np.maximum(hidden @ fixed.standard_normal((30, p)) / 5 + 0.5, 0) + 100, y


def whole(path):
    return np.vstack([path.coef().reshape(len(path.coef()), -1), np.ravel(path.intercept())])


def both(X, y, z=None, **options):
    return [robust_path(X, y, z, method=method, **options) for method in ("iterative", "direct")]


@pytest.mark.parametrize("make", [words, features])
@pytest.mark.parametrize("loss", ["softmax", "logistic", "squared_hinge", "exponential", "huber"])
def test_coefficients_are_the_direct_solvers(make, loss):
    X, y = make(*((700, 2500) if make is words else (1200, 100)), 5)
    if loss == "huber":
        y, loss = y + np.random.default_rng(1).standard_t(2, len(y)), losses.Huber(0.7)
    ours, direct = both(X, y, 3e-4, loss=loss, mixed_precision=make is words)
    assert (ours.method, direct.method) == ("iterative", "direct") and ours.refitted
    assert_allclose(ours.coef(), direct.coef(), atol=1e-6 * abs(direct.coef()).max())
    assert_allclose(ours.predict(X), direct.predict(X), atol=1e-5)
    assert ours.train_loss == pytest.approx(direct.train_loss, rel=1e-6)


@pytest.mark.parametrize("make", [words, features])
def test_the_path_tells_what_the_direct_one_does(make):
    shape = (3000, 300 if make is words else 60, 5)
    (X, y), (X_test, y_test) = make(*shape), make(*shape, seed=1)
    ours, direct = both(X.astype(np.float32), y, loss="softmax")
    assert ours.best_loss == pytest.approx(direct.best_loss, rel=0.015)
    assert ours.best_error_rate == pytest.approx(direct.best_error_rate, abs=0.005)
    assert ours.best_loss == pytest.approx(softmax.losses(ours.loo_scores(), y).mean(), rel=1e-5)
    assert ours.best_loss <= ours.loo_loss.min() < 1.05 * ours.best_loss
    grid = direct.z[abs(np.log(direct.z / direct.best_z)) < 2]
    least = min(softmax.losses(direct.predict(X_test, z), y_test).mean() for z in grid)
    assert softmax.losses(ours.predict(X_test), y_test).mean() < 1.01 * least


def test_rough_refits_are_near_exact_ones():
    X, y = words(1500, 4000, 6)
    groups, z = np.arange(1500) % 10, 1e-4
    path = robust_path(X, y, z, loss="softmax", groups=groups, method="iterative")
    exact = np.empty((1500, 6))
    for group in range(10):
        kept = groups != group
        options = {"loss": "softmax", "method": "iterative", "groups": groups[kept] % 2}
        exact[~kept] = robust_path(X[kept], y[kept], z / kept.mean(), **options).predict(X[~kept])
    assert path.best_loss == pytest.approx(softmax.losses(exact, y).mean(), rel=0.01)
    assert np.mean(path.loo_scores().argmax(axis=1) == exact.argmax(axis=1)) > 0.98


def test_auto_goes_by_cost_and_reaches_the_estimator():
    X, y = words(4000, 60_000, 4)
    path = robust_path(X, y, loss="softmax")
    assert path.method == "iterative"
    assert robust_path(X[:200], y[:200], 1e-3, loss="softmax").method == "direct"
    assert_allclose(LogisticRegressionCV().fit(X, y).coef_.T, path.coef(), atol=1e-4)
    with pytest.raises(ValueError, match="method must be"):
        robust_path(X, y, method="cg")


def test_any_number_of_threads_gives_one_result():
    X, y = words(3000, 9000, 9)
    paths = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            paths.append(robust_path(X.astype(np.float32), y, 1e-4, loss="softmax"))
    assert paths[0].method == "iterative"
    assert_array_equal(paths[0].coef(), paths[1].coef())
    assert_array_equal(paths[0].loo_scores(), paths[1].loo_scores())


@pytest.mark.parametrize("shape", [(3000, 40), (150, 600)], ids=["covariance", "diagonal"])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_badly_scaled_columns_are_solved(rng, shape, scale):
    X = rng.standard_normal(shape)
    y = X[:, :8].sum(axis=1) + rng.standard_normal(len(X)) > 0
    X[:, :4] *= [1e2, 1e4, 1e5, 1e-3]
    X[:, 4] += X[:, 1]  # What it adds is hidden from a diagonal.
    ours, direct = both(scale * X, y, 1e-2 * scale**2)
    assert_allclose(ours.predict(scale * X), direct.predict(scale * X), atol=1e-4)


@pytest.mark.parametrize("make", [words, features])
def test_huber_with_wild_targets_far_from_zero(rng, make):
    X, _ = make(1500, 150, 3)
    y = X @ rng.standard_normal(150)
    y = 1e6 + y / y.std() + 0.1 * rng.standard_normal(1500)
    y[:30] += 1e9 * rng.random(30)
    ours, direct = both(X, y, 1e-6, loss="huber")
    assert ours.loss.threshold == pytest.approx(direct.loss.threshold, rel=0.15)
    ours, direct = both(X, y, 1e-6, loss=losses.Huber(0.02))
    assert_allclose(ours.predict(X), direct.predict(X), rtol=0, atol=1e-4)


def test_a_custom_loss_serves():
    X, y = words(300, 500, 3)
    cosh = losses.Custom(
        lambda y, s: np.cosh(s - y), lambda y, s: np.sinh(s - y), lambda y, s: np.cosh(s - y)
    )
    assert_allclose(*map(whole, both(X, y, 1e-3, loss=cosh)), atol=1e-6)


def test_a_fit_that_stops_short_says_so():
    X, y = words(700, 2500, 5)
    options = {"loss": "softmax", "method": "iterative", "max_iterations": 1}
    with pytest.raises(ConvergenceError, match="iterative solver did not converge"):
        robust_path(X, y, 1e-5, **options)
    with pytest.warns(AccuracyWarning) as caught:
        assert robust_path(X, y, 1e-5, strict=False, **options).doubtful
    assert "not_converged" in [warning.message.code for warning in caught]


def test_auto_hands_a_solve_that_fails_to_the_direct_solver(rng):
    """Pairs of nearly equal columns, on scales far apart, defeat a diagonal."""
    X, y = words(2000, 6000, 2)
    large = sparse.random_array((2000, 300), density=0.01, rng=rng) * np.geomspace(1, 1e3, 300)
    X, z = sparse.hstack([X, large, large + X[:, :300]], format="csr"), np.array([1e-2])
    options = {"fit_intercept": True, "sample_weight": None, "max_iterations": 14}
    with pytest.raises(ConvergenceError):
        make_problem(X, y, "logistic", method="iterative", **options).fits(z)
    problem = make_problem(X, y, "logistic", **options)
    assert problem.core.method == "iterative"
    fits = problem.core.fits(z, np.empty(0))
    assert fits.report.converged and problem.core.method == "direct"
    coef, intercept = np.split(fits.coefficients[0][:, 0], [-1])
    assert_allclose(X.T @ (expit(X @ coef + intercept) - y) / len(y), -2 * z * coef, atol=1e-7)


@pytest.mark.filterwarnings("ignore:the best z")
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_packed_columns_have_the_fits_of_the_given_ones(rng, fit_intercept):
    """Words of one row, empty columns, repeated entries, a full column, and a free one."""
    X, y = words(150, 1000, 3)
    X = sparse.hstack([X, 50 + rng.random((150, 1))], format="csr")
    halves = np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr
    factors = np.r_[rng.uniform(0.5, 2, 1000), 0]
    options = {"loss": "softmax", "fit_intercept": fit_intercept, "penalty_factors": factors}
    z, repeated = [1e-3, 1e-4], sparse.csr_array(halves, X.shape)
    direct = robust_path(X, y, z, method="direct", **options)
    for given in X, repeated:
        ours = robust_path(given, y, z, method="iterative", **options)
        assert_allclose(ours.coef(z), direct.coef(z), atol=1e-6 * abs(direct.coef()).max())
        assert_allclose(ours.predict(X, 1e-3), direct.predict(X, 1e-3), atol=1e-5)


def test_refits_show_progress_and_can_be_cancelled():
    def listen(stage, done, total):
        stages.append(stage)
        if stage == "Refitting folds" and done > 2:
            raise KeyboardInterrupt

    stages = []
    with pytest.raises(KeyboardInterrupt):
        robust_path(*words(700, 2500, 5), loss="softmax", method="iterative", progress=listen)
    assert list(dict.fromkeys(stages)) == ["Trying regularisers", "Refitting folds"]
