"""Inputs that have broken other libraries, as they reach the ridge and ELM estimators."""

import multiprocessing
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import f1_score, roc_auc_score

from oracles.ridge import held_out_decisions, held_out_scores, mse, refit
from rmtfast import AccuracyWarning
from rmtfast.estimators import ELMClassifier, ELMRegressor, RidgeClassifierCV, RidgeCV

ESTIMATORS = [
    RidgeCV(),
    RidgeClassifierCV(),
    ELMRegressor(12, random_state=0),
    ELMClassifier(12, random_state=0),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


def outputs(model, X):
    """All that a fitted model says about X."""
    if is_classifier(model):
        return np.column_stack([model.decision_function(X), model.predict_proba(X)])
    return np.column_stack([model.predict(X), *model.predict_interval(X)])


@pytest.mark.parametrize("cv", [None, 3, 15])
def test_wide_data_of_huge_scale(rng, cv):
    X, y = 1e6 * rng.standard_normal((30, 100)), rng.standard_normal(30)
    model = RidgeCV([1e-3], cv=cv, scoring=cv and "neg_mean_squared_error").fit(X, y)
    groups = np.arange(30) // (30 // (cv or 30))
    expected = mse(y, held_out_scores(X, y, 1e-3 / 30, True, groups=groups))
    assert -model.best_score_ == pytest.approx(expected, rel=1e-8)
    assert_allclose(model.coef_, refit(X, y, 1e-3, True)[0][:, 0], rtol=1e-8)


@pytest.mark.parametrize("cv", [None, 3])
def test_dependent_columns_at_a_tiny_alpha_are_right_or_warned_of(regression, cv):
    X, y = regression(60, 14)
    X[:, 1], X[:, 2] = X[:, 0], 1
    with warnings.catch_warnings(record=True, action="always", category=AccuracyWarning) as caught:
        model = RidgeCV([1e-14], cv=cv, scoring="neg_mean_squared_error").fit(X, y)
    groups = np.arange(60) // (60 // (cv or 60))
    expected = mse(y, held_out_scores(X, y, 1e-14 / 60, True, groups=groups))
    assert -model.best_score_ == pytest.approx(expected, rel=1e-6)
    assert caught or np.allclose(model.coef_, refit(X, y, 1e-14, True)[0][:, 0], atol=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [*ESTIMATORS, RidgeCV(scoring="r2"), RidgeClassifierCV(class_weight="balanced")],
    ids=repr,
)
def test_zero_weights_delete_rows(classification, estimator):
    X, y = classification(60, 5)
    kept = np.arange(60) % 3 > 0
    weighted, deleted = clone(estimator).fit(X, y, kept), clone(estimator).fit(X[kept], y[kept])
    assert weighted.best_score_ == pytest.approx(deleted.best_score_, rel=1e-9)
    assert_allclose(outputs(weighted, X), outputs(deleted, X), atol=1e-6)


@each_estimator
@pytest.mark.parametrize("cv", [None, 3])
def test_huge_weights_on_a_constant_column(classification, rng, estimator, cv):
    X, y = classification(60, 5)
    X[:, 3], weights = 0.1, rng.uniform(0.5, 2, 60)
    plain, huge = (clone(estimator).set_params(cv=cv).fit(X, y, s * weights) for s in (1, 1e12))
    assert huge.alpha_ == pytest.approx(1e12 * plain.alpha_, rel=1e-5)
    assert_allclose(outputs(huge, X), outputs(plain, X), atol=1e-6)


def read_only(X, _):
    X = X.astype(float)
    X.flags.writeable = False
    return X


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X.astype(float))
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "integer": lambda X, _: X,
    "boolean": lambda X, _: X.astype(bool),
    "big-endian": lambda X, _: X.astype(">f8"),
    "Fortran": lambda X, _: np.asfortranarray(X, float),
    "strided": lambda X, _: np.repeat(X.astype(float), 2, axis=1)[:, ::2],
    "lists": lambda X, _: X.tolist(),
    "table": lambda X, _: pytest.importorskip("pandas").DataFrame(X).astype({0: bool, 1: "Int64"}),
    "sparse": lambda X, _: sparse.coo_array(X),
    "read-only": read_only,
    "memory map": memory_mapped,
}


