import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from oracles.activations import ACTIVATIONS
from rmtfast import RandomFeatures


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("bias", [0, 0.7])
def test_the_kernel_is_the_limit_of_a_wide_layer(rng, activation, bias):
    S = rng.standard_normal((6, 4))
    S[1], S[2], S[3] = S[0], -S[0], 0
    layer = RandomFeatures(100_000, activation, bias=bias, scale=1.3, random_state=0)
    K, X = layer.kernel(S), layer.fit_transform(S)
    standard_errors = np.sqrt(X**2 @ X.T**2) / X.shape[1]
    assert (abs(K - X @ X.T / X.shape[1]) <= 5 * standard_errors + 1e-14).all()
    assert_array_equal(K, K.T)
    assert_allclose(layer.kernel(S[:2], sparse.csr_array(S[1:])), K[:2, 1:], atol=1e-12)


@pytest.mark.parametrize("activation", ["erf", "tanh", "sigmoid", "cos"])
def test_smooth_kernels_equal_a_quadrature(rng, activation):
    # With one input, a unit is two Gaussian numbers.
    S, nodes = rng.standard_normal((5, 1)), np.linspace(-9, 9, 181)
    weights = np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
    X = ACTIVATIONS[activation](1.5 * S[:, :, None] * nodes[:, None] + 0.4 * nodes)
    exact = np.einsum("iab,jab,a,b->ij", X, X, weights, weights)
    assert_allclose(RandomFeatures(1, activation, bias=0.4, scale=1.5).kernel(S), exact, atol=1e-11)


def test_relu_gives_the_arc_cosine_kernel(rng):
    S, S2 = rng.standard_normal((7, 5000)).astype(np.float32), rng.standard_normal((3, 5000))
    norms = np.outer(np.linalg.norm(S.astype(float), axis=1), np.linalg.norm(S2, axis=1))
    angle = np.arccos(S @ S2.T / norms)
    exact = norms * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi * 5000)
    assert_allclose(RandomFeatures(1).kernel(S, S2), exact, rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "S2", "message"),
    [
        ({"weights": "orthogonal"}, None, "weights='gaussian'"),
        ({"weights": np.ones((2, 3))}, None, "weights='gaussian'"),
        ({"bias": [1, 2]}, None, "a number for bias"),
        ({"bias": -1}, None, "bias must be"),
        ({"scale": 0}, None, "scale must be"),
        ({"activation": "step"}, None, "activation must be"),
        ({}, np.ones((2, 4)), "S2 must have the 3 columns"),
        ({}, [[1, np.nan, 1]], r"S2\[0, 1\] is NaN"),
        ({}, np.full((1, 3), 1e200), "rescale"),
    ],
)
def test_what_has_no_kernel_is_refused(options, S2, message):
    with pytest.raises(ValueError, match=message):
        RandomFeatures(2, **options).kernel(np.ones((4, 3)), S2)
