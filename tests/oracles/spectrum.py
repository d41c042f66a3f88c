"""Spectra by routes that share nothing with the package's solver."""

from itertools import pairwise

import numpy as np
from scipy.optimize import brentq, minimize_scalar


def marchenko_pastur_edges(ratio):
    return np.array([(1 - np.sqrt(ratio)) ** 2, (1 + np.sqrt(ratio)) ** 2])


def marchenko_pastur_density(x, ratio):
    low, high = marchenko_pastur_edges(ratio)
    return np.sqrt((high - x) * (x - low)) / (2 * np.pi * ratio * x)


def one_class_support(variances, n):
    """The edges for n > p, after Silverstein and Choi (1995).

    They are the critical values of x(v) = v + (1/n) Σ tv/(v − t), and x′ is concave between poles.
    """

    def position(v):
        return v + np.sum(variances * v / (v - variances)) / n

    def slope(v):
        return 1 - np.sum((variances / (v - variances)) ** 2) / n

    def root(a, b):
        return brentq(slope, a, b, xtol=1e-300, rtol=1e-15, maxiter=1000)

    poles, near = np.unique(variances), 1e-13
    critical = [root(0, poles[0] * (1 - near)), root(poles[-1] * (1 + near), 3 * poles[-1])]
    for a, b in pairwise(poles):
        a, b = a * (1 + near), b * (1 - near)
        peak = minimize_scalar(lambda v: -slope(v), bounds=(a, b), options={"xatol": 1e-12 * a}).x
        if slope(peak) > 0:
            critical += [root(a, peak), root(peak, b)]
    return np.array([position(v) for v in sorted(critical)]).reshape(-1, 2)


def density_by_iteration(covariances, counts, x, eta=1e-11):
    """Im tr Q̄(−x − iη)/(πp), by the damped fixed-point iteration, for a vector x."""
    n, p = np.sum(counts), covariances.shape[-1]
    delta = np.full((len(x), len(counts)), 1j)
    for _ in range(20_000):
        total = np.einsum("xa,aij->xij", counts / n / (1 + delta), covariances)
        Q = np.linalg.inv(total - (x + 1j * eta)[:, None, None] * np.eye(p))
        change = np.einsum("aij,xji->xa", covariances, Q) / n - delta
        if np.abs(change).max() < 1e-12:
            return np.einsum("xii->x", Q).imag / (np.pi * p)
        delta += change / 2
    raise AssertionError("the iteration did not converge")