@each_estimator
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_x(rng, tmp_path, estimator, form):
    X = rng.integers(2, size=(40, 6))
    y = (X[:, 0] + X[:, 1] + rng.standard_normal(40) > 1).astype(int)
    given = FORMS[form](X, tmp_path)
    expected = outputs(clone(estimator).fit(X.astype(float), y), X.astype(float))
    assert_allclose(outputs(clone(estimator).fit(given, y), given), expected, atol=1e-6)


@each_estimator
@pytest.mark.parametrize("cv", [None, 3])
def test_float32_far_from_the_origin(classification, estimator, cv):
    X, y = classification(200, 8)
    single = (X + 1e4).astype(np.float32)
    found, expected = (
        outputs(clone(estimator).set_params(cv=cv).fit(X, y), X)
        for X in (single, single.astype(float))
    )
    assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("accuracy", lambda y, scores: np.mean((scores > 0) == y)),
        ("f1", lambda y, scores: f1_score(y, scores > 0)),
        ("roc_auc", roc_auc_score),
    ],
)
def test_two_classes_get_their_true_leave_one_out_score(classification, scoring, metric):
    X, y = classification(60, 20)
    alphas = [0.01, 30, 1000]
    model = RidgeClassifierCV(alphas, scoring=scoring).fit(X, y)
    expected = [metric(y, held_out_decisions(X, 2 * y - 1, a / 60)[:, 0]) for a in alphas]
    assert model.best_score_ == pytest.approx(max(expected)) and model.best_score_ < 0.95
    assert model.alpha_ == alphas[np.argmax(expected)]


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"scoring": "r2"}])
def test_a_best_alpha_at_the_end_of_the_grid_is_reported(regression, options):
    X, y = regression(80, 20)
    for alphas, edge in ([1e-3, 1e-2], "upper"), ([1e5, 1e4], "lower"), ([1e-3, 5, 1e5], None):
        assert RidgeCV(alphas, **options).fit(X, y).alpha_at_edge_ == edge


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"scoring": "r2"}, {"alpha_per_target": True}])
@pytest.mark.parametrize(("scales", "noise"), [(1e-50, 1), (1e50, 1e-4), ([1, 1e-4, 1e3], 0.1)])
def test_the_default_grid_finds_the_best_alpha(rng, options, scales, noise):
    X = rng.standard_normal((90, 3))
    Y = X @ rng.standard_normal((3, 2)) + [noise, 1e-3] * rng.standard_normal((90, 2))
    model = RidgeCV(**options).fit(X * scales, Y)
    wide = RidgeCV(np.min(scales) ** 2 * np.geomspace(1e-8, 1e6, 57), **options).fit(X * scales, Y)
    assert np.all(model.best_score_ >= wide.best_score_ - 2e-3 * np.abs(wide.best_score_))
    assert np.isin(model.alpha_, model.alphas_).all() and not np.any(model.alpha_at_edge_)


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf])
def test_a_bad_alpha_is_named(regression, bad):
    with pytest.raises(ValueError, match=r"alphas\[1\] is"):
        RidgeCV([1, bad]).fit(*regression(10, 2))


def test_the_order_of_the_grid_is_kept(regression):
    X, y = regression(20, 3)
    ordered, given = (
        RidgeCV(alphas, store_cv_results=True).fit(X, y) for alphas in ([1, 5, 9], [9, 1, 9, 5])
    )
    assert_array_equal(given.alphas_, [9, 1, 9, 5])
    assert_allclose(given.cv_results_, ordered.cv_results_[:, [2, 0, 2, 1]])


@pytest.mark.parametrize("estimator", ESTIMATORS[1::2], ids=repr)
@pytest.mark.parametrize("names", [[0, 1], [-1, 1], [False, True], ["no", "yes"], [2.0, 7.0]])
def test_labels_come_back_as_given(classification, estimator, names):
    X, y = classification(40, 3)
    names = np.array(names)
    found = clone(estimator).fit(X, names[y]).predict(X)
    assert_array_equal(found, names[clone(estimator).fit(X, y).predict(X)], strict=True)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("cv", [None, 3])
