"""The density by plain iteration of δ, as one would write it in NumPy.

Steps are damped by half. In the bulk the map's slope has modulus near 1, so undamped steps circle
the root and take many times longer.
"""

import numpy as np

MOST_STEPS = 200_000


def diagonal_density(variances, n, x, eta=1e-9, tolerance=1e-10):
    """One class. All points iterate together, and each drops out once it has converged."""
    z, delta = -x - 1j * eta, np.full(len(x), 1j)
    active = np.arange(len(x))
    for _ in range(MOST_STEPS):
        # δ = (1 + δ) Σ t/(t + z(1 + δ))/n needs only one pass over the points × variances array.
        scale = 1 + delta[active]
        updated = scale * (np.reciprocal(variances + (z[active] * scale)[:, None]) @ variances) / n
        moving = np.abs(updated - delta[active]) > tolerance
        delta[active] = (delta[active] + updated) / 2
        active = active[moving]
        if not active.size:
            Q = 1 / (variances / (1 + delta[:, None]) + z[:, None])
            return Q.mean(axis=1).imag / np.pi
    raise RuntimeError("the iteration did not converge")


def dense_density(covariances, counts, x, eta=1e-4, tolerance=1e-6):
    """Each point starts from the last one's δ. The tolerance is matched to the bias of η."""
    k, p, _ = covariances.shape
    flat, n = covariances.reshape(k, -1).astype(complex), counts.sum()
    delta, density = np.full(k, 1j), np.empty(len(x))
    for i, z in enumerate(-x - 1j * eta):
        for _ in range(MOST_STEPS):
            total = counts / n / (1 + delta) @ flat
            total[:: p + 1] += z
            Q = np.linalg.inv(total.reshape(p, p))
            change = flat @ Q.ravel() / n - delta
            delta = delta + change / 2
            if np.abs(change).max() <= tolerance:
                break
        density[i] = np.trace(Q).imag / (np.pi * p)
    return density
