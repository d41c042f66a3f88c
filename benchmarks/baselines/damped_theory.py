"""The theory of logistic regression by damped fixed-point iteration in NumPy."""

import numpy as np
from scipy.linalg import inv
from scipy.linalg.blas import dgemm
from scipy.special import expit, ndtr


def normal_rule(panels):
    """Sixteen-point Gauss–Legendre panels over nine standard deviations each way, like ours.

    Eight is the count that reaches the tolerance on the benchmark's problems; four does not.
    """
    nodes, weights = np.polynomial.legendre.leggauss(16)
    half = 9 / panels
    t = (np.linspace(-9 + half, 9 - half, panels)[:, None] + half * nodes).ravel()
    return t, np.tile(half * weights, panels) * np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi)


def logistic_pull(margins, kappa, start):
    """The root g of g = expit(−u − κg), by Newton's method inside a bracket."""
    low, high, g = np.zeros_like(margins), np.ones_like(margins), start
    while True:
        value = expit(-margins - kappa * g)
        step = (value - g) / (1 + kappa * value * (1 - value))
        if np.abs(step).max() < 1e-13:
            return value
        low, high = np.where(step > 0, g, low), np.where(step < 0, g, high)
        g = g + step
        g = np.where((g < low) | (g > high), (low + high) / 2, g)


def diagonal_sweep(covariances, z, stiffness, load, noise):
    """Eβ, and for each class Var βᵀx and tr Σ_a P."""
    P = 1 / (2 * z + stiffness @ covariances)
    coef = P * load
    return coef, covariances @ (coef**2 + P**2 * (noise @ covariances)), covariances @ P


def dense_sweep(covariances, z, stiffness, load, noise):
    system = np.einsum("a,aij->ij", stiffness, covariances)
    system.flat[:: len(system) + 1] += 2 * z
    P = inv(system, overwrite_a=True, check_finite=False)
    coef = np.einsum("ij,j->i", P, load)
    second = dgemm(1, P.T, dgemm(1, np.einsum("a,aij->ij", noise, covariances).T, P.T)).T
    second += np.outer(coef, coef)
    return coef, np.einsum("aij,ij->a", covariances, second), np.einsum("aij,ij->a", covariances, P)


def damped_error_rates(means, covariances, counts, grid, damping, panels=8, tolerance=1e-10):
    """The error rate at each z of an ascending grid, each started from the next larger z."""
    n, y = counts.sum(), np.array([-1.0, 1.0])
    shares, (t, weights) = counts / n, normal_rule(panels)
    sweep = dense_sweep if covariances.ndim == 3 else diagonal_sweep
    state, g, errors = np.zeros((3, 2)), np.full((2, len(t)), 0.5), []
    for z in grid[::-1]:
        for _ in range(10_000):
            mean, std, kappa = state[:, :, None]
            g = logistic_pull(y[:, None] * mean + std * t, kappa, g)
            curvature = g * (1 - g)
            theta = curvature / (1 + kappa * curvature) @ weights
            load = (shares * y * (g @ weights)) @ means
            coef, variance, traces = sweep(
                covariances, z, shares * theta, load, shares * (g**2 @ weights) / n
            )
            new = np.array([means @ coef, np.sqrt(variance), traces / n])
            change = np.abs((new - state) / new[[1, 1, 2]]).max()
            state += damping * (new - state)
            if change < tolerance:
                break
        else:
            raise RuntimeError(f"the damped iteration did not converge at z = {z}")
        errors.append(shares @ ndtr(-y * state[0] / state[1]))
    return np.array(errors[::-1])
