import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from sklearn.datasets import load_digits, make_friedman1

import rmtfast
from oracles.width import by_dense_resolvent
from rmtfast import RandomFeatures, forecast_width


def problem(rng, n=80, q=12):
    S = rng.standard_normal((n, q))
    return S, np.c_[np.sin(S[:, 0]), S[:, 1] * S[:, 2] + 3] + 0.3 * rng.standard_normal((n, 2))


@pytest.fixture(scope="module")
def digits():
    images, y = load_digits(return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(y))[:300]
    images = images - images.mean(axis=0)
    return images[rows] / images.std(), y[rows]


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("pilot_width", "width"), [(50, 90), (200, 360), (np.inf, 20), (np.inf, 90)]
)
def test_equals_the_minimum_of_the_dense_formula(rng, intercept, pilot_width, width):
    S, Y = problem(rng)
    if np.isinf(pilot_width):
        # A linear layer's units are Gaussian, so it takes no correction for unlike ones.
        S = np.linalg.cholesky(len(S) * RandomFeatures(1, bias=0.5).kernel(S))
        layer = RandomFeatures(1, "identity")
        K, result = (
            layer.kernel(S),
            forecast_width(S, Y, width, layer=layer, fit_intercept=intercept),
        )
    else:
        X = RandomFeatures(pilot_width, random_state=0).fit_transform(S)
        K, result = X @ X.T / pilot_width, forecast_width(X, Y, width, fit_intercept=intercept)

    def dense(log_ridge):
        z, mse = by_dense_resolvent(K, Y, np.exp(log_ridge), width, pilot_width, intercept)
        return z, mse if z > 0 else 1e3 - log_ridge

    best = minimize_scalar(lambda x: dense(x)[1], bounds=(-4, 6), options={"xatol": 1e-7})
    assert_allclose(result.mse, best.fun, rtol=1e-7)
    assert_allclose(result.z, dense(best.x)[0], rtol=2e-3)


