"""Data that underflow, hide under a mask or hold a wild value, in each function that takes them."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_iris

import rmtfast
from oracles.ridge import precise_fit
from rmtfast import estimators


def problem(n=40, p=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X[:, :3].sum(axis=1) + rng.normal(size=n)


FITS = {
    "ridge_path": rmtfast.ridge_path,
    "robust_path": lambda X, y: rmtfast.robust_path(X, y, loss="huber", fit_intercept=True),
    "forecast": lambda X, y: rmtfast.forecast(X, y, [100]),
    "analyze": rmtfast.analyze,
    "analyze with a layer": lambda X, y: rmtfast.analyze(X, y, features=9),
    "folds": lambda X, y: estimators.RidgeCV(cv=3).fit(X, y),
    "ELM": lambda X, y: estimators.ELMRegressor(9).fit(X, y),
}


@pytest.mark.parametrize("p", [6, 60])
@pytest.mark.parametrize("name", FITS)
def test_data_whose_squares_underflow_do_not_pass_for_constant(name, p):
    X, y = problem(p=p)
    with pytest.raises(ValueError, match="X must be large enough"):
        FITS[name](X * 1e-170, y)
    with pytest.raises(ValueError, match=r"[yY] must be large enough"):
        FITS[name](X, y * 1e-170)


@pytest.mark.parametrize("fit", [*FITS.values(), rmtfast.robust_path, rmtfast.Mixture.from_samples])
def test_masked_labels_are_refused(fit):
    X, y = problem()
    with pytest.raises(ValueError, match="no masked values"):
        fit(X, np.ma.array((y > 0).astype(int), mask=y > 2))


@pytest.mark.parametrize("seed", range(3))
def test_dual_leverages_are_exact_at_a_z_within_the_spectrum_of_nearly_dependent_rows(seed):
    rng = np.random.default_rng(seed)
    U, V = (np.linalg.qr(rng.normal(size=(size, 9)))[0] for size in (9, 16))
    X = U * np.logspace(0, -14, 9) @ V.T
    forms = precise_fit(X, np.ones(9), 1e-16, False)[2]
    assert_allclose(rmtfast.Resolvent(X, 1e-16).loo_forms(), forms, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:approximate leave-one-out is doubtful")
@pytest.mark.parametrize("shape", [(60, 8), (20, 30)])
@pytest.mark.parametrize("columns", [slice(1), slice(None)])
def test_a_huge_row_that_is_well_classified_leaves_the_others_their_digits(shape, columns):
    X, y = problem(*shape)
    signs, z = np.sign(y), 0.01
    X[0, columns] = 1e9 * signs[0] * (X[1:, columns].T @ signs[1:])
    path = rmtfast.robust_path(X, signs, z, fit_intercept=True)
    coef = path.coef(z)
    pull = -signs * expit(-signs * (X @ coef + path.intercept(z))) / len(X)
    assert_allclose(np.r_[X.T @ pull + 2 * z * coef, pull.sum()], 0, atol=1e-9)


def test_a_wild_value_does_not_lift_the_default_grid_above_the_other_rows():
    X, y = problem(60, 3)
    X[5] = 1e7 * np.sign(y[5])
    best = rmtfast.robust_path(X, y > 0, np.logspace(-5, 1, 13), fit_intercept=True).best_z
    assert rmtfast.robust_path(X, y > 0, fit_intercept=True).best_z == pytest.approx(best, rel=0.01)


def test_folds_do_not_warn_of_default_alphas_that_lose():
    with warnings.catch_warnings(action="error"):
        model = estimators.ELMClassifier(60, cv=5, random_state=0).fit(*load_iris(return_X_y=True))
    assert model.best_score_ > 0.9


def test_analyze_gives_no_r2_for_margins_and_refuses_several_robust_targets():
    X, y = problem()
    assert rmtfast.analyze(X, y > 0, loss="logistic").loo_r2 is None
    with pytest.raises(ValueError, match="one column for the huber loss"):
        rmtfast.analyze(X, np.c_[y, y], loss="huber")


@pytest.mark.parametrize("seed", range(8))
def test_gcv_from_moments_warns_where_rounding_swamps_z(seed):
    rng = np.random.default_rng(seed)
    moments = rmtfast.Moments().add(rng.normal(size=(30, 100)) * 1e6, rng.normal(size=30))
    with pytest.warns(rmtfast.AccuracyWarning, match="rounding"):
        moments.ridge_path(1e-3 / 30, fit_intercept=True)


def test_a_problem_too_large_for_memory_is_refused_before_any_pass():
    X, y = sparse.csr_matrix((10**6, 10**6)), np.arange(1e6)
    with pytest.raises(MemoryError, match="GB"):
        rmtfast.ridge_path(X, y, sample_weight=y > 3, method="direct")
    with pytest.raises(MemoryError, match="GB"):
        estimators.RidgeCV(cv=3).fit(np.broadcast_to(1, (2 * 10**6, 10**6)), np.arange(2e6))
