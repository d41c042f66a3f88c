import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from rmtfast import losses, xi

FORMULAS = {
    "logistic": lambda y, s: np.logaddexp(0, -y * s),
    "exponential": lambda y, s: np.exp(-y * s),
    "squared": lambda y, s: (y - s) ** 2,
    "hinge": lambda y, s: np.maximum(0, 1 - y * s),
    "squared_hinge": lambda y, s: np.maximum(0, 1 - y * s) ** 2,
    "huber": lambda y, s: special.huber(1.345, y - s),
    "absolute": lambda y, s: abs(y - s),
}


@pytest.mark.simd
@pytest.mark.parametrize("name", losses.NAMES)
def test_value_and_derivatives(rng, name):
    loss, y, s = losses.resolve(name), rng.choice([-1.0, 1.0], 300), rng.normal(0, 3, 300)
    assert loss.name == name
    assert_allclose(loss.value(y, 20 * s), FORMULAS[name](y, 20 * s), rtol=1e-14)
    for f, derivative in [(loss.value, loss.derivative), (loss.derivative, loss.second_derivative)]:
        quotient = (f(y, s + 1e-6) - f(y, s - 1e-6)) / 2e-6
        assert_allclose(derivative(y, s), quotient, rtol=1e-6, atol=1e-7)
        assert np.isnan(derivative(1, np.nan))


def test_kinks_are_scores():
    assert_array_equal(losses.Huber(2).kinks(y=5), [3, 7])
    assert_array_equal(losses.Hinge().kinks(y=-1), [-1])
    assert losses.Logistic().kinks().size == 0


def test_a_loss_pickles_and_compares_by_value():
    assert pickle.loads(pickle.dumps(losses.Huber(2))) == losses.Huber(2.0)
    assert losses.resolve("Squared-Hinge") == losses.SquaredHinge()


def test_a_custom_loss_has_a_proximal_map(rng):
    poisson = losses.Custom(
        lambda y, s: np.exp(s) - y * s, lambda y, s: np.exp(s) - y, lambda y, s: np.exp(s)
    )
    u, y = rng.normal(0, 300, 100), rng.poisson(3, 100)
    shifted = u + 2 * y
    assert_allclose(xi(u, 2, poisson, y), shifted - special.wrightomega(shifted + np.log(2)), 1e-12)


def test_faults_of_a_loss_reach_the_caller():
    def fails(y, s):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        xi(1, 1, losses.Custom(np.add, fails, np.add))
    with pytest.raises(ValueError, match="must be convex"):
        xi(1, 1, losses.Custom(np.add, np.add, lambda y, s: -1))
    with pytest.raises(ValueError, match="first must return one value for each"):
        xi([1, 2], 1, losses.Custom(np.add, lambda y, s: [1, 2, 3], np.add))
    with pytest.raises(ValueError, match="threshold"):
        losses.Huber(0)
