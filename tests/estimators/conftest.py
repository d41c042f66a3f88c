import numpy as np
import pytest


@pytest.fixture
def regression(rng):
    """Makes X and a y with d noisy columns, each noisier than the last; a vector if d is None."""

    def make(n, p, d=None):
        X = rng.standard_normal((n, p)) + 0.5
        noise = rng.standard_normal((n, d or 1)) * 0.5 * (1 + np.arange(d or 1)) ** 2
        Y = X @ rng.standard_normal((p, d or 1)) / np.sqrt(p) + noise + 3
        return X, Y[:, 0] if d is None else Y

    return make


@pytest.fixture
def classification(rng):
    """Makes overlapping Gaussian classes of unit variance, whose means are `distance` apart."""

    def make(n, p, shares=(0.6, 0.4), distance=2.0):
        y = rng.choice(len(shares), n, p=shares)
        return rng.standard_normal((n, p)) + distance / np.sqrt(2) * np.eye(p)[y], y

    return make
