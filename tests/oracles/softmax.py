"""The softmax head by the textbook: Newton's method and ALO with the whole Hessian."""

import numpy as np
from scipy.special import log_softmax, softmax


def classes_around_means(n, p, k, spread=1.0, seed=0):
    """Gaussian classes of equal sizes, whose means are `spread`·√2 apart in each of 10 columns."""
    rng = np.random.default_rng(seed)
    means, y = rng.standard_normal((k, p)) * spread * np.sqrt(10 / p), np.arange(n) % k
    return means[y] + rng.standard_normal((n, p)), y


def losses(scores, y):
    return -log_softmax(scores, axis=-1)[np.arange(len(y)), y]


def _design(X, intercept):
    penalised = np.r_[np.ones(X.shape[1]), [0] * intercept]
    return (np.c_[X, np.ones(len(X))] if intercept else X), penalised


def _derivatives(A, penalised, y, z, shares, B):
    """The residuals, each row's Hessian in its scores, and the inverse of the whole Hessian."""
    (d, k), pi = B.shape, softmax(A @ B, axis=1)
    D = shares[:, None, None] * (pi[:, :, None] * np.eye(k) - pi[:, :, None] * pi[:, None])
    blocks = np.array([[(A.T * D[:, c, e]) @ A for e in range(k)] for c in range(k)])
    H = blocks.transpose(2, 0, 3, 1).reshape(d * k, d * k)
    # Adding one number to every intercept changes nothing, so any curvature will do there.
    H += np.kron(np.diag(2 * z * penalised), np.eye(k))
    H += np.kron(np.diag(1 - penalised), np.ones((k, k)))
    return pi - np.eye(k)[y], D, np.linalg.inv(H)


def fit(X, y, z, shares, intercept=True):
    """B, above b if there is one, for weights `shares` that need not sum to 1."""
    A, penalised = _design(X, intercept)
    B = np.zeros((A.shape[1], y.max() + 1))

    def objective(B):
        return shares @ losses(A @ B, y) + z * penalised @ (B**2).sum(axis=1)

    for _ in range(100):
        g, _, inverse = _derivatives(A, penalised, y, z, shares, B)
        gradient = A.T @ (shares[:, None] * g) + 2 * z * penalised[:, None] * B
        step = (inverse @ gradient.ravel()).reshape(B.shape)
        if np.vdot(step, gradient) < 1e-22:
            return B - step
        while objective(B - step) > objective(B) + 1e-14:
            step /= 2
        B = B - step
    raise AssertionError("the oracle did not converge")


def alo_scores(X, y, z, shares, intercept=True, B=None):
    A, penalised = _design(X, intercept)
    B = fit(X, y, z, shares, intercept) if B is None else B
    (d, k), (g, D, inverse) = B.shape, _derivatives(A, penalised, y, z, shares, B)
    q = np.einsum("icbd,ib->icd", (A @ inverse.reshape(d, -1)).reshape(-1, k, d, k), A)
    shifts = np.linalg.solve(np.eye(k) - q @ D, q @ (shares[:, None] * g)[..., None])[..., 0]
    return A @ B + shifts - shifts.mean(axis=1, keepdims=True)


def gradient_size(X, y, path, z, weights=None):
    """The largest entry of the objective's gradient, relative to its column's spread."""
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    g = softmax(path.predict(X, z), axis=1) - (np.asarray(y)[:, None] == path.classes)
    centred = X - X.mean(axis=0)
    gradient = centred.T @ (shares[:, None] * g) + 2 * z * path.coef(z)
    return max(abs(gradient / centred.std(axis=0)[:, None]).max(), abs(shares @ g).max())
