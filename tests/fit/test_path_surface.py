"""The names that `ridge_path` and `robust_path` share."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from oracles.ridge import held_out_decisions
from rmtfast import ridge_path, robust_path


@pytest.fixture
def pets(rng):
    labels = rng.choice(["cat", "ant", "bee"], 90)
    return rng.standard_normal((90, 5)) + (labels[:, None] == ["ant", "bee", "cat", "", ""]), labels


@pytest.mark.parametrize("make", [ridge_path, robust_path])
def test_z_defaults_to_the_best(rng, pets, make):
    X, labels = pets
    path, X_new = make(X, labels, classify=True, fit_intercept=True), rng.random((4, 5))
    for name in ("coef", "intercept", "loo_scores", "leverages"):
        assert_array_equal(getattr(path, name)(), getattr(path, name)(path.best_z))
    assert_allclose(path.predict(X_new), X_new @ path.coef() + path.intercept())
    assert_allclose(
        path.predict(sparse.csr_array(X_new), 3), X_new @ path.coef(3) + path.intercept(3)
    )
    assert path.best_error_rate == pytest.approx(np.mean(path.loo_predictions() != labels))
    assert path.loo_error_rate.shape == path.z.shape
    assert pickle.loads(pickle.dumps(path)).best_loss == path.best_loss


def test_ridge_counts_the_errors_of_refits(pets):
    X, labels = pets
    path, Y = (
        ridge_path(X, labels, [0.01, 5], classify=True),
        labels[:, None] == ["ant", "bee", "cat"],
    )
    wrong = [held_out_decisions(X, Y, z).argmax(axis=1) != Y.argmax(axis=1) for z in path.z]
    assert_allclose(path.loo_error_rate, np.mean(wrong, axis=1))
    assert ridge_path(X, Y).loo_error_rate is None


@pytest.mark.parametrize("make", [ridge_path, robust_path])
def test_predict_refuses_bad_rows(pets, make):
    path = make(*pets, 0.1, classify=True)
    with pytest.raises(ValueError, match="X_new must have the 5 columns"):
        path.predict(np.ones((2, 4)))
    with pytest.raises(ValueError, match=r"X_new\[1, 0\]"):
        path.predict([[0] * 5, [np.nan] * 5])


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_a_changed_x_is_noticed(pets, loss):
    X, labels = pets
    path = robust_path(X, labels[:, None], 0.1, loss=loss)
    X[7, 2] += 1
    with pytest.raises(ValueError, match="X has changed"):
        path.coef(0.2)
