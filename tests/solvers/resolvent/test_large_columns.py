"""Wide samples whose columns differ greatly in size, against arithmetic with 90 digits."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rmtfast import AccuracyWarning, Resolvent

N, P, Z = 9, 24, 0.5
as_decimals = np.vectorize(Decimal, otypes=[object])


@pytest.fixture(autouse=True)
def many_digits():
    with localcontext(prec=90):
        yield


def exact_resolvent(X, n=N):
    """Q and log det Q, by Gauss-Jordan elimination."""
    X, identity = as_decimals(X), as_decimals(np.eye(P))
    table, logdet = np.hstack([X.T @ X / n + Decimal(Z) * identity, identity]), 0.0
    for j in range(P):
        logdet -= math.log(table[j, j])
        pivot_row = table[j] / table[j, j]
        table -= np.outer(table[:, j], pivot_row)
        table[j] = pivot_row
    return table[:, P:], logdet


def with_timestamp(X):
    return np.column_stack([X[:, :5], 1.7e9 + 1e6 * X[:, 5], X[:, 6:]])


SCALINGS = {
    "timestamp": with_timestamp,
    "two timestamps": lambda X: np.column_stack([1.7e9 + 1e6 * X[:, :2], X[:, 2:]]),
    "one entry": lambda X: X + 1e6 * np.eye(len(X), P, P - 1),
    "1e3": lambda X: X * np.r_[1e3, np.ones(P - 1)],
    "1e14": lambda X: X * np.r_[np.ones(P - 1), 1e14],
    "huge and tiny": lambda X: X * np.r_[1e6, 1e-8, 1e12, 1e9, 1e-5, np.ones(P - 5)],
    "twelve decades": lambda X: X * np.geomspace(1e-6, 1e6, P),
}


@pytest.mark.parametrize("scaling", SCALINGS)
def test_every_query_is_right_in_every_column(rng, scaling):
    X, new = np.split(SCALINGS[scaling](rng.standard_normal((N + 3, P))), [N])
    resolvent, (Q, logdet) = Resolvent(X, Z), exact_resolvent(X)
    rows, new_rows = as_decimals(X), as_decimals(new)
    units = np.sqrt(np.diag(Q).astype(float))
    near = {"rtol": 1e-7, "atol": 1e-9}

    moments = X.T @ rng.standard_normal(N) / N
    coef = (Q @ as_decimals(moments)).astype(float)
    assert_allclose(resolvent.solve(moments) / units, coef / units, **near)
    scales = np.outer(units, units)
    assert_allclose(resolvent.matrix() / scales, Q.astype(float) / scales, **near)
    assert_allclose(resolvent.trace(), float(np.trace(Q)), **near)
    assert_allclose(resolvent.logdet(), logdet, **near)
    forms = (new_rows @ Q * new_rows).sum(axis=1).astype(float)
    assert_allclose(resolvent.quadratic_forms(new), forms, **near)

    leverages = (rows @ Q * rows).sum(axis=1) / N
    vectors = (rows @ Q / (1 - leverages)[:, None]).astype(float)
    assert_allclose(resolvent.loo_forms(), (leverages / (1 - leverages)).astype(float), **near)
    assert_allclose(resolvent.loo_vectors() / units, vectors / units, **near)


def test_updates_keep_a_large_column_right(rng):
    X = with_timestamp(rng.standard_normal((N + 2, P)))
    updated = Resolvent(X[:N], Z).with_rows(X[N:]).without(0)
    expected = np.diag(exact_resolvent(X[1:])[0]).astype(float)
    assert_allclose(np.diag(updated.matrix()), expected, rtol=1e-9)


def test_large_columns_that_are_equal_are_warned_of(rng):
    X = rng.standard_normal((N, P))
    X[:, 0] = X[:, 1] = 1e13 * X[:, 0]
    with pytest.warns(AccuracyWarning, match="rounding may leave"):
        Resolvent(X, Z).solve(X[0])
