"""Convex-loss fits by damped Newton on the full Hessian, and leave-one-out by its definition."""

import numpy as np


def _design(X, z, intercept):
    penalty = np.full(X.shape[1], 2.0 * z)
    if intercept:
        return np.c_[X, np.ones(len(X))], np.r_[penalty, 0]
    return X, penalty


def fit(X, y, z, loss, intercept=False, weights=None, start=None):
    """(β, b) as one vector, without b if there is none. The weights are used as given."""
    A, penalty = _design(X, z, intercept)
    w = np.full(len(X), 1 / len(X)) if weights is None else weights
    theta = np.zeros(A.shape[1]) if start is None else start

    def gradient(theta):
        return A.T @ (w * loss.derivative(y, A @ theta)) + penalty * theta

    for _ in range(500):
        curvature = w * (loss.second_derivative(y, A @ theta) + 1e-13)
        step = -np.linalg.solve(A.T * curvature @ A + np.diag(penalty), gradient(theta))
        if abs(A @ step).max() <= 1e-11 * abs(A @ theta).max():
            return theta + step
        limit = -1e-6 * gradient(theta) @ step
        while not gradient(theta + step) @ step <= limit:
            step *= 0.7
        theta = theta + step
    raise AssertionError("the oracle did not converge")


def one_step_without(X, y, z, loss, theta, intercept=False, weights=None):
    """Row i is one Newton step from theta on the problem without sample i."""
    A, penalty = _design(X, z, intercept)
    w = np.full(len(X), 1 / len(X)) if weights is None else weights
    pull, curvature = w * loss.derivative(y, A @ theta), w * loss.second_derivative(y, A @ theta)
    hessian = A.T * curvature @ A + np.diag(penalty)
    steps = [
        np.linalg.solve(hessian - d * np.outer(a, a), g * a)
        for a, g, d in zip(A, pull, curvature, strict=True)
    ]
    return theta + np.array(steps)


def refit_scores(X, y, z, loss, intercept=False, rows=None):
    """The score of each listed sample from a true refit without it."""
    A, n = _design(X, z, intercept)[0], len(X)
    theta = fit(X, y, z, loss, intercept)
    return np.array(
        [
            A[i] @ fit(X, y, z, loss, intercept, (np.arange(n) != i) / n, theta)
            for i in (range(n) if rows is None else rows)
        ]
    )


def fold_scores(X, y, z, loss, intercept, weights, groups, gap=0, one_step=False):
    """Scores from a refit, or one Newton step, without each group and the rows near it."""
    (A, penalty), w = _design(X, z, intercept), weights / weights.sum()
    theta, scores, rows = fit(X, y, z, loss, intercept, w), np.zeros(len(X)), np.arange(len(X))
    for label in np.unique(groups[w > 0]):
        scored = (groups == label) & (w > 0)
        rest = w * (abs(rows[:, None] - rows[scored]).min(axis=1) > gap)
        if one_step:
            hessian = A.T * (rest * loss.second_derivative(y, A @ theta)) @ A + np.diag(penalty)
            gradient = A.T @ (rest * loss.derivative(y, A @ theta)) + penalty * theta
            moved = theta - np.linalg.solve(hessian, gradient)
        else:
            moved = fit(X, y, z, loss, intercept, rest, theta)
        scores[scored] = A[scored] @ moved
    return scores
