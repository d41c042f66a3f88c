"""An answer is accurate, or it comes with a warning: a sweep against 60-digit arithmetic."""

import itertools
import warnings

import mpmath
import numpy as np
import pytest

from rmtfast import robust_path

DERIVATIVES = {
    "squared": lambda y, s: (2 * (s - y), mpmath.mpf(2)),
    "logistic": lambda y, s: (-y / (1 + mpmath.exp(y * s)), 1 / (2 * mpmath.cosh(s / 2)) ** 2),
}


def exact(X, y, z, loss, theta):
    """Coefficients and ALO scores with an intercept, by Newton's method from theta."""
    lift = np.vectorize(mpmath.mpf, otypes=[object])
    A, theta, n = lift(np.c_[X, np.ones(len(X))]), lift(theta), len(X)
    penalty = lift(np.r_[np.full(X.shape[1], 2 * z), 0]) * n
    for _ in range(3):
        scores = A @ theta
        slope, curvature = np.array(list(map(DERIVATIVES[loss], y, scores))).T
        hessian = mpmath.matrix((A.T * curvature @ A + np.diag(penalty)).tolist())
        inverse = np.array((hessian**-1).tolist())
        theta = theta - inverse @ (A.T @ slope + penalty * theta)
    form = (A @ inverse * A).sum(axis=1)
    return theta[:-1].astype(float), (scores + slope * form / (1 - curvature * form)).astype(float)


@pytest.mark.parametrize("loss", DERIVATIVES)
@pytest.mark.parametrize("shape", [(12, 4), (6, 4), (5, 7)])
def test_no_silent_error(rng, shape, loss):
    rank, checked = min(shape), 0
    for condition, z in itertools.product([1, 1e4, 1e8, 1e16], 10.0 ** -np.arange(2, 19, 4)):
        U, _, Vt = np.linalg.svd(rng.standard_normal(shape), full_matrices=False)
        X, y = U * np.geomspace(1, 1 / condition, rank) @ Vt, np.resize([1.0, -1], shape[0])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            path = robust_path(X, y, z, loss=loss, fit_intercept=True, strict=False)
        if any("doubtful" not in str(warning.message) for warning in caught):
            continue
        with mpmath.workdps(60):
            coef, held_out = exact(X, y, z, loss, np.r_[path.coef(), path.intercept()])
        assert abs(path.coef() - coef).max() <= 1e-6 * abs(coef).max(), (condition, z)
        if not caught and not path.refitted:
            assert abs(path.loo_scores() - held_out).max() <= 1e-6 * abs(held_out).max()
        checked += 1
    assert 15 <= checked <= 19  # Of 20.
