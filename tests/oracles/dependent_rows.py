"""Samples whose rows depend on each other. Every seed draws from the same population."""

import numpy as np
from scipy.signal import lfilter


def customers(count, seed, visits=5, p=40):
    """(X, y, groups), shuffled. A customer's visits share the features and a taste of their own."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(count), visits))
    X = rng.standard_normal((count, p))[groups]
    taste = 3 * rng.standard_normal(count)[groups]
    return X, X[:, :4].sum(axis=1) + taste + rng.standard_normal(len(groups)), groups


def series(n, seed, p=60, memory=0.95):
    """(X, y), in which the features and the noise are AR(1) processes of unit variance."""
    shocks = np.random.default_rng(seed).standard_normal((n + 200, p + 1))
    states = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)[200:]
    return states[:, :p], states[:, :4].sum(axis=1) + states[:, p]
