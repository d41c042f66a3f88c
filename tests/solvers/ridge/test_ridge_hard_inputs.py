"""Inputs that break other libraries, for the ridge path, the resolvent and the accumulator."""

import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from oracles.ridge import held_out_scores, mse, precise_fit
from rmtfast import AccuracyWarning, Moments, Resolvent, ridge_path

GRID = [1e-3, 0.1, 10]
SIDES = [(60, 14), (20, 50)]


def everything(X, y):
    path = ridge_path(X, y, GRID, fit_intercept=True)
    curve = Moments().add(X, y).ridge_path(GRID[1:])
    parts = path.loo_mse, path.coef(0.1), path.loo_scores(0.1), curve.gcv
    return np.concatenate([*parts, Resolvent(X, 0.1).without(1).loo_forms()])


def test_large_wide_data_with_an_intercept(rng):
    X, y = 1e6 * rng.standard_normal((30, 100)), rng.standard_normal(30)
    path, scores = (
        ridge_path(X, y, 1e-3 / 30, fit_intercept=True),
        held_out_scores(X, y, 1e-3 / 30, True),
    )
    assert_allclose(path.loo_mse, mse(y, scores), rtol=1e-12)
    assert_allclose(path.loo_scores(1e-3 / 30), scores[:, 0], atol=1e-12)


def test_duplicated_and_constant_columns_at_a_tiny_z(rng):
    X, y, z = rng.standard_normal((60, 14)), rng.standard_normal(60), 1e-14 / 60
    X[:, 3], X[:, 5] = X[:, 2], 7.3
    path = ridge_path(X, y, z, fit_intercept=True)
    assert_allclose(path.loo_scores(z), held_out_scores(X, y, z, True)[:, 0], atol=1e-9)
    with pytest.warns(AccuracyWarning, match="coefficients"):
        path.coef(z)


@pytest.mark.parametrize("shape", [*SIDES, (60, 45)])
@pytest.mark.parametrize("grouped", [False, True])
def test_zero_weights_delete_rows(rng, shape, grouped):
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    kept, groups = np.arange(len(X)) % 3 > 0, np.arange(len(X)) // 4
    X[~kept] *= 1e100
    path = ridge_path(
        X, y, fit_intercept=True, sample_weight=kept, groups=groups if grouped else None
    )
    rest = ridge_path(
        X[kept], y[kept], fit_intercept=True, groups=groups[kept] if grouped else None
    )
    for name in ("z", "loo_mse", "gcv", "train_mse", "best_z"):
        assert_allclose(getattr(path, name), getattr(rest, name), rtol=1e-12)
    assert_allclose(path.loo_scores(0.1)[kept], rest.loo_scores(0.1), rtol=1e-12)
    assert_allclose(path.loo_scores(0.1)[~kept], X[~kept] @ rest.coef(0.1), rtol=1e-9)


@pytest.mark.parametrize("shape", SIDES)
@pytest.mark.parametrize("scale", [1e12, 1e-300, 1e300])
def test_the_scale_of_weights_and_a_constant_column_change_nothing(rng, shape, scale):
    X, y, w = rng.standard_normal(shape), rng.standard_normal(shape[0]), rng.uniform(1, 9, shape[0])
    padded = np.column_stack([X, np.full(len(X), 1e12 / 3)])
    path = ridge_path(padded, y, GRID, fit_intercept=True, sample_weight=w * scale)
    plain = ridge_path(X, y, GRID, fit_intercept=True, sample_weight=w)
    assert_allclose(path.loo_mse, plain.loo_mse, rtol=1e-11)
    assert_allclose(path.coef(1e-3), [*plain.coef(1e-3), 0], atol=1e-11)
    assert_allclose(path.intercept(1e-3), plain.intercept(1e-3), atol=1e-8)


@pytest.mark.parametrize("shape", SIDES)
def test_every_kind_of_array_gives_the_same(rng, shape, tmp_path):
    pandas = pytest.importorskip("pandas")
    X, y = rng.integers(2, size=shape).astype(float), rng.standard_normal(shape[0])
    np.save(tmp_path / "X.npy", X)
    frozen = X.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + X.tobytes(), float, offset=1).reshape(shape)
    forms = [X.astype(kind) for kind in (bool, np.uint8, np.int64, ">f8", ">i2", "f2", "f4", "g")]
    forms += [frozen, unaligned, np.asfortranarray(X), X.repeat(2, 0).repeat(3, 1)[::2, ::3]]
    forms += [X[::-1, ::-1].copy()[::-1, ::-1], np.load(tmp_path / "X.npy", mmap_mode="r")]
    forms += [
        pandas.DataFrame(X),
        X.tolist(),
        scipy.sparse.csc_array(X),
        scipy.sparse.coo_matrix(X),
    ]
    expected = everything(X, y)
    for form in forms:
        assert_allclose(everything(form, y.astype(">f8")), expected, rtol=1e-9, atol=1e-12)
    assert_array_equal(X, frozen)


