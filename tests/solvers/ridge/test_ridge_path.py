import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from oracles.ridge import held_out_scores, mse, refit
from rmtfast import ridge_path
from rmtfast._sample.ridge_model import RidgeModel

SHAPES = [(40, 12), (21, 20), (20, 20), (15, 40), (2, 1), (9, 1)]
GRID = np.array([1.0, 1e-3, 30.0, 1e-3, 0.05])


def problem(rng, n, p, d=3, noise=0.5):
    X = rng.standard_normal((n, p)) + 0.3
    return X, X @ rng.standard_normal((p, d)) / np.sqrt(p) + noise * rng.standard_normal((n, d)) + 1


@pytest.mark.simd
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_everything_equals_refits(rng, shape, intercept, weighted):
    X, Y = problem(rng, *shape)
    n = len(X)
    w = rng.uniform(0.2, 5, n) if weighted else np.ones(n)
    path = ridge_path(X, Y, GRID, fit_intercept=intercept, sample_weight=w if weighted else None)
    assert_allclose(path.z, GRID, rtol=0)
    for k, z in enumerate(GRID):
        scores = held_out_scores(X, Y, z, intercept, w)
        coef, offset = refit(X, Y, z * w.sum(), intercept, w)
        smoother, constant = refit(X, np.eye(n), z * w.sum(), intercept, w)
        h = np.diag(X @ smoother + constant)
        train = mse(Y, X @ coef + offset, w)
        assert_allclose(path.loo_scores(z), scores, atol=1e-10, rtol=0)
        assert_allclose(path.leverages(z), h, atol=1e-11, rtol=0)
        assert_allclose(path.coef(z), coef, atol=1e-10, rtol=0)
        assert_allclose(path.intercept(z), offset, atol=1e-10, rtol=0)
        assert_allclose(path.loo_mse[k], mse(Y, scores, w), rtol=1e-10)
        assert_allclose(path.loo_mse_by_output[k], w @ (Y - scores) ** 2 / w.sum(), rtol=1e-10)
        assert_allclose(path.train_mse[k], train, rtol=1e-9)
        assert_allclose(path.dof[k], h.sum(), rtol=1e-10)
        assert_allclose(path.gcv[k], train / (1 - h.mean()) ** 2, rtol=1e-9)


@pytest.mark.simd
@pytest.mark.parametrize(("n", "p"), [(9000, 70), (700, 300), (300, 9000)])
@pytest.mark.parametrize("order", "CF")
def test_many_panels_and_a_long_grid(rng, n, p, order):
    X, Y = problem(rng, n, p, d=2)
    X = np.asarray(X * np.geomspace(1, 0.05, p) + np.linspace(0, 3, n)[:, None], order=order)
    z = np.geomspace(1e-4, 1e4, 150)
    path = ridge_path(X, Y, z, fit_intercept=True)
    U, s, _ = np.linalg.svd(X - X.mean(0), full_matrices=False)
    for k in range(0, 150, 13):
        shrink = s**2 / (s**2 + n * z[k])
        residuals = Y - Y.mean(0) - U @ (shrink[:, None] * (U.T @ (Y - Y.mean(0))))
        slack = 1 - 1 / n - U**2 @ shrink
        assert_allclose(path.loo_mse[k], ((residuals.T / slack) ** 2).sum() / n, rtol=1e-8)


@pytest.mark.parametrize(
    ("n", "p", "count"), [(40, 8, 12), (24, 50, 4), (30, 25, 2), (900, 6, 3), (300, 5, 150)]
)
@pytest.mark.parametrize("intercept", [False, True])
def test_groups_equal_refits(rng, n, p, count, intercept):
    X, Y = problem(rng, n, p)
    w, groups = rng.uniform(0.2, 5, n), rng.integers(count, size=n).astype(str)
    path = ridge_path(X, Y, GRID, fit_intercept=intercept, sample_weight=w, groups=groups)
    for k, z in enumerate(GRID[:3]):
        scores = held_out_scores(X, Y, z, intercept, w, groups)
        assert_allclose(path.loo_scores(z), scores, atol=1e-9, rtol=0)
        assert_allclose(path.loo_mse[k], mse(Y, scores, w), rtol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(60, 10), (30, 25), (20, 50)])
