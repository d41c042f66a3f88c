import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oracles.activations import ACTIVATIONS
from rmtfast import Mixture, RandomFeatures

NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)


def gaussian_rule(kinks):
    """Nodes and weights for a standard normal, on panels that shrink toward each kink.

    `kinks` is (..., m), and both results are (..., nodes).
    """
    offsets = 3.0 ** -np.arange(7)
    near = (kinks[..., None] + np.r_[-offsets, 0, offsets]).reshape(*kinks.shape[:-1], -1)
    even = np.broadcast_to(np.linspace(-10, 10, 21), (*kinks.shape[:-1], 21))
    ends = np.sort(np.clip(np.concatenate([near, even], -1), -10, 10), -1)[..., None]
    half = np.diff(ends, axis=-2) / 2
    g = ends[..., :-1, :] + half * (1 + NODES)
    weights = half * WEIGHTS * np.exp(-(g**2) / 2) / np.sqrt(2 * np.pi)
    return g.reshape(*kinks.shape[:-1], -1), weights.reshape(*kinks.shape[:-1], -1)


def by_quadrature(sigma, means, spreads, r):
    """The mean and covariance of σ of two jointly Gaussian variables."""
    rest = np.sqrt((1 - r) * (1 + r))
    g, weights = gaussian_rule(-means / spreads / [1, r])
    first, second = (sigma(m + s * t * g) for m, s, t in zip(means, spreads, [1, r], strict=True))
    if rest > 0:
        given = (means[1] + spreads[1] * r * g)[:, None]
        h, inner = gaussian_rule(-given / (spreads[1] * rest))
        second = np.sum(inner * sigma(given + spreads[1] * rest * h), 1)
    mean = np.array([weights @ first, weights @ second])
    centred = first - mean[0]
    return mean, weights @ centred**2, weights @ (centred * (second - mean[1]))


def pair(activation, means, spreads, r):
    W = np.array([[1, 0], [r, np.sqrt((1 - r) * (1 + r))]]) * np.c_[spreads]
    inputs = Mixture(np.zeros((1, 2)), [1], [10])
    features = RandomFeatures(2, activation, W, bias=means).mixture(inputs)
    return features.means[0], features.covariances[0]


@pytest.mark.simd
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("r", [-1, -0.95, 0.01, 0.6, 1 - 1e-5, 1])
@pytest.mark.parametrize(
    ("means", "spreads"),
    [((0, 0), (1, 2)), ((0.7, -1.1), (0.5, 1.5)), ((0.3, 0.301), (1, 1)), ((3, -2), (9, 7))],
)
def test_a_pair_of_features_equals_quadrature(activation, means, spreads, r):
    means, spreads = np.array(means, float), np.array(spreads, float)
    mean, covariance = pair(activation, means, spreads, r)
    truth = by_quadrature(ACTIVATIONS[activation], means, spreads, r)
    assert_allclose(mean, truth[0], rtol=1e-13, atol=1e-14)
    assert_allclose(covariance[0, 0], truth[1], rtol=1e-12)
    assert abs(covariance[0, 1] - truth[2]) <= 1e-12 * np.sqrt(np.diag(covariance).prod())


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_moments_agree_with_sampling(rng, activation):
    F = rng.standard_normal((2, 5, 5)) / 2
    inputs = Mixture(rng.standard_normal((2, 5)), F @ F.mT, [40_000] * 2, classes=["a", "b"])
    layer = RandomFeatures(12, activation, bias=0.5, random_state=0)
    features = layer.mixture(inputs)
    S, y = inputs.sample(1)
    sampled = Mixture.from_samples(layer.transform(S), y)
    spread = np.sqrt(np.diagonal(features.covariances, axis1=1, axis2=2))
    assert_array_equal(features.classes, ["a", "b"])
    assert_array_equal(features.counts, inputs.counts)
    assert np.all(np.abs(features.means - sampled.means) < 0.02 * spread)
    assert np.abs(features.covariances - sampled.covariances).max() < 0.03 * spread.max() ** 2


def test_every_input_structure_equals_its_dense_form(rng):
    means, F, counts = rng.standard_normal((2, 4)), rng.standard_normal((4, 2)), [3, 0]
    layer = RandomFeatures(9, "tanh", random_state=0)
    for inputs in [
        Mixture(means, [0, 2], counts),
        Mixture(means, rng.uniform(size=(2, 4)), counts),
        Mixture.shared(means, F @ F.T, counts, [1, 3]),
    ]:
        dense = Mixture(means, [inputs.covariance(a) for a in range(2)], counts)
        ours, theirs = layer.mixture(inputs), layer.mixture(dense)
        assert_allclose(ours.means, theirs.means, atol=1e-13)
        assert_allclose(ours.covariances, theirs.covariances, atol=1e-12)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_constant_inputs_give_constant_features(rng, activation):
    means = np.vstack([rng.standard_normal(3) * 10, np.zeros(3)])
    layer = RandomFeatures(20, activation, random_state=0)
    features = layer.mixture(Mixture(means, [0, 0], [1, 1]))
    assert_allclose(features.means, layer.transform(means), atol=1e-14)
    assert not features.covariances.any()


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_relu_moments_scale_with_the_inputs(rng, scale):
    means, layer = rng.standard_normal((1, 2)), RandomFeatures(15, random_state=0)
    plain, scaled = (layer.mixture(Mixture(s * means, [s**2], [1])) for s in (1, scale))
    assert_allclose(scaled.means / scale, plain.means, atol=1e-14)
    assert_allclose(scaled.covariances / scale**2, plain.covariances, atol=1e-13)


@pytest.mark.parametrize(("activation", "slope"), [("tanh", 1), ("erf", 2 / np.sqrt(np.pi))])
def test_odd_activations_tend_to_a_line_and_to_the_sign(activation, slope):
    _, small = pair(activation, [1e-100, 0], [1e-100] * 2, 0.5)
    _, large = pair(activation, [1, 0], [1e100] * 2, 0.5)
    assert_allclose(small * 1e200, slope**2 * np.array([[1, 0.5], [0.5, 1]]), rtol=1e-12)
    assert_allclose(large, [[1, 1 / 3], [1 / 3, 1]], rtol=1e-12)


def test_inputs_are_checked_and_their_sample_size_is_kept():
    layer = RandomFeatures(4)
    assert layer.mixture(Mixture([[0, 0]], [1], [5], estimated_from=9)).estimated_from == 9
    with pytest.raises(ValueError, match="layer's 2 dimensions, but has 3"):
        layer.mixture(Mixture([[0, 0, 0]], [1], [5]))
    with pytest.raises(ValueError, match="inputs must be a Mixture"):
        layer.mixture(np.ones((3, 2)))
