import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr
from sklearn.datasets import load_digits

import rmtfast
from oracles.forecast import by_hat_matrix, by_training
from rmtfast import AccuracyWarning, forecast

SHAPES = [(120, 40), (60, 150)]
VALIDATION = Path(__file__).parents[2] / "benchmarks" / "validation" / "forecast_accuracy.py"


def linear(rng, n, p, noise=1.0):
    """Isotropic features and a coefficient vector of norm 1."""
    X = rng.standard_normal((n, p))
    return X, X.sum(axis=1) / np.sqrt(p) + noise * rng.standard_normal(n)


def classes(rng, n, p, k=3, gap=1.5):
    y = rng.integers(k, size=n)
    X = rng.standard_normal((n, p)) / np.sqrt(1 + np.arange(p) / 10)
    X[np.arange(n), y] += gap
    return X, y


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [*SHAPES, (50, 50), (50, 49), (300, 1)])
@pytest.mark.parametrize("factor", [0.8, 3, np.inf])
def test_equals_the_hat_matrix_formula(rng, shape, intercept, factor):
    n = shape[0]
    X, Y = rng.standard_normal((n, shape[1])) + 0.3, rng.standard_normal((n, 2)) + 1
    z, mse = by_hat_matrix(X, Y, 0.7, factor * n, intercept)
    assert_allclose(forecast(X, Y, factor * n, z, fit_intercept=intercept).mse, mse, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_pilots_own_size_gives_leave_one_out(rng, shape):
    X, y = classes(rng, *shape)
    path = rmtfast.ridge_path(X, y, classify=True)
    result = forecast(X, y, len(X), fit_intercept=True)
    assert_allclose(result.z, path.best_z, rtol=5e-3)
    assert_allclose(result.mse, path.best_mse, rtol=1e-6)
    assert_allclose(result.error_rate, np.mean(path.loo_predictions(result.z) != y))


def test_errors_are_counted_as_the_path_counts_them(rng):
    pilots = [(rng.standard_normal((100, 20)), rng.integers(2, size=100)) for _ in range(40)]
    low, high = np.array([forecast(*pilot, [100, 400]).error_interval for pilot in pilots]).T
    assert (np.mean((low <= 0.5) & (high >= 0.5), axis=1) >= 0.8).all()

    y = np.arange(40 * 54) % 40
    X = 0.5 * rng.standard_normal((40, 200))[y] + rng.standard_normal((len(y), 200))
    few = forecast(X[:160], y[:160], 160, task="classification")
    path = rmtfast.ridge_path(X[:160], y[:160], few.z, classify=True)
    assert few.error_rate == pytest.approx(path.best_error_rate)
    assert few.error_rate < np.mean(path.loo_scores().argmax(axis=1) != y[:160])


@pytest.mark.parametrize("size", [40, 100, 500])
def test_the_best_z_is_the_minimum(rng, size):
    X, y = linear(rng, 200, 60)
    best = forecast(X, y, size)
    assert_allclose(forecast(X, y, size, best.z).mse, best.mse, rtol=1e-9)
    assert all(forecast(X, y, size, best.z * step).mse > best.mse for step in (0.5, 0.97, 1.03, 2))


@pytest.mark.parametrize(("p", "sizes"), [(100, [75, 150, 1200, 4800]), (400, [150, 450, 600])])
def test_isotropic_regression_meets_the_closed_form(rng, p, sizes):
    # With unit signal and noise the best z is p/n, and the MSE m solves m = 1 + 1/(1 + n/(pm)).
    ratio = np.array(sizes) / p
    exact = (2 - ratio + np.sqrt(4 + ratio**2)) / 2
    results = [forecast(*linear(rng, 300, p), sizes) for _ in range(30)]
    assert_allclose(np.mean([result.mse for result in results], axis=0), exact, rtol=0.05)
    assert_allclose(np.median([result.z for result in results], axis=0), 1 / ratio, rtol=0.35)
    low, high = np.array([result.mse_interval for result in results]).T
    assert np.mean((exact >= low.T) & (exact <= high.T)) >= 0.8


@pytest.mark.filterwarnings("ignore:the rows' leverages are very uneven")
def test_uneven_leverages_need_the_influence_weights(rng):
    """Images at p = n and a small z, against real fits to 1,400 of them."""
    images, digits = load_digits(return_X_y=True)
    n, size, results = 300, 1400, []
    for _ in range(60):
        order = rng.permutation(len(digits))
        X = np.maximum(images[order] @ rng.standard_normal((64, n)) / 128, 0)
        Y = np.eye(10)[digits[order]]
        z, unweighted = by_hat_matrix(X[:n], Y[:n], 3e-5, size, False, weighted=False)
        coef = np.linalg.solve(X[:size].T @ X[:size] + size * z * np.eye(n), X[:size].T @ Y[:size])
        real = ((X[size:] @ coef - Y[size:]) ** 2).sum(axis=1).mean()
        results.append((real, forecast(X[:n], Y[:n], size, z).mse, unweighted))
    real, weighted, unweighted = np.mean(results, axis=0)
    assert abs(weighted / real - 1) < 0.04
    assert abs(unweighted / real - 1) > 0.06


@pytest.mark.parametrize(("p", "z"), [(100, 0.1), (320, 0.3)])
@pytest.mark.parametrize("size", [150, 1200])
def test_classification_meets_real_training(rng, p, z, size):
    def draw(n):
        X, y = classes(rng, n, p)
        return X, np.eye(3)[y]

    mse, rate = by_training(draw, size, z, True, repeats=2400 // size)
    results = [forecast(*classes(rng, 300, p), size, z, fit_intercept=True) for _ in range(60)]
    assert_allclose(np.mean([result.mse for result in results]), mse, rtol=0.05)
    assert_allclose(np.mean([result.error_rate for result in results]), rate, atol=0.02)
    low, high = np.array([result.error_interval for result in results]).T
    assert np.mean((low <= rate) & (rate <= high)) >= 0.8


def test_the_error_rate_of_many_classes_meets_real_training(rng):
    means = 0.6 * rng.standard_normal((100, 64))

    def draw(n):
        y = rng.integers(100, size=n)
        return means[y] + rng.standard_normal((n, 64)), np.eye(100)[y]

    rate = by_training(draw, 24_000, 0.1, True, repeats=1)[1]
    pilots = [draw(1500) for _ in range(8)]
    results = [forecast(X, Y.argmax(axis=1), 24_000, 0.1, fit_intercept=True) for X, Y in pilots]
    assert_allclose(np.mean([result.error_rate for result in results]), rate, atol=0.02)


def test_the_best_z_avoids_what_the_pilot_misjudges(mnist):
    # With p just above n, the leverages of images are very uneven near z = 0.
    images, y = mnist
    X = rmtfast.RandomFeatures(600, random_state=0).fit_transform(images - images.mean(axis=0))
    Y = np.eye(10)[y]
    pilots = np.random.default_rng(0).permutation(len(y))[:4000].reshape(8, 500)
    results = [forecast(X[rows], y[rows], 4000, fit_intercept=True) for rows in pilots]
    trained = rmtfast.ridge_path(X[pilots.ravel()], Y[pilots.ravel()], fit_intercept=True)
    rate = np.mean(trained.loo_scores(trained.best_z).argmax(axis=1) != y[pilots.ravel()])
    assert_allclose(np.mean([result.mse for result in results]), trained.best_mse, rtol=0.05)
    assert_allclose(np.mean([result.error_rate for result in results]), rate, atol=0.02)


def test_the_floor_of_two_gaussians_is_the_bayes_error(rng):
    floors = []
    for _ in range(12):
        y = rng.integers(2, size=1000)
        X = rng.standard_normal((1000, 150))
        X[:, 0] += 2 * y - 1
        floors.append(forecast(X, y, 2000, fit_intercept=True).floor)
    assert all(floor.in_reach and not floor.is_bound for floor in floors)
    assert_allclose(np.mean([floor.error_rate for floor in floors]), ndtr(-1), atol=0.012)
    assert_allclose(np.mean([floor.mse for floor in floors]), 0.25, rtol=0.03)


def test_more_features_than_samples_leave_the_floor_a_bound(rng):
    result = forecast(*linear(rng, 200, 600, noise=0.1), [200, 20_000])
    assert_array_equal(result.is_bound, [False, True])
    assert result.in_reach.all() and result.floor.is_bound
    assert result.reasons[0] == "" and result.reasons[1] in repr(result)
    needed = result.size_for(mse=0.02)
    assert needed.size is None and needed.reachable is None and "reach" in needed.reason


def test_a_z_out_of_reach_is_masked_and_explained(rng):
    X, y = classes(rng, 60, 150)
    with pytest.warns(AccuracyWarning, match="no forecast at size 600: .* only for z >= "):
        result = forecast(X, y, [30, 600, 60], 1e-3)
    assert_array_equal(result.in_reach, [True, False, True])
    for values in (result.mse, result.error_rate, *result.mse_interval.T, *result.error_interval.T):
        assert_array_equal(np.isnan(values), ~result.in_reach)
    assert not result.floor.in_reach and "nan" not in repr(result)
    least = float(result.reasons[1].split(">= ")[1].split(":")[0])
    assert forecast(X, y, 600, 1.001 * least).in_reach


def test_a_pilot_that_one_row_decides_gives_no_forecast(rng):
    X, y = linear(rng, 100, 5)
    y[7] = 1e12
    with pytest.warns(AccuracyWarning, match="outliers"):
        result = forecast(X, y, 400)
    assert not result.in_reach
    assert result.size_for(mse=1.0).reachable is None


def test_uneven_leverages_are_warned_of(rng):
    X, y = linear(rng, 400, 200)
    X *= np.where(np.arange(400) < 120, 5, 1)[:, None]
    with pytest.warns(AccuracyWarning, match="uneven"):
        result = forecast(X, y, 3200, 0.1)
    assert result.in_reach and not result.floor.in_reach and "uneven" in result.floor.reasons
    assert result.size_for(mse=0.01).reachable is None


@pytest.mark.parametrize("size", [150, 900, 4000])
def test_size_for_inverts_the_curve(rng, size):
    X, y = classes(rng, 400, 100)
    result = forecast(X, y, size)
    needed = result.size_for(mse=result.mse)
    assert needed.reachable and f"{needed.size:,} samples" in repr(needed)
    assert_allclose(needed.size, size, rtol=0.01)
    assert needed.interval[0] < needed.size < needed.interval[1]
    by_rate = result.size_for(error_rate=result.error_rate)
    assert_allclose(forecast(X, y, by_rate.size).error_rate, result.error_rate, atol=3e-3)


def test_size_for_at_and_below_the_floor(rng):
    result = forecast(*linear(rng, 500, 20), 1000)
    never, near = result.size_for(mse=0.5), result.size_for(mse=0.99 * result.floor.mse)
    assert (never.size, never.reachable, never.interval) == (None, False, (np.inf, np.inf))
    assert (near.size, near.reachable) == (None, None) and np.isfinite(near.interval[0])
    assert "floor" in repr(never) and "cannot tell" in repr(near)
    assert "least size" in result.size_for(mse=50).reason


def test_intervals_follow_the_level_and_the_pilots_size(rng):
    X, y = classes(rng, 3200, 20)

    def widths(n, level):
        result = forecast(X[:n], y[:n], 10_000, level=level)
        return np.array([np.ptp(result.mse_interval), np.ptp(result.error_interval)])

    assert_allclose(widths(3200, 0.99) / widths(3200, 0.9), 2.5758 / 1.6449, rtol=0.01)

    def sampling_noise(n):  # The error rate's lower end also allows for a share of the gain.
        result = forecast(X[:n], y[:n], 10_000)
        allowance = 1.6449 * 0.15 * result.error_gain
        return np.array([np.ptp(result.mse_interval), np.ptp(result.error_interval) - allowance])

    assert_allclose(sampling_noise(800) / sampling_noise(3200), 2, rtol=0.15)


def test_rows_keep_their_order_and_a_scalar_has_none(rng):
    X, y = classes(rng, 120, 40)
    result, single = forecast(X, y, [500, 60, 500, np.inf]), forecast(X, y, 60)
    assert result.mse_interval.shape == result.error_interval.shape == (4, 2)
    assert np.ndim(single.mse) == 0 and single.error_interval.shape == (2,)
    assert_allclose(result.error_rate[[1, 2]], [single.error_rate, result.error_rate[0]])
    assert_allclose(result.mse[3], result.floor.mse)
    assert result.mse[1] > result.mse[0] > result.mse[3]


def test_the_seed_moves_only_the_error_rate(rng):
    X, y = classes(rng, 300, 100)
    first, again, other = (forecast(X, y, 1200, seed=seed) for seed in (1, 1, 2))
    assert first.error_rate == again.error_rate != other.error_rate
    assert first.mse == other.mse and abs(first.error_rate - other.error_rate) < 0.02


def test_results_are_immutable_and_pickle(rng):
    result = forecast(*classes(rng, 120, 40), [240, 480], keep_data=True)
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result) and "unlimited" in repr(result)
    assert copy.size_for(mse=result.mse[0]).size == result.size_for(mse=result.mse[0]).size
    with pytest.raises(ValueError, match="read-only"):
        copy.mse[0] = 0


@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_a_pickle_holds_no_rows(rng, loss):
    X, y = classes(rng, 120, 40)
    result = forecast(X, y, [240, 480], loss=loss)
    stored = pickle.dumps(result)
    assert X[7, 3].tobytes() not in stored and repr(pickle.loads(stored)) == repr(result)
    assert result.size_for(value=result.value[0]).reachable
    if loss == "squared":
        with pytest.raises(ValueError, match="keep_data=True"):
            pickle.loads(stored).size_for(mse=result.mse[0])


def test_progress_is_reported_and_can_cancel(rng):
    X, y = classes(rng, 120, 40)
    stages = []
    forecast(X, y, 240, progress=lambda stage, done, total: stages.append(stage))
    assert {"Trying regularisers", "Forecasting", "Counting errors"} <= set(stages)

    def cancel(stage, done, total):
        if stage == "Counting errors":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        forecast(X, y, 240, progress=cancel)


def test_the_validation_runs_on_small_real_data(capsys):
    script = runpy.run_path(str(VALIDATION))
    cells = script["main"](["--tiny", "--pilots", "4"])
    assert capsys.readouterr().out.count("| digits, p = 64 | 300 | 1,200 |") == 2
    assert np.mean([cell.covered for cell in cells]) >= 0.8
    assert all(cell.met for cell in cells if cell.problem.startswith("digits"))
