"""Ridge regression by brute force: an SVD for each fit, or many digits."""

import mpmath
import numpy as np


def refit(X, Y, alpha, intercept=False, weights=None):
    """Coefficients (p, d) and intercept (d,) that minimise Σ w‖y − b − βᵀx‖² + alpha‖β‖²."""
    X, Y = np.asarray(X, float), np.asarray(Y, float).reshape(len(X), -1)
    w = np.ones(len(X)) if weights is None else weights
    x_mean, y_mean = (w @ X / w.sum(), w @ Y / w.sum()) if intercept else (0 * X[0], 0 * Y[0])
    roots = np.sqrt(w)[:, None]
    U, s, Vt = np.linalg.svd(roots * (X - x_mean), full_matrices=False)
    s[s < 1e-14 * s[0]] = 0
    coef = Vt.T @ ((s / (s**2 + alpha))[:, None] * (U.T @ (roots * (Y - y_mean))))
    return coef, y_mean - x_mean @ coef


def held_out_scores(X, Y, z, intercept=False, weights=None, groups=None, gap=0):
    """(n, d): each group's scores from a refit without it, at the same penalty z·Σw."""
    X, Y = np.asarray(X, float), np.asarray(Y, float).reshape(len(X), -1)
    w = np.ones(len(X)) if weights is None else weights
    groups = np.arange(len(X)) if groups is None else np.asarray(groups)
    scores = np.empty_like(Y)
    for group in np.unique(groups):
        out = groups == group
        far = abs(np.arange(len(X))[:, None] - np.flatnonzero(out)).min(axis=1) > gap
        coef, offset = refit(X[far], Y[far], z * w.sum(), intercept, w[far])
        scores[out] = X[out] @ coef + offset
    return scores


def held_out_decisions(X, Y, z):
    """Leave-one-out scores with an intercept, plus what each row's absence takes from Y's mean."""
    Y = np.asarray(Y, float).reshape(len(X), -1)
    return held_out_scores(X, Y, z, True) + (Y - Y.mean(axis=0)) / (len(Y) - 1)


def mse(Y, scores, weights=None):
    return np.average(((Y.reshape(scores.shape) - scores) ** 2).sum(axis=1), weights=weights)


def precise_fit(X, y, z, intercept):
    """Coefficients, leave-one-out scores and h/(1 − h) in 80 digits, for the doubles as given."""
    n, p = X.shape
    with mpmath.workdps(80):
        A = mpmath.matrix(np.column_stack([X, np.ones((n, int(intercept)))]).tolist())
        penalty = mpmath.diag([n * mpmath.mpf(float(z))] * p + [0] * intercept)
        solver = (A.T * A + penalty) ** -1 * A.T
        coef = solver * mpmath.matrix(y.tolist())
        fitted = A * coef
        h = [(A[i, :] * solver[:, i])[0] for i in range(n)]
        scores = [y[i] - (y[i] - fitted[i]) / (1 - h[i]) for i in range(n)]
        forms = [value / (1 - value) for value in h]
        return tuple(np.array([float(x) for x in v]) for v in (list(coef)[:p], scores, forms))
