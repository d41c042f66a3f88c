"""Columns of unlike scales. benchmarks/validation/ridge_scales.py runs these sweeps at length."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rmtfast import AccuracyWarning, ridge_path
from rmtfast._sample.ridge_model import RidgeModel
from rmtfast.estimators import RidgeCV
from validation.ridge_scales import MOST_SILENT_MISS, accuracy, is_covered, precise, search


def test_a_stated_error_bounds_the_real_one():
    found = [row for seed in range(24) for row in accuracy(seed)]
    assert [row for row in found if not is_covered(*row[2:])] == []
    warned = [side for (_, side), _, _, stated in found if stated]
    # Of 48 answers on each side. Rounding moves a case or two.
    assert warned.count("wide") == 0 and abs(warned.count("tall") - 23) <= 3


def test_default_grids_miss_no_minimum():
    found = [row for seed in range(8) for row in search(seed)]
    assert [row for row in found if row[2] > MOST_SILENT_MISS] == []
    assert abs(sum(warned for *_, warned in found) - 4) <= 1


@pytest.mark.parametrize("size", [1e6, 1e9, 1e12])
def test_huge_columns_in_wide_data_are_right_without_a_warning(rng, size):
    Z, scales = rng.standard_normal((19, 40)), np.r_[1, size, 1, size / 100, np.ones(36)]
    X, X_new, y = Z[:15] * scales, Z[15:] * scales, 2 * Z[:15, 1] + rng.standard_normal(15)
    coef, S, scores = precise(X, y, X_new, 1.0, True)
    path = ridge_path(X, y, 1.0, fit_intercept=True)
    assert_allclose(path.coef() * scales, coef * scales, atol=1e-9)
    assert_allclose(path.predict(X_new), S @ y, atol=1e-9)
    # Jackknife+ at a coverage of 14/16 takes the second value from each end.
    left_out, residuals = (S @ y)[:, None] - S * (y - scores), abs(y - scores)
    lower, upper = RidgeCV([15.0]).fit(X, y).predict_interval(X_new, 14 / 16)
    assert_allclose(lower, np.sort(left_out - residuals)[:, 1], atol=1e-8)
    assert_allclose(upper, np.sort(left_out + residuals)[:, -2], atol=1e-8)


def test_huge_twin_columns_hide_no_minimum():
    assert next(search(183))[2] <= MOST_SILENT_MISS


@pytest.mark.parametrize("seed", [83, 131, 171, 243, 331])
def test_huge_twin_columns_in_wide_data_predict_right_without_a_warning(seed):
    assert [row for row in accuracy(seed) if row[2] > 1e-8 or row[3]] == []


@pytest.mark.parametrize("seed", [111, 127])
def test_folds_find_a_sharp_minimum_between_grid_points(seed):
    assert max(miss for _, _, miss, _ in search(seed)) <= 0.001


def test_a_large_offset_in_every_column(rng):
    X, y = rng.standard_normal((14, 30)) + 1e6, rng.standard_normal(10)
    _, S, _ = precise(X[:10], y, X[10:], 0.1, False)
    assert_allclose(
        ridge_path(X[:10], y, 0.1, fit_intercept=False).predict(X[10:]), S @ y, atol=1e-7
    )


def test_the_smoother_reports_rounding(rng):
    X = rng.standard_normal((30, 5))
    X[:, 1] = X[:, 0]
    with pytest.warns(AccuracyWarning, match="the smoother matrix"):
        RidgeModel(X, np.ones(30)).smoother(np.eye(5), 1e-24)
