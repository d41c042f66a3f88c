"""Badly scaled problems for the convex losses, and how far `robust_path` is from right on them."""

import re
import warnings

import numpy as np

from rmtfast import AccuracyWarning, losses, robust_path

LOSSES = [losses.Logistic(), losses.SquaredHinge(), losses.Huber(1.0), losses.Squared()]
SCALINGS = ["twelve decades", "a few huge", "a few tiny"]


def problem(seed, shape, scaling, loss):
    """X, y and the columns' scales. Three columns, the odd ones if there are any, carry y."""
    rng, p = np.random.default_rng(seed), shape[1]
    Z, scales = rng.standard_normal(shape) + 0.3, np.ones(p)
    if scaling == "twelve decades":
        scales = 10 ** rng.uniform(-6, 6, p)
    else:
        scales[1:4] = 10 ** (rng.uniform(3, 10, 3) * (1 if scaling == "a few huge" else -1))
    y = Z[:, :3].sum(axis=1) + 0.7 * rng.standard_normal(len(Z))
    return Z * scales, np.where(y > np.median(y), 1.0, -1) if loss.is_margin else y, scales


def _path_and_warnings(X, y, z, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AccuracyWarning)
        path = robust_path(X, y, z, strict=False, **options)
    return path, [str(warning.message) for warning in caught]


def _polished(A, y, penalty, loss, theta):
    """Newton's method with gradients in extended precision, on columns of one scale."""
    wide, theta = A.astype(np.longdouble), theta.astype(np.longdouble)
    for _ in range(8):
        scores = wide @ theta
        near = scores.astype(float)
        curvature = loss.second_derivative(y, near)
        slope = loss.derivative(y, near) + curvature * (scores - near)
        hessian = A.T * curvature @ A / len(A) + np.diag(penalty)
        gradient = (wide.T @ slope / len(A) + penalty * theta).astype(float)
        unit = np.sqrt(hessian.diagonal())
        theta = theta - np.linalg.solve(hessian / unit / unit[:, None], gradient / unit) / unit
    return theta.astype(float)


def fit_error(X, y, scales, z, loss, intercept):
    """The relative error of the coefficients, in their columns' units, or of the scores of new
    rows if that is larger. Also the error that a warning states, or None."""
    path, said = _path_and_warnings(X, y, z, loss=loss, fit_intercept=intercept)
    stated = [float(size) for text in said for size in re.findall(r"error of up to (\S+)", text)]
    if not path.report.converged or max(stated, default=0) >= 1:  # No digit is claimed.
        return np.inf, np.inf
    used = slice(None if intercept else -1)
    A, penalty = np.c_[X / scales, np.ones(len(X))][:, used], np.r_[2 * z / scales**2, 0][used]
    ours = np.r_[path.coef() * scales, path.intercept()][used]
    right = _polished(A, y, penalty, loss, ours)
    new = np.c_[np.random.default_rng(0).standard_normal(X.shape), np.ones(len(X))]
    scores = new[:, used] @ right
    error = max(
        abs(ours - right).max() / abs(right).max(),
        abs(path.predict(new[:, :-1] * scales) - scores).max() / abs(scores).max(),
    )
    return error, max(stated, default=None)


def search_miss(seed):
    """By what share the default search misses the least loss that can be trusted on a fine scan,
    and whether it warned."""
    rng, loss = np.random.default_rng(seed), LOSSES[seed % 4]
    shape = [(120, 8), (80, 25), (30, 45)][rng.integers(3)]
    X, y, scales = problem(seed, shape, SCALINGS[seed % 3], loss)
    options = {"loss": loss, "fit_intercept": bool(rng.integers(2))}
    path, said = _path_and_warnings(X, y, None, **options)
    low, high = 2 * np.log10(scales.min()) - 4, 2 * np.log10(scales.max()) + 2
    fine = _path_and_warnings(X, y, 10 ** np.arange(low, high, 0.125), **options)[0]
    return path.best_loss / fine.loo_loss[~fine.doubtful].min() - 1, bool(said)
