import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rmtfast.concentration import TailBound, gaussian, talagrand

DRAWS = 20_000


def resolvents(rng, n, p, z, draws=2000):
    """Draws of Q for standard Gaussian X."""
    if n >= p:
        grams = stats.wishart(n, np.eye(p)).rvs(draws, random_state=rng)
    else:
        X = rng.standard_normal((draws, n, p))
        grams = X.mT @ X
    return np.linalg.inv(grams / n + z * np.eye(p))


def centred(values):
    return values - values.mean()


def tight_cases(rng):
    """Name: the bound, deviations in the case that the manual names, and the factor it states."""
    g = rng.standard_normal(DRAWS)
    rotations = stats.ortho_group(8).rvs(3, random_state=rng)
    output = rng.standard_normal((DRAWS, 8))
    for W in rotations:
        output = np.maximum(output @ (2 * W).T - output.mean(0) @ (2 * W).T + 100, 0)
    Q = resolvents(rng, 2000, 4, 3.0, DRAWS)
    coins = (rng.binomial(10_000, 0.5, DRAWS) - 5000) / 100
    largest = stats.norm.isf((1 - rng.random(DRAWS) ** (1 / 1000)) / 2)
    return {
        "gaussian": (gaussian(3), 3 * g, 1.3),
        "talagrand": (talagrand(), coins, 3.9),
        "lipschitz": (gaussian().lipschitz(5), 5 * g, 1.3),
        "layers": (gaussian().layers(2 * rotations), centred(output[:, 0]), 1.3),
        "sum": (gaussian() + gaussian(2), 3 * g, 1.4),
        "product": (gaussian().product(gaussian(2), (0, 0)), 2 * g * g, 1.9),
        "square": (gaussian().square(0), g * g, 1.7),
        "maximum": (gaussian().maximum(1000), largest, 1.2),
        "about_mean": (gaussian().square(0).about_mean(), g * g - 1, 2.6),
        "trace": (gaussian().resolvent_trace(2000, 4, 3), centred(np.einsum("tii", Q) / 4), 1.9),
        "form": (gaussian().resolvent_form(2000, 3), centred(Q[:, 0, 0]), 1.9),
    }


def assert_not_beaten(bound, deviations):
    ordered = np.sort(np.abs(deviations))[::-1]
    counted = np.arange(1, len(ordered) + 1) / len(ordered)
    assert (counted <= bound.probability(ordered))[10:].all()
    for order in (1, 2, 4):
        assert np.mean(ordered**order) <= bound.moment(order)


def test_each_rule_holds_and_is_tight_in_its_named_case(rng):
    for name, (bound, deviations, factor) in tight_cases(rng).items():
        assert_not_beaten(bound, deviations)
        assert 1 < bound.radius(0.99) / np.quantile(np.abs(deviations), 0.99) < factor, name


def test_nonlinear_observations_do_not_beat_their_bounds(rng):
    x = rng.standard_normal((DRAWS, 12))
    norm, top = np.linalg.norm(x, axis=1), x.max(axis=1)
    weights = [rng.standard_normal(shape) for shape in [(20, 12), (5, 20)]]
    image = np.tanh(np.tanh(x @ weights[0].T) @ weights[1].T)
    assert_not_beaten(gaussian(), centred(norm))
    assert_not_beaten(gaussian().layers(weights), centred(np.linalg.norm(image, axis=1)))
    assert_not_beaten(gaussian() + gaussian(), centred(norm - top))
    assert_not_beaten(gaussian().square(norm.mean()), norm**2 - norm.mean() ** 2)
    assert_not_beaten(gaussian().maximum(12), np.abs(x).max(axis=1))
    both = gaussian().product(gaussian(), (norm.mean(), top.mean()))
    assert_not_beaten(both, norm * top - norm.mean() * top.mean())
    assert_not_beaten(gaussian().square(0).square(0), x[:, 0] ** 4)


@pytest.mark.parametrize("chance", [0.02, 0.5])
def test_talagrand_holds_for_a_norm_about_its_median_and_its_mean(rng, chance):
    norm = 3 * np.sqrt(rng.binomial(50, chance, DRAWS))
    assert_not_beaten(talagrand(3), norm - np.median(norm))
    assert_not_beaten(talagrand(3).about_mean(), centred(norm))


