"""What a head says of itself and of its doubt, and the tools that take it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from rmtfast import analyze
from rmtfast._analysis.quantiles import Quantiles
from rmtfast._analysis.rows import Rows
from rmtfast._analysis.words import strongest_words

pandas = pytest.importorskip("pandas")

LINEAR = {"features": 0, "forecast": False}


def sample(rng, n, cuts=None):
    X = rng.standard_normal((n, 3))
    y = X @ [2, -1, 0] + rng.standard_normal(n)
    return X, y if cuts is None else np.array([*"abc"])[np.digitize(y, cuts)]


def test_coefficients_are_in_each_columns_own_units(rng):
    X, y = sample(rng, 200)
    table = pandas.DataFrame({"grams": 1000 * X[:, 0] + 5000, "metres": X[:, 1] / 100})
    table["kind"] = np.where(X[:, 2] > 0, "new", "old")
    found = analyze(table, y, loss="squared", z=1e-7, **LINEAR).head.coefficients()
    assert list(found) == ["grams", "metres", "kind=new", "kind=old"]
    plain = Ridge(1e-9).fit(table.assign(kind=table["kind"] == "old"), y)
    slopes = found["grams"], found["metres"], found["kind=old"] - found["kind=new"]
    assert_allclose(slopes, plain.coef_, rtol=1e-5)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_a_coefficient_is_what_one_unit_adds_to_the_scores(rng, loss, cuts):
    X, y = sample(rng, 200, cuts)
    head = analyze(X * 10, y, loss=loss, standardize=True, **LINEAR).head
    added = head.decision_function(np.eye(3)) - head.decision_function(np.zeros((3, 3)))
    assert_allclose(list(head.coefficients().values()), added, atol=1e-12)
    assert added.ndim == len(cuts)


def test_a_layer_has_no_coefficients_by_column(rng):
    with pytest.raises(ValueError, match="importances"):
        analyze(*sample(rng, 50), features=5, forecast=False).head.coefficients()


def test_the_strongest_words_are_those_that_decide(rng):
    filler = [*["the", "one", "and", "this", "item", "was", "with", "very", "box", "day"]]
    mood = rng.choice(["awful", "superb"], 300)
    reviews = [" ".join(rng.permutation([word, *rng.choice(filler, 7)])) for word in mood]
    table = pandas.DataFrame({"review": reviews})
    labels = np.where(mood == "awful", "bad", "good")
    head = analyze(table, labels, text=["review"], loss="squared", **LINEAR).head
    assert strongest_words(head, 1) == {"review": {"bad": ["awful"], "good": ["superb"]}}


def test_a_head_predicts_its_most_probable_class(rng):
    X, y = sample(rng, 1000, [3.5])
    head = analyze(X, y, loss="squared", **LINEAR).head
    assert_array_equal(head.predict(X), head.classes[head.predict_proba(X).argmax(axis=1)])
    # Ridge's scores themselves nearly never favour so rare a class.
    assert (head.predict(X) == "b").sum() > 2 * (head.decision_function(X) > 0).sum()


def test_a_quantile_is_the_jackknifes_order_statistic(rng):
    quantiles = Quantiles.of(rng.permutation(np.arange(1.0, 30)), Rows(29))
    assert [quantiles.at(c) for c in (0.5, 0.9, 0.901, 0.966)] == [15, 27, 28, 29]
    with pytest.raises(ValueError, match=r"at most 0\.966"):
        quantiles.at(0.97)
    for coverage in 0, 90, np.nan:
        with pytest.raises(ValueError, match="between 0 and 1"):
            quantiles.at(coverage)


def test_quantiles_follow_the_weights():
    misses, weights = np.r_[np.arange(1000.0), 5000], np.r_[np.repeat([3.0, 1], 500), 0]
    quantiles = Quantiles.of(misses, Rows(1001, weights))
    assert_allclose([quantiles.at(0.75), quantiles.at(0.875)], [500, 750], atol=3)


def test_groups_whose_rows_miss_alike_count_as_one_row_each(rng):
    groups = np.arange(1900) // 100
    assert Quantiles.of(groups + 1.0, Rows(1900, groups=groups)).at(0.9) == 18
    assert Quantiles.of(rng.random(1900), Rows(1900, groups=groups)).at(0.99) > 0.98


@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_sets_cover_new_labels(rng, loss):
    head = analyze(*sample(rng, 2000, [-1, 1]), loss=loss, **LINEAR).head
    X, y = sample(rng, 20_000, [-1, 1])
    for coverage in 0.8, 0.95:
        held = head.predict_set(X, coverage)[y[:, None] == head.classes]
        assert held.mean() == pytest.approx(coverage, abs=0.025)
    with pytest.raises(ValueError, match="use predict_set"):
        head.predict_interval(X)


def test_intervals_cover_each_output_where_the_fit_interpolates(rng):
    X, coef = rng.standard_normal((5600, 500)), rng.standard_normal((500, 2)) * [1, 10]
    Y = X @ coef + rng.standard_normal((5600, 2)) * [1, 10]
    head = analyze(X[:600], Y[:600], loss="squared", **LINEAR).head
    lower, upper = head.predict_interval(X[600:])
    assert_allclose(((lower <= Y[600:]) & (Y[600:] <= upper)).mean(axis=0), 0.9, atol=0.05)
    with pytest.raises(ValueError, match="needs classes"):
        head.predict_set(X)


def test_intervals_cover_new_groups(rng):
    def subjects(count):
        groups = np.arange(10 * count) // 10
        X = rng.standard_normal((count, 60))[groups] + rng.standard_normal((len(groups), 60)) / 10
        return X, 3 * X[:, 0] + rng.standard_normal(count)[groups], groups

    X, y, groups = subjects(150)
    head = analyze(X, y, groups=groups, loss="squared", **LINEAR).head
    X, y, _ = subjects(2000)
    lower, upper = head.predict_interval(X)
    assert ((lower <= y) & (y <= upper)).mean() == pytest.approx(0.9, abs=0.05)


def test_intervals_of_rates_narrow_with_the_exposure(rng):
    X, exposure = rng.standard_normal((12_000, 2)), rng.choice([1.0, 25], 12_000)
    counts = rng.poisson(exposure * np.exp(2 + X[:, 0] / 2))
    found = analyze(X[:2000], counts[:2000], loss="poisson", exposure=exposure[:2000], **LINEAR)
    assert_allclose(found.head.predict([[0, 0]]), np.exp(2), rtol=0.02)
    lower, upper = found.head.predict_interval(X, exposure=exposure)
    held = (lower <= counts / exposure) & (counts / exposure <= upper)
    assert_allclose([held[exposure == 1].mean(), held[exposure == 25].mean()], 0.9, atol=0.025)
    with pytest.raises(ValueError, match="exposure must be a positive number"):
        found.head.predict_interval(X, exposure=0)


@pytest.mark.parametrize("cuts", [None, [0], [-1, 1]])
def test_scikit_learns_tools_take_a_head(rng, cuts):
    X, y = sample(rng, 300, cuts)
    table = pandas.DataFrame(X, columns=["first", "second", "noise"]).assign(kind=[*"uv"] * 150)
    head = analyze(table, y, **LINEAR).head
    drops = permutation_importance(head, table, y, n_repeats=2, random_state=0).importances_mean
    assert drops[0] > drops[1] > 0.05 > abs(drops[2])
    predicted = head.predict(table)
    if cuts is None:
        expected = {"r2": metrics.r2_score(y, predicted)}
    else:
        probabilities = head.predict_proba(table)
        expected = {"accuracy": (predicted == y).mean()}
        expected["neg_log_loss"] = -metrics.log_loss(y, probabilities)
        if len(cuts) == 1:
            expected["roc_auc"] = metrics.roc_auc_score(y, probabilities[:, 1])
    assert head.score(table, y) == pytest.approx(next(iter(expected.values())))
    for name, value in expected.items():
        assert metrics.get_scorer(name)(head, table, y) == pytest.approx(value)
    with pytest.raises(TypeError, match="cannot be fitted again"):
        cross_val_score(head, table, y, error_score="raise")


def test_mapie_takes_a_head_as_its_prefit_model(rng):
    classification = pytest.importorskip("mapie.classification")
    regression = pytest.importorskip("mapie.regression")
    head = analyze(*sample(rng, 1000), **LINEAR).head
    theirs = regression.SplitConformalRegressor(head).conformalize(*sample(rng, 1000))
    X, _ = sample(rng, 500)
    bounds = theirs.predict_interval(X)[1][..., 0].T
    assert_allclose(head.predict_interval(X), bounds, atol=0.2)
    head = analyze(*sample(rng, 1000, [-1, 1]), **LINEAR).head
    theirs = classification.SplitConformalClassifier(head)
    theirs.conformalize(*sample(rng, 1000, [-1, 1]))
    assert (theirs.predict_set(X)[1][..., 0] == head.predict_set(X)).mean() > 0.95
