import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rmtfast import Resolvent


def dense(X, z, n):
    return np.linalg.inv(X.T @ X / n + z * np.eye(X.shape[1]))


def check(resolvent, X, z, n, rng, tolerance=1e-10):
    """Every query against dense algebra, and leave-one-out against refits."""
    p = X.shape[1]
    Q = dense(X, z, n)
    B = rng.standard_normal((p, 3))
    near = {"rtol": tolerance, "atol": tolerance * abs(Q).max()}
    assert resolvent.shape == X.shape and resolvent.n == n
    assert_allclose(resolvent.matrix(), Q, **near)
    assert_allclose(resolvent.solve(B), Q @ B, **near)
    assert_allclose(resolvent.solve(B[:, 0]), Q @ B[:, 0], **near)
    assert_allclose(resolvent.trace(), np.trace(Q), rtol=tolerance)
    assert_allclose(resolvent.logdet(), np.linalg.slogdet(Q)[1], atol=100 * tolerance)
    assert_allclose(resolvent.quadratic_forms(B.T), np.diag(B.T @ Q @ B), rtol=tolerance)
    forms, vectors = resolvent.loo_forms(), resolvent.loo_vectors()
    assert forms.shape == (len(X),) and vectors.shape == X.shape
    for i in range(0, len(X), 1 + len(X) // 6):
        vector = dense(np.delete(X, i, 0), z, n) @ X[i]
        assert_allclose(vectors[i], vector, rtol=0, atol=tolerance * abs(vector).max())
        assert_allclose(forms[i], X[i] @ vector / n, rtol=tolerance)


@pytest.mark.simd
@pytest.mark.parametrize("shape", [(40, 12), (20, 20), (15, 40), (1, 1), (1, 5), (5000, 140)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("z", [1e-3, 1e9])
def test_queries_equal_dense_algebra(rng, shape, order, z):
    X = np.asarray(rng.standard_normal(shape), order=order)
    check(Resolvent(X, z), X, z, len(X), rng)


@pytest.mark.parametrize("shape", [(60, 12), (30, 26), (20, 70), (24, 30), (300, 100)])
def test_chains_of_updates(rng, shape):
    X, n = rng.standard_normal(shape), shape[0]
    resolvent = Resolvent(X, 0.05)
    for step in [-1, 2, -3, 1, 15, -2, -12, 1, -1, 40, -30]:
        if step < 0:
            rows = rng.choice(len(X), -step, replace=False)
            resolvent, X = resolvent.without(rows), np.delete(X, rows, 0)
        else:
            new = rng.standard_normal((step, shape[1]))
            resolvent, X = resolvent.with_rows(new), np.vstack([X, new])
            new[:] = np.nan  # It was copied.
        check(resolvent, X, 0.05, n, rng)


def test_a_long_sliding_window_does_not_drift(rng):
    X = rng.standard_normal((3030, 10))
    resolvent = Resolvent(X[:30], 1e-3)
    for row in X[30:]:
        resolvent = resolvent.with_rows(row).without(0)
    check(resolvent, X[-30:], 1e-3, 30, rng, tolerance=1e-8)


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_removing_a_row_that_dominates(rng, shape):
    X = rng.standard_normal(shape)
    X[4] *= 1e7
    check(Resolvent(X, 0.1).without(4), np.delete(X, 4, 0), 0.1, len(X), rng, tolerance=1e-7)


@pytest.mark.parametrize("shape", [(6, 3), (3, 6)])
def test_rows_by_mask_from_the_end_none_and_all(rng, shape):
    X, n = rng.standard_normal(shape), shape[0]
    resolvent = Resolvent(X, 0.5)
    check(resolvent.without(np.arange(n) == n - 1), X[:-1], 0.5, n, rng)
    check(resolvent.without(-1), X[:-1], 0.5, n, rng)
    check(resolvent.without([]), X, 0.5, n, rng)
    empty = resolvent.without(np.arange(n))
    check(empty, X[:0], 0.5, n, rng)
    check(empty.with_rows(X), X, 0.5, n, rng)


def test_forms_of_the_samples_own_rows_at_a_tiny_z(rng):
    X = rng.standard_normal((10, 40))
    assert_allclose(Resolvent(X, 1e-13).quadratic_forms(X), 10, rtol=1e-10)


@pytest.mark.parametrize("shape", [(3000, 80), (120, 2000)])
@pytest.mark.parametrize("decay", [1, 1e-4])
def test_float32_is_accurate_or_falls_back(rng, shape, decay):
    X = rng.standard_normal(shape) * np.geomspace(1, decay, shape[1]) + (decay < 1) * 30
    X = X.astype(np.float32)
    single, double = Resolvent(X, 1e-6), Resolvent(X.astype(float), 1e-6)
    assert_allclose(single.loo_forms(), double.loo_forms(), rtol=1e-4)
    assert_allclose(single.without(3).loo_forms(), double.without(3).loo_forms(), rtol=1e-4)


def test_pickles_keep_the_rows_and_the_normaliser(rng):
    X = rng.standard_normal((12, 5))
    updated = Resolvent(X, 0.1).without([0, 1])
    check(pickle.loads(pickle.dumps(Resolvent(X, 0.1))), X, 0.1, 12, rng)
    check(pickle.loads(pickle.dumps(updated)), X[2:], 0.1, 12, rng)
    assert repr(updated) == "Resolvent(10 rows, p = 5, z = 0.1, normalised by n = 12)"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda Q: Q.without([1, 1]), "distinct"),
        (lambda Q: Q.without(6), r"rows must lie in \[-6, 6\), but holds 6"),
        (lambda Q: Q.without([0.5]), "rows must be integers"),
        (lambda Q: Q.without([True]), "mask of length 6"),
        (lambda Q: Q.with_rows(np.ones((2, 4))), "X_new must have the 3 columns"),
        (lambda Q: Q.with_rows([1, np.inf, 0]), r"X_new\[0, 1\] is inf"),
        (lambda Q: Q.solve(np.ones(4)), "B must have one row for each of the 3"),
        (lambda Q: Q.solve([1, np.nan, 0]), r"B\[1\] is NaN"),
        (lambda Q: Q.quadratic_forms([[1, 2, np.nan]]), r"A\[0, 2\] is NaN"),
    ],
)
def test_bad_queries_are_refused_by_name(rng, query, message):
    with pytest.raises(ValueError, match=message):
        query(Resolvent(rng.standard_normal((6, 3)), 1.0))


