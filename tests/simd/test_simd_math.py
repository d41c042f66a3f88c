"""The vectorised elementary functions against mpmath."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rmtfast import RandomFeatures
from rmtfast._core import elementary

pytestmark = pytest.mark.simd

TINY, HUGE = np.finfo(float).tiny, np.finfo(float).max
# The reference, the ends of the range to test, and the error allowed in ulps.
FUNCTIONS = {
    "exp": (mpmath.exp, -746, 709.78, 2),
    "expm1": (mpmath.expm1, -800, 709, 2),
    "log": (mpmath.log, TINY, HUGE, 2),
    "log1p": (mpmath.log1p, np.nextafter(-1, 0), HUGE, 2),
    "sigmoid": (mpmath.sigmoid, -746, 800, 3),
    "erf": (mpmath.erf, -30, 30, 4),
    "tanh": (mpmath.tanh, -800, 800, 4),
    "cos": (mpmath.cos, -1e6, 1e6, 4),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_in_ulps(rng, name):
    reference, low, high, allowed = FUNCTIONS[name]
    magnitudes = np.concatenate(
        [
            10 ** rng.uniform(-320, 308, 200),
            10 ** rng.uniform(-4, 6, 400),
            rng.uniform(0, 7, 600),
            1 + rng.uniform(-1e-9, 1e-9, 20),
            np.pi / 2 * rng.integers(600_000, size=50),
            np.log(2) / 2 * np.arange(12),
            [np.pi / 2, 1, 720, 745],
        ]
    )
    x = np.concatenate([magnitudes, -magnitudes, [low, high]])
    x = x[(low <= x) & (x <= high)]
    with mpmath.workprec(80):
        exact = [reference(mpmath.mpf(value)) for value in x]
        ulps = np.spacing(np.abs(np.array(exact, dtype=float)))
        errors = [
            abs(a - b) / ulp for a, b, ulp in zip(exact, elementary(name, x), ulps, strict=True)
        ]
    assert all(error <= allowed for error in errors), max(errors)


@pytest.mark.parametrize(
    ("name", "below", "at_zero", "above"),
    [("exp", 0, 1, np.inf), ("sigmoid", 0, 0.5, 1), ("erf", -1, 0, 1), ("tanh", -1, 0, 1)],
)
def test_limits(name, below, at_zero, above):
    x = np.array([-np.inf, -HUGE, -1e3, 0, 1e3, HUGE, np.inf])
    assert_array_equal(elementary(name, x), [below] * 3 + [at_zero] + [above] * 3)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_nan_gives_nan(name):
    assert np.isnan(elementary(name, np.full(19, np.nan))).all()


def test_cos_features_of_any_size():
    x = np.array([[0], [0.5], [1e6 + 1], [-1e15], [1e300]])
    features = RandomFeatures(1, "cos", [[1.0]]).fit_transform(x)
    np.testing.assert_allclose(features, np.cos(x), rtol=1e-15)
