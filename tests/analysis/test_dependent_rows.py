"""The claimed error against what the head gets on new data, where rows depend on each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles.dependent_rows import customers, series
from rmtfast import AccuracyWarning, analyze


def is_honest(found):
    return abs(found.error - found.test.error) < 3 * np.hypot(found.error_se, found.test.error_se)


@pytest.mark.parametrize("loss", ["squared", "auto"])
def test_repeated_customers(loss):
    (X, y, groups), new = customers(60, seed=0), customers(600, seed=1)
    unnamed = analyze(X, y, loss=loss, test=new, forecast=False)
    assert is_honest(unnamed) and "300 rows have a copy" in repr(unnamed)
    assert len(set(zip(unnamed.rows.groups, groups, strict=True))) == unnamed.rows.independent == 60
    found = analyze(X, y, groups=groups, loss=loss, test=new)
    assert is_honest(found) and not found.cautions and "in 60 groups" in repr(found)
    by_group = np.bincount(groups, found.loo_errors) / np.bincount(groups)
    assert_allclose(found.error_se, by_group.std(ddof=1) / 60**0.5)


@pytest.mark.parametrize("jitter", [1e-6, 3e-3])
def test_near_copies_are_held_out_together(rng, jitter):
    subjects = rng.permutation(300) // 3
    X, y = rng.standard_normal((100, 80))[subjects], rng.integers(2, size=100)[subjects]
    found = analyze(X + jitter * rng.standard_normal(X.shape), y, loss="squared", forecast=False)
    assert len(set(zip(found.rows.groups, subjects, strict=True))) == found.rows.independent == 100
    assert found.error > 0.35 and "300 rows have a near-copy" in repr(found)


def test_near_copies_of_a_handful_of_rows_are_a_caution(rng):
    X = np.tile(rng.standard_normal((6, 40)), (10, 1)) + 1e-11 * rng.standard_normal((60, 40))
    with pytest.warns(AccuracyWarning, match="--groups"):
        analyze(X, rng.standard_normal(60), loss="squared", z=1, forecast=False)


@pytest.mark.parametrize("kind", ["votes", "one category", "dose", "mixed"])
def test_repeats_that_chance_explains_are_left_alone(rng, kind):
    pandas = pytest.importorskip("pandas")
    party, n = rng.random((1500, 1)) < 0.5, 1500
    X = pandas.DataFrame(
        {
            "votes": np.where(party ^ (rng.random((n, 16)) < 0.15), "aye", "nay"),
            "one category": rng.choice([f"c{level}" for level in range(100)], n),
            "dose": rng.integers(50, size=n),
            "mixed": rng.choice(list("abcdefghijklmnop"), (n, 4), p=[0.7] + [0.02] * 15),
        }[kind]
    ).add_prefix("x")
    if kind == "mixed":
        X["u"], X["v"] = rng.standard_normal((2, n))
    found = analyze(X, rng.standard_normal(n), loss="squared", z=1, forecast=False)
    assert found.rows.groups is None and not found.cautions


def test_a_file_sorted_by_class_and_subject_keeps_each_class_in_every_fit(rng):
    subjects = np.arange(1200) // 6
    y = subjects // 10
    X = (
        5 * np.eye(20)[y]
        + rng.standard_normal((200, 20))[subjects]
        + rng.normal(size=(1200, 20)) / 3
    )
    found = analyze(X, y, loss="squared", forecast=False)
    assert found.rows.independent == 10 and found.error < 0.1


def test_an_autocorrelated_series():
    (X, y), new = series(1200, seed=0), series(8000, seed=1)
    with pytest.warns(AccuracyWarning, match="--ordered"):
        naive = analyze(X, y, ordered=False, loss="squared", test=new, forecast=False)
    assert naive.error < naive.test.error / 2
    found = analyze(X, y, loss="squared", test=new)
    assert found.error == analyze(X, y, ordered=True, loss="squared", forecast=False).error
    assert is_honest(found) and "20 blocks with a gap of 30 rows" in repr(found)


@pytest.mark.parametrize("kind", ["weak", "heavy tails", "counts", "classes", "exact"])
def test_a_file_sorted_by_its_target_is_no_series(rng, kind):
    X = rng.standard_normal((1000, 5))
    signal, noise = X.sum(axis=1), rng.standard_normal(1000)
    y = {
        "weak": signal + 10 * noise,
        "heavy tails": np.exp(signal + noise),
        "counts": np.round(np.exp((signal + 3 * noise) / 3)),
        "classes": np.digitize(signal + 2 * noise, [-2, 0, 3]),
        "exact": signal,
    }[kind]
    order = np.argsort(y, kind="stable")
    task = "auto" if kind == "classes" else "regression"
    found = analyze(X[order], y[order], task=task, loss="squared", z=1e-9, forecast=False)
    assert found.rows.groups is None


def test_weights_reach_the_fit_the_standard_error_and_the_forecast(rng):
    X = rng.standard_normal((200, 8))
    y = X.sum(axis=1) + rng.standard_normal(200)
    w = np.where(np.arange(200) < 150, 2.5, 0)
    y[150:] = 1e3
    weighted, part = (
        analyze(X, y, sample_weight=w, standardize=True, loss="squared"),
        analyze(X[:150], y[:150], standardize=True, loss="squared"),
    )
    for name in ("best_z", "error", "error_se", "loo_r2", "delta"):
        assert_allclose(getattr(weighted, name), getattr(part, name), rtol=1e-5)
    assert_allclose(weighted.alpha, 2.5 * part.alpha, rtol=1e-5)
    assert_allclose(weighted.forecast.mse_gain, part.forecast.mse_gain, rtol=0.05)
    assert not weighted.suspects
