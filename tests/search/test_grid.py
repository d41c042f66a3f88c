"""The one search over z, and the default grids that stand on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rmtfast import _core, ridge_path, robust_path
from rmtfast.estimators import HuberRegressorCV, LogisticRegressionCV

Z = np.geomspace(1e-3, 1e3, 13)


@pytest.mark.parametrize(
    ("values", "edge"),
    [
        (Z, "lower"),
        (-np.log(Z), "upper"),
        (np.log(Z) ** 2, None),
        (np.ones(13), None),
        (1 + Z**2, None),  # Its last decade gains 1e-4.
        (1 + 1e-6 * np.log(Z), "lower"),  # Little, but as much as the curve ever moves.
        (np.r_[np.nan, Z[1:]], None),
    ],
)
def test_the_edge_rule(rng, values, edge):
    order = rng.permutation(13)
    assert _core.choose_on_grid(Z[order], -values[order, None], None)[1] == [edge]


@pytest.mark.parametrize("minima", [[3], [1e-3], [1e-3, 1e5]])
def test_a_grid_widens_until_it_holds_each_minimum(minima):
    tried = []

    def rate(z):
        tried.extend(z)
        losses = 1 + np.log(z[:, None] / minima) ** 2
        return -losses, losses

    _core.explore_grid(np.geomspace(1, 100, 9), rate)
    assert min(minima) / 1e3 < min(tried) < min(minima) <= max(minima) < max(tried)


def hidden_signal(rng, n, rotated):
    """Three directions carry the signal, and twenty of noise are far larger."""
    signal = rng.standard_normal((n, 3))
    X = np.c_[(1e3 if rotated else 1e4) * rng.standard_normal((n, 20)), signal]
    if rotated:
        X = X @ np.linalg.qr(rng.standard_normal((23, 23)))[0]
    return X, signal.sum(axis=1) + 0.5 * rng.standard_normal(n)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", "huber"])
def test_the_default_grid_reaches_small_scales(rng, loss, rotated):
    X, y = hidden_signal(rng, 400, rotated)
    y = y if loss == "huber" else y > 0
    path = robust_path(X, y, loss=loss)
    fine = robust_path(X, y, np.geomspace(1e-5, 1e9, 57), loss=path.loss)
    assert path.best_loss <= 1.001 * fine.best_loss
    assert path.best_loss < 0.5 * fine.loo_loss[-1]


@pytest.mark.parametrize("cv", [None, 3])
def test_so_do_the_estimators(rng, cv):
    X, y = hidden_signal(rng, 2500, rotated=False)
    assert LogisticRegressionCV(cv=cv).fit(X[:500], y[:500] > 0).score(X[500:], y[500:] > 0) > 0.88
    assert HuberRegressorCV(cv=cv).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


def test_both_paths_agree_on_the_squared_loss(rng):
    X, y = hidden_signal(rng, 200, rotated=False)
    assert_allclose(robust_path(X, y, loss="squared").best_loss, ridge_path(X, y).best_loss, 1e-6)
