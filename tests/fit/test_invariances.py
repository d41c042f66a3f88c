"""Changes to a problem that must not change its answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rmtfast import Resolvent, ridge_path, robust_path

# On samples this small the logistic path doubts its approximation, which is still invariant.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*approximate leave-one-out:rmtfast.AccuracyWarning"
)


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(6, 40)), draw(st.integers(1, 40))
    X = rng.standard_normal((n, p)) + rng.standard_normal(p)
    y = np.where(np.arange(n) % 2, 1.0, -1.0)
    return X + 0.3 * y[:, None], y, 10 ** draw(st.floats(-2, 2)), draw(st.booleans()), rng


def fits(X, y, z, intercept, weights=None):
    """(coefficients, held-out scores) of ridge and of logistic regression."""
    options = {"fit_intercept": intercept, "sample_weight": weights}
    ridge, logistic = ridge_path(X, y, z, **options), robust_path(X, y, z, **options)
    return (
        np.array([ridge.coef(z), logistic.coef(z)]),
        np.array([ridge.loo_scores(z), logistic.loo_scores(z)]),
    )


def same(a, b, tolerance=1e-7):
    assert_allclose(a, b, rtol=0, atol=tolerance * (1 + abs(b).max()))


@given(problems())
def test_rotation(problem):
    X, y, z, intercept, rng = problem
    rotation = np.linalg.qr(rng.standard_normal((X.shape[1],) * 2))[0]
    (coef, scores), turned = fits(X, y, z, intercept), fits(X @ rotation, y, z, intercept)
    same(turned[0], coef @ rotation)
    same(turned[1], scores)
    same(Resolvent(X @ rotation, z).loo_forms(), Resolvent(X, z).loo_forms())


@given(problems(), st.floats(-50, 50))
def test_scaling_with_z(problem, exponent):
    X, y, z, intercept, _ = problem
    scale = 10**exponent
    (coef, scores), scaled = fits(X, y, z, intercept), fits(scale * X, y, scale**2 * z, intercept)
    same(scaled[0] * scale, coef)
    same(scaled[1], scores)


@given(problems())
def test_row_order(problem):
    X, y, z, intercept, rng = problem
    order = rng.permutation(len(X))
    (coef, scores), shuffled = fits(X, y, z, intercept), fits(X[order], y[order], z, intercept)
    same(shuffled[0], coef)
    same(shuffled[1], scores[:, order])


@given(problems())
def test_weights_are_repeats_that_leave_together(problem):
    X, y, z, intercept, rng = problem
    weights = rng.integers(1, 4, len(X))
    rows = np.arange(len(X)).repeat(weights)
    coef, scores = fits(X, y, z, intercept, weights)
    same(fits(X[rows], y[rows], z, intercept)[0], coef)
    grouped = ridge_path(X[rows], y[rows], z, fit_intercept=intercept, groups=rows)
    same(grouped.loo_scores(z), scores[0, rows])


@given(problems())
def test_empty_columns_move_the_work_to_the_other_side(problem):
    X, y, z, intercept, _ = problem
    n, p = X.shape
    wide = np.hstack([X, np.zeros((n, n))])
    (coef, scores), padded = fits(X, y, z, intercept), fits(wide, y, z, intercept)
    same(padded[0][:, :p], coef)
    same(padded[1], scores)
    same(Resolvent(wide, z).loo_vectors()[:, :p], Resolvent(X, z).loo_vectors())


@given(problems())
def test_float32(problem):
    X, y, z, intercept, rng = problem
    # Large enough for float32 arithmetic to be chosen.
    X = np.hstack([X.repeat(4, 0), rng.standard_normal((4 * len(X), 700_000 // len(X) ** 2))])
    X, y = X.astype(np.float32), y.repeat(4)
    single, double = (ridge_path(A, y, z, fit_intercept=intercept) for A in (X, X.astype(float)))
    same(single.loo_scores(z), double.loo_scores(z), 1e-4)
