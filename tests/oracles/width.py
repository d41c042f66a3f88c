"""The forecast in width from dense matrices, equations (W2) to (W6)."""

import numpy as np
from scipy.linalg import null_space


def by_dense_resolvent(K, Y, ridge, width, pilot_width, intercept):
    """The z that the kernel's `ridge` λ answers for at `width`, and the test MSE there."""
    n = len(K)
    P = null_space(np.ones((1, n))) if intercept else np.eye(n)
    G = P @ np.linalg.solve(P.T @ K @ P + ridge * np.eye(P.shape[1]), P.T)
    d1, d2 = np.trace(K @ G), np.trace(K @ G @ K @ G)
    GKG, errors = G @ K @ G, G @ Y / G.diagonal()[:, None]
    noise = np.trace(Y.T @ GKG @ Y) * np.mean(GKG.diagonal() / G.diagonal() ** 2)
    if np.isinf(pilot_width):
        share = 1 / (width - d2)
    else:
        h = pilot_width - 2 * d1 + d2
        D2 = pilot_width - (pilot_width - d1) ** 2 / h
        share = ((pilot_width - D2) / (width - D2) - 1) / h
    z = ridge * (width - d1) / (1 - d1 / pilot_width) / n
    return z, np.square(errors).sum() / n + share * noise
