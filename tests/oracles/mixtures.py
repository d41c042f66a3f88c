"""The theory of ridge regression in plain dense algebra, and mixtures to try it on."""

import numpy as np

from rmtfast import Mixture

STRUCTURES = ("dense", "diagonal", "isotropic", "shared")


def random_mixture(structure, p, counts, seed=0):
    """Unequal classes. Dense covariances do not commute."""
    rng, k = np.random.default_rng(seed), len(counts)
    means = 1.5 * rng.standard_normal((k, p)) / np.sqrt(p)
    roots = rng.standard_normal((k, p, 2 * p)) * rng.uniform(0.3, 1.5, (k, p, 1))
    matrices = roots @ roots.transpose(0, 2, 1) / (2 * p)
    scales = rng.uniform(0.5, 2, k)
    if structure == "shared":
        return Mixture.shared(means, matrices[0], counts, scales)
    covariances = {
        "dense": matrices * scales[:, None, None],
        "diagonal": rng.uniform(0.1, 2, (k, p)),
        "isotropic": scales,
    }
    return Mixture(means, covariances[structure], counts)


def dense_covariances(mixture):
    return np.array([mixture.covariance(a) for a in range(len(mixture.counts))])


def second_moments(means, covariances):
    return covariances + means[:, :, None] * means[:, None, :]


def fixed_point(C, counts, penalty):
    """δ and Q̄ by plain iteration, for second moments C and a penalty matrix such as zI."""
    n = np.sum(counts)
    delta = np.zeros(len(C))
    for _ in range(20_000):
        Q = np.linalg.inv(np.tensordot(counts / n / (1 + delta), C, 1) + penalty)
        delta, last = np.einsum("aij,ij->a", C, Q) / n, delta
        if np.max(np.abs(delta - last) / np.abs(1 + delta)) < 1e-14:
            return delta, Q
    raise AssertionError("the oracle did not converge")


def score_law(mixture, z, targets=None, fit_intercept=False):
    """The fields of `ridge_theory`. An intercept is a constant feature with no penalty."""
    means, covariances, counts = mixture.means, dense_covariances(mixture), mixture.counts
    (k, p), n = means.shape, counts.sum()
    Y = np.eye(k) if targets is None else np.reshape(targets, (k, -1))
    penalty = z * np.eye(p)
    if fit_intercept:
        means = np.c_[means, np.ones(k)]
        covariances = np.pad(covariances, ((0, 0), (0, 1), (0, 1)))
        penalty = np.pad(penalty, (0, 1))
    C = second_moments(means, covariances)
    delta, Q = fixed_point(C, counts, penalty)
    shares = counts / n
    psi = np.einsum("lij,aji->la", C @ Q, C @ Q) * shares / (n * (1 + delta) ** 2)
    B = Q @ means.T @ (Y * (shares / (1 + delta))[:, None])
    errors = Y - means @ B
    bias = errors[:, :, None] * errors[:, None, :]
    R = np.tensordot(np.linalg.inv(np.eye(k) - psi), bias + B.T @ covariances @ B, 1)
    risks = np.trace(R, axis1=1, axis2=2)
    return {
        "delta": delta,
        "score_mean": means @ B,
        "score_cov": R - bias,
        "test_mse": shares @ risks,
        "train_mse": shares @ (risks / (1 + delta) ** 2),
    }


def figure_2_mixture(p=256, n=4096):
    """ReLU of N(0, I) and of N(0, 2I), whose coordinates are independent."""
    scales = np.array([1.0, 2.0])
    means = np.sqrt(scales / (2 * np.pi))[:, None] * np.ones(p)
    return Mixture(means, scales * (1 / 2 - 1 / (2 * np.pi)), [n / 2, n / 2])