def test_a_better_factor_is_found_once(rng):
    """Leverages this near 1 need more than the first factor can give."""
    X = rng.standard_normal((30, 8))
    X[4] *= 600
    resolvent, first, second = Resolvent(X, 0.1), [], []
    forms = resolvent.loo_forms(progress=lambda stage, *_: first.append(stage))
    assert_allclose(resolvent.loo_forms(progress=lambda stage, *_: second.append(stage)), forms)
    assert "Refining the fit" in first and set(second) == {"Scoring rows"}
    check(resolvent.without(4), np.delete(X, 4, 0), 0.1, 30, rng, tolerance=1e-7)


@pytest.mark.parametrize("shape", [(60, 8), (40, 70)])
def test_a_changed_sample_is_refused(rng, shape):
    X, b = rng.standard_normal(shape), np.ones(shape[1])
    original, resolvent = X.copy(), Resolvent(X, 0.1)
    updated = resolvent.without(0)
    X[5, 3] += 1
    for query in (resolvent.loo_forms, updated.loo_vectors, lambda: pickle.dumps(updated)):
        with pytest.raises(ValueError, match="X has changed"):
            query()
    X *= 2
    for query in (resolvent.trace, lambda: updated.solve(b), lambda: resolvent.without(1)):
        with pytest.raises(ValueError, match="X has changed"):
            query()
    X[:] = original
    check(updated, X[1:], 0.1, len(X), rng)
    assert pickle.loads(pickle.dumps(resolvent.without(np.arange(len(X))))).solve(b)[
        0
    ] == pytest.approx(10)
