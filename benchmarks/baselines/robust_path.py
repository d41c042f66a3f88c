"""What a practitioner would run in place of `xi` and `robust_path`."""

import warnings

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegressionCV


def logistic_xi(u, kappa):
    """Newton's method inside a bracket, on the entries that have not yet converged."""
    result = np.empty_like(u)
    low, high = u, u + kappa * expit(-u)
    x, last_step, places = np.clip(0, low, high), high - low, np.arange(len(u))
    while len(places):
        wrong = expit(-x)
        residual, slope = x - u - kappa * wrong, 1 + kappa * wrong * (1 - wrong)
        low, high = np.where(residual < 0, x, low), np.where(residual > 0, x, high)
        step = residual / slope
        done = abs(step) <= 1e-8
        x = x - step
        unsafe = ~done & ((x < low) | (x > high) | (abs(step) > last_step))
        x = np.where(unsafe, (low + high) / 2, x)
        last_step = np.where(unsafe, high - low, abs(step))
        if done.mean() > 0.25:
            result[places[done]] = x[done]
            left = np.flatnonzero(~done)
            x, u, kappa, low, high = x[left], u[left], kappa[left], low[left], high[left]
            last_step, places = last_step[left], places[left]
    return result


def cross_validated_z(X, y, z, solver, n_jobs, cv=5):
    """The z with the least log-loss over the folds, and the coefficients there."""
    model = LogisticRegressionCV(
        Cs=np.sort(1 / (2 * len(X) * z)),
        cv=cv,
        scoring="neg_log_loss",
        solver=solver,
        n_jobs=n_jobs,
        tol=1e-6,
        max_iter=10_000,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        model.fit(X, y)
    return 1 / (2 * len(X) * np.ravel(model.C_)[0]), model.coef_[0]
