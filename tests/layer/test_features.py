import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from oracles.activations import ACTIVATIONS
from rmtfast import RandomFeatures, ridge_path
from rmtfast._layer import random_layer


def expected(layer, X):
    return ACTIVATIONS[layer.activation](X @ layer.weights_.T + layer.bias_)


@pytest.mark.simd
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_features_follow_their_definition(rng, activation, dtype, tolerance):
    X = rng.standard_normal((37, 9)).astype(dtype)
    layer = RandomFeatures(531, activation, bias=0.5, scale=2, random_state=0)
    features = layer.fit_transform(X)
    assert features.dtype == dtype
    assert_allclose(features, expected(layer, X), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("n", "q", "p"), [(4500, 3, 5), (3, 9000, 4), (1, 1, 1), (1, 3, 4), (4, 3, 1)]
)
def test_any_block_of_lazy_features_is_right(rng, n, q, p):
    X, centre, scale = rng.standard_normal((n, q)), rng.standard_normal(q), rng.uniform(1, 2, q)
    layer = random_layer(q, p, "tanh", bias=1, random_state=0)
    lazy = layer.lazy(X, centre, scale)
    truth = np.tanh((X - centre) / scale @ layer.weights.T + layer.bias)
    rows = rng.integers(n, size=n + 2)
    assert lazy.shape == (n, p)
    assert_allclose(lazy.to_array(), truth, atol=1e-13)
    assert_allclose(np.asarray(pickle.loads(pickle.dumps(lazy))), truth, atol=1e-13)
    assert_allclose(np.asarray(lazy.select_rows(rows)), truth[rows], atol=1e-13)


@pytest.mark.parametrize(("n", "p"), [(300, 20), (12, 5000)], ids=["row panels", "column panels"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_ridge_on_lazy_features_of_a_memory_map(rng, tmp_path, n, p, dtype, tolerance):
    S, y, z = rng.standard_normal((n, 6)).astype(dtype), rng.standard_normal(n), [0.1, 10]
    np.save(tmp_path / "S.npy", S)
    layer = RandomFeatures(p, bias=1, random_state=0)
    lazy = ridge_path(layer.lazy(np.load(tmp_path / "S.npy", "r")), y, z, fit_intercept=True)
    stored = ridge_path(expected(layer, S), y, z, fit_intercept=True)
    assert_allclose(lazy.loo_mse, stored.loo_mse, rtol=tolerance)
    assert_allclose(lazy.coef(0.1), stored.coef(0.1), atol=tolerance)


def test_float32_inputs_are_centred_before_the_product(rng):
    X = (1e4 + rng.standard_normal((50, 20))).astype(np.float32)
    layer = random_layer(20, 30, random_state=0)
    assert_allclose(layer.lazy(X, 1e4).to_array(), layer.lazy(X - 1e4).to_array(), atol=1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(bool),
        lambda X: X.astype(">f8"),
        lambda X: np.repeat(np.repeat(X, 2, 0), 2, 1)[::2, ::2],
        lambda X: X[::-1].copy()[::-1],
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csc_array,
    ],
)
def test_every_container_gives_the_same_features(rng, convert):
    X = rng.integers(2, size=(20, 6)).astype(float)
    layer = RandomFeatures(8, random_state=0)
    assert_allclose(layer.fit_transform(convert(X)), expected(layer, X), atol=1e-14)


def test_scale_of_the_weights():
    gaussian = random_layer(50, 2000, random_state=0, scale=3, bias=2)
    assert np.mean(gaussian.weights**2) == pytest.approx(9 / 50, rel=0.02)
    assert gaussian.bias.std() == pytest.approx(2, rel=0.05)
    W = random_layer(8, 20, weights="orthogonal", random_state=0).weights
    for run in W[:8], W[8:16], W[16:]:
        assert_allclose(run @ run.T, np.eye(len(run)), atol=1e-14)


@pytest.mark.parametrize("weights", ["gaussian", "orthogonal"])
def test_a_narrow_layer_starts_a_wide_one(weights):
    narrow, wide = (random_layer(7, p, "relu", weights, 5, bias=1) for p in (10, 30))
    assert_allclose(narrow.weights, wide.weights[:10], atol=1e-14)
    assert_array_equal(narrow.bias, wide.bias[:10])


def test_given_weights_and_bias_are_copied(rng):
    W, b, X = rng.standard_normal((4, 3)), rng.standard_normal(4), rng.standard_normal((5, 3))
    layer, truth = RandomFeatures(4, "cos", W, bias=b).fit(X), np.cos(X @ W.T + b)
    W[:] = b[:, None] = 0
    assert_allclose(layer.transform(X), truth, atol=1e-14)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("width", [3, 12])
def test_lipschitz_constant(activation, width):
    layer = RandomFeatures(width, activation, random_state=0).fit(np.ones((1, 6)))
    t = np.linspace(-2, 2, 40001)
    slope = np.abs(np.diff(ACTIVATIONS[activation](t)) / np.diff(t)).max()
    assert layer.lipschitz_constant_ == pytest.approx(slope * np.linalg.norm(layer.weights_, 2))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_an_activation_hides_no_bad_input(activation, value):
    X = np.ones((5, 3))
    layer = RandomFeatures(2, activation, np.ones((2, 3))).fit(X)
    with pytest.raises(ValueError, match="overflows"):
        layer.transform(1e308 * X)
    X[3, 1] = value
    with pytest.raises(ValueError, match=r"X\[3, 1\]"):
        layer.transform(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_features", 0),
        ("n_features", 2.5),
        ("activation", "gelu"),
        ("weights", "uniform"),
        ("weights", np.ones((3, 4))),
        ("weights", np.full((4, 3), np.nan)),
        ("bias", -1),
        ("bias", []),
        ("scale", 0),
        ("random_state", -1),
    ],
)
def test_bad_parameters_are_refused_by_name(name, value):
    layer = RandomFeatures(4).set_params(**{name: value})
    with pytest.raises(ValueError, match=name):
        layer.fit(np.ones((2, 3)))
    with pytest.raises(NotFittedError):
        layer.transform(np.ones((2, 3)))


def test_weights_that_exceed_memory_are_refused():
    with pytest.raises(MemoryError, match="GB"):
        RandomFeatures(10**13).fit(np.ones((2, 3)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_conventions(rng):
    check_estimator(RandomFeatures(5))
    table = pd.DataFrame(rng.standard_normal((4, 2)), columns=["a", "b"])
    layer = RandomFeatures(2).set_output(transform="pandas")
    assert list(layer.fit_transform(table)) == ["randomfeatures0", "randomfeatures1"]
    with pytest.raises(ValueError, match="feature names"):
        layer.transform(table[["b", "a"]])


@pytest.mark.simd
def test_cos_features_of_any_size():
    x = np.array([[0], [0.5], [1e6 + 1], [-1e15], [1e300]])
    features = RandomFeatures(1, "cos", [[1.0]]).fit_transform(x)
    np.testing.assert_allclose(features, np.cos(x), rtol=1e-15)
