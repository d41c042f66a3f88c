import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.special import expit
from sklearn import metrics

import rmtfast
from rmtfast import AccuracyWarning, forecast
from rmtfast._sample.forecast import forecast_from_path
from rmtfast._sample.subsamples import Measured, SubsampleCurve


def customers(rng, count, visits=5, p=20):
    """Each customer's rows are nearly copies, with one error between them."""
    groups = np.repeat(np.arange(count), visits)
    X = rng.standard_normal((count, p))[groups] + 0.1 * rng.standard_normal((len(groups), p))
    return X, X.sum(axis=1) / np.sqrt(p) + rng.standard_normal(count)[groups], groups


def classes(rng, n, k=2, p=30):
    y = rng.integers(k, size=n)
    X = rng.standard_normal((n, p))
    X[np.arange(n), y] += 1.6
    return X, y


def covered(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("exponent", [0.4, 0.9])
def test_an_exact_power_law_is_followed_within_its_interval(exponent):
    def law(factor):
        return 0.1 + 0.05 * factor**-exponent

    shares, factors = np.array([0.5, 0.25, 0.125]), np.array([0.5, 1, 2, 4])
    excess = law(shares)[None] - law(1)
    errors = shares, np.array([law(1)]), excess, np.zeros((1, 4, 4))
    measured = Measured(1000, 1000, 1, *errors, 2, 1, -1, ["mse"], "mse")
    points = SubsampleCurve(measured, 0.9).at(1000 * factors).points
    value, low, high = np.array([(p.mse.value, p.mse.lower, p.mse.upper) for p in points]).T
    assert_allclose(value, law(factors), rtol=0.04)
    assert (low <= law(factors) + 1e-12).all() and (law(factors) <= high + 1e-12).all()
    assert_allclose([point.z for point in points], 1 / factors)


def test_groups_forecast_the_error_on_new_groups(rng):
    X, y, _ = customers(rng, 10_000, visits=1)
    paths = []
    for _ in range(8):
        X_more, y_more, groups = customers(rng, 320)
        paths.append(rmtfast.ridge_path(X_more, y_more, groups=groups))
    truth = np.mean([np.square(path.predict(X) - y) for path in paths])
    results = []
    for _ in range(25):
        X, y, groups = customers(rng, 80)
        results.append(forecast(X, y, [400, 1600], groups=groups))
    assert results[-1].method == "subsamples"
    assert_allclose(results[-1].mse[0], rmtfast.ridge_path(X, y, groups=groups).best_mse, rtol=1e-4)
    assert_allclose(np.mean([result.mse[1] for result in results]), truth, rtol=0.12)
    assert covered([result.mse_interval[1] for result in results], truth) >= 0.8


def test_a_gap_keeps_neighbours_from_flattering_the_forecast(rng):
    X = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.standard_normal((800, 61)), axis=0)
    X, y = X[:, 1:], X[:, 0]  # Nothing can beat an MSE of 1.
    assert forecast(X, y, 800).mse < 0.5 * np.mean(y**2)
    result = forecast(X, y, [400, 800], groups=np.arange(800) // 50, gap=30)
    assert result.method == "subsamples" and (result.mse > 0.8 * np.mean(y**2)).all()


def test_weights_reach_the_errors_and_zero_weight_drops_a_row(rng):
    X, y = classes(rng, 200)
    weights = np.where(y, 3.0, 1.0) * (np.arange(200) >= 20)
    result = forecast(X, y, [180, 720], sample_weight=weights)
    path = rmtfast.ridge_path(X, y, classify=True, sample_weight=weights)
    assert (result.method, result.pilot_size) == ("subsamples", 180)
    assert_allclose(
        [result.mse[0], result.error_rate[0]], [path.best_mse, path.best_error_rate], 1e-4
    )
    dropped = forecast(X[20:], y[20:], [180, 720], sample_weight=1e30 * weights[20:])
    assert_allclose(result.mse_interval, dropped.mse_interval, rtol=1e-6)


def test_equal_weights_and_groups_of_one_keep_the_closed_form(rng):
    X, y = classes(rng, 100)
    result = forecast(X, y, 300, sample_weight=2.0 * (np.arange(100) < 90), groups=np.arange(100))
    assert (result.method, result.pilot_size) == ("closed form", 90)
    assert_allclose(result.mse_interval, forecast(X[:90], y[:90], 300).mse_interval)


@pytest.mark.parametrize(("loss", "k"), [("logistic", 2), ("softmax", 4)])
def test_a_classifier_meets_real_training(rng, loss, k):
    options = {"loss": loss, "fit_intercept": True}
    X, y = classes(rng, 20_000, k)
    paths = [rmtfast.robust_path(*classes(rng, 800, k), 0.005, **options) for _ in range(4)]
    scores = np.array([path.predict(X) for path in paths])
    truth = np.mean((scores > 0 if k == 2 else scores.argmax(axis=2)) != y)
    results = [forecast(*classes(rng, 200, k), 800, **options) for _ in range(15)]
    assert (results[0].loss, results[0].method) == (loss, "subsamples")
    assert_allclose(np.mean([result.error_rate for result in results]), truth, atol=0.02)
    assert covered([result.error_interval for result in results], truth) >= 0.8


def test_the_pilots_own_size_gives_the_paths_held_out_errors(rng):
    X, y = classes(rng, 150)
    path = rmtfast.robust_path(X, y)
    result = forecast_from_path(path, [150, 600])
    assert_allclose(result.error_rate[0], path.best_error_rate)
    assert_allclose(result.mse[0], 2 * np.mean(np.square(path.loo_probabilities()[:, 1] - y)))
    assert_array_equal(result.mse, forecast(X, y, [150, 600], loss="logistic").mse)

    target = 1e3 * (X[:, 0] + rng.standard_t(5, 150))
    huber = forecast(X, target, [150, 600], loss="huber")
    scores = rmtfast.robust_path(X, target, loss="huber").loo_scores()
    assert huber.loss == "huber" and huber.error_gain is None and huber.mse_gain[1] > 0
    assert_allclose(huber.mse[0], np.mean(np.square(scores - target)))

    ridge = rmtfast.ridge_path(X, target)
    again = forecast_from_path(ridge, 600)
    assert again.method == "closed form" and again.mse == forecast(X, target, 600).mse


def rare(rng, n):
    X = rng.standard_normal((n, 30))
    return X, rng.random(n) < expit(X[:, 0] - 2.8)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_rare_class_goes_by_the_log_loss(rng, loss):
    X, y = rare(rng, 800)
    result = forecast(X, y, [800, 6400], loss=loss)
    assert (result.metric, result.method) == ("log_loss", "subsamples")
    path = rmtfast.robust_path(X, y) if loss == "logistic" else None
    held_out = (path or rmtfast.ridge_path(X, y, classify=True)).loo_probabilities()
    assert result.value[0] == pytest.approx(metrics.log_loss(y, held_out), rel=1e-4)
    assert result.gain[1] == pytest.approx(result.value[0] - result.value[1]) and result.gain[1] > 0
    assert "log_loss" in repr(result)
    assert forecast(X, y, 6400, metric="error_rate").method == "closed form"


@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("log_loss", lambda y, scores: metrics.log_loss(y, expit(scores))),
        ("auc", metrics.roc_auc_score),
        ("balanced_error", lambda y, scores: 1 - metrics.balanced_accuracy_score(y, scores > 0)),
    ],
)
def test_each_metric_meets_real_training(rng, metric, peer):
    X, y = classes(rng, 20_000)
    paths = [rmtfast.robust_path(*classes(rng, 800), 0.005) for _ in range(4)]
    truth = np.mean([peer(y, path.predict(X)) for path in paths])
    results = [forecast(*classes(rng, 200), 800, loss="logistic", metric=metric) for _ in range(15)]
    allowed = 0.1 * truth if metric == "log_loss" else 0.02
    assert_allclose(np.mean([result.value for result in results]), truth, atol=allowed)
    assert covered([result.interval for result in results], truth) >= 0.8
    best = max(results, key=lambda result: result.gain)
    assert best.gain > 0 and best.size_for(value=best.value).size == pytest.approx(800, rel=0.01)


