"""Many outputs, each with its own z; and results whose data change."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles.ridge import held_out_scores, refit
from rmtfast import ridge_path
from rmtfast._sample.ridge_model import RidgeModel
from rmtfast._sample.ridge_path import path_of
from rmtfast._sample.streamed_ridge import StreamedModel
from rmtfast.estimators import RidgeCV, _ridge_regressor

Z = np.array([1.0, 0.003, 20])
ALPHAS = np.geomspace(0.1, 1e3, 5)


def problem(rng, n, p, d=260):
    X = rng.standard_normal((n, p)) + 0.5
    Y = X @ rng.standard_normal((p, d)) * np.geomspace(0.01, 3, d) + rng.standard_normal((n, d))
    return X, (Y + 2).astype(np.float32), rng.uniform(0.3, 3, n) * (np.arange(n) != 2)


# The last shape's groups are refitted, and its outputs fill two blocks.
@pytest.mark.parametrize(
    ("shape", "block"),
    [((24, 6), None), ((24, 6), 5), ((14, 30), None), ((14, 30), 4), ((600, 3, 1030), 200)],
)
def test_a_memory_map_equals_refits(rng, tmp_path, shape, block):
    X, Y, w = problem(rng, *shape)
    np.save(tmp_path / "Y.npy", Y)
    mapped = np.load(tmp_path / "Y.npy", mmap_mode="r")
    groups = None if block is None else np.arange(len(X)) // block
    path = ridge_path(X, mapped, Z, fit_intercept=True, sample_weight=w, groups=groups)
    assert np.shares_memory(path._model.Y, mapped)
    each = Z[np.arange(Y.shape[1]) % 3]
    fit = np.vstack([path.coef(each, per_output=True), path.intercept(each, per_output=True)])
    own_scores = path.loo_scores(each, per_output=True)
    for k, z in enumerate(Z):
        scores, own = held_out_scores(X, Y, z, True, w, groups), each == z
        assert_allclose(path.loo_mse_by_output[k], w @ (Y - scores) ** 2 / w.sum(), rtol=1e-9)
        assert_allclose(own_scores[w > 0][:, own], scores[w > 0][:, own], atol=1e-9)
        assert_allclose(
            fit[:, own], np.vstack(refit(X, Y, z * w.sum(), True, w))[:, own], atol=1e-9
        )
    assert_allclose(path.loo_scores(z)[w > 0], scores[w > 0], atol=1e-9)
    assert_allclose(path.coef(Z)[2], refit(X, Y, z * w.sum(), True, w)[0], atol=1e-9)


@pytest.mark.parametrize("kind", ["plain", "factors", "kernel", "huge column"])
def test_streaming_changes_no_curve(rng, kind):
    X, Y, w = problem(rng, 20, 30 if kind == "huge column" else 6)
    options = {"factors": {"penalty_factors": np.arange(6)}, "kernel": {"kernel": "precomputed"}}
    options = {"sample_weight": w, "fit_intercept": False, **options.get(kind, {})}
    X = X @ X.T if kind == "kernel" else X
    X[:, 0] *= 1e9 if kind == "huge column" else 1
    z = np.geomspace(1e-2, 1e2, 50)
    models = [model(X, Y, **options) for model in (StreamedModel, RidgeModel)]
    streamed, whole = (path_of(model, z) for model in models)
    for name in ("loo_mse_by_output", "train_mse", "gcv", "dof"):
        assert_allclose(getattr(streamed, name), getattr(whole, name), rtol=1e-9)
    assert_allclose(streamed.coef(1.0), whole.coef(1.0), atol=1e-9)
    rows = np.arange(5)
    coef = models[1].without(rows).fit(0.1)[0]
    errors = models[0].without(rows).test_errors(rows, np.ones(5), np.array([0.1]))
    assert_allclose(errors[0], ((Y[rows] - X[rows] @ coef) ** 2).mean(axis=0), rtol=1e-9)


def test_each_outputs_best_z_is_that_of_its_own_path(rng):
    X, Y, _ = problem(rng, 40, 8, 3)
    path = ridge_path(X, Y, Z)
    alone = [ridge_path(X, y, Z) for y in Y.T]
    assert_allclose(path.best_z_by_output, [one.best_z for one in alone], rtol=1e-4)
    assert_allclose(
        path.predict(X, per_output=True).T, [one.predict(X) for one in alone], atol=1e-4
    )
    with pytest.raises(ValueError, match="one value for each of the 3 outputs"):
        path.coef(1.0, per_output=True)


@pytest.mark.parametrize("shape", [(30, 6), (15, 30)])
@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("options", [{}, {"scoring": "r2"}, {"cv": 3}])
def test_streaming_changes_no_estimator(rng, monkeypatch, shape, per_target, options):
    X, Y, w = problem(rng, *shape)
    streamed = RidgeCV(ALPHAS, alpha_per_target=per_target, **options).fit(X, Y, w)
    assert np.shares_memory(streamed._rows.Y, Y)
    monkeypatch.setattr(_ridge_regressor, "has_many_outputs", lambda *_: False)
    whole = RidgeCV(ALPHAS, alpha_per_target=per_target, **options).fit(X, Y, w)
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(streamed, name), getattr(whole, name), atol=1e-9)


@pytest.mark.parametrize("shape", [(60, 20), (25, 60)])
@pytest.mark.parametrize("decades", [0, 3])
def test_scouting_finds_each_outputs_minimum(rng, shape, decades):
    X, Y, _ = problem(rng, *shape)
    X *= np.logspace(0, decades, shape[1])
    model = RidgeCV(alpha_per_target=True).fit(X, Y)
    errors = path_of(RidgeModel(X, Y, fit_intercept=True), model.alphas_ / len(X)).loo_mse_by_output
    at_choice = errors[np.searchsorted(model.alphas_, model.alpha_), np.arange(Y.shape[1])]
    assert_allclose(-model.best_score_, at_choice, rtol=1e-9)
    assert (at_choice < 1.01 * errors.min(axis=0)).all()


def test_float32_rows_stay_close(rng):
    X, Y, _ = problem(rng, 700, 125)
    X, Y = X.astype("f4"), Y * np.logspace(-15, 15, 260, dtype="f4")
    Y[:, ::8] /= Y[:, ::8].std(axis=0, dtype=float)
    for cv in (None, 2):
        estimator = RidgeCV([1.0, 300.0], alpha_per_target=True, cv=cv)
        single, double = (estimator.fit(A, Y).best_score_ for A in (X, X.astype(float)))
        assert_allclose(single, double, rtol=1e-3, atol=1e-4 if cv else 0)


def test_a_bad_output_is_named(rng):
    X, Y, _ = problem(rng, 10, 3)
    Y[4, 257] = np.nan
    with pytest.raises(ValueError, match=r"Y\[4, 257\] is NaN"):
        ridge_path(X, Y)


@pytest.mark.parametrize("shape", [(30, 6, 2), (15, 30, 2)])
def test_a_changed_x_is_refused_wherever_it_would_be_read(rng, shape):
    X, Y, _ = problem(rng, *shape)
    path = ridge_path(X, Y, 0.1, keep_data=True)
    coef, scores, before = path.coef(), path.loo_scores(), X[3, 2]
    X[3, 2] += 1e-3
    queries = [path.loo_scores, path.leverages, pickle.loads(pickle.dumps(path)).coef]
    if shape[0] > shape[1]:
        assert_allclose(path.coef(), coef, rtol=0)
    else:
        queries.append(path.coef)
    for query in queries:
        with pytest.raises(ValueError, match="X has changed"):
            query()
    X[3, 2] = before
    assert_allclose(path.loo_scores(), scores)


def test_a_changed_y_is_refused_if_it_was_not_copied(rng):
    X, Y, _ = problem(rng, 12, 3)
    path, model = ridge_path(X, Y, 0.1), RidgeCV([1.0], keep_data=True).fit(X, Y)
    Y[0, 0] += 1
    for query in (path.coef, lambda: model.predict_interval(X)):
        with pytest.raises(ValueError, match=r"[Yy] has changed"):
            query()
