"""Tall problems on which leverages in float32 are tried, and their errors by NumPy."""

import numpy as np

KINDS = (
    "gaussian", "relu", "spectrum", "columns", "twins", "leverage",
    "repeats", "outlier", "offset", "heavy rows", "weights", "one-hot",
)  # fmt: skip


def problem(rng, kind, n, p, severity):
    """X, Y and the weights. `severity` runs from 1 to about 1e4."""
    X, weights = rng.standard_normal((n, p)), np.ones(n)
    if kind == "relu":
        q = max(4, int(p / severity**0.5))
        X = np.maximum(X[:, :q] @ rng.standard_normal((q, p)) / np.sqrt(q), 0)
    elif kind in ("spectrum", "columns"):
        X *= np.geomspace(1, 1 / severity, p)
        if kind == "spectrum":
            X = X @ np.linalg.qr(rng.standard_normal((p, p)))[0]
    elif kind == "twins":  # The first row alone tells two large columns apart.
        X[:, 1] += severity * X[:, 0]
        X[:, 0] *= severity
        X[0, 1] += 100
    elif kind == "leverage":
        X[np.arange(5), np.arange(5)] *= 30 * severity
    elif kind == "repeats":
        X = X[np.arange(n) % int(p * (1 + 2 / severity))]
    elif kind == "offset":
        X += severity
    elif kind == "heavy rows":
        X *= severity ** rng.normal(0, 0.25, (n, 1))
    elif kind == "weights":
        weights = severity ** rng.normal(0, 0.5, n)
    elif kind == "one-hot":
        X = 1.0 * (rng.random((n, p)) < np.geomspace(0.5, 0.5 / severity, p))
    Y = X @ rng.standard_normal((p, 2)) / np.sqrt(p) + [0.01, 1] * rng.standard_normal((n, 2))
    if kind in ("outlier", "twins"):
        Y[0, 0] += 100 * severity
    return X, Y, weights


def errors_by_eigh(X, Y, z, intercept, weights):
    """The leave-one-out MSE, (z, outputs)."""
    shares = weights / weights.sum()
    A, B = (np.sqrt(shares)[:, None] * (M - intercept * (shares @ M)) for M in (X, Y))
    values, vectors = np.linalg.eigh(A.T @ A)
    U, gains = A @ vectors, 1 / (values + np.asarray(z)[:, None])
    slacks = 1 - intercept * shares - gains @ (U**2).T
    residuals = B - U @ (gains[:, :, None] * (U.T @ B))
    return ((residuals / slacks[:, :, None]) ** 2).sum(axis=1)
