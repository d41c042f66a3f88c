import itertools

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from rmtfast import losses, xi

pytestmark = pytest.mark.simd

EPS = np.finfo(float).eps
THRESHOLD = mpmath.mpf(1.345)


def decay(m):
    return mpmath.exp(-min(max(m, -5000), 5000))


EXACT_DERIVATIVE = {
    "logistic": lambda y, s: -y / (1 + decay(-y * s)),
    "exponential": lambda y, s: -y * decay(y * s),
    "squared": lambda y, s: 2 * (s - y),
    "hinge": lambda y, s: -y * (y * s < 1),
    "squared_hinge": lambda y, s: -2 * y * max(0, 1 - y * s),
    "huber": lambda y, s: min(max(s - y, -THRESHOLD), THRESHOLD),
    "absolute": lambda y, s: mpmath.sign(s - y),
}


def as_custom(name):
    """The same loss without its closed form or fast kernel, for the general solver."""
    loss = losses.resolve(name)
    functions = loss.value, loss.derivative, loss.second_derivative
    return losses.Custom(*functions, margin=loss.is_margin, smooth=loss.differentiable)


def hard_points(rng, margin):
    sizes = [0, 1e-300, 1e-20, 1e-3, 0.5, 1, 3, 40, 720, 1e6, 1e12, 1e300]
    u, kappa = np.array(list(itertools.product([*sizes, *np.negative(sizes)], sizes))).T
    random_kappa = 10 ** rng.uniform(-4, 8, 400)
    near_balance = -random_kappa[:200] * rng.uniform(0, 1.2, 200)
    spread = rng.standard_normal(200) * 10 ** rng.uniform(-3, 3, 200)
    u, kappa = np.r_[u, near_balance, spread], np.r_[kappa, random_kappa]
    y = rng.choice([-1.0, 1.0], len(u))
    return u * y, kappa, y if margin else y * rng.uniform(0, 3, len(u))


@pytest.mark.parametrize("general", [False, True], ids=["kernel", "general"])
@pytest.mark.parametrize("name", EXACT_DERIVATIVE)
def test_the_exact_root_is_within_four_ulps(rng, name, general):
    u, kappa, y = hard_points(rng, losses.resolve(name).is_margin)
    if general and name == "exponential":
        kappa[kappa == 1e-300] = 1e-5  # A callable cannot return a derivative above 1.8e308.
        kappa[(abs(u) == 1e300) & (kappa == 1e-20)] = 1e-5
    root, slope = xi(u, kappa, as_custom(name) if general else name, y, derivative=True)
    assert np.isfinite(root).all()
    slack = 4 * EPS * np.maximum(abs(root), abs(u) * slope) + 1e-320
    with mpmath.workprec(1200):
        for point in zip(u, kappa, y, root, slack, strict=True):
            ui, ki, yi, x, d = map(mpmath.mpf, point)
            below, above = (s - ui + ki * EXACT_DERIVATIVE[name](yi, s) for s in (x - d, x + d))
            assert below <= 0 <= above, point


@pytest.mark.parametrize("general", [False, True], ids=["kernel", "general"])
@pytest.mark.parametrize("name", EXACT_DERIVATIVE)
def test_derivative_equals_a_difference_quotient(rng, name, general):
    u, kappa, y = rng.normal(0, 4, 300), rng.uniform(0, 5, 300), rng.choice([-1, 1], 300)
    _, slope = xi(u, kappa, as_custom(name) if general else name, y, derivative=True)
    quotient = (xi(u + 1e-6, kappa, name, y) - xi(u - 1e-6, kappa, name, y)) / 2e-6
    assert_allclose(slope, quotient, atol=1e-7)


@pytest.mark.parametrize("loss", [*EXACT_DERIVATIVE, as_custom("logistic")])
def test_nan_stays_in_its_place_and_zero_kappa_changes_nothing(loss):
    u, kappa, y = np.where(np.eye(3, 4), np.nan, 1.0)
    for values in xi(u, kappa, loss, y, derivative=True):
        assert_array_equal(np.isnan(values), [True, True, True, False])
    u = np.array([-np.inf, -1e300, -2.5, 0, 0.1, 1e300, np.inf])
    assert_array_equal(xi(u, 0, loss), u)


def test_broadcasts_like_a_ufunc(rng):
    u, kappa = rng.standard_normal((4, 1, 6))[..., ::2], [[0.5], [2]]
    one_by_one = np.vectorize(xi)(u, kappa, y=[1, -1, 1])
    assert_allclose(xi(u, kappa, y=[1, -1, 1]), one_by_one, rtol=1e-14)
    assert isinstance(xi(0, 1), float)
    assert xi([[0]], 1).shape == (1, 1)
    assert xi(np.empty((0, 3)), 1).shape == (0, 3)


@pytest.mark.parametrize("loss", ["logistic", as_custom("huber")])
def test_threads_give_the_same_bits(rng, loss):
    u = rng.normal(0, 5, 30_000)
    with threadpool_limits(1):
        alone = xi(u, 3, loss)
    with threadpool_limits(2):
        assert_array_equal(xi(u, 3, loss), alone)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kappa": [1, -2]}, "kappa .* -2 at position 1"),
        ({"kappa": np.inf}, "kappa must be finite"),
        ({"y": 0}, r"y must be -1 or \+1"),
        ({"y": np.inf, "loss": "huber"}, "y must be finite"),
        ({"kappa": [1, 2, 3]}, "must broadcast"),
        ({"loss": "logit"}, "loss must be one of logistic"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        xi(**{"u": [0, 1], "kappa": 1, **arguments})