@pytest.mark.parametrize("pilot_width", [120, 360])
def test_a_narrower_layer_meets_subsets_of_the_columns(digits, pilot_width):
    (S, y), forecasts, real = digits, [], []
    for X in real_layers(S, "relu", pilot_width, 1440 // pilot_width):
        forecasts.append(forecast_width(X, y, 30, fit_intercept=True).mse)
        for part in np.hsplit(X, pilot_width // 30):
            real.append(rmtfast.ridge_path(part, y, classify=True, fit_intercept=True).best_mse)
    assert np.mean(forecasts) == pytest.approx(np.mean(real), rel=0.015)


@pytest.mark.parametrize("width", [60, 500])
def test_the_pilots_own_width_gives_leave_one_out(digits, width):
    X = RandomFeatures(width, random_state=0).fit_transform(digits[0])
    result = forecast_width(X, digits[1], width, fit_intercept=True)
    path = rmtfast.ridge_path(X, digits[1], result.z, classify=True, fit_intercept=True)
    assert_allclose([result.mse, result.error_rate], [path.loo_mse, path.loo_error_rate])
    assert not result.is_bound


def real_layers(S, activation, width, count):
    for seed in range(count):
        yield RandomFeatures(width, activation, random_state=seed, bias=0.5).fit_transform(S)


def friedman(n):
    S, y = make_friedman1(n, noise=1, random_state=0)
    return (S - 0.5) / S.std(), y


@pytest.mark.parametrize("activation", ["relu", "erf", "cos"])
def test_meets_real_layers(digits, activation):
    S, y = digits
    widths, options = [40, 150, 600], {"fit_intercept": True}
    result = forecast_width(S, y, widths, layer=RandomFeatures(1, activation, bias=0.5), **options)
    real = []
    for width, count in zip(widths, [40, 12, 6], strict=True):
        layers = real_layers(S, activation, width, count)
        paths = [rmtfast.ridge_path(X, y, classify=True, **options) for X in layers]
        real.append(
            np.mean([(each.best_mse, each.best_error_rate, each.best_z) for each in paths], 0)
        )
    mse, rate, z = np.transpose(real)
    assert_allclose(result.mse, mse, rtol=0.02)
    assert_allclose(result.error_rate, rate, atol=0.015)
    assert_allclose(result.z, z, rtol=0.25)
    assert not result.is_bound.any() and result.floor.mse < result.mse[-1]

    from_one = [forecast_width(X, y, widths, **options) for X in real_layers(S, activation, 150, 8)]
    misses = np.mean([each.mse for each in from_one], axis=0) / mse - 1
    bounds = np.mean([each.is_bound for each in from_one], axis=0) >= 0.5
    assert (misses > -0.03).all() and ((misses < 0.03) | bounds).all()


def test_unlike_units_meet_real_layers():
    S, y = friedman(200)
    layer, options = RandomFeatures(1, "cos", bias=0.5), {"fit_intercept": True}
    result = forecast_width(S, y, 80, layer=layer, **options)
    layers = real_layers(S, "cos", 80, 200)
    real = np.mean([rmtfast.ridge_path(X, y, result.z, **options).loo_mse for X in layers])
    assert_allclose(result.mse, real, rtol=0.02)

    # Gaussian units with the same kernel do clearly otherwise.
    factor = np.linalg.cholesky(200 * layer.kernel(S))
    alike = forecast_width(factor, y, 80, layer=RandomFeatures(1, "identity"), **options)
    assert abs(alike.mse / real - 1) > 0.04

    # More inputs than rows change how units are drawn, and many outputs how they are weighed.
    wide, Y = 5 * np.c_[S, np.zeros((200, 240))], np.tile(y[:, None], 20)
    assert_allclose(forecast_width(wide, Y, 80, layer=layer, **options).mse / 20, real, rtol=0.02)


def test_unlike_units_make_a_forecast_a_bound():
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((150, 150)) / np.arange(1, 151) ** 0.5
    y = factor @ rng.standard_normal(150) + 1.5 * rng.standard_normal(150)
    X = factor @ rng.standard_normal((150, 100))
    assert not forecast_width(X, y, [50, 400]).is_bound.any()
    X[:, ::4] *= 4
    assert_array_equal(forecast_width(X, y, [50, 95, 100, 400]).is_bound, [1, 0, 0, 1])


def test_an_unlucky_pilot_does_not_pass_for_a_sound_one():
    """Real layers of 240 units are far better than any of these can tell."""
    S, y = friedman(600)
    options = {"fit_intercept": True}
    real = [rmtfast.ridge_path(X, y, **options).best_mse for X in real_layers(S, "erf", 240, 8)]
    results = [forecast_width(X, y, 240, **options) for X in real_layers(S, "erf", 60, 150)]
    assert np.mean([each.mse for each in results]) > 1.1 * np.mean(real)
    assert all(each.is_bound for each in results)


@pytest.mark.parametrize("width", [30, 90, 115])
def test_subsets_of_unlike_columns_are_drawn_without_replacement(rng, width):
    S, y = friedman(300)
    X = next(real_layers(S, "relu", 120, 1)) * np.geomspace(0.5, 2, 120)
    result = forecast_width(X, y, width, fit_intercept=True)
    parts = (X[:, rng.permutation(120)[:width]] for _ in range(400))
    real = [rmtfast.ridge_path(part, y, result.z, fit_intercept=True).loo_mse for part in parts]
    assert_allclose(result.mse, np.mean(real), rtol=0.02)


@pytest.mark.parametrize("activation", ["relu", "cos"])
def test_one_unit_fewer_meets_every_such_layer(activation):
    S, y = friedman(300)
    X = next(real_layers(S, activation, 120, 1)) * np.geomspace(0.5, 2, 120)
    result = forecast_width(X, y, 119, fit_intercept=True)
    parts = (np.delete(X, column, axis=1) for column in range(120))
    real = [rmtfast.ridge_path(part, y, result.z, fit_intercept=True).loo_mse for part in parts]
    assert_allclose(result.mse, np.mean(real), rtol=0.003)


def test_many_widths_equal_each_alone(rng):
    S, Y = problem(rng, 30, 4)
    y, widths, layer = Y[:, 0] > 0, np.arange(5, 40), RandomFeatures(1)
    many, last = (forecast_width(S, y, asked, layer=layer) for asked in (widths, widths[-1]))
    assert_allclose([many.mse[-1], many.error_rate[-1]], [last.mse, last.error_rate])


def test_the_floor_of_a_linear_layer_is_ridge_on_its_inputs(rng):
    S, Y = problem(rng)
    result = forecast_width(S, Y, 30, layer=RandomFeatures(1, "identity"), fit_intercept=True)
    assert_allclose(result.floor.mse, rmtfast.ridge_path(S, Y, fit_intercept=True).best_mse, 1e-6)


def test_far_beyond_a_narrow_pilot_the_forecast_is_a_bound(digits):
    S, y = digits
    result = forecast_width(RandomFeatures(30, random_state=0).fit_transform(S), y, [15, 3000])
    assert_array_equal(result.is_bound, [False, True])
    assert result.floor.is_bound and "at most" in repr(result)
    assert result.mse[1] > forecast_width(S, y, 3000, layer=RandomFeatures(1)).mse


def test_order_scale_and_form_change_nothing(rng):
    S, Y = problem(rng)
    layer = RandomFeatures(7)
    result = forecast_width(S, Y, [300, 20, np.inf], layer=layer)
    single = forecast_width(1e50 * scipy.sparse.csr_array(S), 1e-80 * Y, 20, layer=layer)
    assert_allclose([single.mse * 1e160, single.z / 1e100], [result.mse[1], result.z[1]], rtol=1e-4)
    assert result.mse[2] == result.floor.mse and result.error_rate is None
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result) and not hasattr(layer, "n_features_in_")


@pytest.mark.parametrize("seed", range(120))
def test_no_answer_is_missing(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([3, 4, 8, 30]), rng.choice([1, 2, 7, 29, 30, 60])
    X = rng.standard_normal((n, p)) * rng.choice([0, 1, 1, 1, 1e4])
    X[0] *= rng.choice([1, 1, 0, 1e7])
    X[-1] = X[rng.choice([-1, -2])]
    y = np.r_[0, 1, rng.integers(4, size=n - 2)] if seed % 2 else X[:, 0] + 0.5
    layer = RandomFeatures(1, rng.choice(["relu", "cos", "identity"])) if seed % 3 else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rmtfast.AccuracyWarning)
        result = forecast_width(X, y, [1, p, 4 * p, 1e9], layer=layer, fit_intercept=seed % 5 < 3)
    assert np.isfinite([result.mse, result.z]).all() and (result.z > 0).all()
    assert (result.mse >= 0).all() and result.floor.mse >= 0
    assert seed % 2 == 0 or ((result.error_rate >= 0) & (result.error_rate <= 1)).all()


@pytest.mark.parametrize("layer", [None, RandomFeatures(1)])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"widths": [5, 0]}, r"widths\[1\] is 0"),
        ({"widths": np.nan}, r"widths\[0\] is nan"),
        ({"widths": []}, "widths must hold at least one"),
        ({"y": [0.5, 1]}, "20 rows of X"),
        ({"X": np.r_[np.ones((19, 3)), [[1, np.inf, 1]]]}, r"X\[19, 1\] is inf"),
        ({"X": np.ones((2, 3)), "y": [0, 1]}, "at least 3 rows"),
        ({"layer": "relu"}, "layer must be a RandomFeatures"),
        ({"layer": RandomFeatures(3, weights="orthogonal")}, "weights='gaussian'"),
    ],
)
def test_bad_arguments_are_refused_by_name(rng, layer, change, message):
    S, Y = problem(rng, 20, 3)
    with pytest.raises(ValueError, match=message):
        forecast_width(**{"X": S, "y": Y, "widths": 40, "layer": layer, **change})
