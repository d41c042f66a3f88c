"""Paths near the limit of memory: what they keep, and how soon they refuse."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from rmtfast import _core, analyze, robust_path
from rmtfast._sample import robust_problem

FIELDS = "coef", "intercept", "train_scores", "loo_scores", "kappa", "leverages", "loo_coef"


@pytest.mark.filterwarnings("ignore::rmtfast.AccuracyWarning")
@pytest.mark.parametrize(
    ("loss", "p", "z"),
    [("squared_hinge", 4, None), ("exponential", 4, [1, 0.01, 0.1]), ("logistic", 70, None)],
)
def test_many_classes_keep_rows_at_the_best_z_only(rng, monkeypatch, loss, p, z):
    y = np.arange(60) % 5
    X = rng.standard_normal((60, p)) + rng.standard_normal((5, p))[y] / p**0.25
    weights = np.r_[0, 0, rng.uniform(1, 2, 58)]
    options = {"loss": loss, "fit_intercept": True, "sample_weight": weights}
    whole = robust_path(X, y, z, **options)
    monkeypatch.setattr(robust_problem, "_BATCHED_SCORES", 300)
    frugal = pickle.loads(pickle.dumps(robust_path(X, y, z, **options)))

    assert list(frugal._fits) == [frugal.best_z]
    assert frugal.report.warnings == whole.report.warnings
    assert_array_equal(frugal.doubtful, whole.doubtful)
    for name in "z", "loo_loss", "train_loss", "loo_error_rate", "best_loss":
        assert_allclose(getattr(frugal, name), getattr(whole, name), rtol=1e-6)
    assert_allclose(frugal.best_z, whole.best_z, rtol=4e-4)  # Each is refined to 2e-4.
    for name in FIELDS:
        for at in frugal.best_z, whole.z[1], 0.37:
            assert_allclose(getattr(frugal, name)(at), getattr(whole, name)(at), atol=1e-6)


@pytest.mark.parametrize("z", [None, 1.0])
@pytest.mark.parametrize("loss", ["softmax", "huber"])
def test_a_hopeless_path_is_refused_before_any_solver_starts(monkeypatch, loss, z):
    for name in "softmax_path", "huber_threshold", "robust_path":
        monkeypatch.delattr(_core, name)
    n = 10**6
    with pytest.raises(MemoryError, match="1000000 x 1000000"):
        robust_path(sparse.eye(n, format="csr"), np.arange(n) % 3, z, loss=loss)


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_analyze_refuses_a_hopeless_path_before_it_standardises(monkeypatch, loss):
    monkeypatch.delattr(_core, "column_moments")
    n = 10**6
    with pytest.raises(MemoryError, match="1000000 x 1000000"):
        analyze(sparse.eye(n, format="csr"), np.arange(n) % 2, loss=loss, standardize=True)