@pytest.mark.parametrize("shape", [(3000, 80), (100, 3000)])
@pytest.mark.parametrize(("offset", "scale"), [(1e4, 1), (0, 1e-20), (0, 1e20), (0, 1e4)])
@pytest.mark.parametrize("decay", [1, 1e-3])
def test_float32_stays_close_to_float64(rng, shape, offset, scale, decay):
    X = rng.standard_normal(shape) * np.geomspace(1, decay, shape[1])
    y = X[:, -1] / decay + X[:, 0] + 0.1 * rng.standard_normal(len(X))
    X, z = (scale * X + offset).astype(np.float32), scale**2 * np.geomspace(1e-8, 1e3, 12)
    single, double = (ridge_path(A, y, z, fit_intercept=True) for A in (X, X.astype(float)))
    assert_allclose(single.loo_mse, double.loo_mse, rtol=1e-4)
    assert_allclose(single.loo_scores(z[0]), double.loo_scores(z[0]), atol=1e-3)
    assert_allclose(single.coef(z[0]), double.coef(z[0]), atol=1e-3 * abs(double.coef(z[0])).max())


@pytest.mark.parametrize("shape", SIDES)
def test_data_far_from_the_origin(rng, shape):
    X, y = rng.integers(99, size=shape).astype(float), rng.standard_normal(shape[0])
    far, near = (ridge_path(A, y, GRID, fit_intercept=True) for A in (X + 1e15, X))
    assert_allclose(far.loo_scores(0.1), near.loo_scores(0.1), atol=1e-11)
    assert_allclose(far.coef(0.1), near.coef(0.1), atol=1e-12)


@pytest.mark.parametrize("shape", [*SIDES, (20, 20)])
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_extreme_scales(rng, shape, scale):
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    for z in (None, np.array([1e-12, 0.1])):
        scaled = ridge_path(scale * X, y, None if z is None else scale**2 * z, fit_intercept=True)
        plain = ridge_path(X, y, z, fit_intercept=True)
        assert_allclose(scaled.z, scale**2 * plain.z, rtol=1e-12)
        assert_allclose(scaled.loo_mse, plain.loo_mse, rtol=1e-9)
    forms = Resolvent(scale * X, scale**2 * 0.1).without(0).with_rows(scale * X[1]).loo_forms()
    assert_allclose(forms, Resolvent(X, 0.1).without(0).with_rows(X[1]).loo_forms(), rtol=1e-11)


@pytest.mark.parametrize("shape", SIDES)
def test_a_grid_as_wide_as_float64(rng, shape):
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    path = ridge_path(X, y, [1e-200, 1e-20, 1, 1e200], fit_intercept=False)
    expected = [mse(y, held_out_scores(X, y, z)) for z in (1e-20, 1e-20, 1)]
    assert_allclose(path.loo_mse, [*expected, np.mean(y**2)], rtol=1e-10)


@pytest.mark.parametrize("spread", [1e4, 1e8])
def test_one_huge_column_in_wide_data_hides_no_minimum(rng, spread):
    X = rng.standard_normal((60, 5)) @ rng.standard_normal((5, 70)) + rng.standard_normal((60, 70))
    y = X[:, 1:].mean(axis=1) + 0.1 * rng.standard_normal(60)
    X[:, 0] *= spread
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AccuracyWarning)
        best = ridge_path(X, y, fit_intercept=True).best_mse
    assert best < 1.2 * ridge_path(X[:, 1:], y, fit_intercept=True).best_mse


def test_a_default_grid_does_not_warn_of_points_that_it_can_do_without(rng):
    X = np.maximum(rng.standard_normal((50, 2)) @ rng.standard_normal((2, 40)), 0)
    y = X[:, 0] + 0.02 * rng.standard_normal(50)
    assert not ridge_path(X, y, fit_intercept=True).report.warnings


def test_tall_sparse_data(rng):
    X = scipy.sparse.random_array((50_000, 10), density=0.1, random_state=rng)
    y = rng.standard_normal(50_000)
    assert_allclose(everything(X, y), everything(X.toarray(), y), rtol=1e-9, atol=1e-12)


def _large_fit(seed=0):
    rng = np.random.default_rng(seed)
    return everything(rng.standard_normal((3000, 200)), rng.standard_normal(3000))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_and_threads():
    expected = _large_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_allclose(pool.apply_async(_large_fit).get(120), expected, rtol=1e-10)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(_large_fit, [0] * 8):
            assert_allclose(result, expected, rtol=1e-10)


