"""Leverages in floats, sparse products, panels side by side, and the early choice of precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge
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
    ("kind", "severity"),
    [
        ("weights", 3),
        ("leverage", 30),  # Its five rows take doubles.
        ("twins", 5),  # So does the row that tells them apart.
        ("relu", 300),
        ("spectrum", 1e4),
    ],
)
def test_one_pass_takes_floats_wherever_the_error_keeps_its_digits(rng, kind, severity):
    X, Y, weights = problem(rng, kind, *FLOAT_SHAPE, severity)
    z = [1e-7, 0.1, 10]
    path, stages = path_and_stages(X, Y, z, sample_weight=weights)
    assert stages.count("Holding out each row") == 1
    assert_allclose(path.loo_mse_by_output, errors_by_eigh(X, Y, z, True, weights), rtol=1e-7)
    # Leverages that are asked for come from doubles.
    difference = abs(path.leverages(z[0]).sum() / path.dof[0] - 1)
    assert 1e-12 < difference < 1e-7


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
def test_floats_that_are_too_coarse_are_not_reduced(rng, shape, grams):
    z = [1e-7, 1]
    scales = np.geomspace(1, 1e-3, min(shape))
    X = rng.standard_normal(shape) * (scales if shape[0] > shape[1] else scales[:, None])
    X, y = X.astype(np.float32), rng.standard_normal(len(X))
    path, stages = path_and_stages(X, y, z)
    assert stages.count("Summarising the data") == grams and stages.count("Preparing the fits") == 1
    assert_allclose(path.loo_mse, path_and_stages(X.astype(float), y, z)[0].loo_mse, rtol=1e-9)


@pytest.mark.parametrize("shape", [(4100, 100), (100, 1200)])
def test_floats_that_suffice_are_kept(rng, shape):
    X, y = rng.standard_normal(shape, np.float32), rng.standard_normal(shape[0])
    path, stages = path_and_stages(X, y, [1e-7, 1])
    exact = path_and_stages(X.astype(float), y, [1e-7, 1])[0]
    assert stages.count("Summarising the data") == 1
    assert 1e-12 < abs(path.loo_mse / exact.loo_mse - 1).max() < 1e-4


def features_of_digits(rng, width):
    images, labels = load_digits(return_X_y=True)
    X = np.maximum(images @ rng.standard_normal((64, width)) / 128, 0)
    return X[:, (X > 0).sum(axis=0) > 20].astype(np.float32), np.eye(10)[labels]


def test_a_default_grid_keeps_floats_that_suffice_at_its_minimum(rng):
    X, Y = features_of_digits(rng, 400)
    path, stages = path_and_stages(X, Y, None)
    assert stages == [
        "Summarising the data",
        "Preparing the fits",
        "Preparing to hold rows out",
        "Holding out each row",
    ]
    exact, z = ridge_path(X.astype(float), Y), path.best_z
    assert exact.z[0] < path.z[0] < z / 3 and path.best_z_at_edge is None
    assert z == pytest.approx(exact.best_z, rel=1e-2)
    by_numpy = errors_by_eigh(X.astype(float), Y, path.z, True, np.ones(len(X)))
    assert_allclose(path.loo_mse_by_output, by_numpy, rtol=1e-4)
    assert np.linalg.norm(path.coef() - exact.coef(z)) < 1e-7 * np.linalg.norm(exact.coef(z))
    assert_allclose(path.loo_scores(), exact.loo_scores(z), rtol=0, atol=1e-3)
    assert_allclose(path.coef(1e-9), exact.coef(1e-9), rtol=1e-6)


@pytest.mark.parametrize("n", [1200, 4100])
@pytest.mark.parametrize("hidden", ["a small column", "the difference of two columns"])
def test_a_default_grid_finds_a_minimum_that_floats_cannot_see(rng, n, hidden):
    X, signal = rng.standard_normal((n, 100)), rng.standard_normal(n)
    X[:, 0] = 1e-5 * signal + (hidden != "a small column") * X[:, 1]
    y = 0.3 * X[:, 2] + signal + rng.standard_normal(n)  # Floats see a minimum for column 2 alone.
    path = ridge_path(X.astype(np.float32), y)
    assert path.best_z < 1e-10 and path.best_mse < 1.3


@pytest.mark.parametrize("shape", [(1200, 100), (100, 1200)])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_fit_to_floats_is_refined_in_doubles(rng, shape, intercept):
    X, Y = rng.standard_normal(shape, np.float32) + 0.5, rng.standard_normal((shape[0], 2))
    weights, z = rng.uniform(0.5, 2, len(X)), np.array([0.1, 2])
    path = ridge_path(X, Y, z, fit_intercept=intercept, sample_weight=weights)

    def exact(z):
        model = Ridge(z * weights.sum(), fit_intercept=intercept)
        return model.fit(X.astype(float), Y, weights).coef_.T

    assert abs(path.coef(z)[0] - exact(z[0])).max() > 1e-10  # A grid's fits stay in floats.
    assert_allclose(path.coef(z[0]), exact(z[0]), atol=1e-11)
    each = np.c_[exact(z[0])[:, 0], exact(z[1])[:, 1]]
    assert_allclose(path.coef(z, per_output=True), each, atol=1e-11)


@pytest.mark.parametrize("unit", [1, 1e-60])
@pytest.mark.parametrize("tells", [False, True])
def test_a_tiny_column_costs_an_svd_only_if_it_may_matter(rng, tells, unit):
    X = rng.standard_normal((400, 20))
    y = X[:, 1] + tells * X[:, 0] + rng.standard_normal(400)
    X[:, 0] *= 1e-7
    path, stages = path_and_stages(X, unit * y, None)
    assert path.best_mse < 1.2 * unit**2
    if unit == 1:
        assert ("Summarising the data more precisely" in stages) == tells


@pytest.mark.parametrize("shape", [(1500, 130), (130, 1500)])
def test_floats_suffice_beside_a_few_large_eigenvalues(rng, shape):
    """The condition number is about 1e4, but their rounding is made in doubles or is spread out."""
    factors = rng.choice([-1, 1], (shape[0], 2)) @ rng.choice([-1, 1], (2, shape[1]))
    X = (rng.standard_normal(shape) + 5.5 * factors).astype(np.float32)
    y = X[:, 0] - X[:, 1] + rng.standard_normal(len(X))
    single, double = ridge_path(X, y, 1e-3), ridge_path(X.astype(float), y, 1e-3)
    error = abs(single.loo_scores() - double.loo_scores()).max() / y.std()
    assert 1e-9 < error < 1e-3
    assert np.linalg.norm(single.coef() - double.coef()) < 1e-3 * np.linalg.norm(double.coef())
