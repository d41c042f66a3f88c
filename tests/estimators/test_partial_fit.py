import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles.ridge import refit
from rmtfast.estimators import ELMRegressor, RidgeClassifierCV, RidgeCV


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("d", [None, 2])
def test_batches_give_the_ridge_fit_at_the_least_gcv(regression, rng, intercept, d):
    X, y = regression(90, 12, d)
    weights, alphas = rng.uniform(0.5, 2, 90), np.geomspace(0.1, 1000, 9)
    weights[40:50] = 0
    model = RidgeCV(alphas, fit_intercept=intercept)
    for rows in np.split(np.arange(90), [1, 2, 40, 50]):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows], weights[rows])))
        assert np.isfinite(model.predict(X)).all()

    def gcv(alpha):
        coef, offset = refit(X, np.eye(90), alpha, intercept, weights)
        hat = X @ coef + offset
        squares = (y - hat @ y).reshape(90, -1) ** 2
        return (weights @ squares).mean() / 80 / (1 - np.trace(hat) / 80) ** 2

    assert model.alpha_ == min(alphas, key=gcv)
    assert model.best_score_ == pytest.approx(-gcv(model.alpha_), rel=1e-9)
    whole = RidgeCV([model.alpha_], fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.coef_, whole.coef_, rtol=1e-9, strict=True)
    assert_allclose(model.intercept_, whole.intercept_, rtol=1e-9, strict=True)


@pytest.mark.parametrize("kind", [RidgeCV, RidgeClassifierCV])
def test_partial_fit_continues_a_fit_and_fit_starts_afresh(classification, kind):
    X, y = classification(100, 5)
    buffer = X[:50].copy()
    model = kind([2.0]).fit(buffer, y[:50])
    first = model.coef_
    buffer[:] = X[50:]
    assert_allclose(model.partial_fit(buffer, y[50:]).coef_, kind([2.0]).fit(X, y).coef_)
    assert_allclose(model.fit(X[:50], y[:50]).coef_, first)
    assert_allclose(model.partial_fit(X[50:], y[50:]).coef_, kind([2.0]).fit(X, y).coef_)


def test_batches_of_one_class_each(classification):
    X, y = classification(600, 5, (0.3, 0.3, 0.4))
    labels = np.array(["a", "b", "c"])[y]
    model = RidgeClassifierCV(class_weight={"b": 2})
    for label in "cab":
        model.partial_fit(X[labels == label], labels[labels == label], classes=["c", "b", "a"])
    whole = RidgeClassifierCV(class_weight={"b": 2}).fit(X, labels)
    assert model.best_score_ == pytest.approx(whole.best_score_, rel=0.01)
    assert_allclose(model.coef_, whole.set_params(alphas=model.alpha_).fit(X, labels).coef_)


def test_batches_of_several_labels(regression):
    X, Y = regression(60, 4, 3)
    labels = Y > 3
    model = RidgeClassifierCV([1.0]).partial_fit(X[:9], labels[:9]).partial_fit(X[9:], labels[9:])
    assert_allclose(model.coef_, RidgeClassifierCV([1.0]).fit(X, labels).coef_)


def test_an_elm_keeps_its_layer_between_batches(regression):
    X, y = regression(80, 3)
    options = {"standardize": None, "alphas": [1.0]}
    model = ELMRegressor(20, random_state=np.random.default_rng(0), **options)
    model.partial_fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])
    whole = ELMRegressor(20, weights=model.weights_, bias=model.bias_, **options).fit(X, y)
    assert_allclose(model.predict(X), whole.predict(X))


def test_a_refused_batch_changes_nothing(classification):
    X, y = classification(60, 3)
    model = RidgeClassifierCV([1.0]).partial_fit(X[:30], y[:30], classes=[0, 1])
    for batch, message in [
        ((X, y + 1), r"y must hold the classes \[0 1\], but y\[\d+\] is 2"),
        ((X, y, [0, 1, 2]), "classes must be"),
        ((X, np.eye(2)[y]), "a vector of labels as before"),
        ((X * np.nan, y), r"X\[0, 0\] is NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
    assert_allclose(model.partial_fit(X[30:], y[30:]).coef_, RidgeClassifierCV(1.0).fit(X, y).coef_)


def test_what_needs_the_rows_says_so(classification):
    X, y = classification(30, 3)
    saved = pickle.loads(pickle.dumps(RidgeClassifierCV().fit(X, y)))
    for call, message in [
        (lambda: RidgeCV().fit(X, y).partial_fit(X, y).predict_interval(X), "only their sums"),
        (lambda: RidgeClassifierCV().fit(X, y).partial_fit(X, y).predict_proba(X), "unavailable"),
        (lambda: saved.partial_fit(X, y), "only with keep_data=True"),
        (lambda: RidgeCV(cv=3).partial_fit(X, y), "cv=3 needs the rows"),
        (lambda: RidgeCV(scoring="r2").partial_fit(X, y), "scoring='r2' needs the rows"),
        (lambda: RidgeCV().partial_fit(X, y).partial_fit(X, X), r"1 column\(s\) as before"),
        (lambda: RidgeClassifierCV().partial_fit(X, y), "classes must be passed"),
        (lambda: RidgeClassifierCV(class_weight="balanced").partial_fit(X, y, [0, 1]), "a dict"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
