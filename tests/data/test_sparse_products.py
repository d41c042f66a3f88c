"""Sparse products give what the dense ones give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import rmtfast
from rmtfast import _core
from rmtfast._data import as_samples


@pytest.mark.parametrize("shape", [(300, 80), (80, 300)])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_centred_weighted_ridge(rng, shape, offset):
    X = rng.standard_normal(shape) * (rng.random(shape) < 0.03)
    X[:, 2] += offset
    y, weights = X[:, 0] + rng.standard_normal(len(X)), rng.uniform(0.5, 2, len(X))
    ours, dense = (
        rmtfast.ridge_path(form, y, [1e-3, 1], fit_intercept=True, sample_weight=weights)
        for form in (sparse.csr_array(X), X)
    )
    assert_allclose(ours.loo_mse, dense.loo_mse, rtol=1e-8)
    assert_allclose(ours.coef(1e-3), dense.coef(1e-3), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("shape", [(200, 60), (60, 200)])
def test_resolvent_and_its_updates(rng, shape):
    X = rng.standard_normal(shape) * (rng.random(shape) < 0.03)
    kept, b = X[40:], rng.standard_normal(shape[1])
    resolvent = rmtfast.Resolvent(sparse.csr_array(X), 0.1).without(np.arange(40))
    expected = np.linalg.solve(kept.T @ kept / len(X) + 0.1 * np.eye(len(b)), b)
    assert_allclose(resolvent.solve(b), expected, rtol=1e-10)


@pytest.mark.parametrize("shape", [(200, 60), (60, 200)])
def test_a_stored_nan_is_named(shape):
    X = sparse.csr_array(([1.0, np.nan], ([0, 7], [3, 5])), shape=shape)
    with pytest.raises(ValueError, match=r"X\[7, 5\] is NaN"):
        rmtfast.Resolvent(X, 0.1)


def test_the_shape_is_known_without_copying_the_indices(monkeypatch):
    samples = as_samples(sparse.eye_array(5, 7))
    monkeypatch.delattr(_core, "Data")
    assert len(samples) == 5 and samples.select_rows(np.arange(3)).shape == (3, 7)
