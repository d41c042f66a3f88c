"""The iterative solver against the direct one, which other tests hold to refits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import ShuffleSplit
from threadpoolctl import threadpool_limits

from rmtfast import AccuracyWarning, ConvergenceError, ridge_path
from rmtfast._sample.forecast import forecast_from_path
from rmtfast.estimators import RidgeClassifierCV, RidgeCV


def words(n, p, classes, length=15, seed=0):
    """Rows of unit norm with words by Zipf's law. A tenth are near-copies of others."""
    rng = np.random.default_rng(seed)
    y, frequencies = rng.integers(classes, size=n), 1 / np.arange(5, p + 5)
    ranks = rng.choice(p, (n, length), p=frequencies / frequencies.sum())
    ranks += (rng.random(ranks.shape) < 0.4) * 31 * y[:, None]
    ranks[: n // 10, 3:], y[: n // 10] = ranks[-(n // 10) :, 3:], y[-(n // 10) :]
    places = np.repeat(np.arange(n), length), ranks.ravel() % p
    return sparse.csr_array((np.full(ranks.size, length**-0.5), places), shape=(n, p)), y


def features(n, p, dtype=np.float64, noise=0.5):
    """Dense columns of falling variance about a mean of 3, and two outputs."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) / np.sqrt(np.arange(1, p + 1))
    Y = X @ rng.standard_normal((p, 2)) / 2 + noise * rng.standard_normal((n, 2))
    return (X + 3).astype(dtype), Y


def both(*arguments, **options):
    return [ridge_path(*arguments, method=name, **options) for name in ("iterative", "direct")]


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def assert_same_curve(path, X, Y, **options):
    """At its own z; and no z of the direct solver's own grid is much better."""
    exact = ridge_path(X, Y, method="direct", **options)
    same = exact._rows.curve(np.r_[path.best_z, path.z])
    assert (path.method, exact.method) == ("iterative", "direct")
    assert path.best_loss == pytest.approx(same.loo_mse[0], rel=0.015)
    assert same.loo_mse[0] <= 1.005 * exact.best_loss
    assert_allclose(path.loo_mse, same.loo_mse[1:], rtol=0.015)
    assert_allclose(path.train_mse, same.train_mse[1:], rtol=0.02)
    assert_allclose(path.dof, same.dof[1:], rtol=0.02, atol=1)
    return exact


@pytest.mark.parametrize("p", [400, 5000])
def test_words_are_classified_as_by_the_direct_solver(p):
    X, y = words(1200, p, 4)
    path = ridge_path(X, y, classify=True, method="iterative")
    exact, z = assert_same_curve(path, X, y, classify=True), path.best_z
    assert path.best_error_rate == pytest.approx(np.mean(exact.loo_predictions(z) != y), abs=0.005)
    assert distance(np.eye(4)[y] - path.loo_scores(), np.eye(4)[y] - exact.loo_scores(z)) < 0.08
    assert distance(path.coef(), exact.coef(z)) < 1e-6
    assert_allclose(path.intercept(), exact.intercept(z), atol=1e-6)


@pytest.mark.parametrize(("shape", "dtype"), [((900, 150), np.float32), ((520, 530), np.float64)])
def test_weighted_features_are_fitted_as_by_the_direct_solver(rng, shape, dtype):
    (X, Y), weights = features(*shape, dtype), rng.uniform(0.2, 2, shape[0])
    path = ridge_path(X, Y, sample_weight=weights, method="iterative")
    exact = assert_same_curve(path, X.astype(float), Y, sample_weight=weights)
    z, tolerance = path.best_z * np.array([3, 0.5]), 1e-6 if dtype == np.float64 else 1e-3
    assert distance(path.coef(z), exact.coef(z)) < tolerance
    assert distance(path.coef(z, per_output=True), exact.coef(z, per_output=True)) < tolerance
    assert_allclose(np.log(path.best_z_by_output / exact.best_z_by_output), 0, atol=0.25)


def test_the_stated_noise_covers_that_of_the_probes():
    """Shuffling the rows gives each of them other probes."""
    X, y = words(1500, 5000, 2)
    z = 1 / 1500
    exact = ridge_path(X, y, z, method="direct")
    orders = [np.random.default_rng(seed).permutation(1500) for seed in range(12)]
    paths = [ridge_path(X[order], y[order], z, method="iterative") for order in orders]
    errors = np.array([path.best_loss - exact.best_loss for path in paths])
    assert 0.4 < np.sqrt(np.mean(errors**2)) / paths[0].best_loss_noise < 1.3
    assert exact.best_loss_noise == 0


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_free_columns_and_factors(rng, fit_intercept):
    X, y = words(700, 2000, 2)
    X = sparse.hstack([1e6 * rng.random((700, 1)), X], format="csr")
    options = {
        "penalty_factors": np.r_[0, rng.uniform(0.5, 2, 2000)],
        "fit_intercept": fit_intercept,
    }
    y = y + X[:, [0]].toarray()[:, 0] / 1e6
    path = ridge_path(X, y, method="iterative", **options)
    exact = assert_same_curve(path, X, y, **options)
    assert distance(path.predict(X), exact.predict(X, path.best_z)) < 1e-6
    assert path.coef()[0] == pytest.approx(exact.coef(path.best_z)[0], rel=1e-5)


@pytest.mark.parametrize("gap", [0, 4])
def test_groups_are_refitted(gap):
    X, y = words(700, 2000, 3)
    path, exact = both(X, y, [1e-3, 1e-2], classify=True, groups=np.arange(700) // 100, gap=gap)
    assert_allclose(path.loo_mse, exact.loo_mse, rtol=2e-3)
    assert distance(path.loo_scores(1e-3), exact.loo_scores(1e-3)) < 5e-3
    assert path.best_loss_noise == 0


def test_many_groups_are_united_and_never_split(rng):
    """Each row has a copy in its group, which would give its label away."""
    X, y = words(400, 3000, 2)[0][40:], rng.integers(2, size=360)
    twice = np.tile(np.arange(360), 2)
    path = ridge_path(X[twice], y[twice], 1e-4, classify=True, groups=twice, method="iterative")
    assert path.best_error_rate == pytest.approx(0.5, abs=0.08)


def test_a_wild_row_gets_its_own_large_residual():
    X, Y = features(700, 50)
    X[5, 40] = 3000
    with pytest.warns(AccuracyWarning) as caught:
        path, exact = both(X, Y)
    assert [warning.message.code for warning in caught] == ["wild_rows"] * 2
    assert_allclose(path.loo_scores(0.01)[5], exact.loo_scores(0.01)[5], rtol=0.05)
    assert path.best_loss == pytest.approx(exact.best_loss, rel=0.015)


def test_a_small_column_that_tells_is_found(rng):
    X = rng.standard_normal((600, 30))
    y = X[:, 0] + X[:, 1] + 0.1 * rng.standard_normal(600)
    X[:, 0] *= 1e-3
    path, exact = both(X, y)
    assert path.best_loss == pytest.approx(exact.best_loss, rel=0.015) and path.best_loss < 0.02


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_scale_of_the_data_does_not_matter(scale):
    X, Y = features(600, 40)
    for form in (np.asarray, sparse.csr_array):
        plain = ridge_path(form(X), Y, method="iterative")
        scaled = ridge_path(form(X * scale), Y / scale, method="iterative")
        assert scaled.best_z == pytest.approx(plain.best_z * scale**2, rel=1e-2)
        assert scaled.best_loss == pytest.approx(plain.best_loss / scale**2, rel=1e-3)


@pytest.mark.parametrize("n", [60, 600])
def test_degenerate_problems_have_their_plain_answers(rng, n):
    X, Y = features(n, 10, noise=0)
    assert ridge_path(X, Y, method="iterative").best_loss < 1e-7
    constant = ridge_path(X, np.full(n, 0.1), method="iterative")
    assert constant.best_loss < 1e-30 and constant.predict(X[:1]) == pytest.approx(0.1)
    blind = ridge_path(np.ones((n, 3)), Y, method="iterative")
    assert blind.best_loss == pytest.approx(Y.var(axis=0).sum() * (n / (n - 1)) ** 2, rel=2e-3)
    noise, exact = both(X, rng.standard_normal(n))
    assert noise.best_loss == pytest.approx(exact.best_loss, rel=5e-3)


def with_a_price(n, p, largest=1e8):
    X, y = words(n, p, 2)
    return sparse.hstack([X, largest * np.random.default_rng(0).random((n, 1))], format="csr"), y


def test_badly_scaled_columns_are_refused_by_name():
    with pytest.raises(ConvergenceError, match=r"column 900 of X .* method='direct'$"):
        ridge_path(*with_a_price(600, 900), method="iterative")


def test_a_column_of_prices_beside_words_is_fitted():
    X, y = with_a_price(600, 900, 1e3)
    path, exact = both(X, y, 1e-3)
    assert path.best_loss == pytest.approx(exact.best_loss, rel=0.015)
    assert distance(path.coef(), exact.coef()) < 1e-6


def test_a_z_out_of_reach_is_never_passed_off():
    X, Y = features(60, 50)
    with pytest.warns(AccuracyWarning, match="NaN at the smallest z"):
        path = ridge_path(X, Y[:, 0] > 0, [1e-30, 1e-2, 1], classify=True, method="iterative")
    assert_array_equal(np.isnan(path.loo_mse), [True, False, False])
    assert_array_equal(np.isnan(path.loo_error_rate), [True, False, False])
    for query in (path.coef, path.loo_scores):
        with pytest.raises(ConvergenceError, match="cannot reach z = 1e-30"):
            query(1e-30)


def test_auto_is_direct_where_that_is_affordable():
    assert ridge_path(*words(600, 5000, 2)).method == "direct"


def test_auto_needs_no_gram_matrix_and_no_dense_x():
    """A Gram matrix would take 13 GB, and a dense X 32 GB."""
    X, y = words(60_000, 100_000, 2, length=8)
    fitted, new = slice(6000, 46_000), slice(46_000, 54_000)  # Neither holds a near-copy.
    path = ridge_path(X[fitted], y[fitted], 2e-4)
    assert path.method == "iterative" and "(iterative)" in repr(path)
    assert path.best_loss == pytest.approx(np.mean((path.predict(X[new]) - y[new]) ** 2), rel=0.04)


def test_a_pickle_holds_the_error_rates_that_were_read():
    path = ridge_path(*words(600, 900, 3), classify=True, method="iterative")
    early = pickle.loads(pickle.dumps(path))
    assert np.isnan(early.loo_error_rate).all() and early.best_error_rate == path.best_error_rate
    rates = path.loo_error_rate
    assert np.isfinite(rates).all()
    assert_array_equal(pickle.loads(pickle.dumps(path)).loo_error_rate, rates)


def test_one_result_on_any_threads_and_after_a_pickle():
    X, y = words(3000, 5000, 3)
    path = ridge_path(X, y, classify=True, method="iterative", keep_data=True)
    restored = pickle.loads(pickle.dumps(path))
    with threadpool_limits(1):
        again = ridge_path(X, y, classify=True, method="iterative")
        assert_array_equal(again.loo_mse, path.loo_mse)
        scores, coef = restored.loo_scores(), restored.coef()
    assert_array_equal(scores, path.loo_scores())
    assert_array_equal(coef, path.coef())


def test_progress_is_reported_and_can_cancel():
    X, y = words(600, 900, 2)
    seen = []
    ridge_path(X, y, method="iterative", progress=lambda *report: seen.append(report))
    assert seen[-1][0] == "Trying regularisers" and seen[-1][1] == seen[-1][2]

    def cancel(stage, done, total):
        if done > 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ridge_path(X, y, method="iterative", progress=cancel)


def test_what_it_cannot_give_is_refused():
    X, Y = features(30, 30)
    with pytest.raises(ValueError, match="method='direct'"):
        ridge_path(X, Y, method="iterative").leverages()
    with pytest.raises(ValueError, match="precomputed kernel"):
        ridge_path(X @ X.T, Y, kernel="precomputed", method="iterative")
    with pytest.raises(ValueError, match="method must be 'auto', 'direct' or 'iterative'"):
        ridge_path(X, Y, method="lanczos")
    X[3, 4] = np.nan
    with pytest.raises(ValueError, match=r"X\[3, 4\] is NaN"):
        ridge_path(X, Y, method="iterative")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (RidgeClassifierCV, {}),
        (RidgeClassifierCV, {"cv": 4}),
        (RidgeClassifierCV, {"scoring": "accuracy", "alphas": [0.1, 1, 10]}),
        (RidgeCV, {"alpha_per_target": True}),
        (RidgeCV, {"cv": ShuffleSplit(2, test_size=0.3, random_state=0), "alphas": [0.1, 1, 10]}),
    ],
)
def test_the_estimators_choose_as_with_the_direct_solver(monkeypatch, kind, options):
    X, y = words(1500, 1500, 3)
    y = y if kind is RidgeClassifierCV else np.eye(3)[y]
    rows, new = slice(150, 750), slice(750, 1350)
    exact = kind(**options).fit(X[rows], y[rows])
    monkeypatch.setattr(kind, "_model_options", {"method": "iterative"})
    head = kind(**options).fit(X[rows], y[rows])
    assert_allclose(head.best_score_, exact.best_score_, rtol=0.015)
    assert head.score(X[new], y[new]) == pytest.approx(exact.score(X[new], y[new]), abs=0.005)
    if kind is RidgeClassifierCV:
        assert abs(head.predict_proba(X[new]) - exact.predict_proba(X[new])).mean() < 0.02


def test_a_forecast_goes_by_subsamples():
    X, y = words(2400, 1000, 3)
    path = ridge_path(X[240:840], y[240:840], classify=True, method="iterative")
    ahead = forecast_from_path(path, [1200])
    larger = ridge_path(X[240:1440], y[240:1440], classify=True)
    assert ahead.method == "subsamples"
    assert ahead.error_rate[0] == pytest.approx(larger.best_error_rate, abs=0.04)
