"""Paths near the limit of memory: what they keep, and how soon they refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from rmtfast import robust_path


def test_many_scores_are_kept_at_the_best_z_only(rng):
    y, z = np.arange(50_000) % 5, [1, 1e-4, 0.01]
    X = rng.standard_normal((len(y), 3)) + rng.standard_normal((5, 3))[y]
    weights = np.r_[0, 0, rng.uniform(1, 2, len(y) - 2)]
    path = robust_path(X, y, z, loss="squared_hinge", sample_weight=weights)
    assert list(path._fits) == [path.best_z]
    for c in range(5):
        alone = robust_path(X, y == c, 0.01, loss="squared_hinge", sample_weight=weights)
        for name in "coef", "intercept", "train_scores", "loo_scores", "kappa", "leverages":
            assert_allclose(getattr(path, name)(0.01)[..., c], getattr(alone, name)(), atol=1e-6)


@pytest.mark.parametrize("z", [None, 1.0])
@pytest.mark.parametrize("loss", ["softmax", "huber"])
def test_a_hopeless_path_is_refused_at_once(loss, z):
    n = 10**6
    with pytest.raises(MemoryError, match=r"100000\d x 100000\d"):
        robust_path(sparse.eye(n, format="csr"), np.arange(n) % 3, z, loss=loss, method="direct")
