import warnings

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import rmtfast
from oracles.forecast import by_hat_matrix
from rmtfast import AccuracyWarning, _core, forecast
from rmtfast._layer import random_layer
from rmtfast._sample.ridge_model import RidgeModel

SHAPES = [(120, 30), (60, 150)]


def problem(rng, n, p):
    y = rng.integers(3, size=n)
    X = rng.standard_normal((n, p))
    X[np.arange(n), y] += 3
    return X, y


def errors(X, y, z=None, **options):
    result = forecast(X, y, [len(y) // 2, 2 * len(y)], z, **{"fit_intercept": True, **options})
    return np.concatenate([result.mse_interval.ravel(), result.mse, result.error_rate])


@pytest.mark.parametrize("shape", SHAPES)
def test_every_form_of_X_gives_one_answer(rng, shape, tmp_path):
    X, y = problem(rng, *shape)
    X = np.round(4 * X)
    np.save(tmp_path / "X.npy", X)
    forms = [
        np.asfortranarray(X),
        X.astype(np.float32),
        X.astype(">i2"),
        X.tolist(),
        np.repeat(X, 2, axis=1)[:, ::2],
        scipy.sparse.csr_array(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
    ]
    for form in forms:
        assert_allclose(errors(form, y), errors(X, y), rtol=1e-6)


def test_lazy_features_and_large_floats_far_from_the_origin(rng):
    X, y = problem(rng, 1100, 10)
    lazy = random_layer(10, 100, random_state=0).lazy(X)
    assert_allclose(errors(lazy, y), errors(lazy.to_array(), y), rtol=1e-6)
    single = (lazy.to_array() + 1e4).astype(np.float32)
    assert_allclose(errors(single, y), errors(single.astype(np.float64), y), rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_rotation_and_scale_change_nothing(rng, shape, scale):
    X, y = problem(rng, *shape)
    turned = scale * X @ np.linalg.qr(rng.standard_normal((shape[1], shape[1])))[0]
    assert_allclose(errors(turned, y), errors(X, y), rtol=1e-5)
    assert_allclose(errors(turned, y, 2 * scale**2), errors(X, y, 2), rtol=1e-7)
    target = X[:, 0] + y
    assert_allclose(forecast(X, scale * target, 90).mse / scale**2, forecast(X, target, 90).mse)


def test_empty_columns_take_the_problem_to_the_other_side_and_change_nothing(rng):
    X, y = problem(rng, 120, 30)
    for count in (3, 200):
        padded = np.c_[X, np.full((120, count), 7.0)]
        assert_allclose(errors(padded, y), errors(X, y), rtol=1e-5)
        assert not forecast(padded, y, 500, fit_intercept=True).floor.is_bound


def test_a_column_of_tiny_scale_is_not_taken_for_empty(rng):
    X = rng.standard_normal((300, 5))
    y = X[:, 0] + 0.1 * rng.standard_normal(300)
    floor = forecast(X * [1e-9, 1, 1, 1, 1], y, 600).floor
    assert_allclose(floor.mse, forecast(X, y, 600).floor.mse, rtol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_column_of_huge_scale_does_not_hide_the_others(rng, shape):
    X, y = problem(rng, *shape)
    scales = np.ones((2, shape[1]))
    scales[:, -1] = 1e4, 1e9  # Either leaves that column without a penalty.
    assert_allclose(errors(X * scales[1], y, 1.0), errors(X * scales[0], y, 1.0), rtol=1e-4)


@pytest.mark.parametrize("z", [1e-300, 1e-12, 1e12, 1e300])
def test_an_extreme_z(rng, z):
    X, y = rng.standard_normal((100, 10)), rng.standard_normal(100)
    expected = by_hat_matrix(X, y, z, 400, True)[1]
    assert_allclose(forecast(X, y, 400, z, fit_intercept=True).mse, expected, rtol=1e-3)


def test_noiseless_constant_and_featureless_problems(rng):
    X = rng.standard_normal((100, 5))
    assert forecast(X, X[:, 0], 400).mse < 1e-7
    assert forecast(X, np.full(100, 0.5), 400, fit_intercept=True).mse < 1e-30
    y = (np.arange(100) < 30).astype(int)
    assert_allclose(forecast(0 * X, y, 400, fit_intercept=True).error_rate, 0.3, atol=0.01)
    assert_allclose(forecast(0 * X, y, 400, fit_intercept=False).error_rate, 0.3, atol=0.01)
    separated = forecast(X + 20 * y[:, None], y, 400, fit_intercept=True)
    assert separated.error_rate == 0 and 0.01 < separated.error_interval[1] < 0.05


@pytest.mark.parametrize(
    "call",
    [
        forecast,
        lambda X, y, size, **more: forecast(X, y, size, groups=np.arange(40) // 2, **more),
        rmtfast.forecast_width,
        lambda *given, **more: rmtfast.forecast_width(
            *given, layer=rmtfast.RandomFeatures(1, "identity"), **more
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:no forecast", "ignore:the rows'", "ignore:up to z")
def test_wide_rows_that_were_centred_beforehand_are_warned_of(rng, call):
    X, y = rng.standard_normal((40, 100)), rng.standard_normal(40)
    X, y = X - X.mean(axis=0), y - y.mean()
    with pytest.warns(AccuracyWarning, match="centred beforehand.*fit_intercept=True"):
        call(X, y, 80, fit_intercept=False)
    assert call(X, y, 80, fit_intercept=True).mse > 0.5 * y.var()


def test_rows_too_many_to_keep_are_read_again(rng):
    n, p = 90_000, 96
    X = scipy.sparse.random_array((n, p), density=0.05, random_state=rng, format="csr")
    y = (X @ rng.standard_normal(p) + rng.standard_normal(n) > 0).astype(int)
    result = forecast(X, y, n, 1e-3, fit_intercept=True)
    path = rmtfast.ridge_path(X, y, 1e-3, classify=True)
    assert_allclose(result.mse, path.loo_mse, rtol=1e-10)
    assert_allclose(result.error_rate, path.best_error_rate)


@pytest.mark.parametrize("seed", range(150))
def test_no_answer_is_silently_missing(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([3, 4, 8, 30, 60]), rng.choice([1, 2, 7, 29, 30, 31, 100])
    X = rng.standard_normal((n, p)) * 10 ** (rng.uniform(-1, 1, p) * rng.choice([0, 1, 8]))
    X[0] *= rng.choice([1, 1, 0, 1e7])
    X[-1] = X[rng.choice([-1, -2])]
    y = np.r_[0, 1, rng.integers(4, size=n - 2)] if seed % 2 else rng.standard_normal(n)
    z = 10 ** rng.uniform(-14, 6) if seed % 3 else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AccuracyWarning)
        result = forecast(X, y, [2, n, 2 * n, 1e9], z, fit_intercept=seed % 5 < 3)
    assert result.in_reach.all() or caught
    assert ((result.reasons != "") == (~result.in_reach | result.is_bound)).all()
    pairs = [(result.mse, result.mse_interval), (result.error_rate, result.error_interval)]
    for value, interval in pairs[: 1 + seed % 2]:
        assert (np.isfinite(value) == result.in_reach).all()
        ordered = (interval[:, 0] >= 0) & (interval[:, 0] <= value) & (value <= interval[:, 1])
        assert (ordered == result.in_reach).all()


@pytest.mark.filterwarnings("ignore:1 of 120 rows cannot be scored")
def test_labels_of_any_kind_and_a_class_of_one(rng):
    X, y = problem(rng, 120, 30)
    y[0] = 3
    for labels in (np.array(list("abcd"))[y], 2.0 * y - 1, list(map(str, y)), y.astype(object)):
        assert_allclose(errors(X, labels), errors(X, y))


def test_the_task_is_told_from_y(rng):
    X, y = problem(rng, 200, 5)
    cases = [(y, True), (y > 0, True), (y + 0.5, False), (np.eye(3)[y], False)]
    cases += [(np.arange(200) % 40, True), (rng.integers(10**6, size=200), False)]
    for target, labels in cases:
        result = forecast(X, target, 400)
        assert (result.task == "classification") == (result.error_rate is not None) == labels
    assert forecast(X, y, 400, task="regression").error_interval is None
    assert forecast(X, y + 0.5, 400, task="classification").mse == forecast(X, y, 400).mse


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sizes": [50, 1]}, r"sizes\[1\] is 1"),
        ({"sizes": np.nan}, r"sizes\[0\] is nan"),
        ({"sizes": []}, "sizes must hold at least one"),
        ({"sizes": [[5]]}, "sizes must have 0 or 1"),
        ({"z": 0}, "z must be"),
        ({"z": np.nan}, "z must be"),
        ({"z": [1, 2]}, "z must have 0"),
        ({"level": 90}, "level must lie between 0 and 1, but is 90"),
        ({"seed": -1}, "seed must be"),
        ({"task": "ranking"}, "task must be"),
        ({"y": ["a"] * 20}, r"two classes .* only one class: \['a'\]"),
        ({"y": [0, 1]}, "20 rows of X"),
        ({"y": np.r_[np.ones(19), np.nan]}, r"\[19\] is NaN"),
        ({"X": np.r_[np.ones((19, 3)), [[1, np.inf, 1]]]}, r"X\[19, 1\] is inf"),
        ({"X": np.ones((2, 3)), "y": [0, 1]}, "at least 3 rows"),
    ],
)
def test_bad_arguments_are_refused_by_name(rng, change, message):
    X, y = problem(rng, 20, 3)
    with pytest.raises(ValueError, match=message):
        forecast(**{"X": X, "y": y, "sizes": 40, **change})


def test_bad_targets_and_pilots_are_refused(rng):
    X, y = problem(rng, 100, 3)
    labelled, numeric = forecast(X, y, 200), forecast(X, y + 0.5, 200)
    for result, target, message in [
        (labelled, {}, "exactly one"),
        (labelled, {"mse": 1, "error_rate": 0.1}, "exactly one"),
        (labelled, {"error_rate": 5}, "fraction below 1"),
        (labelled, {"mse": -1}, "mse must be"),
        (numeric, {"error_rate": 0.1}, "only for classification"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.size_for(**target)
    for model, message in [
        (RidgeModel(X, np.eye(3)[y], sample_weight=1 + y), "has weights"),
        (RidgeModel(X, np.eye(3)[y], groups=y), "has groups"),
        (RidgeModel(X, 2 * np.eye(3)[y]), "one-hot"),
    ]:
        with pytest.raises(ValueError, match=message):
            _core.LearningCurve(model.core, True, None, 0.9, 0)