def test_metrics_of_numbers_start_from_the_paths_own(rng):
    X = rng.standard_normal((300, 20))
    y = rng.poisson(np.exp(0.5 * X[:, 0]))
    counts, path = (
        forecast(X, y, [300, 1200], loss="poisson"),
        rmtfast.robust_path(X, y, loss="poisson"),
    )
    assert (counts.task, counts.metric) == ("regression", "poisson_deviance")
    assert counts.value[0] == pytest.approx(path.best_loss) and counts.value[1] < counts.value[0]
    assert counts.mse[0] == pytest.approx(np.mean((np.exp(path.loo_scores()) - y) ** 2))
    absolute = forecast(X, y, 300, task="regression", metric="mae")
    residuals = rmtfast.ridge_path(X, y).loo_scores() - y
    assert absolute.value == pytest.approx(abs(residuals).mean(), rel=1e-4)


def test_penalty_factors_go_by_subsamples(rng):
    X, y = classes(rng, 200)
    factors, options = np.geomspace(0.1, 10, 30), {"classify": True}
    result = forecast_from_path(rmtfast.ridge_path(X, y, penalty_factors=factors, **options), 800)
    scaled = rmtfast.ridge_path(X / np.sqrt(factors), y, **options)
    assert result.method == "subsamples"
    assert_allclose(result.mse, forecast_from_path(scaled, 800, metric="auc").mse, rtol=1e-3)


