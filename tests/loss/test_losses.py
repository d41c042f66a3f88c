import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from rmtfast import losses, robust_path, xi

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
@pytest.mark.parametrize("name", FORMULAS)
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


SQUARED = (lambda y, s: (s - y) ** 2, lambda y, s: 2 * (s - y), lambda y, s: 2)


@pytest.mark.parametrize(
    ("place", "wrong", "named"),
    [
        (0, lambda y, s: ((s - y) ** 2).sum(), "first"),
        (0, lambda y, s: (s - y) ** 2 / 2, "first"),
        (1, lambda y, s: 2 * (y - s), "first"),
        (2, lambda y, s: 2.1, "second"),
    ],
)
def test_functions_that_disagree_are_refused(place, wrong, named):
    with pytest.raises(ValueError, match=f"its {named} derivative is .* finite differences"):
        losses.resolve(losses.Custom(*SQUARED[:place], wrong, *SQUARED[place + 1 :]))


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_fit_checks_a_loss_at_its_own_targets(rng, scale):
    right_at_one = losses.Custom(SQUARED[0], lambda y, s: (2 + (y != 1)) * (s - y), SQUARED[2])
    with pytest.raises(ValueError, match="must agree with its derivatives"):
        robust_path(np.eye(40), scale * rng.standard_normal(40), 1, loss=right_at_one)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("reach", [1e-6, 1, 30, 1e6])
@pytest.mark.parametrize("name", FORMULAS)
def test_right_functions_pass_with_kinks_undeclared(name, reach, dtype):
    loss = losses.resolve(name)
    methods = loss.value, loss.derivative, loss.second_derivative
    own = losses.Custom(*(lambda y, s, f=f: f(y, s).astype(dtype) for f in methods))
    assert own.core().derivative_mismatch(np.resize([1.0, -1], 5000), 0, reach) == ""


def test_a_loss_may_hold_a_value_for_each_row(rng):
    X, offset = rng.standard_normal((50, 3)), rng.standard_normal(50)
    y = X[:, 0] + offset + rng.standard_normal(50)
    own = losses.Custom(*(lambda y, s, f=f: f(y, s + offset) for f in SQUARED))
    plain = robust_path(X, y - offset, 0.1, loss="squared")
    assert_allclose(robust_path(X, y, 0.1, loss=own).coef(), plain.coef())
