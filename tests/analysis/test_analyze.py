import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression, Ridge

from oracles.ridge import held_out_scores, mse
from rmtfast import Mixture, RandomFeatures, analyze, deterministic_equivalent, ridge_path


@pytest.fixture
def labelled(rng):
    y = np.repeat(["cat", "dog", "eel"], [40, 30, 20])
    return rng.standard_normal((90, 12)) + 1.5 * (y[:, None] == np.resize(np.unique(y), 12)), y


def test_classes_against_refits(labelled):
    X, y = labelled
    analysis = analyze(X, y, loss="squared")
    Y = (y[:, None] == np.unique(y)).astype(float)
    scores = held_out_scores(X, Y, analysis.best_z, intercept=True)
    # Errors are those of the head's own rule, once each row's class has its share back.
    slope, *offsets = analysis.head._calibration
    wrong = (slope * (scores + (Y - Y.mean(0)) / 89) + offsets).argmax(1) != Y.argmax(1)
    assert_allclose(analysis.loo_mse, mse(Y, scores), rtol=1e-9)
    assert_allclose(analysis.loo_mse_se, ((Y - scores) ** 2).sum(1).std(ddof=1) / 90**0.5)
    assert analysis.loo_error_rate == wrong.mean()
    for a, entry in enumerate(analysis.classes):
        rows = y == entry.label
        assert (entry.count, entry.error_rate) == (rows.sum(), wrong[rows].mean())
        assert_allclose(entry.score_mean, scores[rows, a].mean())
        assert_allclose(entry.score_std, scores[rows, a].std())
    assert_allclose(Ridge(analysis.alpha).fit(X, Y).coef_.T, analysis.path.coef(analysis.best_z))
    assert analysis.forecast.sizes.tolist() == [180, 360, 1440]
    assert repr(pickle.loads(pickle.dumps(analysis))) == repr(analysis)


def test_gaussian_classes_follow_the_theory():
    means = np.outer([-1, 1], np.eye(150)[0])
    mixture = Mixture(means, [1.0, 2.0], [700, 700])
    X, y = mixture.sample(1)
    analysis = analyze(X, y, z=0.5, loss="squared")
    delta = deterministic_equivalent(mixture, 0.5).delta
    assert_allclose([entry.delta for entry in analysis.classes], delta, rtol=0.03)
    first = analysis.classes[0]
    assert_allclose(first.gaussian_error_rate, norm.cdf(0.5, first.score_mean, first.score_std))
    gap = analysis.gaussian_error_rate - analysis.loo_error_rate
    assert abs(gap) < 2 * analysis.loo_error_rate_se
    assert analysis.diagnosis.passed and set(analysis.forecast.z) == {0.5}


@pytest.mark.parametrize("shape", [(80,), (80, 1), (80, 2)])
def test_continuous_targets(rng, shape):
    X = rng.standard_normal((80, 6))
    y = (X[:, 0] + rng.standard_normal(shape).T).T
    analysis = analyze(X, y, loss="squared")
    error = mse(y, held_out_scores(X, y, analysis.best_z, intercept=True))
    assert_allclose(analysis.loo_r2, 1 - error / np.sum(y.var(axis=0)))
    assert analysis.to_dict()["loo_error_rate"] is None and "R²" in repr(analysis)


def test_a_layer_sees_centred_and_scaled_inputs(labelled):
    X, y = labelled
    inputs = (X - X.mean(0)) / np.sqrt(X.var(0).mean())
    layer = RandomFeatures(30, "tanh", random_state=4, bias=1)
    expected = ridge_path(
        layer.fit_transform(inputs), y[:, None] == np.unique(y), 0.1, fit_intercept=True
    )
    for options in [{"features": 30, "activation": "tanh", "seed": 4}, {"features": layer}]:
        assert_allclose(
            analyze(255 * X + 1000, y, z=0.1, loss="squared", **options).loo_mse, expected.loo_mse
        )


def test_a_data_frame_is_standardised(labelled):
    pandas = pytest.importorskip("pandas")
    X, y = labelled
    analysis = analyze(pandas.DataFrame(X * np.geomspace(1e-3, 1e6, 12)), pandas.Series(y))
    assert_allclose(analysis.loo_mse, analyze((X - X.mean(0)) / X.std(0), y).loo_mse)
    assert "standardised" in repr(analysis)


@pytest.mark.parametrize("count", [70, 90])
def test_the_logistic_loss_is_one_against_the_rest(labelled, count):
    X, y = labelled[0][:count], labelled[1][:count]
    analysis = analyze(X, y, loss="logistic", z=0.1)
    refits = [
        [
            LogisticRegression(C=1 / (2 * analysis.alpha), tol=1e-8, solver="newton-cholesky")
            .fit(np.delete(X, i, 0), np.delete(y, i) == label)
            .decision_function(X[i : i + 1])[0]
            for label in np.unique(y)[1 if count == 70 else 0 :]
        ]
        for i in range(0, count, 10)
    ]
    assert_allclose(analysis.loo_scores[::10], np.squeeze(refits), atol=0.02)
    assert analysis.loo_error_rate == pytest.approx(analysis.path.best_error_rate, abs=2 / count)
    assert "scikit-learn C" in repr(analysis)


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize("y", [[0, 0, 1], [7, 7, 7, 8, 9], [0.5, 1.5, 0.25], [2.5] * 4])
@pytest.mark.filterwarnings("ignore::rmtfast.AccuracyWarning")
def test_tiny_samples_give_a_whole_report(rng, y, loss):
    analysis = analyze(rng.standard_normal((len(y), 2)), y, loss=loss)
    assert json.loads(json.dumps(analysis.to_dict(), allow_nan=False))["loo_mse"] >= 0
    assert "nan" not in repr(analysis)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1] * 6, {}, "at least two classes"),
        ([0, 1], {}, "y must have one entry for each of the 6 rows"),
        ([0.5, 1, 2, np.nan, 3, 4], {}, r"y\[3\] is nan"),
        ([0, 1] * 3, {"features": -1}, "features must be an integer of at least 0"),
        ([0, 1] * 3, {"z": -1}, "z must be"),
        ([0, 1] * 3, {"loss": "logistic", "task": "regression"}, "needs labels"),
        (np.linspace(0, 1, 6), {"loss": "logistic"}, "needs labels"),
        (np.eye(6, 3) > 0, {"loss": "logistic"}, "analyze each in turn"),
        ([0, 1] * 3, {"metric": "f1"}, "metric"),
        (list("ababab"), {"metric": "mae"}, "mae"),
        (list("ababab"), {"exposure": [1] * 6}, "exposure needs counts"),
        ([0, 1] * 3, {"exposure": [1] * 6, "loss": "huber", "task": "regression"}, "poisson"),
        ([0, 1] * 3, {"exposure": "days"}, "X has none of that name"),
        ([0, 1] * 3, {"text": ["a"]}, "columns of a data frame"),
        (None, {}, "y must hold"),
        ([0, 1] * 3, {"loss": "hinge"}, "squared_hinge"),
    ],
)
def test_refusals(rng, y, options, message):
    with pytest.raises(ValueError, match=message):
        analyze(rng.standard_normal((6, 2)), y, **options)