def test_a_class_of_one_row_works_and_a_single_class_is_named(classification, cv):
    X, y = classification(40, 3)
    labels = np.array(["cat", "dog"])[y]
    labels[0] = "eel"
    with pytest.warns(AccuracyWarning, match="1 of 40 rows cannot be scored"):
        probabilities = RidgeClassifierCV(cv=cv).fit(X, labels).predict_proba(X)
    assert probabilities.shape == (40, 3) and 0 < probabilities[:, 2].mean() < 0.1
    for arguments in (["dog"] * 40, None), (labels, labels == "dog"):
        with pytest.raises(ValueError, match=r"one class: \['dog'\]"):
            RidgeClassifierCV(cv=cv).fit(X, *arguments)


@pytest.mark.parametrize("estimator", [RidgeCV(), RidgeCV(cv=3), RidgeClassifierCV()], ids=repr)
def test_tall_sparse_data(rng, estimator):
    X = sparse.csr_array(rng.standard_normal((50_000, 10)) * (rng.random((50_000, 10)) < 0.1))
    y = X @ np.ones(10) + rng.standard_normal(50_000) > 0
    tracemalloc.start()
    model = clone(estimator).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    targets = 2 * y - 1 if is_classifier(model) else y
    assert_allclose(model.coef_, refit(X.toarray(), targets, model.alpha_, True)[0][:, 0], 1e-8)


def fitted_outputs(data):
    return np.column_stack([outputs(clone(e).fit(*data), data[0]) for e in ESTIMATORS])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forked_children_get_the_same_results(classification):
    data = classification(100, 6)
    expected = fitted_outputs(data)
    with ThreadPoolExecutor(8) as threads:
        for found in threads.map(fitted_outputs, [data] * 8):
            assert_allclose(found, expected, atol=1e-9)
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as child:
            assert_allclose(child.apply_async(fitted_outputs, [data]).get(60), expected, atol=1e-9)


def spoiled(array, place, value):
    array = array.astype(float)
    array[place] = value
    return array


@each_estimator
def test_bad_data_are_named_with_their_place(classification, estimator):
    X, y = classification(20, 3)
    for arguments, message in [
        ((spoiled(X, (4, 2), np.nan), y), r"X\[4, 2\] is NaN"),
        ((sparse.csc_array(spoiled(X, (4, 2), -np.inf)), y), r"X\[4, 2\] is -inf"),
        ((np.ma.masked_greater(X, 1), y), "X must have no masked values"),
        ((X, spoiled(y, 7, np.inf)), r"y\[7\] is inf"),
        ((X, y, spoiled(y + 1, 3, -1)), r"sample_weight\[3\] is -1"),
        ((X, y[:19]), "y must have one row for each of the 20 rows"),
        ((X, y, y[:19]), "sample_weight must have one value for each of the 20 rows"),
        ((X[:0], y[:0]), r"0 sample\(s\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(estimator).fit(*arguments)
    with pytest.raises(ValueError, match=r"X\[1, 0\] is inf"):
        clone(estimator).fit(X, y).predict(spoiled(X, (1, 0), np.inf))


@pytest.mark.parametrize("estimator", [RidgeCV(), RidgeCV(cv=3), ELMRegressor(5)], ids=repr)
def test_values_whose_squares_overflow_are_refused(regression, estimator):
    X, y = regression(20, 3)
    with pytest.raises(ValueError, match="X must be small enough"):
        estimator.fit(1e200 * X, y)


def test_a_label_matrix_of_mixed_types(regression):
    X, Y = regression(40, 3, 2)
    labels = (Y > 3).astype(int)
    model = RidgeClassifierCV(cv=2, scoring="f1_micro")
    found = clone(model).fit(X, labels.astype(object)).predict(X)
    assert_array_equal(found, model.fit(X, labels).predict(X), strict=True)
