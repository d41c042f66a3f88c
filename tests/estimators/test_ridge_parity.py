"""On the same grid, the ridge estimators give scikit-learn's results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, linear_model
from sklearn import model_selection as selection
from sklearn.metrics import make_scorer, median_absolute_error

from rmtfast import estimators

ALPHAS = [30.0, 0.1, 3.0, 300.0]
SHAPES = [(60, 8), (36, 70)]


def assert_same(name, X, y, sample_weight=None, groups=None, **options):
    ours = getattr(estimators, name)(ALPHAS, **options).fit(X, y, sample_weight, groups=groups)
    theirs = getattr(linear_model, name)(ALPHAS, **options)
    if groups is not None:
        theirs.set_params(cv=list(options["cv"].split(X, y, groups)))
    theirs.fit(X, y, sample_weight)
    fields = ["alpha_", "best_score_", "coef_", "intercept_"]
    for field in fields + ["cv_results_"] * options.get("store_cv_results", False):
        found, expected = getattr(ours, field), getattr(theirs, field)
        assert np.shape(found) == np.shape(expected), field
        assert_allclose(found, expected, rtol=1e-8, atol=1e-11, err_msg=field)
    if name == "RidgeCV":
        assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-8, strict=True)
    else:
        assert_array_equal(ours.classes_, theirs.classes_)
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert_allclose(
            ours.decision_function(X), theirs.decision_function(X), atol=1e-9, strict=True
        )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("d", [None, 1, 3])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fit_intercept": False},
        {"alpha_per_target": True},
        {"scoring": "r2"},
        {"scoring": "neg_mean_absolute_error"},
        {"scoring": "neg_mean_squared_error", "alpha_per_target": True},
        {"scoring": make_scorer(median_absolute_error, greater_is_better=False)},
    ],
)
def test_leave_one_out_regression(regression, rng, shape, d, weighted, options):
    weights = rng.uniform(0.5, 3, shape[0]) if weighted else None
    if d == 1:  # For one column scikit-learn's best_score_ becomes a vector, but not its alpha_.
        options = {**options, "alpha_per_target": False}
    elif d is None and options.get("alpha_per_target") and "scoring" in options:
        options = {"scoring": options["scoring"]}  # scikit-learn fails on this.
    assert_same("RidgeCV", *regression(*shape, d), weights, store_cv_results=True, **options)


def test_a_scorer_for_each_target(regression):
    X, Y = regression(60, 8, 3)
    assert_same("RidgeCV", X, Y, scoring="neg_mean_absolute_error", alpha_per_target=True)


def sparsity_and_fit(estimator, X, y, sample_weight=None):
    return estimator.score(X, y, sample_weight) - 0.1 * np.abs(estimator.coef_).sum()


BOOTSTRAP = [(np.arange(60) % 25, np.arange(25, 36)), (np.arange(5, 36), np.arange(5))]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("d", "weighted", "options"),
    [
        (None, False, {"cv": 3}),
        (2, True, {"cv": 3, "fit_intercept": False}),
        (2, True, {"cv": 11}),
        (None, True, {"cv": selection.TimeSeriesSplit(3), "scoring": "neg_mean_absolute_error"}),
        (1, False, {"cv": selection.ShuffleSplit(2, train_size=0.5, random_state=0)}),
        (None, True, {"cv": BOOTSTRAP}),
        (2, True, {"cv": 2, "scoring": sparsity_and_fit}),
    ],
)
@pytest.mark.recent_scikit_learn
def test_folds_in_regression(regression, rng, shape, d, weighted, options):
    weights = rng.uniform(0.5, 3, shape[0]) if weighted else None
    assert_same("RidgeCV", *regression(*shape, d), weights, **options)


@pytest.mark.parametrize("size", [2, 8])
def test_folds_of_groups(regression, size):
    X, y = regression(24, 5)
    options = {"cv": selection.LeaveOneGroupOut(), "scoring": "neg_mean_squared_error"}
    assert_same("RidgeCV", X, y, groups=np.arange(24) % (24 // size), **options)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("shares", [(0.6, 0.4), (0.4, 0.3, 0.3)])
@pytest.mark.parametrize(
    "options",
    [
        {"store_cv_results": True},
        {"class_weight": "balanced", "store_cv_results": True},
        {"class_weight": {"b": 3}, "fit_intercept": False},
        {"cv": 3, "class_weight": "balanced"},
        {"cv": 2, "scoring": "f1_macro"},
    ],
)
@pytest.mark.recent_scikit_learn
def test_classification(classification, rng, shape, shares, options):
    X, y = classification(*shape, shares)
    weights = rng.uniform(0.5, 3, len(y)) if "class_weight" in options else None
    assert_same("RidgeClassifierCV", X, np.array(["c", "b", "a"])[y], weights, **options)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_leave_one_out_scores_of_three_classes(classification, scoring):
    """With an intercept, scikit-learn counts what a row's absence does to its class's share."""
    X, y = classification(60, 8, (0.4, 0.3, 0.3))
    options = {"scoring": scoring, "store_cv_results": True, "fit_intercept": False}
    assert_same("RidgeClassifierCV", X, y, **options)


@pytest.mark.parametrize("options", [{}, {"cv": 2}, {"cv": 2, "scoring": "f1_micro"}])
def test_multilabel(regression, options):
    X, Y = regression(60, 8, 3)
    assert_same("RidgeClassifierCV", X, (Y > 3).astype(int), **options)


def test_groups_arrive_by_metadata_routing(regression):
    X, y = regression(30, 4)
    groups, inner = np.arange(30) // 3, estimators.RidgeCV(ALPHAS, cv=selection.GroupKFold(3))
    with config_context(enable_metadata_routing=True):
        results = selection.cross_validate(
            inner.set_fit_request(groups=True),
            X,
            y,
            cv=[(np.arange(21), np.arange(21, 30))],
            params={"groups": groups},
            return_estimator=True,
        )
    direct = inner.fit(X[:21], y[:21], groups=groups[:21])
    assert results["estimator"][0].best_score_ == direct.best_score_
