"""Wide X that was centred beforehand leaks each row's target, unless an intercept is fitted."""

import pytest

from rmtfast import AccuracyWarning, ridge_path
from rmtfast.estimators import RidgeClassifierCV, RidgeCV


def warned():
    return pytest.warns(AccuracyWarning, match="centred beforehand.*fit_intercept=True")


@pytest.fixture
def noise(rng):
    X, y = rng.standard_normal((30, 100)), rng.standard_normal(30)
    return X - X.mean(axis=0), y - y.mean()


def test_paths_warn(noise, rng):
    X, y = noise
    w = rng.uniform(1, 3, 30)
    for A, weights in [
        (X, None),
        (X.astype("f4"), None),
        (X.round(3), w),
        (X - w @ X / w.sum(), w),
    ]:
        with warned():
            path = ridge_path(A, y, 1.0, fit_intercept=False, sample_weight=weights)
        assert len(path.report.warnings) == 1
        path.loo_scores()  # The path has said it once.


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"cv": 15}, {"scoring": "r2"}])
def test_estimators_and_intervals_warn(noise, options):
    X, y = noise
    with warned():
        model = RidgeCV([1.0, 9.0], fit_intercept=False, **options).fit(X, y)
    for _ in range(2):
        with warned():
            model.predict_interval(X)


def test_classifiers_and_batches_warn(noise):
    X, y = noise
    with warned():
        RidgeClassifierCV([1.0], fit_intercept=False).fit(X, y > 0)
    with warned():
        RidgeCV([1.0], fit_intercept=False).partial_fit(X, y)


def test_no_warning_where_nothing_leaks(noise, rng):
    X, y = noise
    assert ridge_path(X, y, fit_intercept=True).best_mse > 0.7 * y.var()
    one_centred = rng.standard_normal(X.shape)
    one_centred[:, 0] = 1e3 * X[:, 0]
    for A in (X[:, :10], rng.standard_normal(X.shape), one_centred, 0 * X):
        assert not ridge_path(A, y, fit_intercept=False).report.warnings
