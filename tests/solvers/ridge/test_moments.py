import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oracles.ridge import refit
from rmtfast import AccuracyWarning, Mixture, Moments, ridge_path

GRID = [1e-3, 0.1, 10]
CUTS = [slice(0, 1), slice(1, 70), slice(70, 70), slice(70, 200)]


@pytest.fixture
def data(rng):
    X = rng.standard_normal((200, 9)) + np.linspace(0, 2, 200)[:, None]
    return X, X @ rng.standard_normal((9, 2)) + 3 * rng.standard_normal((200, 2)) + 5


@pytest.mark.parametrize("intercept", [False, True])
def test_batches_give_the_ridge_path(rng, data, intercept):
    X, Y = data
    w = rng.uniform(0, 3, 200).round()
    moments = Moments()
    for rows in CUTS:
        moments.add(X[rows], Y[rows], sample_weight=w[rows])
    assert (moments.count, moments.weight) == (np.count_nonzero(w), w.sum())
    curve = moments.ridge_path(GRID, fit_intercept=intercept)
    path = ridge_path(X, Y, GRID, fit_intercept=intercept, sample_weight=w)
    for name in ("gcv", "train_mse", "dof"):
        assert_allclose(getattr(curve, name), getattr(path, name), rtol=1e-11)
    moments.add(X, -Y)  # The curve does not follow later changes.
    coef, offset = refit(X, Y, 0.3 * w.sum(), intercept, w)
    for result in (curve, pickle.loads(pickle.dumps(curve))):
        assert_allclose(result.coef(0.3), coef, atol=1e-11)
        assert_allclose(result.intercept(0.3), offset, atol=1e-11)


@pytest.mark.parametrize("n", [200, 8])
def test_the_default_grid_holds_the_least_gcv(data, n):
    X, y = data[0][:n], data[1][:n, 0]
    curve = Moments().add(X, y).ridge_path(fit_intercept=True)
    path = ridge_path(X, y, curve.z, fit_intercept=True)
    assert_allclose(curve.gcv, path.gcv, rtol=1e-7)
    assert path.gcv.min() * 0.99 < curve.best_mse <= path.gcv.min() * (1 + 1e-7)
    assert curve.coef(curve.best_z).shape == (9,)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e12), (np.float32, 1e4)])
def test_add_remove_and_merge_are_stable_far_from_the_origin(data, dtype, offset):
    X = (data[0] + offset).astype(dtype)
    moments = Moments().add(X[:90]).merge(Moments().add(X[90:])).remove(X[40:120])
    rest = np.delete(X, slice(40, 120), 0).astype(float) - offset
    assert_allclose(moments.covariance, np.cov(rest.T, bias=True), atol=1e-12)
    assert_allclose(moments.mean, rest.mean(0) + offset, rtol=1e-15)


def test_classes_give_the_mixture_and_one_hot_targets(data):
    X, labels = data[0], np.repeat(["m", "z", "m", "abc"], 50)
    moments = Moments()
    for rows in CUTS:
        moments.add(X[rows], labels=labels[rows])
    mixture, expected = moments.mixture(), Mixture.from_samples(X, labels)
    assert_array_equal(mixture.classes, ["abc", "m", "z"])
    assert mixture.estimated_from == 200
    for name in ("means", "covariances", "counts"):
        assert_allclose(getattr(mixture, name), getattr(expected, name), atol=1e-12)
    path = ridge_path(X, labels[:, None] == mixture.classes, GRID, fit_intercept=True)
    curve = moments.ridge_path(GRID, fit_intercept=True)
    assert_allclose(curve.gcv, path.gcv, rtol=1e-11)
    assert_allclose(curve.coef(0.1), path.coef(0.1), atol=1e-12)
    assert_array_equal(moments.remove(X[150:], labels=labels[150:]).classes, ["m", "z"])