ENTRIES = {
    "ridge_path": lambda X, y, z: ridge_path(X, y, z, fit_intercept=True),
    "Resolvent": lambda X, y, z: Resolvent(X, z),
    "Moments": lambda X, y, z: Moments().add(X, y).ridge_path(z),
}


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_bad_input_is_refused_by_name(entry):
    X, y = np.eye(4, 3), np.ones(4)
    for z in (0, -1, np.nan, np.inf):
        with pytest.raises(ValueError, match="z must be"):
            entry(X, y, z)
    for shape, kind in [((4, 3), "f8"), ((4, 9), "f8"), ((3000, 70), "f4")]:
        bad = np.ones(shape, kind)
        bad[3, 0], bad[2, 1] = np.nan, -np.inf
        with pytest.raises(ValueError, match=r"X\[2, 1\] is -inf"):
            entry(bad, np.ones(len(bad)), 1)
    for bad, message in [(X[0], "2 dimensions"), (X * 1j, "real"), (X * 1e200, "rescale")]:
        with pytest.raises(ValueError, match=message):
            entry(bad, y, 1)
    with pytest.raises(ValueError, match="at least one"):
        entry(X[:0], y[:0], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Y": [1, np.nan, 2, 3]}, r"Y\[1\] is NaN"),
        ({"Y": [1, 2]}, "Y must have one row for each of the 4"),
        ({"Y": np.ones((4, 0))}, "Y must have at least one column"),
        ({"z": []}, "z must hold at least one"),
        ({"sample_weight": [1, -1, 1, 1]}, r"sample_weight\[1\]"),
        ({"sample_weight": np.zeros(4)}, "sample_weight"),
        ({"sample_weight": [1, 0, 0, 0], "fit_intercept": True}, "at least 2 rows"),
        ({"groups": [0, 0, 0, 0]}, "at least two groups"),
        ({"groups": [0, 1]}, "groups must have one label"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        ridge_path(**{"X": np.eye(4), "Y": np.ones(4), **options})


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_a_workspace_beyond_memory_is_refused_at_once(entry):
    X = np.broadcast_to(1.0, (3_000_000, 2_000_000))
    with pytest.raises(MemoryError, match=r"2000000 x 2000000 .* [\d.,]+ [GT]i?B"):
        entry(X, X[:, 0], 1)


def _ill_conditioned(rng, n, p, condition, kind):
    """X whose Gram matrix has about that condition number, in one of four ways."""
    X, r = rng.standard_normal((n, p)), min(n, p)
    if kind == "spectrum":
        U, _, Vt = np.linalg.svd(X, full_matrices=False)
        return np.sqrt(n) * U * np.geomspace(1, condition**-0.5, r) @ Vt
    if kind == "columns":
        return X * rng.permutation(np.geomspace(1, condition**-0.5, p))
    if kind == "twins":
        X[:, 1] = X[:, 0] + X[:, 1] * condition**-0.5
        X[1] = X[0] + X[1] * condition**-0.5
        return X
    X[1:, 0] *= condition**-0.5  # The first row has a column nearly to itself.
    return X


@pytest.mark.parametrize("kind", ["spectrum", "columns", "twins", "leverage"])
@pytest.mark.parametrize("shape", [(16, 5), (8, 7), (7, 10)])
def test_no_silent_error_up_to_a_condition_number_of_1e16(rng, kind, shape):
    silent, warned, answers = [], 0, 0
    for exponent in range(2, 17, 2):
        for intercept in (False, True):
            X = _ill_conditioned(rng, *shape, 10.0**exponent, kind)
            y = X @ rng.standard_normal(shape[1]) + rng.choice([1e-6, 1]) * rng.standard_normal(
                len(X)
            )
            z = 10.0**-exponent * rng.choice([1e-3, 1])
            coef, scores, forms = precise_fit(X, y, z, intercept)
            grid = np.geomspace(z, 10, 90)
            cases = [
                (lambda: ridge_path(X, y, 1, fit_intercept=intercept).coef(z), coef),  # noqa: B023
                (lambda: ridge_path(X, y, 1, fit_intercept=intercept).loo_scores(grid)[0], scores),  # noqa: B023
                (lambda: Moments().add(X, y).ridge_path(1, fit_intercept=intercept).coef(z), coef),  # noqa: B023
            ]
            if not intercept:
                cases.append((lambda: Resolvent(X, z).loo_forms() / forms, np.ones(len(X))))  # noqa: B023
            for number, (compute, exact) in enumerate(cases):
                answers += 1
                try:
                    error = np.linalg.norm(compute() - exact) / np.linalg.norm(exact)
                except AccuracyWarning:
                    warned += 1
                    assert exponent > 4
                else:
                    silent += [(exponent, intercept, number, error)] * int(not error <= 1e-6)
    assert silent == []
    # So that neither silence nor a warning on everything passes. Rounding moves a case or two.
    expected = {("twins", (8, 7)): 24, ("twins", (7, 10)): 19}.get((kind, shape), 11)
    assert answers == 56 and abs(warned - expected) <= 3
    assert warned < 0.55 * answers
