import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rmtfast
from rmtfast import forecast


def classes(rng, n, p, gap):
    y = rng.integers(3, size=n)
    X = rng.standard_normal((n, p))
    X[np.arange(n), y] += gap
    return X, y


def coverage(intervals, truth):
    low, high = np.moveaxis(np.array(intervals), -1, 0)
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("z", [None, 0.3])
def test_a_gain_is_the_difference_from_the_pilots_own_size(rng, z):
    result = forecast(*classes(rng, 200, 60, 1.5), [100, 200, 300, 800], z)
    assert (result.loss, result.method) == ("squared", "closed form")
    assert_allclose(result.mse_gain, result.mse[1] - result.mse, atol=1e-12)
    assert_allclose(result.error_gain, result.error_rate[1] - result.error_rate, atol=1e-12)
    assert_allclose(result.floor.mse_gain, result.mse[1] - result.floor.mse)
    assert_array_equal([result.mse_gain_interval[1], result.error_gain_interval[1]], 0)
    assert "error_gain" in repr(result)


def test_gain_intervals_cover_the_closed_form_and_are_narrower_than_the_errors(rng):
    # With unit signal and noise, the MSE m at the best z solves m = 1 + 1/(1 + n/(pm)).
    n, p, sizes = 300, 60, np.array([300, 150, 600, 1200])
    exact = (2 - sizes / p + np.sqrt(4 + (sizes / p) ** 2)) / 2
    results = []
    for _ in range(60):
        X = rng.standard_normal((n, p))
        results.append(forecast(X, X.sum(axis=1) / np.sqrt(p) + rng.standard_normal(n), sizes[1:]))
    intervals = np.array([result.mse_gain_interval for result in results])
    assert coverage(intervals, exact[0] - exact[1:]) >= 0.8
    assert np.ptp(intervals[:, 1]) < np.ptp([result.mse_interval[1] for result in results]) / 2


@pytest.mark.parametrize("seed", range(12))
def test_at_the_best_z_no_error_rises_with_more_data(seed):
    rng = np.random.default_rng(seed)
    X, y = classes(rng, 150, rng.choice([5, 40]), 3)
    sizes = 150 * np.array([0.5, 0.9, 0.99, 1, 1.01, 1.5, 2, 3, 4, 16, 100, np.inf])
    result = forecast(X, y, sizes, fit_intercept=True)
    assert (np.diff(result.error_rate) <= 1e-15).all() and (np.diff(result.mse) <= 1e-6).all()
    assert (result.error_gain_interval[4:] >= 0).all()
    assert forecast(X, y, 450, fit_intercept=True).error_rate == pytest.approx(result.error_rate[7])


@pytest.mark.filterwarnings("ignore::rmtfast.AccuracyWarning")
@pytest.mark.parametrize("kind", ["log-normal y", "t3 rows"])
def test_intervals_cover_under_heavy_tails(rng, kind):
    def draw(n):
        X = rng.standard_normal((n, 20))
        if kind == "log-normal y":
            return X, np.exp(X[:, 0] + 0.7 * rng.standard_normal(n))
        X /= np.sqrt(rng.chisquare(3, (n, 1)) / 3)
        return X, np.tanh(X[:, 0]) + 0.3 * rng.standard_normal(n)

    X, y = draw(100_000)
    paths = [rmtfast.ridge_path(*draw(800), fit_intercept=True) for _ in range(10)]
    truth = np.mean([np.square(path.predict(X) - y) for path in paths])
    results = [forecast(*draw(200), 800, fit_intercept=True) for _ in range(100)]
    assert coverage([r.mse_interval for r in results if not r.report.warnings], truth) >= 0.8


def test_a_result_stored_without_gains_opens_and_prints(rng):
    result = forecast(*classes(rng, 60, 5, 2), [120, 240])

    def as_released(part):
        state = vars(pickle.loads(pickle.dumps(part)))
        later = "loss", "method", "metric", "value", "interval"
        kept = {k: v for k, v in state.items() if "gain" not in k and k not in later}
        old = object.__new__(type(part))
        old.__setstate__({"format_version": 1, "attributes": kept})
        return old

    old = as_released(result)
    assert (old.loss, old.method) == ("squared", "closed form")
    assert old.metric == "error_rate" and (old.value == result.error_rate).all()
    assert old.error_gain_interval.shape == (2, 2) and np.isnan(old.error_gain_interval).all()
    assert np.isnan(as_released(result.floor).mse_gain)
    assert "nan" not in repr(old)