def test_removing_outliers_warns_of_the_digits_lost(data):
    X, Y = data
    with pytest.warns(AccuracyWarning, match="removed"):
        _ = Moments().add(X).add(1e9 * X[:1]).remove(1e9 * X[:1]).covariance
    moments = Moments().add(X, Y).add(X[:1], 1e12 * Y[:1]).remove(X[:1], 1e12 * Y[:1])
    with pytest.warns(AccuracyWarning, match="rounding"):
        moments.ridge_path(GRID)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, X, Y: m.add(X[:, :3], Y), "X must have the 9 columns of earlier batches"),
        (lambda m, X, Y: m.add(X), "Y must have the 2 columns of earlier batches"),
        (lambda m, X, Y: m.add(X, Y[:5]), "Y must have one row for each of the 200"),
        (lambda m, X, Y: m.add(np.where(X > 4, np.nan, X), Y), r"X\[\d+, \d+\] is NaN"),
        (lambda m, X, Y: m.add(X, Y, labels=np.zeros(200)), "with every batch"),
        (lambda m, X, Y: m.add(X, Y, sample_weight=-1), "sample_weight"),
        (lambda m, X, Y: m.remove(X, Y), "more than"),
        (lambda m, X, Y: m.remove(X[100:], Y[100:]), "differ from the last rows"),
        (lambda m, X, Y: m.remove(50 * X[:5], Y[:5]), "negative variance"),
        (lambda m, X, Y: m.merge(X), "other must be a Moments"),
    ],
)
def test_a_refused_change_changes_nothing(data, change, message):
    moments = Moments().add(data[0][:100], data[1][:100])
    before = pickle.dumps(moments)
    with pytest.raises(ValueError, match=message):
        change(moments, *data)
    assert pickle.dumps(moments) == before


def test_empty_accumulators(data, tmp_path):
    moments = Moments().add(*data).remove(*data)
    moments.save(tmp_path / "empty")
    assert repr(Moments.load(tmp_path / "empty")) == "Moments(empty)"
    with pytest.raises(ValueError, match="at least one row"):
        moments.ridge_path()
    with pytest.raises(ValueError, match="targets"):
        moments.add(data[0]).ridge_path()


@pytest.mark.parametrize("labels", [None, np.tile(np.array(["b", "a"], object), 100)])
def test_saving_loses_nothing(data, tmp_path, labels):
    moments = Moments().add(data[0], data[1][:, 0], labels=labels)
    moments.save(tmp_path / "saved.npz")
    loaded = Moments.load(tmp_path / "saved.npz")
    assert repr(loaded) == repr(moments)
    assert_array_equal(loaded.ridge_path(GRID).coef(1), moments.ridge_path(GRID).coef(1))
    assert_array_equal(loaded.mixture().covariances, moments.mixture().covariances)


def test_threads_lose_no_batch(data):
    moments = Moments()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(moments.add, np.split(data[0], 100)))
    assert moments.count == 200
    assert_allclose(moments.covariance, np.cov(data[0].T, bias=True), atol=1e-12)


@pytest.mark.parametrize("labels", [None, np.arange(200) % 3])
def test_frames_go_by_column_name(data, tmp_path, labels):
    X, Y = data
    frame = pytest.importorskip("pandas").DataFrame(X).add_prefix("x")
    turned = frame[np.roll(frame.columns, 1)]
    parts = [{"labels": None if labels is None else labels[rows]} for rows in np.s_[:90, 90:]]
    Moments().add(frame[:90], Y[:90], **parts[0]).save(tmp_path / "first.npz")
    moments = Moments.load(tmp_path / "first.npz").add(turned[90:], Y[90:], **parts[1])
    assert_allclose(moments.covariance, np.cov(X.T, bias=True), atol=1e-12)
    assert_allclose(moments.ridge_path(0.1).predict(turned), ridge_path(X, Y, 0.1).predict(X))
    with pytest.raises(ValueError, match=r"lacks \['x0'\] and has \['y'\]"):
        moments.add(frame.rename(columns={"x0": "y"}), Y, labels=labels)
