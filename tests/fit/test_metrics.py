"""The metrics against scikit-learn's, and their terms against the jackknife."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics

from rmtfast._metrics import checked_metric, judge_classes, judge_numbers, telling_metric


def sample(k, n=400):
    rng = np.random.default_rng(k)
    y = rng.choice(k, n, p=np.arange(1, k + 1) / (k * (k + 1) / 2))
    scores = np.round(np.eye(k)[y] + rng.standard_normal((n, k)), 0 if k == 2 else 9)  # With ties.
    return scores if k == 2 else log_softmax(scores, axis=1), y, rng.random(n)


@pytest.mark.parametrize("k", [2, 4])
def test_classes_against_scikit_learn(k):
    scores, y, w = sample(k)
    logs, given = log_softmax(scores, axis=1), {"sample_weight": w}
    P, guesses = np.exp(logs), logs.argmax(axis=1)
    expected = {
        "error_rate": metrics.zero_one_loss(y, guesses, **given),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, guesses, **given),
        "log_loss": metrics.log_loss(y, P, **given),
        "mse": np.average(((P - np.eye(k)[y]) ** 2).sum(axis=1), weights=w),
        "auc": metrics.roc_auc_score(
            y, np.diff(scores) if k == 2 else P, multi_class="ovr", **given
        ),
    }
    for name, value in expected.items():
        found = judge_classes(name, scores if name == "auc" else logs, y, w)
        assert found.value == pytest.approx(value, rel=1e-12), name
        assert np.average(found.terms, weights=w) == pytest.approx(value, rel=1e-12), name


@pytest.mark.parametrize("name", ["balanced_error", "auc"])
@pytest.mark.parametrize("k", [2, 4])
def test_a_term_is_the_slope_in_its_rows_weight(name, k):
    scores, y, w = sample(k)
    value, terms = judge_classes(name, scores, y, w)
    for row in range(10):
        moved = judge_classes(name, scores, y, w + 1e-5 * (np.arange(len(y)) == row)).value
        assert (moved - value) / 1e-5 * w.sum() == pytest.approx(terms[row] - value, abs=1e-5)


def test_an_unseen_class_is_an_error_and_has_no_probability():
    logs, y = np.log([[0.8, 0.2], [0.3, 0.7], [0.9, 0.1]]), np.array([0, 1, -1])
    assert judge_classes("error_rate", logs, y).value == pytest.approx(1 / 3)
    assert judge_classes("log_loss", logs, y).value == pytest.approx(-np.log(0.56) / 2)
    assert judge_classes("auc", logs, y).value == 1
    assert np.isnan(judge_classes("auc", logs, np.zeros(3, np.intp)).value)


def test_numbers_against_scikit_learn():
    rng = np.random.default_rng(0)
    means, w = rng.random((2, 100))
    y = rng.poisson(means).astype(float)
    for name, peer in [
        ("mse", metrics.mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("poisson_deviance", metrics.mean_poisson_deviance),
    ]:
        value = judge_numbers(name, means, y, w).value
        assert value == pytest.approx(peer(y, means, sample_weight=w), rel=1e-12)
    with pytest.raises(ValueError, match="predictions that are not negative"):
        judge_numbers("poisson_deviance", -means, y)


def test_log_loss_where_the_error_rate_cannot_tell():
    scores, y, _ = sample(4)
    assert telling_metric(y) == telling_metric(y, None, scores) == "error_rate"
    assert telling_metric(y, None, scores[::-1]) == "log_loss"
    assert telling_metric((y == 0).astype(np.intp)) == "log_loss"
    assert telling_metric(y, np.where(y == 0, 100.0, 1)) == "log_loss"


def test_a_metric_must_suit_the_task():
    assert checked_metric("auto", True) is None
    for name, classification in ("auc", False), ("mae", True), ("accuracy", True):
        with pytest.raises(ValueError, match=f"metric must be .* but is '{name}'"):
            checked_metric(name, classification)
