import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rmtfast import AccuracyWarning, analyze, compare, load_dataset


def test_the_ranking_has_paired_errors_by_group(rng):
    groups = np.arange(240) // 4
    X = rng.standard_normal((240, 6))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(60)[groups]
    views = {"part": X[:, 1:], "whole": X[:, :3], "padded": X[:, :4]}
    found = compare(views, y, groups=groups, loss="squared")
    errors = {
        name: analyze(view, y, groups=groups, loss="squared").loo_errors
        for name, view in views.items()
    }
    assert list(found.analyses) == sorted(views, key=lambda name: errors[name].mean())
    for entry in found.ranking[1:]:
        by_group = np.bincount(groups, errors[found.best] - errors[entry.name]) / 4
        assert_allclose(entry.gain, by_group.mean())
        assert_allclose(entry.gain_se, by_group.std(ddof=1) / 60**0.5)
    assert found.ranking[-1].name == "part" and "may be as good" in repr(found)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    assert json.loads(json.dumps(found.to_dict()))["best"] == found.best


def test_each_gets_its_best_head(rng):
    X = rng.standard_normal((240, 2))
    y = X.prod(axis=1) + rng.standard_normal(240) / 3
    found = compare(
        {"factors": X + rng.normal(size=X.shape) / 3, "product": X[:, :1] * X[:, 1:]}, y
    )
    assert [analysis.chosen for analysis in found.analyses.values()] == ["ridge", "network"]
    assert "product is clearly the best" in found._repr_html_()


def test_messages_name_the_representation(rng):
    X, y = rng.standard_normal((60, 3)), rng.standard_normal(60)
    with pytest.raises(ValueError, match=r"^b: X must be finite"):
        compare({"a": X, "b": X * np.nan}, y)
    with pytest.raises(ValueError, match="the same rows"):
        compare({"a": X, "b": X[1:]}, y)
    with pytest.raises(ValueError, match="two or more"):
        compare({"a": X}, y)
    with pytest.raises(ValueError, match="under each of the names"):
        compare({"a": X, "b": X}, y, test=(X, y))
    X = rng.standard_normal((60, 40))
    with pytest.warns(AccuracyWarning, match="^twice: .* repeat another"):
        compare({"once": X, "twice": np.tile(X[:6], (10, 1)) + 1e-11 * X}, y, z=1, loss="squared")


def test_test_rows_are_scored_for_each(rng):
    X = rng.standard_normal((300, 4))
    y = X[:, 0] + rng.standard_normal(300)
    views, new = ({"a": part[:, :2], "b": part[:, 2:]} for part in (X[:100], X[100:]))
    found = compare(views, y[:100], test=(new, y[100:]), features=0)
    for name, analysis in found.analyses.items():
        errors = (analysis.head.predict(new[name]) - y[100:]) ** 2
        assert_allclose(analysis.test.error, errors.mean())
        assert f"{errors.mean():.4g}" in repr(found)


def test_a_rare_class_is_ranked_by_the_log_loss(rng):
    X = rng.standard_normal((5000, 3))
    y = rng.random(5000) < 1 / (1 + np.exp(2.8 - 0.6 * X[:, 0]))
    found = compare({"noise": rng.standard_normal(X.shape), "real": X}, y, loss="squared")
    assert found.ranking[0].error == found.ranking[1].error
    assert found.metric == "log_loss" and "real is clearly the best" in repr(found)


def test_three_groups_seldom_crown_one_of_two_equals(rng):
    groups, crowned = np.arange(90) // 30, 0
    for _ in range(40):
        latent = rng.standard_normal(3)[groups] + rng.standard_normal(90)
        views = {
            name: latent[:, None]
            + 2 * rng.standard_normal((3, 5))[groups]
            + rng.normal(size=(90, 5))
            for name in "ab"
        }
        y = latent + 0.5 * rng.standard_normal(90)
        crowned += "is clearly" in repr(compare(views, y, groups=groups, loss="squared"))
    assert crowned <= 4


def test_datasets_must_have_the_same_targets(rng, tmp_path):
    X, order = rng.standard_normal((80, 3)), rng.permutation(80)
    y = (X[:, 0] > 0).astype(int)
    for name, rows in ("plain", slice(None)), ("shuffled", order):
        np.savez(tmp_path / name, X=X[rows], y=y[rows])
    plain, shuffled = (load_dataset(tmp_path / f"{name}.npz") for name in ("plain", "shuffled"))
    with pytest.raises(ValueError, match="b: its targets differ"):
        compare({"a": plain, "b": shuffled}, loss="squared")
    same = compare({"a": plain, "b": plain}, loss="squared").analyses
    assert same["a"].error == same["b"].error < 0.15


def test_one_column_may_be_named_without_a_list(rng):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"zip": np.arange(90) % 3, "x": rng.standard_normal(90)})
    y = (table["zip"] == 1) + 0.1 * rng.standard_normal(90)
    views = {"both": table, "x": table[["x"]]}
    assert compare(views, y, categories="zip", loss="squared").analyses["both"].error < 0.02
