"""The equations of the theory for a convex loss in plain NumPy, and a solver for kinked losses."""

import numpy as np
from scipy import stats
from scipy.optimize import minimize

from oracles.mixtures import dense_covariances
from rmtfast import ContaminatedNoise, LinearTargets, StudentNoise

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


def panels(edges):
    """Composite Gauss–Legendre nodes and weights."""
    edges = np.unique(edges)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + NODES)).ravel(), (half * WEIGHTS).ravel()


def proximal(loss, y, u, kappa):
    """ξ by bisection between u and u − κℓ′(u)."""
    other = u - kappa * loss.derivative(y, u)
    low, high = np.minimum(u, other), np.maximum(u, other)
    for _ in range(70):
        middle = (low + high) / 2
        above = middle - u + kappa * loss.derivative(y, middle) > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return (low + high) / 2


def score_moments(loss, y, mean, std, kappa):
    """η, θ (by Stein's identity), ρ, E ℓ(ξ) and E ℓ(u), for u ~ N(mean, std²)."""
    kinks = loss.kinks(y)
    cuts = [kinks + kappa * loss.derivative(y, kinks + side) for side in (-1e-13, 1e-13)]
    cuts = (np.concatenate([kinks, *cuts]) - mean) / std
    t, weights = panels(np.r_[np.linspace(-12, 12, 49), cuts[np.abs(cuts) < 12]])
    u, weights = mean + std * t, weights * stats.norm.pdf(t)
    xi = proximal(loss, y, u, kappa)
    g = (xi - u) / kappa
    return np.array([g, -g * t / std, g**2, loss.value(y, xi), loss.value(y, u)]) @ weights


def normal_parts(noise):
    """The (weight, mean, std) of each normal law in a noise."""
    if isinstance(noise, ContaminatedNoise):
        outliers = (noise.fraction, noise.outlier_mean, noise.outlier_scale)
        return [(1 - noise.fraction, 0, noise.scale), outliers]
    if isinstance(noise, StudentNoise):
        x, weights = panels(np.linspace(-50 / (noise.df - 2), 4, 10))
        weights = weights * stats.chi2.pdf(noise.df * np.exp(x), noise.df) * noise.df * np.exp(x)
        return list(zip(weights, 0 * x, noise.scale * np.exp(-x / 2), strict=True))
    return [(1, 0, noise.scale)]


def right_sides(mixture, z, loss, targets, mean, std, kappa, intercept):
    """One sweep of the equations. For linear targets, `mean` and `std` are those of the error."""
    means, covariances, n = mixture.means, dense_covariances(mixture), mixture.counts.sum()
    (k, p), shares = means.shape, mixture.counts / n
    linear = isinstance(targets, LinearTargets)
    y, truth = (np.zeros(k), targets.coef) if linear else (targets, np.zeros(p))
    parts = normal_parts(targets.noise) if linear else [(1, 0, 0)]
    eta, theta, rho, train, test = np.transpose(
        [
            sum(
                weight * score_moments(loss, y[a], mean[a] - shift, np.hypot(std[a], s), kappa[a])
                for weight, shift, s in parts
            )
            for a in range(k)
        ]
    )
    P = np.linalg.inv(2 * z * np.eye(p) + np.tensordot(shares * theta, covariances, 1))
    offset = P @ (means.T @ (shares * eta) - 2 * z * truth)
    coef_cov = P @ np.tensordot(shares * rho, covariances, 1) @ P / n
    noise = np.einsum("aij,ij->a", covariances, coef_cov)
    coef_mean = truth + offset
    return {
        "kappa": np.einsum("aij,ij->a", covariances, P) / n,
        "score_mean": means @ coef_mean + intercept,
        "score_std": np.sqrt(coef_mean @ covariances @ coef_mean + noise),
        "train_loss": shares @ train,
        "test_loss": shares @ test,
        "coef_mean": coef_mean,
        "coef_cov": coef_cov,
        "balance": shares @ eta,
    }


def fit_kinked(X, y, z, loss):
    """β for the hinge or the absolute loss, from the dual problem, which has box constraints."""
    n = len(X)
    bounds = np.c_[np.minimum(y, 0), np.maximum(y, 0)] if loss == "hinge" else [(-1, 1)] * n
    gram = X @ X.T / (2 * z * n)

    def dual(pulls):
        scores = gram @ pulls
        return pulls @ (scores / 2 - y), scores - y

    options = {"ftol": 1e-12, "gtol": 1e-7}
    pulls = minimize(dual, np.zeros(n), jac=True, bounds=bounds, options=options).x
    return X.T @ pulls / (2 * z * n)