@pytest.mark.parametrize("intercept", [False, True])
def test_downdates_and_smoother_equal_refits(rng, n, p, intercept):
    X, Y = problem(rng, n, p)
    w = rng.uniform(0.2, 5, n)
    w[3] = 0
    model = RidgeModel(X, Y, fit_intercept=intercept, sample_weight=w)
    rest = model.without(np.array([7, 1, 3, 12, 15, 16, 18]))
    coef, offset = refit(X, Y, 0.1 * rest.total_weight, intercept, rest.weights)
    assert_allclose(rest.fit(0.1)[0], coef, atol=1e-11)
    assert_allclose(rest.fit(0.1)[1], offset, atol=1e-11)
    new = rng.standard_normal((4, p))
    assert_allclose(rest.smoother(new, 0.1) @ Y, new @ coef + offset, atol=1e-11)


def test_shapes_follow_z_and_y(rng):
    X, Y = problem(rng, 30, 5)
    path = ridge_path(X, Y[:, 0], 0.1, fit_intercept=True)
    assert np.shape(path.z) == np.shape(path.loo_mse) == np.shape(path.intercept(1.0)) == ()
    assert path.best_z == 0.1 and path.best_z_at_edge is None
    assert path.coef(1.0).shape == (5,) and path.loo_scores([1, 2]).shape == (2, 30)
    path = ridge_path(X, Y, [0.1])
    assert path.loo_mse.shape == (1,) and path.intercept([1, 2]).shape == (2, 3)
    assert_allclose(path.coef([1, 2])[1], path.coef(2), rtol=1e-12)
    assert_allclose(path.loo_scores([2, 1, 3])[0], path.loo_scores(2), rtol=1e-12)


@pytest.mark.parametrize("grid", [None, [1e-4, 1e-2, 1, 1e3]])
@pytest.mark.parametrize("shape", [(80, 30), (60, 70)])
def test_best_z_is_the_curves_minimum(rng, grid, shape):
    X, Y = problem(rng, *shape, noise=0.8)
    path = ridge_path(X, Y, grid, fit_intercept=True)
    exact = minimize_scalar(
        lambda t: mse(Y, path.loo_scores(np.exp(t))), bounds=(-6, 4), options={"xatol": 1e-8}
    )
    assert_allclose(path.best_z, np.exp(exact.x), rtol=1e-4)
    assert_allclose(path.best_mse, exact.fun, rtol=1e-7)
    assert path.best_z_at_edge is None


@pytest.mark.parametrize(("grid", "edge"), [([1e3, 1e2, 1e4], "lower"), ([1e-6, 1e-5], "upper")])
def test_a_minimum_beyond_the_grid_is_reported(rng, grid, edge):
    path = ridge_path(*problem(rng, 80, 30), grid)
    assert path.best_z_at_edge == edge and path.best_z in grid
    assert f"{edge} end" in repr(path)


@pytest.mark.parametrize("spread", [1, 1e4, 1e7])
@pytest.mark.parametrize("noise", [1e-3, 1.0])
def test_the_default_grid_finds_minima_at_any_scale(rng, spread, noise):
    X, Y = problem(rng, 200, 20, noise=noise)
    X[:, 0] *= spread
    path = ridge_path(X, Y, fit_intercept=True)
    wide = ridge_path(X, Y, np.geomspace(1e-9, 1e3, 13), fit_intercept=True)
    assert path.best_z_at_edge is None
    assert path.best_mse <= wide.best_mse * 1.001


def test_the_default_grid_copes_with_no_signal_and_no_noise(rng):
    X, Y = problem(rng, 100, 10, noise=0)
    assert ridge_path(X, Y, fit_intercept=True).best_mse < 1e-10
    y = rng.standard_normal(100)
    assert ridge_path(X, y, fit_intercept=True).best_mse <= y.var() * (100 / 99) ** 2 * 1.0001
    assert_allclose(ridge_path(0 * X, y, fit_intercept=False).loo_mse, (y**2).mean())
    assert ridge_path(X, 0 * y).best_mse == 0


def test_the_result_is_immutable_and_pickles(rng):
    X, Y = problem(rng, 30, 5)
    path = ridge_path(X, Y, groups=np.arange(30) % 7, keep_data=True)
    with pytest.raises(ValueError, match="read-only"):
        path.loo_mse[0] = 0
    with pytest.raises(AttributeError):
        path.best_z = 1
    copy = pickle.loads(pickle.dumps(path))
    assert repr(copy) == repr(path)
    assert_allclose(copy.loo_scores(0.3), path.loo_scores(0.3), rtol=1e-12)


def test_progress_is_reported_and_can_cancel(rng):
    X, Y = problem(rng, 9000, 8)
    seen = []
    ridge_path(X, Y, GRID, progress=lambda *step: seen.append(step))
    assert ("Summarising the data", 0, 9000) in seen and seen[-1] == (
        "Holding out each row",
        9000,
        9000,
    )

    def cancel(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ridge_path(X, Y, GRID, progress=cancel)
