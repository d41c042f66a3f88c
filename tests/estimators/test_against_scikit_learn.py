"""The drop-in estimators beside scikit-learn's, over seeded combinations of shared arguments.

`differs` leaves out those that scikit-learn fails on, or that the docs list as differences.
"""

import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedKFold

from rmtfast import estimators

pytestmark = pytest.mark.filterwarnings("ignore")
LABELS = {
    "numbers": np.array([0, 1, 2]),
    "from one": np.array([1, 2, 5]),
    "text": np.array(["no", "yes", "zzz"]),
}
SHARES = {"two": [50, 30], "rare of two": [74, 6], "three": [30, 30, 20], "rare": [40, 37, 3]}


def combinations(count, differs=lambda **_: False, **choices):
    every = [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]
    every = [case for case in every if not differs(**case)]
    return [every[k] for k in np.random.default_rng(0).choice(len(every), count, replace=False)]


def name(case):
    return "-".join(str(value).partition("(")[0] for value in case.values())


def labelled(rng, shares, labels, weighted, class_weight):
    places = rng.permutation(np.repeat(np.arange(len(SHARES[shares])), SHARES[shares]))
    X = rng.standard_normal((80, 5)) + 1.2 * np.eye(5)[places]
    weights = rng.uniform(0.5, 2, 80) * (1 + places) if weighted else None
    if class_weight == "dict":
        class_weight = {LABELS[labels][1].item(): 3.0}
    return X, LABELS[labels][places], weights, class_weight


def logistic_differs(shares, scoring, **_):
    two = len(SHARES[shares]) == 2
    return scoring in (("f1_macro",) if two else ("f1", "roc_auc"))  # scikit-learn fails on these.


@pytest.mark.parametrize(
    "case",
    combinations(
        60,
        logistic_differs,
        shares=list(SHARES),
        labels=list(LABELS),
        weighted=[False, True],
        class_weight=[None, "balanced", "dict"],
        scoring=["accuracy", "neg_log_loss", "neg_brier_score", "f1", "f1_macro", "roc_auc"],
        fit_intercept=[True, False],
    ),
    ids=name,
)
@pytest.mark.recent_scikit_learn
def test_logistic(rng, case):
    X, y, weights, class_weight = labelled(rng, *list(case.values())[:4])
    options = {
        "Cs": [0.03, 0.3, 3, 30],
        "cv": StratifiedKFold(4),
        "class_weight": class_weight,
        "scoring": case["scoring"],
        "fit_intercept": case["fit_intercept"],
    }
    ours = estimators.LogisticRegressionCV(**options, multi_class="multinomial").fit(X, y, weights)
    theirs = linear_model.LogisticRegressionCV(
        **options, solver="newton-cholesky", tol=1e-12, use_legacy_attributes=False
    ).fit(X, y, weights)
    assert_allclose(ours.scores_, theirs.scores_[:, 0], atol=1e-6)
    assert ours.C_ == theirs.C_
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    if case["labels"] != "text" or case["scoring"] not in ("f1", "neg_brier_score"):
        expected = theirs.score(X, y, sample_weight=weights)
        assert_allclose(ours.score(X, y, weights), expected, atol=1e-6)


def assert_same_ridge(ours, theirs):
    for attribute in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    "case",
    combinations(
        40,
        # scikit-learn fails on these.
        lambda cv, per_target, outputs, **_: per_target and (cv is not None or outputs is None),
        p=[6, 70],
        outputs=[None, 1, 3],
        weighted=[False, True],
        fit_intercept=[True, False],
        cv=[None, 3, KFold(12), ShuffleSplit(3, test_size=0.3, random_state=0)],
        scoring=[None, "r2", "neg_mean_absolute_error", "neg_mean_squared_error"],
        per_target=[False, True],
        stored=["dense", "sparse"],
    ),
    ids=name,
)
@pytest.mark.recent_scikit_learn
def test_ridge(rng, regression, case):
    X, y = regression(48, case["p"], case["outputs"])
    weights = rng.uniform(0.5, 2, 48) if case["weighted"] else None
    options = {key: case[key] for key in ("fit_intercept", "cv", "scoring")}
    options |= {"alphas": [0.1, 3, 30, 1000], "alpha_per_target": case["per_target"]}
    given = sparse.csr_array(X) if case["stored"] == "sparse" else X
    ours = estimators.RidgeCV(**options).fit(given, y, weights)
    assert_same_ridge(ours, linear_model.RidgeCV(**options).fit(X, y, weights))


@pytest.mark.parametrize(
    "case",
    combinations(
        30,
        lambda cv, scoring, **_: cv is None and scoring is not None,
        shares=list(SHARES),
        labels=list(LABELS),
        weighted=[False, True],
        class_weight=[None, "balanced", "dict"],
        cv=[None, 3],
        scoring=[None, "balanced_accuracy", "f1_macro"],
        fit_intercept=[True, False],
    ),
    ids=name,
)
@pytest.mark.recent_scikit_learn
def test_ridge_classifier(rng, case):
    X, y, weights, class_weight = labelled(rng, *list(case.values())[:4])
    options = {key: case[key] for key in ("fit_intercept", "cv", "scoring")}
    options |= {"alphas": [0.1, 10, 100, 1000], "class_weight": class_weight}
    ours = estimators.RidgeClassifierCV(**options).fit(X, y, weights)
    theirs = linear_model.RidgeClassifierCV(**options).fit(X, y, weights)
    assert_same_ridge(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("make", [estimators.RidgeClassifierCV, estimators.LogisticRegressionCV])
@pytest.mark.parametrize("class_weight", [{"3": 1, "7": 5}, {"7": 5}, {7: 5}])
def test_class_weights_of_labels_that_are_digits(classification, make, class_weight):
    X, places = classification(90, 4)
    y = np.array(["3", "7"])[places]
    expected = make().fit(X, y, sample_weight=1 + 4 * places)
    assert_allclose(make(class_weight=class_weight).fit(X, y).coef_, expected.coef_)
    with pytest.raises(ValueError, match=r"class_weight must have the classes .* \['8'\]"):
        make(class_weight={"8": 2}).fit(X, y)


def test_probabilities_are_absent_where_they_cannot_work(classification):
    X, y = classification(60, 4)
    model = estimators.RidgeClassifierCV()
    assert hasattr(model, "predict_proba") and hasattr(model.fit(X, y), "predict_proba")
    model.partial_fit(X, y)
    assert not hasattr(model, "predict_proba") and not hasattr(model, "predict_log_proba")


def test_a_selector_finds_the_inputs_of_a_network(rng):
    X = rng.standard_normal((400, 5))
    network = estimators.ELMRegressor(200, random_state=0)
    selector = SelectFromModel(network, importance_getter="feature_importances_")
    with warnings.catch_warnings(action="error"):
        kept = selector.fit(X, X[:, 1] ** 2 + X[:, 3]).transform(X)
    assert_array_equal(kept, X[:, [1, 3]])