@pytest.mark.parametrize(("n", "p"), [(2, 8), (8, 8), (40, 3)])
@pytest.mark.parametrize("z", [0.01, 1, 30])
def test_the_resolvent_does_not_beat_its_bounds(rng, n, p, z):
    Q = resolvents(rng, n, p, z)
    assert_not_beaten(gaussian().resolvent_trace(n, p, z), centred(np.einsum("tii", Q) / p))
    assert_not_beaten(gaussian().resolvent_form(n, z), centred(Q[:, 0, 0]))


@pytest.mark.parametrize(("n", "p"), [(3, 7), (7, 3)])
def test_the_resolvents_lipschitz_constants_are_reached_and_not_passed(rng, n, p):
    z = 0.05
    stated = [
        bound.scales[1] / math.sqrt(2)
        for bound in (gaussian().resolvent_trace(n, p, z), gaussian().resolvent_form(n, z))
    ]

    def slopes(X):
        Q = np.linalg.inv(X.T @ X / n + z * np.eye(p))
        gradients = 2 * X @ Q @ Q / (n * p), 2 * np.outer(X @ Q[0], Q[0]) / n
        return np.linalg.norm(gradients, axis=(1, 2))

    np.testing.assert_allclose(slopes(np.eye(n, p) * math.sqrt(n * z / 3)), stated)
    for scale in np.geomspace(0.01, 1, 200):
        assert (slopes(scale * rng.standard_normal((n, p))) <= stated).all()


def test_the_sources_have_their_published_constants():
    t = np.array([[0, 1], [3, 10]])
    np.testing.assert_allclose(gaussian().probability(t), np.minimum(1, 2 * np.exp(-(t**2) / 2)))
    np.testing.assert_allclose(talagrand().probability(t), np.minimum(1, 4 * np.exp(-(t**2) / 4)))


@given(st.lists(st.sampled_from([0, 1e-6, 0.3, 1, 50, 1e8]), min_size=1, max_size=8))
def test_probability_inverts_radius(scales):
    bound = TailBound(7, (0, *scales, 1e-3))
    risk = np.array([0.5, 1e-2, 1e-6])
    np.testing.assert_allclose(bound.probability(bound.radius(1 - risk)), risk, rtol=1e-8)


@pytest.mark.parametrize("order", [0.5, 1, 2, 7, 150])
def test_moments_equal_the_incomplete_gamma_function(order):
    exact = 2 * 2 ** (order / 2) * mpmath.gammainc(order / 2 + 1, math.log(2))
    assert gaussian().moment(order) == pytest.approx(float(exact), rel=1e-7)


def test_extremes():
    t = [-1, 0, 1e-300, 1e300, np.inf]
    assert gaussian().square(0).probability(t).tolist() == [1, 1, 1, 0, 0]
    assert gaussian(0).probability(t).tolist() == [1, 1, 0, 0, 0]
    assert gaussian(0).moment(2) == gaussian(0).radius() == 0
    assert gaussian(1e-150).probability(3e-150) == pytest.approx(gaussian().probability(3))
    assert gaussian().moment(1e4) == np.inf


def test_a_bound_is_a_value():
    bound = gaussian().square(2)
    assert pickle.loads(pickle.dumps(bound)) == bound
    assert "5.657·√u + 2·u) ≤ 2·exp(−u)" in repr(bound)
    with pytest.raises(AttributeError):
        bound.constant = 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gaussian(-1), "std must"),
        (lambda: talagrand(np.nan), "width must"),
        (lambda: TailBound(0.5, (0, 1)), "constant must"),
        (lambda: TailBound(2, (0, -1)), "scales must"),
        (lambda: gaussian().radius(95), "confidence must"),
        (lambda: gaussian().probability(np.nan), "t must"),
        (lambda: gaussian().moment(0), "order must"),
        (lambda: gaussian().maximum(0), "count must"),
        (lambda: gaussian().product(gaussian(), [1]), "centres must"),
        (lambda: gaussian().resolvent_form(5, 0), "z must"),
        (lambda: gaussian().layers(np.eye(3)), r"pass \[W\]"),
        (lambda: gaussian().layers([1, [[np.inf]]]), r"weights\[1\] must"),
        (lambda: talagrand().layers([1]), "convex"),
        (lambda: talagrand().resolvent_trace(5, 5, 1), "convex"),
        (lambda: gaussian().square(0).resolvent_form(5, 1), "one random variable"),
    ],
)
def test_bad_arguments_and_rules_that_do_not_apply_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
