import os
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from rmtfast import Head, analyze

pytestmark = pytest.mark.filterwarnings("ignore:filled the missing values")

FIXTURES = Path(__file__).parents[1] / "fixtures"


def reloaded(head, folder):
    head.save(folder / "head")
    return Head.load(folder / "head")


def shop(n):
    """A table with a number, a category and a gap, and labels."""
    pandas = pytest.importorskip("pandas")
    size, colour = np.sin(np.arange(n) ** 2.0), np.resize(["red", "green", "blue"], n)
    labels = np.where(size + (colour == "red") + np.cos(np.arange(n)) / 2 > 0.4, "sold", "kept")
    size[3] = np.nan
    return pandas.DataFrame({"size": size, "colour": colour}), labels


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (None, {}),
        (None, {"loss": "huber", "standardize": True}),
        ([True, False], {"loss": "logistic", "features": 7}),
        (np.array(["b", "é", "a"], dtype=object), {"features": 7, "activation": "cos"}),
        ([10, 2, 7], {"loss": "softmax"}),
    ],
)
def test_a_loaded_head_predicts_exactly_what_the_fitted_one_did(rng, tmp_path, labels, options):
    X = rng.standard_normal((90, 4)) * [1, 2, 3, 4] + 5
    y = X[:, 0] + rng.standard_normal(90)
    if labels is not None:
        y = np.asarray(labels)[np.argsort(np.argsort(y)) * len(labels) // 90]
    found = analyze(X, y, z=0.05, forecast=False, **{"loss": "squared", **options})
    head, path = found.head, found.path
    fitted = path._problem.X if "loss" in options else path._model.X
    assert_allclose(head._scores(X), path.predict(fitted), atol=1e-12)
    for copy in reloaded(head, tmp_path), pickle.loads(pickle.dumps(head)):
        assert_array_equal(copy.decision_function(X), head.decision_function(X))
        assert copy.predict(X).tolist() == head.predict(X).tolist() and repr(copy) == repr(head)
        if labels is not None:
            assert_array_equal(copy.predict_proba(X), head.predict_proba(X))
            assert_array_equal(copy.predict_set(X), head.predict_set(X))
            assert_array_equal(copy.classes[copy.predict_proba(X).argmax(axis=1)], head.predict(X))
    assert_allclose(head.decision_function(sparse.csr_array(X)), head.decision_function(X))
    with np.load(tmp_path / "head") as stored:
        assert max(stored[name].size for name in {*stored} - {"coverages", "misses"}) < 90


def test_columns_match_by_name(tmp_path):
    table, y = shop(60)
    head = reloaded(analyze(table, y).head, tmp_path)
    shuffled = table[["colour", "size"]].assign(extra="x")
    assert_array_equal(head.predict_proba(shuffled), head.predict_proba(table))
    with pytest.raises(ValueError, match="colour"):
        head.predict(table[["size"]])
    with pytest.warns(UserWarning, match="pink"):
        assert np.isfinite(head.predict_proba(table.assign(colour="pink"))).all()


def test_the_file_of_version_1():
    table, _ = shop(5)
    head = Head.load(FIXTURES / "head_v1.npz")
    expected = [0.68309344, 0.42492018, 0.31059532, 0.99995459, 0.37000137]
    assert_allclose(head.predict_proba(table)[:, 1], expected, atol=1e-7)
    assert head.classes.tolist() == ["kept", "sold"]


def test_a_head_of_version_1_goes_on_predicting_its_greatest_score(tmp_path):
    table, _ = shop(200)
    with np.load(FIXTURES / "head_v1.npz") as stored:
        np.savez(tmp_path / "old.npz", **{**stored, "calibration": np.array([1.0, 50, 0])})
    old = Head.load(tmp_path / "old.npz")
    for head in old, reloaded(old, tmp_path):
        assert (head.predict_proba(table)[:, 0] > 0.5).all()
        assert_array_equal(head.predict(table) == "sold", head.decision_function(table) > 0)
        with pytest.raises(ValueError, match="run analyze again"):
            head.predict_set(table)


def test_the_file_of_version_2():
    table, _ = shop(5)
    head = Head.load(FIXTURES / "head_v2.npz")
    assert_allclose(
        head.predict_proba(table)[:, 1],
        [0.48170141, 0.48170141, 0.40985225, 0.9992073, 0.48170141],
        atol=1e-7,
    )
    assert head.predict_set(table, 0.8).tolist() == [[1, 1], [1, 1], [1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "squared", "features": 0},
        {"loss": "logistic", "features": 20},
        {"loss": "softmax", "features": 0},
        {"loss": "huber", "features": 20},
        {"loss": "poisson", "features": 0},
    ],
)
def test_the_manuals_recipe_predicts_as_the_head_does(tmp_path, options):
    page = (FIXTURES.parents[1] / "docs/reference/formats.md").read_text("utf-8")
    recipe = {}
    exec(page.partition("```python")[2].partition("```")[0], recipe)
    table, y = shop(200)
    table.loc[[7, 8, 9], "colour"], table.loc[10, "colour"] = None, "mauve"
    table.loc[11, "size"] = 9999
    if options["loss"] in ("huber", "poisson"):
        y = 2.5 * (y == "sold") + np.arange(200) % 3
    head = analyze(table, y, forecast=False, **options).head
    head.save(tmp_path / "head.npz")
    rows = table.astype(object).where(table.notna(), None).to_dict("records")[:60]
    with warnings.catch_warnings(action="ignore"):
        expected = head.predict(table[:60]).tolist()
    assert [recipe["predict"](tmp_path / "head.npz", row) for row in rows] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("fixture", ["head_v1.npz", "head_v2.npz"])
def test_a_damaged_file_is_refused_by_name(tmp_path, fixture):
    pytest.importorskip("pandas")
    with np.load(FIXTURES / fixture) as stored:
        arrays = dict(stored)
    for name in arrays:
        for damage in np.full(7, np.nan), np.array("{}"), np.ones((2, 2, 2)):
            if name == "loss" and damage.dtype.kind == "U":
                continue
            np.savez(tmp_path / "bad.npz", **{**arrays, name: damage})
            with pytest.raises(ValueError, match=r"bad\.npz: "):
                Head.load(tmp_path / "bad.npz")


def test_the_penguins(tmp_path):
    pandas = pytest.importorskip("pandas")
    if not (folder := os.environ.get("RMTFAST_TABLES")):
        pytest.skip("RMTFAST_TABLES is not set")
    table = pandas.read_csv(Path(folder, "penguins.csv")).dropna(subset="sex")
    table = table.sample(frac=1, random_state=0)
    X, y = table.drop(columns="sex"), table["sex"].to_numpy()
    found = analyze(X[:200], y[:200], loss="auto")
    wrong = reloaded(found.head, tmp_path).predict(X[200:]) != y[200:]
    noise = np.hypot(found.error_se, wrong.std() / len(wrong) ** 0.5)
    assert abs(found.error - wrong.mean()) < 3 * noise and found.error < 0.15


def test_a_frame_of_numbers_gives_the_head_of_its_matrix_without_the_id(rng):
    pandas = pytest.importorskip("pandas")
    x, y = rng.standard_normal((2, 60))
    table = pandas.DataFrame({"id": np.arange(60), 7: x, "flag": x > 1})
    X, options = table.to_numpy(float)[:, 1:], {"loss": "squared", "standardize": True}
    found, plain = analyze(table, x + y, **options), analyze(X, x + y, **options)
    assert_allclose(found.head.predict(table.iloc[:, ::-1]), plain.head.predict(X))
    assert list(found.head.coefficients()) == ["7", "flag"]
