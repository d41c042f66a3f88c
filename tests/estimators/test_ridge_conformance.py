"""The ridge and ELM estimators as members of scikit-learn's family."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_circles
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_classifiers_train, check_estimator
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency as check_names

from rmtfast import RandomFeatures
from rmtfast.estimators import ELMClassifier, ELMRegressor, RidgeClassifierCV, RidgeCV, _elm
from rmtfast.estimators._ridge_classifier import RidgeClassifierHead

ESTIMATORS = [
    RidgeCV(),
    RidgeClassifierCV(),
    ELMRegressor(100, random_state=0),
    ELMClassifier(100, random_state=0),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_checks(estimator):
    """One check wants the most probable class, where `predict` is scikit-learn's greatest score.
    It runs without probabilities."""
    check = "check_classifiers_train"
    check_estimator(estimator, on_skip=None, expected_failed_checks={check: "calibrated offsets"})
    if is_classifier(estimator):
        with pytest.MonkeyPatch.context() as patch:
            for method in "predict_proba", "predict_log_proba":
                patch.delattr(RidgeClassifierHead, method)
            check_classifiers_train(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    pytest.importorskip("pandas")
    check_names(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    ("ours", "head"), [(ELMRegressor, RidgeCV), (ELMClassifier, RidgeClassifierCV)]
)
def test_an_elm_is_a_pipeline_whether_or_not_it_stores_features(rng, monkeypatch, ours, head):
    X = rng.standard_normal((80, 3)) * [1, 100, 0.01] + 5
    y = (X[:, 0] > 5).astype(int)
    layer = RandomFeatures(30, "tanh", random_state=3, bias=1.0)
    pipeline = make_pipeline(StandardScaler(), layer, head()).fit(X, y)
    stored = ours(30, "tanh", random_state=3).fit(X, y)
    monkeypatch.setattr(_elm, "_MOST_STORED_FEATURES", 0)
    for elm in stored, clone(stored).fit(X, y):
        assert_array_equal(elm.weights_, layer.weights_)
        assert_allclose(elm.output_weights_, pipeline[-1].coef_, rtol=1e-5, atol=1e-8)
        assert_allclose(elm.predict(X), pipeline.predict(X), atol=1e-7)


def test_an_elm_learns_what_a_line_cannot():
    X, y = make_circles(600, noise=0.1, factor=0.4, random_state=0)
    assert RidgeClassifierCV().fit(X[:300], y[:300]).score(X[300:], y[300:]) < 0.7
    assert ELMClassifier(100, random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.97


def test_ways_to_standardise(regression):
    X, y = regression(40, 3)
    X *= [1, 10, 0]
    expected = {"columns": [*X.std(axis=0)[:2], 1], "overall": X.var(axis=0).mean() ** 0.5, None: 1}
    for standardize, scale in expected.items():
        elm = ELMRegressor(10, standardize=standardize, random_state=0).fit(X, y)
        assert_allclose(elm.input_scale_, scale)
        assert_allclose(elm.input_mean_, X.mean(axis=0) if standardize else 0)


def test_lazy_features_are_inputs(regression):
    S, y = regression(50, 4)
    layer = RandomFeatures(12, random_state=0).fit(S)
    lazy, stored = (RidgeCV(cv=3).fit(X, y) for X in (layer.lazy(S), layer.transform(S)))
    assert_allclose(
        lazy.predict_interval(layer.lazy(S)), stored.predict_interval(layer.transform(S))
    )


def test_a_number_of_folds_heeds_groups_and_random_state(regression):
    X, y = regression(40, 4)
    groups = np.arange(40) % 8

    def score(groups=None, **options):
        return RidgeCV(**options).fit(X, y, groups=groups).best_score_

    assert score(cv=4, random_state=1) == score(cv=KFold(4, shuffle=True, random_state=1))
    assert score(groups, cv=4) == score(groups, cv=GroupKFold(4)) != score(cv=4)


def test_pickles_hold_no_reduction_and_rows_only_where_needed(classification):
    X, y = classification(400, 100)
    regressor = pickle.dumps(RidgeCV(keep_data=True).fit(X, y))
    assert X.nbytes < len(regressor) < X.nbytes + 10_000
    assert len(pickle.dumps(RidgeCV().fit(X, y))) < 4000
    assert len(pickle.dumps(RidgeClassifierCV().fit(X, y))) < 4000

    used = pickle.loads(regressor)
    assert_allclose(used.predict_interval(X[:3]), RidgeCV().fit(X, y).predict_interval(X[:3]))
    assert len(pickle.dumps(used)) < X.nbytes + 10_000


def needs_no_weights(estimator, X, y):
    return 0.0


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (RidgeCV(gcv_mode="svd"), "gcv_mode must be"),
        (RidgeCV(fit_intercept="no"), "fit_intercept must be True or False"),
        (RidgeCV(cv=3, store_cv_results=True), "store_cv_results=True needs leave-one-out"),
        (RidgeCV(cv=1), "cv must be an integer of at least 2"),
        (RidgeCV(cv=[]), "at least one split"),
        (RidgeCV(cv=[([0, 1, 2], [99])]), "cv must give indices"),
        (RidgeCV(cv=20), "R² needs two rows"),
        (RidgeCV(scoring=["r2"]), "scoring must be"),
        (RidgeCV(scoring="best"), "not a valid scoring"),
        (RidgeCV(scoring=needs_no_weights), "scoring must accept sample_weight"),
        (RidgeCV(scoring=lambda *_, **__: np.nan), "NaN at every alpha"),
        (RidgeClassifierCV(class_weight="even"), "class_weight must be"),
        (RidgeClassifierCV(class_weight={0: -1}), "class_weight must be finite and not negative"),
        (RidgeClassifierCV(scoring="neg_log_loss"), "scoring needs probabilities"),
        (RidgeClassifierCV(scoring=get_scorer("neg_log_loss"), cv=2), "unavailable"),
        (ELMRegressor(standardize=True), "standardize must be"),
        (ELMRegressor(activation="step"), "activation must be"),
    ],
)
def test_what_is_not_supported_is_refused(classification, estimator, message):
    X, y = classification(20, 3)
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y, sample_weight=1 + np.arange(20))
    assert not hasattr(estimator, "coef_")