@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_an_iterative_path_goes_by_subsamples(rng, loss):
    X, y = classes(rng, 600, 3, p=100)
    X = scipy.sparse.csr_array(np.where(X > 1, X, 0))

    def by(method):
        if loss == "squared":
            path = rmtfast.ridge_path(X, y, classify=True, method=method)
        else:
            path = rmtfast.robust_path(X, y, loss=loss, method=method)
        return forecast_from_path(path, 2400)

    iterative, direct = by("iterative"), by("direct")
    assert iterative.method == "subsamples"
    assert_allclose(iterative.mse, direct.mse, rtol=0.05)


def test_subsamples_take_the_solver_that_their_pilot_was_given(rng):
    X, y = classes(rng, 200, 3)
    path = rmtfast.ridge_path(X, y, classify=True, method="iterative")
    forced = forecast_from_path(path, 800).mse
    path._rows.method = "auto"  # As after a choice that its size made.
    assert forecast_from_path(path, 800).mse == forced


@pytest.mark.filterwarnings("ignore::rmtfast.AccuracyWarning")
@pytest.mark.parametrize("loss", ["logistic", "softmax", "squared_hinge", "huber"])
def test_subsamples_may_lack_a_class(rng, loss):
    X, y = classes(rng, 64, p=5)
    y = np.r_[1, 1, 2, 2, 2, np.zeros(59, int)]
    result = forecast(X, y, [32, 128], loss=loss, fit_intercept=True)
    assert (result.error_rate < 0.2).all() and np.isfinite(result.mse_gain_interval).all()


def test_a_class_of_no_weight_is_ignored(rng):
    X, y = classes(rng, 90, 3, p=5)
    result = forecast(X, y, 200, loss="softmax", sample_weight=y > 0)
    assert_allclose(result.mse, forecast(X[y > 0], y[y > 0], 200, loss="softmax").mse, rtol=1e-4)


def test_what_subsamples_cannot_reach_is_masked_and_explained(rng):
    X, y, groups = customers(rng, 40)
    with pytest.warns(AccuracyWarning, match="no forecast at size .*16 times the pilot"):
        result = forecast(X, y, [10, 25, 3200, 3300], groups=groups)
    assert_array_equal(result.in_reach, [False, True, True, False])
    assert_array_equal(np.isnan(result.mse_gain), ~result.in_reach)
    assert not result.floor.in_reach and "nan" not in repr(result)
    with pytest.warns(AccuracyWarning, match="too few rows or groups"):
        few = forecast(X, y, 400, groups=groups % 3)
    assert not few.in_reach and few.size_for(mse=1).reachable is None


def test_size_for_inverts_the_curve_of_a_stored_result(rng):
    X, y, groups = customers(rng, 60)
    result = pickle.loads(pickle.dumps(forecast(X, y, 700, groups=groups)))
    needed = result.size_for(mse=result.mse)
    assert needed.reachable and needed.interval[0] < needed.size < needed.interval[1]
    assert_allclose(needed.size, 700, rtol=0.01)
    assert result.size_for(mse=1e-3).reachable is None
    for target, message in ({"mse": -1}, "mse must be"), ({"error_rate": 0.1}, "only for class"):
        with pytest.raises(ValueError, match=message):
            result.size_for(**target)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loss": "cubic"}, "loss must be"),
        ({"loss": "logistic", "task": "regression"}, "task must not be 'regression'"),
        ({"groups": [0, 1]}, "groups must have one label"),
        ({"sample_weight": -np.ones(20)}, "sample_weight"),
        ({"sample_weight": np.zeros(20)}, "sample_weight"),
        ({"metric": "mae"}, "metric must be .* for classes"),
        ({"metric": "f1"}, "metric must be .* but is 'f1'"),
        ({"gap": -1}, "gap must be"),
        ({"loss": "logistic", "z": 0}, "z must be"),
    ],
)
def test_bad_arguments_are_refused_by_name(rng, change, message):
    with pytest.raises(ValueError, match=message):
        forecast(*classes(rng, 20), 40, **change)
