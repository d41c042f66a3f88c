"""Calibrated probabilities and jackknife+ intervals, on held-out data and against refits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from oracles.ridge import held_out_decisions, refit
from rmtfast import AccuracyWarning
from rmtfast.estimators import ELMRegressor, RidgeClassifierCV, RidgeCV, _training_rows
from rmtfast.estimators._selection import search


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.1), (0.6, 0.25, 0.1, 0.05)])
@pytest.mark.parametrize("cv", [None, 3])
def test_log_loss_is_near_that_of_the_true_probabilities(classification, shares, cv):
    X, y = classification(22_000, 6, shares)
    model = RidgeClassifierCV(cv=cv).fit(X[:2000], y[:2000])
    X, y = X[2000:], y[2000:]
    found = model.predict_proba(X)
    truth = softmax(np.sqrt(2) * X[:, : len(shares)] + np.log(shares), axis=1)
    assert log_loss(y, found) < 1.12 * log_loss(y, truth)
    assert_allclose(found.mean(axis=0), shares, atol=0.02)
    assert np.mean(found.argmax(axis=1) != y) <= np.mean(model.predict(X) != y) + 0.003


def test_probabilities_hold_where_the_training_rows_are_fitted_exactly(classification):
    X, y = classification(4300, 400, (0.5, 0.5), distance=2.5)
    model = RidgeClassifierCV([1e-3]).fit(X[:300], y[:300])
    assert model.score(X[:300], y[:300]) == 1
    confidence = model.predict_proba(X[300:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[300:], y[300:]), abs=0.05)


def test_two_classes_get_platts_scaling_of_the_refitted_scores(classification):
    X, y = classification(80, 4)
    model = RidgeClassifierCV([2.0]).fit(X, y)
    scores = held_out_decisions(X, 2 * y - 1, 2 / 80)
    ones = y.sum()
    targets = np.where(y, (ones + 1) / (ones + 2), 1 / (80 - ones + 2))
    platt = LogisticRegression(C=np.inf, tol=1e-10).fit(
        np.vstack([scores, scores]), np.repeat([1, 0], 80), np.concatenate([targets, 1 - targets])
    )
    decisions = model.decision_function(X)[:, None]
    assert_allclose(model.predict_proba(X), platt.predict_proba(decisions), 1e-5)
    assert_allclose(model.loo_proba_, platt.predict_proba(scores), 1e-5)


def test_calibration_is_the_same_when_fold_scores_are_too_many_to_keep(classification, monkeypatch):
    X, y = classification(60, 4)
    kept = RidgeClassifierCV(cv=3).fit(X, y).predict_proba(X)
    monkeypatch.setattr(search, "_MOST_KEPT_SCORES", 0)
    assert_allclose(RidgeClassifierCV(cv=3).fit(X, y).predict_proba(X), kept)


def test_features_that_tell_nothing_give_the_classes_shares():
    y = np.arange(100) < 20
    found = RidgeClassifierCV().fit(np.ones((100, 2)), y).predict_proba(np.ones((1, 2)))
    assert_allclose(found, [[0.8, 0.2]], atol=0.01)


def test_each_of_several_labels_is_calibrated_as_if_alone(regression):
    X, Y = regression(100, 4, 2)
    labels = Y > 3
    together = RidgeClassifierCV([1.0]).fit(X, labels)
    assert together.predict(X).dtype == bool
    for c in range(2):
        alone = RidgeClassifierCV([1.0]).fit(X, labels[:, c]).predict_proba(X)[:, 1]
        assert_allclose(together.predict_proba(X)[:, c], alone)


@pytest.mark.parametrize("p", [5, 50])
@pytest.mark.parametrize("intercept", [False, True])
def test_intervals_equal_those_of_refits(regression, rng, p, intercept):
    X, Y = regression(34, p, 2)
    X, X_new, Y = X[:30], X[30:], Y[:30]
    weights = np.r_[0, rng.uniform(0.5, 2, 29)]
    model = RidgeCV(fit_intercept=intercept, alpha_per_target=True).fit(X, Y, weights)
    assert model.alpha_[0] != model.alpha_[1]
    lower, upper = model.predict_interval(X_new, coverage=0.8)
    for c, alpha in enumerate(model.alpha_):
        centres, sizes = [], []
        for i in range(1, 30):
            coef, offset = refit(X, Y[:, c], alpha, intercept, weights * (np.arange(30) != i))
            centres.append(X_new @ coef[:, 0] + offset)
            sizes.append(abs(Y[i, c] - X[i] @ coef - offset))
        # Of 29 values, the 0.2·30 = 6th and the 0.8·30 = 24th.
        assert_allclose(lower[:, c], np.sort(np.subtract(centres, sizes), axis=0)[5], rtol=1e-8)
        assert_allclose(upper[:, c], np.sort(np.add(centres, sizes), axis=0)[23], rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "p"), [(RidgeCV(), 10), (RidgeCV([1e-3]), 120), (ELMRegressor(60, random_state=0), 4)]
)
def test_coverage_under_heavy_tails(rng, model, p):
    covered = []
    for _ in range(20):
        X = rng.standard_normal((300, p))
        y = X[:, 0] + np.abs(X[:, 1]) + rng.standard_t(2, 300)
        lower, upper = model.fit(X[:100], y[:100]).predict_interval(X[100:])
        covered.append((lower <= y[100:]) & (y[100:] <= upper))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.025)


def test_intervals_that_cannot_be_trusted_say_so(regression):
    X, y = regression(8, 2)
    with pytest.warns(AccuracyWarning, match="at most 8/9"):
        assert np.isinf(RidgeCV().fit(X, y).predict_interval(X)).all()
    with pytest.warns(AccuracyWarning, match="new groups"):
        RidgeCV().fit(X, y, groups=np.arange(8) // 2).predict_interval(X, 0.5)
    with pytest.raises(ValueError, match="coverage must be"):
        RidgeCV().fit(X, y).predict_interval(X, 0.1)
    with pytest.raises(ValueError, match="keep_data=True"):
        pickle.loads(pickle.dumps(RidgeCV().fit(X, y))).predict_interval(X)


def test_later_changes_to_the_training_arrays_are_harmless_or_noticed(regression, monkeypatch):
    X, y = regression(40, 3)
    X_new = X[:2].copy()
    expected = RidgeCV().fit(X, y).predict_interval(X_new)
    copied = RidgeCV().fit(X, y)
    monkeypatch.setattr(_training_rows, "_MOST_COPIED_BYTES", 0)
    referring = RidgeCV().fit(X, y)
    y[:] = 0
    assert_array_equal(referring.predict_interval(X_new), expected)
    X[7, 1] += 1e-6
    assert_array_equal(copied.predict_interval(X_new), expected)
    with pytest.raises(ValueError, match="has changed since"):
        referring.predict_interval(X_new)
    with pytest.raises(ValueError, match="has changed since"):
        referring.partial_fit(X, y)


def test_an_older_pickle_still_watches_its_training_rows(rng):
    X = rng.standard_normal((100, 3))
    rows = _training_rows.TrainingRows.__new__(_training_rows.TrainingRows)
    product = X @ (2 + np.cos(np.arange(3)))
    rows.__setstate__({"format_version": 1, "attributes": {"_X": X, "_fingerprint": product}})
    assert_array_equal(rows.inputs(), X)
    X[7, 1] += 1e-6
    with pytest.raises(ValueError, match="has changed since"):
        rows.inputs()
