"""Precomputed kernels and penalty factors, against refits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles.ridge import mse
from rmtfast import AccuracyWarning, ridge_path
from rmtfast._sample.ridge_model import RidgeModel


def rbf(A, B):
    return np.exp(-((A[:, None] - B) ** 2).mean(axis=2))


def kernel_refit(K, Y, w, alpha, intercept):
    """From the bordered system (K + alpha/w)c + b = Y, Σc = 0."""
    rows, coef = np.flatnonzero(w), np.zeros(Y.shape)
    M = np.pad(
        K[np.ix_(rows, rows)] + np.diag(alpha / w[rows]), (0, 1), constant_values=1.0 * intercept
    )
    M[-1, -1] = not intercept
    solved = np.linalg.solve(M, np.vstack([Y[rows], 0 * Y[0]]))
    coef[rows] = solved[:-1]
    return coef, solved[-1]


def factor_refit(factors):
    def refit(X, Y, w, alpha, intercept):
        A, roots = np.column_stack([X, np.full(len(X), 1.0 * intercept)]), np.sqrt(w)[:, None]
        stacked = np.vstack([roots * A, np.diag(np.sqrt(alpha * np.r_[factors, 1 - intercept]))])
        solved = np.linalg.lstsq(stacked, np.pad(roots * Y, [(0, A.shape[1]), (0, 0)]))[0]
        return solved[:-1], solved[-1]

    return refit


def assert_equals_refits(rng, refit, X, X_new, intercept, block, z=0.02, **options):
    n = len(X)
    Y, w = rng.standard_normal((n, 2)) + 1, rng.uniform(0.3, 3, n) * (np.arange(n) != 4)
    groups, alpha, gap = np.arange(n) // block, z * w.sum(), int(block > 1)
    options |= {"fit_intercept": intercept, "sample_weight": w}
    path = ridge_path(X, Y, z, groups=groups if gap else None, gap=gap, keep_data=True, **options)
    scores = np.empty(Y.shape)
    for group in np.unique(groups):
        far = abs(np.arange(n)[:, None] - np.flatnonzero((groups == group) & (w > 0))) > gap
        coef, offset = refit(X, Y, w * far.all(axis=1), alpha, intercept)
        scores[groups == group] = X[groups == group] @ coef + offset
    coef, offset = refit(X, Y, w, alpha, intercept)
    path = pickle.loads(pickle.dumps(path))
    assert_allclose(path.loo_scores()[w > 0], scores[w > 0], atol=1e-9)
    assert_allclose(path.loo_mse, mse(Y, scores, w), rtol=1e-9)
    assert_allclose(path.train_mse, mse(Y, X @ coef + offset, w), rtol=1e-8, atol=1e-14)
    assert_allclose(path.coef(), coef, atol=1e-9)
    assert_allclose(path.predict(X_new), X_new @ coef + offset, atol=1e-9)
    model = RidgeModel(X, Y, **options)
    assert_allclose(model.smoother(X_new, z) @ Y, X_new @ coef + offset, atol=1e-9)
    rest = model.without(np.arange(3))
    coef, offset = refit(X, Y, rest.weights, alpha, intercept)
    assert_allclose(np.vstack(rest.fit(alpha / rest.total_weight)), [*coef, offset], atol=1e-9)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("block", [1, 6])
def test_a_kernel_equals_refits(rng, intercept, block):
    S = rng.standard_normal((29, 3))
    K = rbf(S, S[:24])
    assert_equals_refits(rng, kernel_refit, K[:24], K[24:], intercept, block, kernel="precomputed")


@pytest.mark.parametrize("p", [5, 60])
def test_a_linear_kernel_equals_the_path_on_x(rng, p):
    X, y, z = rng.standard_normal((30, p)) + 2, rng.standard_normal(30), [1e-3, 0.1, 10]
    dual = ridge_path(X @ X.T, y, z, kernel="precomputed", fit_intercept=True)
    plain = ridge_path(X, y, z, fit_intercept=True)
    for name in ("loo_mse", "gcv", "dof"):
        assert_allclose(getattr(dual, name), getattr(plain, name), rtol=1e-9)
    assert_allclose(X.T @ dual.coef(0.1), plain.coef(0.1), atol=1e-9)


def test_a_kernel_may_be_indefinite_by_rounding(rng):
    S = rng.standard_normal((60, 1))
    K, y = rbf(S, S), np.sin(S[:, 0]) + 0.2 * rng.standard_normal(60)
    assert np.linalg.eigvalsh(K.astype("f4").astype(float))[0] < -1e-8
    single, double = (ridge_path(A, y, kernel="precomputed") for A in (K.astype("f4"), K))
    assert_allclose(single.best_mse, double.best_mse, rtol=1e-4)
    with pytest.warns(AccuracyWarning):
        single.coef(1e-10)


@pytest.mark.parametrize(
    ("shape", "block"), [((30, 7), 1), ((30, 7), 5), ((16, 25), 1), ((16, 25), 4), ((900, 5), 300)]
)
@pytest.mark.parametrize(("intercept", "free"), [(False, [1, 3]), (True, [0, 3, 4]), (True, [])])
def test_penalty_factors_equal_refits(rng, shape, block, intercept, free):
    X, factors = rng.standard_normal((shape[0] + 4, shape[1])) + 1, rng.uniform(0.1, 9, shape[1])
    factors[free] = 0
    refit = factor_refit(factors)
    assert_equals_refits(rng, refit, X[4:], X[:4], intercept, block, penalty_factors=factors)


@pytest.mark.parametrize("shape", [(30, 7), (16, 25)])
def test_penalty_factors_through_the_svd(rng, shape):
    X, factors = rng.standard_normal((shape[0] + 4, shape[1])), np.ones(shape[1])
    factors[:2] = 0, 1e-11
    assert_equals_refits(rng, factor_refit(factors), X[4:], X[:4], True, 1, penalty_factors=factors)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(4), {"kernel": "rbf"}, "kernel must be None or 'precomputed'"),
        (np.eye(4, 3), {"kernel": "precomputed"}, "must be square"),
        (np.tri(4), {"kernel": "precomputed"}, r"symmetric, but X\[0, 1\] is 0"),
        (np.diag([1, 1, 1, -0.01]), {"kernel": "precomputed"}, "positive semidefinite"),
        (-np.eye(4), {"kernel": "precomputed"}, "positive semidefinite"),
        (np.diag([1, np.nan, 1, 1]), {"kernel": "precomputed"}, r"X\[1, 1\] is NaN"),
        (np.eye(4), {"kernel": "precomputed", "penalty_factors": [1] * 4}, "penalty_factors"),
        (np.eye(4), {"penalty_factors": [1, 1]}, "one value for each of the 4 columns"),
        (np.eye(4), {"penalty_factors": [1, -1, 1, 1]}, r"penalty_factors\[1\]"),
        (np.eye(4), {"penalty_factors": [0] * 4}, "all are 0"),
        (np.ones((4, 3)), {"penalty_factors": [0, 0, 1]}, "column 1 is not"),
        (np.diag([1, 1, np.inf, 1]), {"penalty_factors": [0, 1, 1, 1]}, r"X\[2, 2\] is inf"),
    ],
)
def test_bad_input_is_refused_by_name(X, options, message):
    with pytest.raises(ValueError, match=message):
        ridge_path(X, np.arange(4), 1.0, fit_intercept=False, **options)
