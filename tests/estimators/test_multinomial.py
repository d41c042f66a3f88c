"""The softmax estimator, held-out scores, groups, and classes of one row."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import ShuffleSplit, cross_val_predict

from rmtfast import AccuracyWarning, robust_path
from rmtfast.estimators import HuberRegressorCV, LogisticRegressionCV, RidgeClassifierCV

THREE = (0.4, 0.35, 0.25)


def test_the_default_is_the_softmax_path(classification):
    X, y = classification(200, 6, THREE)
    model = LogisticRegressionCV().fit(X, y)
    path = robust_path(X, y, loss="softmax", fit_intercept=True)
    assert_allclose(model.C_, 1 / (2 * 200 * path.best_z))
    assert_allclose(model.loo_proba_, path.loo_probabilities())
    theirs = linear_model.LogisticRegression(C=model.C_, solver="newton-cholesky", tol=1e-12)
    assert_allclose(model.predict_proba(X), theirs.fit(X, y).predict_proba(X), atol=1e-8)
    copy = pickle.loads(pickle.dumps(model))
    assert_allclose(copy.predict_proba(X), model.predict_proba(X))
    assert not hasattr(copy, "loo_proba_")


@pytest.mark.parametrize("shares", [(0.5, 0.5), THREE])
def test_out_of_fold_probabilities(classification, shares):
    X, y = classification(150, 4, shares)
    model = LogisticRegressionCV(cv=3, multi_class="multinomial").fit(X, y)
    theirs = linear_model.LogisticRegression(C=model.C_, solver="newton-cholesky", tol=1e-12)
    expected = cross_val_predict(theirs, X, y, cv=3, method="predict_proba")
    assert_allclose(model.loo_proba_, expected, atol=1e-7)
    assert_allclose(model.best_score_, np.log(expected[np.arange(150), y]).mean(), rtol=1e-6)
    model.set_params(cv=ShuffleSplit(2, random_state=0), Cs=[1.0])
    assert not hasattr(model.fit(X, y), "loo_proba_")


def test_a_scorer_rates_the_held_out_scores(classification):
    X, y = classification(200, 6, THREE)
    model = LogisticRegressionCV(scoring="accuracy", multi_class="multinomial").fit(X, y)
    assert model.best_score_ == np.mean(model.loo_proba_.argmax(axis=1) == y)


def test_ridge_calibrates_its_held_out_scores(classification):
    X, y = classification(200, 6, THREE)
    model = RidgeClassifierCV([5.0]).fit(X, y)
    rest = RidgeClassifierCV([5.0]).fit(X[1:], y[1:])
    assert_allclose(model.loo_scores_[0], rest.decision_function(X[:1])[0])
    assert_allclose(model.loo_proba_[0], rest.predict_proba(X[:1])[0], atol=0.02)


def test_groups_need_no_folds(regression):
    X, y = regression(60, 5)
    groups = np.arange(60) // 10
    model = HuberRegressorCV([3.0], threshold=1.0).fit(X, y, groups=groups)
    rest = HuberRegressorCV([3.0], threshold=1.0).fit(X[10:], y[10:])
    assert_allclose(model.loo_scores_[:10], rest.predict(X[:10]), atol=1e-6)


def test_an_unknown_multi_class_is_refused(classification):
    with pytest.raises(ValueError, match="multi_class must be 'ovr' or 'multinomial'"):
        LogisticRegressionCV(multi_class="auto").fit(*classification(30, 3))


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegressionCV(),
        LogisticRegressionCV(multi_class="multinomial"),
        LogisticRegressionCV(scoring="accuracy"),
        RidgeClassifierCV(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("shots", [[1] * 8, [1, 1, 1, 1, 1, 4, 4, 4]])
def test_classes_of_one_row(rng, model, shots):
    centres = rng.standard_normal((8, 100))

    def draw(counts):
        y = np.repeat(np.arange(8), counts)
        return (centres[y] + rng.standard_normal((len(y), 100))) / 14, y

    with pytest.warns(AccuracyWarning) as caught:
        model.fit(*draw(shots))
    assert any("give each class" in str(warning.message).lower() for warning in caught)
    X, y = draw(30)
    assert np.mean(model.predict(X) == y) > 0.9
    assert model.predict_proba(X)[np.arange(len(y)), y].mean() > 0.25
