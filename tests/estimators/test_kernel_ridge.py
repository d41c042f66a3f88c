"""`KernelRidgeCV`, and the held-out scores and per-target folds that ridge estimators share."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from oracles.ridge import held_out_scores
from rmtfast.estimators import KernelRidgeCV, RidgeClassifierCV, RidgeCV

ALPHAS = [0.01, 0.3, 10]


@pytest.fixture
def data(rng):
    X = rng.standard_normal((24, 3))
    return X, np.sin(X[:, :2]) + [0.1, 2] * rng.standard_normal((24, 2))


def test_scikit_learns_checks():
    check_estimator(KernelRidgeCV(), on_skip=None)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
def test_it_equals_a_grid_search(data, kernel):
    X, Y = data
    ours = KernelRidgeCV(ALPHAS, kernel, 0.4, cv=3, fit_intercept=False).fit(X, Y)
    theirs = GridSearchCV(KernelRidge(kernel=kernel, gamma=0.4), {"alpha": ALPHAS}, cv=3).fit(X, Y)
    assert ours.alpha_ == theirs.best_params_["alpha"]
    assert_allclose(ours.best_score_, theirs.best_score_, rtol=1e-9)
    assert_allclose(ours.dual_coef_, theirs.best_estimator_.dual_coef_, atol=1e-9)
    assert_allclose(
        pickle.loads(pickle.dumps(ours)).predict(X + 1), theirs.predict(X + 1), atol=1e-9
    )


def test_leave_one_out_equals_refits(data):
    X, y = data[0], data[1][:, 0]
    ours = KernelRidgeCV(fit_intercept=False).fit(X, y)
    scores = cross_val_predict(KernelRidge(ours.alpha_, kernel="rbf"), X, y, cv=LeaveOneOut())
    assert_allclose(ours.loo_scores_, scores, atol=1e-9)
    assert_allclose(-ours.best_score_, np.mean((y - scores) ** 2), rtol=1e-5)
    given = KernelRidgeCV(kernel="precomputed", fit_intercept=False).fit(rbf_kernel(X), y)
    assert_allclose(given.predict(rbf_kernel(X + 1, X)), ours.predict(X + 1), atol=1e-5)


@pytest.mark.parametrize("cv", [None, 3, 12])
def test_a_linear_kernel_is_ridge(data, cv):
    X, Y = data
    ours = KernelRidgeCV(ALPHAS, "linear", fit_intercept=True, cv=cv).fit(X, Y)
    ridge = RidgeCV(ALPHAS, cv=cv).fit(X, Y)
    assert_allclose(ours.best_score_, ridge.best_score_, rtol=1e-9)
    assert_allclose(ours.predict_interval(X + 1), ridge.predict_interval(X + 1), atol=1e-9)


def test_a_default_grid_under_folds_holds_the_best(data):
    scan = KernelRidgeCV(np.geomspace(1e-5, 1e5, 100), cv=3).fit(*data)
    assert KernelRidgeCV(cv=3).fit(*data).best_score_ > scan.best_score_ - 0.005


def test_an_unknown_kernel_is_refused(data):
    with pytest.raises(ValueError, match="kernel must be"):
        KernelRidgeCV(kernel="gauss").fit(*data)


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: -abs(model.predict(X) - y).mean()])
def test_each_target_has_its_own_alpha_under_folds(data, scoring):
    X, Y = data
    together = RidgeCV(ALPHAS, cv=4, scoring=scoring, alpha_per_target=True).fit(X, Y)
    alone = [RidgeCV(ALPHAS, cv=4, scoring=scoring).fit(X, y) for y in Y.T]
    for name in ("alpha_", "best_score_", "coef_"):
        assert_allclose(getattr(together, name), [getattr(one, name) for one in alone], rtol=1e-9)


@pytest.mark.parametrize("groups", [None, np.arange(24) // 3])
def test_loo_scores_equal_refits(data, groups):
    X, Y = data
    model = RidgeCV(alpha_per_target=True).fit(X, Y, groups=groups)
    for c, alpha in enumerate(model.alpha_):
        expected = held_out_scores(X, Y, alpha / 24, True, groups=groups)[:, c]
        assert_allclose(model.loo_scores_[:, c], expected, atol=1e-9)
    classifier = RidgeClassifierCV([2.0]).fit(X, Y[:, 0] > 0, groups=groups)
    expected = held_out_scores(X, np.sign(Y[:, 0]), 2 / 24, True, groups=groups)
    assert_allclose(classifier.loo_scores_, expected[:, 0], atol=1e-9)


def test_loo_scores_need_the_rows(data):
    assert not hasattr(RidgeCV(), "loo_scores_")
    with pytest.raises(AttributeError, match="keep_data=True"):
        _ = pickle.loads(pickle.dumps(RidgeCV().fit(*data))).loo_scores_


def test_coefficients_are_not_passed_off_as_those_of_columns(data):
    assert not hasattr(KernelRidgeCV().fit(*data), "coef_")


def test_a_repeated_sparse_entry_counts_as_its_sum(rng):
    X = sparse.csr_array((rng.random(120), np.tile([0, 0, 1], 40), 3 * np.arange(41)), (40, 30))
    y = rng.standard_normal(40)
    found, expected = (KernelRidgeCV([1]).fit(A, y).predict(X) for A in (X, X.toarray()))
    assert_allclose(found, expected)


def test_one_column_of_targets_has_the_shapes_of_kernel_ridge(data):
    X, y = data[0], data[1][:, :1]
    ours, theirs = KernelRidgeCV([1], fit_intercept=False), KernelRidge(kernel="rbf")
    assert_allclose(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X), strict=True)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, strict=True)


def test_an_indefinite_kernel_is_refused_by_its_name(rng):
    with pytest.raises(ValueError, match=r"kernel='sigmoid'.*semidefinite"):
        KernelRidgeCV(kernel="sigmoid").fit(rng.standard_normal((100, 8)), rng.random(100))
