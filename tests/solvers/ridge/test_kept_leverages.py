"""Scores and forecasts from the leverages that a path keeps, against those from fresh passes."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import rmtfast
from rmtfast._runtime import reporting
from rmtfast._sample.forecast import forecast_from_path
from rmtfast._sample.ridge_model import RidgeModel
from rmtfast._sample.ridge_path import path_of
from rmtfast.estimators import RidgeClassifierCV


def sample(n=1300, p=90, k=3):
    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=n)
    X = rng.standard_normal((n, p)) + 0.2 * rng.standard_normal((k, p))[labels]
    return 3 + X / np.sqrt(1 + np.arange(p)), labels, np.eye(k)[labels]


def after_path(X, Y, z=None, **options):
    model = RidgeModel(X, Y, **options)
    model.keeps_leverages = True
    return model, path_of(model, z)


def scores_and_whether_afresh(model, z):
    totals = []
    with reporting(lambda stage, done, total: totals.extend([total] * (done == 0))):
        held = model.core.leave_one_out_after_path(z, 0.0)
    return held, totals[-1] == len(held.scores)  # Kept leverages end with a check on a few rows.


def hat_matrix_scores(X, Y, z, intercept, weights):
    A = np.column_stack([X, np.ones(len(X))]) if intercept else X
    penalty = weights.sum() * z * (np.arange(A.shape[1]) < X.shape[1])
    solved = np.linalg.solve((A.T * weights) @ A + np.diag(penalty), A.T * weights)
    leverages = np.einsum("ij,ji->i", A, solved)
    return Y - (Y - A @ (solved @ Y)) / (1 - leverages[:, None]), leverages


@pytest.mark.parametrize("kind", ["plain", "no intercept", "weights", "singular", "by columns"])
def test_scores_between_the_nodes(kind):
    X, _, Y = sample()
    weights = np.linspace(0.5, 2, len(X)) if kind == "weights" else np.ones(len(X))
    if kind == "singular":
        X[:, 1] = X[:, 0]
    X, intercept = np.asarray(X, order="F" if kind == "by columns" else "C"), kind != "no intercept"
    options = {"fit_intercept": intercept, "sample_weight": weights}
    model, path = after_path(X, Y, **options)
    assert_allclose(path.loo_mse, rmtfast.ridge_path(X, Y, **options).loo_mse, rtol=1e-8)
    for z in (path.best_z, path.z[3], 1e7):
        held, afresh = scores_and_whether_afresh(model, z)
        assert not afresh
        scores, leverages = hat_matrix_scores(X, Y, z, intercept, weights)
        assert_allclose(held.scores, scores, rtol=0, atol=1e-7)
        assert_allclose(held.leverages[:, 0], leverages, rtol=0, atol=1e-7)


@pytest.mark.parametrize("kind", ["groups", "a row of no weight", "another X since"])
def test_scores_that_need_a_pass_of_their_own(kind):
    X, _, Y = sample()
    options = {
        "groups": {"groups": np.arange(len(X)) // 2},
        "a row of no weight": {"sample_weight": np.arange(len(X)) > 0},
    }.get(kind, {})
    model, _ = after_path(X, Y, 0.01, **options)
    if not options:  # The check against fresh leverages notices.
        X[::2] *= 1.001
    assert_allclose(model.scores_after_path(0.01)[0], model.leave_one_out(0.01)[0], rtol=0)


@pytest.mark.parametrize(
    ("n", "task", "z", "intercept"),
    [
        (1300, "classification", None, True),
        (1300, "regression", 0.01, False),
        (1300, "regression", 1e25, True),
        (4200, "classification", None, True),  # In stripes.
    ],
)
def test_forecast_is_that_from_the_eigenvectors(n, task, z, intercept):
    X, _, Y = sample(n)
    sizes, classify = n * np.array([0.5, 1, 2, 3]), task == "classification"
    path = after_path(X, Y, fit_intercept=intercept, classify=classify)[1]
    kept = forecast_from_path(replace(path, classes=np.arange(3) if classify else None), sizes, z)
    fresh = rmtfast.forecast(
        X, Y if task == "regression" else Y.argmax(axis=1), sizes, z, fit_intercept=intercept
    )
    assert_allclose(kept.mse_interval, fresh.mse_interval, rtol=1e-6)
    assert_allclose(kept.mse_gain_interval, fresh.mse_gain_interval, atol=1e-7)
    assert_allclose(kept.z, fresh.z, rtol=1e-3)
    if task == "classification":
        assert_allclose(kept.error_interval, fresh.error_interval, atol=0.2 / n)


def test_stripes_cover_each_row_once_on_any_number_of_threads():
    X, labels, _ = sample(4200, 12)
    curves = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            curves.append(rmtfast.forecast(X, labels, [4200, 9000], 0.01))
    path = rmtfast.ridge_path(X, labels, 0.01, classify=True)
    assert_allclose(curves[0].mse[0], path.best_mse, rtol=1e-10)
    assert_allclose(curves[0].error_rate[0], path.best_error_rate, rtol=1e-12)
    assert_allclose(curves[0].error_interval, curves[1].error_interval, rtol=1e-9)


def test_leverages_from_floats_still_give_the_scores():
    X, _, Y = sample(4200, 512)
    model, path = after_path(X, Y, fit_intercept=True)
    held, afresh = scores_and_whether_afresh(model, path.best_z)
    assert not afresh
    assert_allclose(held.scores, model.leave_one_out(path.best_z)[0], rtol=0, atol=1e-7)


def test_analysis_and_classifier_use_the_exact_scores():
    X, labels, Y = sample()
    analysis = rmtfast.analyze(X, labels, loss="squared", features=0)
    scores, _ = hat_matrix_scores(X, Y, analysis.best_z, True, np.ones(len(X)))
    assert_allclose(analysis.loo_scores, scores, rtol=0, atol=1e-7)
    head = RidgeClassifierCV().fit(X, labels)
    rated = RidgeClassifierCV([head.alpha_], scoring="accuracy").fit(X, labels)
    assert_allclose(head.predict_proba(X), rated.predict_proba(X), atol=1e-6)
