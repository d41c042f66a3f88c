"""Importances against fits that really lack the column."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse

from rmtfast import _core, analyze, ridge_path, robust_path
from rmtfast._data import as_samples

pandas = pytest.importorskip("pandas")

LINEAR = {"features": 0, "forecast": False}


def houses(rng, n=300):
    """`rooms` nearly repeats `area`, `town` has four levels, and `noise` tells nothing."""
    area, age, noise = rng.standard_normal((3, n))
    town = rng.integers(4, size=n)
    rooms = area + rng.standard_normal(n) / 2
    table = pandas.DataFrame(
        {
            "area": area,
            "town": np.array([*"wxyz"])[town],
            "rooms": rooms,
            "age": age,
            "noise": noise,
        }
    )
    return table, 2 * area + town - age / 2 + rng.standard_normal(n)


def refits(found, table, fit):
    """`fit` gives the held-out loss of a matrix."""
    steps = found.head._preparation
    X = np.asarray(steps.scaled(steps.encoded(table)[0]))
    without = {b.name: fit(np.delete(X, b.features, axis=1)) for b in steps.encoding.blocks}
    return np.array([without[name] - fit(X) for name in found.importances])


def rises(found):
    return np.array(list(found.importances.values()))


def ridge_rises(X, y, z, bounds):
    path, none = ridge_path(X, y, z), np.empty(0, np.intp)
    fit = z, path.coef(), [path.intercept()], path.loo_scores(), False, np.empty(0), none, 0
    return _core.importances(as_samples(X).core(), y, None, *fit, np.array(bounds), 0, None)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("outputs", [1, 2])
def test_those_of_ridge_are_exact(rng, weighted, outputs):
    table, y = houses(rng)
    y = y if outputs == 1 else np.column_stack([y, table["noise"] + y / 3])
    weights = rng.integers(3, size=len(y)) if weighted else None
    found = analyze(table, y, loss="squared", sample_weight=weights, **LINEAR)
    expected = refits(
        found, table, lambda X: ridge_path(X, y, found.best_z, sample_weight=weights).best_loss
    )
    assert_allclose(rises(found), expected, rtol=1e-4, atol=1e-6)
    assert (np.diff(rises(found)) <= 0).all() and len(expected) == 5


@pytest.mark.parametrize("bounds", [[0, 1, 4, 30, 60, 90], [0, 2, 80, 90]])
def test_ridge_is_exact_with_more_columns_than_rows(rng, bounds):
    X = rng.standard_normal((40, 90)) + 3
    y = 4 * X[:, 0] + X[:, 5:20].sum(axis=1)
    losses = [
        ridge_path(np.delete(X, slice(a, b), axis=1), y, 0.3).best_loss
        for a, b in zip([0, *bounds[:-1]], [0, *bounds[1:]], strict=True)
    ]
    assert_allclose(ridge_rises(X, y, 0.3, bounds), np.subtract(losses[1:], losses[0]), rtol=1e-4)


def test_columns_beside_a_block_too_wide_for_a_gram_matrix(rng):
    n = 2100
    words = sparse.random_array((n, 2200), density=0.004, rng=rng, format="csr")
    topic = words @ rng.standard_normal(2200)
    numbers = rng.standard_normal((n, 3)) + np.outer(topic, [0.5, 0, 0])
    X, y = sparse.hstack([numbers, words], format="csr"), topic + numbers @ [1, 0.5, 0]
    y += rng.standard_normal(n) / 2
    kept = np.r_[0:2203], np.r_[1:2203], np.r_[0, 3:2203], np.r_[0:3]

    def loo_mse(X):
        """A kernel with a large constant leaves the intercept all but free."""
        G = linalg.inv((X @ X.T).toarray() + 1e3 + n * 3e-4 * np.eye(n))
        return np.mean((G @ y / G.diagonal()) ** 2)

    losses = [loo_mse(X[:, columns]) for columns in kept]
    expected = np.subtract(losses[1:], losses[0])
    assert_allclose(ridge_rises(X, y, 3e-4, [0, 1, 3, 2203]), expected, rtol=0.02)


@pytest.mark.parametrize("loss", ["softmax", "logistic", "huber", "poisson"])
def test_those_of_convex_heads_follow_refits(rng, loss):
    table, y = houses(rng)
    if loss in ("softmax", "logistic"):
        y = np.array([*"abc"])[np.digitize(y, [0, 3] if loss == "softmax" else [1])]
    elif loss == "poisson":
        y = rng.poisson(np.exp(y / 4))
    task = "classification" if y.dtype.kind == "U" else "regression"
    found = analyze(table, y, loss=loss, task=task, **LINEAR)
    expected = refits(
        found, table, lambda X: robust_path(X, y, found.best_z, loss=found.loss).best_loss
    )
    assert_allclose(rises(found), expected, rtol=0.02, atol=0.01 * found.loo_loss)


def test_a_row_of_no_weight_and_no_class_changes_nothing(rng):
    X = rng.standard_normal((200, 3))
    y = np.where(X[:, 0] + rng.standard_normal(200) > 0, "a", "b")
    y[0], options = "c", {"loss": "softmax", "z": 0.01, "standardize": False, **LINEAR}
    weighted = analyze(X, y, sample_weight=np.arange(200) > 0, **options)
    assert_allclose(rises(weighted), rises(analyze(X[1:], y[1:], **options)), atol=1e-6)


def test_a_column_that_only_names_the_group_is_worth_nothing(rng):
    table, y = houses(rng, 600)
    groups = np.arange(600) // 20
    table["noise"], y = rng.standard_normal(30)[groups], y + 2 * rng.standard_normal(30)[groups]
    found = analyze(table, y, loss="squared", groups=groups, **LINEAR)
    expected = refits(
        found, table, lambda X: ridge_path(X, y, found.best_z, groups=groups).best_loss
    )
    assert_allclose(rises(found), expected, rtol=0.1, atol=0.015 * found.loo_loss)


def layer_refits(found, table, fit):
    steps = found.head._preparation
    S = np.asarray(steps.scaled(steps.encoded(table)[0]))
    whole = fit(steps.layer.lazy(S).to_array())
    without = (steps.layer.lazy(S * (table.columns != name)) for name in found.importances)
    return np.array([fit(X.to_array()) - whole for X in without])


def entangled(rng, n):
    """`a` and `b` act only together. `d` tells all that `c` does, but through a curve."""
    table = pandas.DataFrame(rng.standard_normal((n, 5)), columns=[*"abcde"])
    table["c"] = table["d"] ** 2
    return table, (table["a"] * table["b"] + table["c"] + rng.standard_normal(n) / 4).to_numpy()


@pytest.mark.parametrize("rows", ["plain", "weighted", "groups", "ordered"])
@pytest.mark.parametrize("n", [120, 200])
def test_those_behind_a_layer_are_refits(rng, rows, n):
    table, y = entangled(rng, n)
    given = {
        "weighted": {"sample_weight": rng.integers(3, size=n)},
        "groups": {"groups": np.arange(n) // 5},
        "ordered": {"ordered": True},
    }.get(rows, {})
    found = analyze(table, y, loss="squared", features=160, forecast=False, **given)
    options = found.rows.options()
    expected = layer_refits(
        found, table, lambda X: ridge_path(X, y, found.best_z, **options).best_loss
    )
    assert_allclose(rises(found), expected, rtol=1e-6, atol=1e-8)
    assert set(list(found.importances)[:2]) == {"a", "b"}


def test_many_rows_behind_a_layer_are_refitted_in_part(rng):
    table, y = entangled(rng, 9000)
    found = analyze(table, y, loss="squared", features=100, forecast=False)
    expected = layer_refits(found, table, lambda X: ridge_path(X, y, found.best_z).best_loss)
    assert_allclose(rises(found), expected, atol=0.1 * expected[0])


def test_a_convex_head_behind_a_layer_refits_its_first_columns(rng):
    table, y = entangled(rng, 300)
    y = y > 1
    found = analyze(table, y, loss="logistic", features=300, forecast=False)
    expected = layer_refits(
        found, table, lambda X: robust_path(X, y, found.best_z, loss="logistic").best_loss
    )
    assert_allclose(rises(found)[:2], expected[:2], rtol=0.02)
    assert_allclose(rises(found), expected, atol=0.2 * expected[0])


def test_many_bare_columns_wait_to_be_read(rng):
    X = rng.standard_normal((300, 120))
    y = 2 * X[:, 7] + X[:, 3] + rng.standard_normal(300)
    found, unread = (analyze(X, y, loss="squared", **LINEAR).importances for _ in range(2))
    assert not found.is_known
    with pytest.raises(ValueError, match="before this analysis was pickled"):
        dict(pickle.loads(pickle.dumps(found)))
    assert list(found)[:2] == [7, 3]
    assert pickle.loads(pickle.dumps(found)) == found
    X[0] += 1
    with pytest.raises(ValueError, match="X has changed"):
        dict(unread)


def test_without_its_only_column_a_head_is_the_mean(rng):
    x, noise = rng.standard_normal((2, 100))
    found = analyze(x[:, None], x + noise, loss="squared", **LINEAR)
    assert_allclose(found.importances[0] + found.loo_loss, np.var(x + noise) * (100 / 99) ** 2)
