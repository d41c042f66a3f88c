"""Ranges, block penalties and input scales, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

from rmtfast import _core
from rmtfast._analysis.inputs import Clipped
from rmtfast._data import as_samples, multiply
from rmtfast._layer import ACTIVATIONS, random_layer


@pytest.mark.parametrize("order", "CF")
def test_only_cells_far_from_their_column_are_wild(rng, order):
    X = np.array(rng.standard_normal((3000, 6)), order=order)
    X[:, 1] = np.where(rng.random(3000) < 0.03, np.abs(X[:, 1]), 0)  # Mostly zeros.
    X[:, 2] = rng.random(3000) < 0.01
    X[:, 3] = 7
    X[:, 4] = X[:, 4] > 0
    tame = X.copy()
    X[[4, 1000], 0], X[2999, 4], X[::10, 5] = [-500, 9999], 9999, -999
    found = _core.column_ranges(as_samples(X).core(), False)
    assert found.wild_cells.tolist() == [2, 0, 0, 0, 1, 300]
    assert found.wildest_row.tolist() == [1000, -1, -1, -1, 2999, 0]
    kept = np.where(tame == X, X, np.nan)
    assert_allclose([found.least, found.greatest], [np.nanmin(kept, 0), np.nanmax(kept, 0)])


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_clipping_is_numpys(rng, form):
    X = rng.standard_normal((200, 40)) * (rng.random((200, 40)) < 0.03)
    low, high = np.resize([-np.inf, -0.5, 0.2], 40), np.resize([0.3, np.inf], 40)
    clipped, B = Clipped(as_samples(form(X)), low, high), rng.standard_normal((40, 2))
    assert_allclose(np.asarray(clipped), X.clip(low, high))
    assert_allclose(multiply(clipped, B), X.clip(low, high) @ B, atol=1e-12)


def test_clipping_hides_no_infinity():
    clipped = Clipped(as_samples([[np.inf, 0]]), np.zeros(2), np.ones(2))
    with pytest.raises(ValueError, match="must be finite"):
        _core.require_finite_data(clipped.core())


@pytest.mark.parametrize("n", [60, 200])
def test_block_penalties_maximise_the_evidence(rng, n):
    blocks = np.repeat([0, 1], [10, 70])
    X = rng.standard_normal((n, 80))
    y = X @ (rng.standard_normal(80) * np.array([1, 0.15])[blocks]) + rng.standard_normal(n)
    basis = np.linalg.svd(np.ones((n, 1)))[0][:, 1:]
    A, t = basis.T @ X, basis.T @ y

    def surprise(logs):
        K = np.eye(n - 1) + (A * np.exp(-logs)[blocks]) @ A.T
        return np.linalg.slogdet(K)[1] + (n - 1) * np.log(t @ np.linalg.solve(K, t))

    def at_the_best_level(factors):
        return optimize.minimize(lambda level: surprise(level + np.log(factors)), [0]).fun

    found = _core.block_penalties(as_samples(X).core(), y, blocks, np.empty(0))
    least = optimize.minimize(surprise, [0, 3]).fun
    assert at_the_best_level(found) - least < 0.05 and at_the_best_level([1, 1]) - least > 20


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_sensitivities_are_squared_gradients(rng, activation):
    S, coef = rng.standard_normal((50, 3)), rng.standard_normal(20)
    layer = random_layer(3, 20, activation, random_state=0, bias=1)
    slopes = [
        (layer.lazy(S + step).to_array() - layer.lazy(S - step).to_array()) @ coef / 2e-6
        for step in 1e-6 * np.eye(3)
    ]
    found = _core.input_sensitivities(layer.handle, as_samples(S).core(), coef)
    assert_allclose(found, np.mean(np.square(slopes), axis=1), rtol=1e-4)
