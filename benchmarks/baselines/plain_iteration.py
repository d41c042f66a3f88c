"""The theory of ridge regression as one would write it in NumPy: iterate the δ map."""

import numpy as np


def second_moments(means, covariances):
    return covariances + means[:, :, None] * means[:, None, :]


def iterate(C, counts, z, delta, tolerance=1e-10):
    """δ and Q̄ by plain iteration from `delta`, with one inverse a step."""
    (k, p, _), n = C.shape, counts.sum()
    flat = C.reshape(k, -1)
    while True:
        A = (counts / n / (1 + delta)) @ flat
        A[:: p + 1] += z
        Q = np.linalg.inv(A.reshape(p, p))
        delta, last = flat @ Q.ravel() / n, delta
        if np.max(np.abs(delta - last) / (1 + delta)) < tolerance:
            return delta, Q


def ridge_test_mse(means, covariances, counts, grid):
    """For one-hot targets on an ascending grid, from the largest z down, each starting the next."""
    C = second_moments(means, covariances)
    k, n = len(counts), counts.sum()
    shares, delta, mse = counts / n, np.zeros(k), []
    for z in grid[::-1]:
        delta, Q = iterate(C, counts, z, delta)
        CQ = C @ Q
        pairs = CQ.reshape(k, -1) @ CQ.transpose(0, 2, 1).reshape(k, -1).T
        psi = pairs * shares / (n * (1 + delta) ** 2)
        B = Q @ means.T * (shares / (1 + delta))
        own = np.sum((np.eye(k) - means @ B) ** 2, axis=1) + np.sum(
            covariances @ B * B, axis=(1, 2)
        )
        mse.append(shares @ np.linalg.solve(np.eye(k) - psi, own))
    return np.array(mse[::-1])
