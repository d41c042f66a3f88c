"""The ridge path: on real features against its peers, and on Gaussian ones for throughput."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

from baselines.ridge import by_scikit_learn, tuned_numpy
from harness import Baseline, agree, fastest, real_data
from rmtfast import ridge_path


def problem(n, p, d=10, count=100):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    Y = X @ rng.standard_normal((p, d)) / np.sqrt(p) + rng.standard_normal((n, d))
    return X, Y, np.geomspace(1e-4, 1e4, count)


def flops(n, p):
    """The Gram matrix, its reduction and its basis, and for n > p the rotation of the rows."""
    return (3 if n > p else 1) * max(n, p) * min(n, p) ** 2 + 8 / 3 * min(n, p) ** 3


def ours(X, Y, z):
    return lambda: ridge_path(X, Y, z).loo_mse


def curve_and_fit(X, Y, z=None):
    path = ridge_path(X, Y, z)
    return path.loo_mse, path.coef(), path.intercept()


def ridge_cv(X, Y, z, target, slow=True):
    def same_minimum(ours, theirs):
        np.testing.assert_allclose(ours[0].min(), theirs[0], rtol=1e-7)

    return Baseline(partial(by_scikit_learn, X, Y, z), target, slow, same_minimum)


def on_one_hot_targets(side_by_side, data, z, numpy_target, ridge_cv_target=None):
    """The curve and the best fit. NumPy is given the grid that we choose, if there is none."""
    (n, p), X = data.X.shape, data.X
    Y, Y_test = (np.eye(data.y.max() + 1)[y] for y in (data.y, data.y_test))
    grid = ridge_path(X, Y).z if z is None else z
    baselines = {"tuned NumPy": fastest(tuned_numpy(X, Y, grid), target=numpy_target)}
    if ridge_cv_target:
        baselines["RidgeCV"] = ridge_cv(X, Y, grid, ridge_cv_target)
    same_curve = agree(rtol=1e-7 if X.dtype == np.float64 else 1e-3)
    side_by_side(
        partial(curve_and_fit, X, Y, z),
        baselines,
        check=lambda ours, theirs: same_curve(ours[0], theirs[0]),
        data=data,
        test_loss=lambda fit: np.square(data.X_test @ fit[1] + fit[2] - Y_test).sum(axis=1).mean(),
        flops=flops(n, p),
    )


@pytest.fixture(scope="module")
def features(size):
    return real_data.fashion_features(size)


@pytest.mark.headline
def test_ridge_path_at_100_z(side_by_side, features):
    on_one_hot_targets(side_by_side, features, np.geomspace(1e-5, 1e3, 100), 1.7)


@pytest.mark.headline
def test_ridge_path_in_float32(side_by_side, features):
    on_one_hot_targets(side_by_side, features.astype(np.float32), None, 1.7)


@pytest.mark.headline
def test_ridge_path_on_embeddings(side_by_side, size):
    on_one_hot_targets(side_by_side, real_data.banking77(size), None, None)


@pytest.mark.parametrize(("count", "target"), [(10, 5), (100, 70)], ids=["10 z", "100 z"])
def test_ridge_path_against_ridge_cv(side_by_side, features, count, target):
    on_one_hot_targets(side_by_side, features, np.geomspace(1e-5, 1e3, count), None, target)


def test_ridge_path_wide(side_by_side, size):
    data = real_data.fashion_features(size, rows=2048, width=10_000)
    on_one_hot_targets(side_by_side, data, np.geomspace(1e-4, 1e4, 100), 1.2, 5)


def test_ridge_path_float32_against_float64(side_by_side, sized):
    n, p = sized(tiny=(1500, 90), standard=(8192, 2048))
    X, Y, z = problem(n, p)
    single = X.astype(np.float32)
    baselines = {"float64": Baseline(ours(single.astype(float), Y, z), target=1.7)}
    side_by_side(ours(single, Y, z), baselines, check=agree(rtol=1e-5), n=n, p=p, flops=flops(n, p))


@pytest.mark.parametrize("cause", ["columns", "spectrum"])
def test_ridge_path_float32_too_coarse(side_by_side, sized, cause):
    """A sample of the rows shows columns of unlike scales. Rotated, they need the Gram matrix."""
    n, p = sized(tiny=(1500, 90), standard=(8192, 2048))
    X, Y, z = problem(n, p)
    X *= np.geomspace(30, 0.03, p)
    if cause == "spectrum":
        X = X @ np.linalg.qr(np.random.default_rng(1).standard_normal((p, p)))[0]
    single = X.astype(np.float32)
    baselines = {"float64": Baseline(ours(single.astype(float), Y, z), target=1, scale=1.1)}
    side_by_side(ours(single, Y, z), baselines, check=agree(rtol=1e-9), n=n, p=p)


def sparse_problem(n, p, filled):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=filled, rng=rng, data_sampler=rng.standard_normal)
    Y = X @ rng.standard_normal((p, 10)) / np.sqrt(p * filled) + rng.standard_normal((n, 10))
    return X.tocsr(), Y, np.geomspace(1e-6, 1e2, 100)


def test_ridge_path_sparse_tall(side_by_side, sized):
    n, p, filled = sized(tiny=(1000, 50, 0.05), standard=(10_000, 2300, 0.005))
    X, Y, z = sparse_problem(n, p, filled)
    baselines = {"stored densely": Baseline(ours(X.toarray(), Y, z), target=3)}
    side_by_side(ours(X, Y, z), baselines, check=agree(rtol=1e-9), n=n, p=p)


@pytest.mark.parametrize("rows", [4000, pytest.param(8000, marks=pytest.mark.full)])
def test_ridge_path_sparse_wide(side_by_side, sized, rows):
    n, p, filled = sized(tiny=(rows // 100, 1000, 0.05), standard=(rows, 100_000, 0.005))
    X, Y, z = sparse_problem(n, p, filled)
    side_by_side(
        partial(curve_and_fit, X, Y, z),
        {"RidgeCV": ridge_cv(X, Y, z, target=3)},
        n=n,
        p=p,
        slow=True,
    )


def test_ridge_path_small(side_by_side):
    X, Y, z = problem(200, 50, d=1, count=10)
    baselines = {"RidgeCV": ridge_cv(X, Y, z, target=5, slow=False)}
    side_by_side(partial(curve_and_fit, X, Y, z), baselines, n=200, p=50, flops=flops(200, 50))


@pytest.mark.parametrize(
    ("n", "p"),
    [
        *[(n, 1024) for n in (2048, 4096, 8192, 16_384, 32_768)],
        *[(16_384, p) for p in (128, 256, 512, 2048)],
        *[
            pytest.param(*shape, marks=pytest.mark.full)
            for shape in [(65_536, 1024), (16_384, 8192)]
        ],
    ],
)
def test_ridge_path_throughput(side_by_side, sized, n, p):
    n, p = sized(tiny=(n // 128, p // 128), standard=(n, p))
    side_by_side(ours(*problem(n, p)), n=n, p=p, flops=flops(n, p), slow=n * p**2 > 3e10)
