"""Leverages in floats, sparse products, panels side by side, and the early choice of precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits

from oracles.float_leverages import errors_by_eigh, problem
from rmtfast import Moments, Resolvent, ridge_path

Z = np.array([1e-3, 0.1, 10])
FLOAT_SHAPE = 15_300, 256  # About the least work for which leverages are tried in floats.


def path_and_stages(X, Y, z, **options):
    """The path with an intercept, and the stages that it began."""
    begun = []

    def note(stage, done, total):
        begun.extend([stage] * (done == 0))

    return ridge_path(X, Y, z, fit_intercept=True, progress=note, **options), begun


@pytest.mark.parametrize(
    ("kind", "severity", "in_floats", "passes"),
    [
        ("weights", 3, True, 1),
        ("leverage", 30, True, 1),  # Its five rows take doubles.
        ("spectrum", 1e4, False, 1),
        ("twins", 5, False, 2),
    ],
)
def test_leverages_take_floats_only_where_the_error_keeps_its_digits(
    rng, kind, severity, in_floats, passes
):
    X, Y, weights = problem(rng, kind, *FLOAT_SHAPE, severity)
    z = [1e-7, 0.1, 10]
    path, stages = path_and_stages(X, Y, z, sample_weight=weights)
    assert stages.count("Leave-one-out") == passes
    assert_allclose(path.loo_mse_by_output, errors_by_eigh(X, Y, z, True, weights), rtol=1e-7)
    # Leverages that are asked for come from doubles.
    difference = abs(path.leverages(z[0]).sum() / path.dof[0] - 1)
    assert difference < 1e-8 and (difference > 1e-12) == in_floats


@pytest.mark.simd
@pytest.mark.parametrize("shape", [(500, 70), (70, 500)])
@pytest.mark.parametrize("intercept", [False, True])
def test_sparse_paths_equal_dense_algebra(rng, shape, intercept):
    X = rng.uniform(1, 2, shape) * (rng.random(shape) < 0.04)
    weights = rng.uniform(0.1, 2, len(X))
    Y = X[:, :2] + rng.standard_normal((len(X), 2)) + 5
    path = ridge_path(sparse.csr_array(X), Y, Z, fit_intercept=intercept, sample_weight=weights)
    assert_allclose(path.loo_mse_by_output, errors_by_eigh(X, Y, Z, intercept, weights), rtol=1e-8)


@pytest.mark.parametrize("shape", [(500, 70), (70, 500)])
def test_centring_a_sparse_matrix_cancels_nothing(rng, shape):
    near = 1.0 * rng.integers(1, 9, shape) * (rng.random(shape) < 0.02)
    near[:, 0], near[:, 1], near[:, 2] = rng.integers(9, size=len(near)), 0, 0
    far, y = near.copy(), rng.standard_normal(len(near))
    far[:, 0] += 1e15
    far[:, 1] = 1e20 / 3
    # A column that is mostly zeros, but nearly constant on the rows that have the weight.
    heavy = np.arange(len(near)) % 3 == 0
    far[heavy, 2] = near[heavy, 2] = 1e3 + rng.standard_normal(heavy.sum())
    options = {"fit_intercept": True, "sample_weight": np.where(heavy, 1, 1e-6)}
    ours, dense = (ridge_path(X, y, Z[1:], **options) for X in (sparse.csr_array(far), near))
    assert_allclose(ours.loo_mse, dense.loo_mse, rtol=1e-9)
    assert_allclose(ours.coef(0.1), dense.coef(0.1), atol=1e-9)


@pytest.mark.parametrize("shape", [(500, 70), (70, 500)])
def test_repeated_entries_add_up_and_leave_the_default_grid_alone(rng, shape):
    n, p = shape
    columns = rng.integers(p, size=(n, 2))[:, [0, 1, 0]].ravel()
    X = sparse.csr_array((rng.standard_normal(3 * n), columns, 3 * np.arange(n + 1)), shape)
    y = rng.standard_normal(n)
    ours, dense = (ridge_path(form, y, fit_intercept=True) for form in (X, X.toarray()))
    assert_allclose(ours.z, dense.z, rtol=1e-9)
    assert_allclose(ours.loo_mse, dense.loo_mse, rtol=1e-7)


def test_sparse_batches_with_zero_weights(rng):
    X = rng.standard_normal((400, 30)) * (rng.random((400, 30)) < 0.05)
    y, weights = rng.standard_normal(400), rng.integers(3, size=400)
    moments = Moments()
    for rows in np.split(np.arange(400), 2):
        moments.add(sparse.csr_array(X[rows]), y[rows], sample_weight=weights[rows])
    expected = ridge_path(X, y, 0.1, fit_intercept=True, sample_weight=weights).coef()
    assert_allclose(moments.ridge_path(0.1, fit_intercept=True).coef(), expected, rtol=1e-10)


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_panels_side_by_side_give_what_one_thread_gives(rng, dtype):
    X, y = rng.integers(-9, 9, (1500, 520)).astype(dtype), rng.standard_normal(1500)

    def on(threads):
        with threadpool_limits(threads):
            path = ridge_path(X, y, Z, fit_intercept=True)
            forms = Resolvent(X, 0.1).loo_forms()
            return np.concatenate([path.loo_mse, path.dof, path.loo_scores(0.1), forms])

    assert_allclose(on(2), on(1), atol=1e-3 if dtype == "f4" else 1e-10, rtol=0)


@pytest.mark.parametrize(
    ("shape", "grams"), [((4100, 100), 1), ((1200, 100), 2), ((100, 1200), 2)], ids=str
)
@pytest.mark.parametrize("z", [[1e-7, 1], None])
def test_floats_that_are_too_coarse_are_not_reduced(rng, shape, grams, z):
    scales = np.geomspace(1, 1e-3, min(shape))
    X = rng.standard_normal(shape) * (scales if shape[0] > shape[1] else scales[:, None])
    X, y = X.astype(np.float32), rng.standard_normal(len(X))
    path, stages = path_and_stages(X, y, z)
    assert stages.count("Gram matrix") == grams and stages.count("Tridiagonal form") == 1
    assert_allclose(path.loo_mse, path_and_stages(X.astype(float), y, z)[0].loo_mse, rtol=1e-9)


@pytest.mark.parametrize("shape", [(4100, 100), (100, 1200)])
def test_floats_that_suffice_are_kept(rng, shape):
    X, y = rng.standard_normal(shape, np.float32), rng.standard_normal(shape[0])
    path, stages = path_and_stages(X, y, [1e-7, 1])
    exact = path_and_stages(X.astype(float), y, [1e-7, 1])[0]
    assert stages.count("Gram matrix") == 1
    assert 1e-12 < abs(path.loo_mse / exact.loo_mse - 1).max() < 1e-4
