"""The quick part of benchmarks/validation/claims.py."""

import numpy as np
import pytest

from oracles.claims import Cell, outcome
from rmtfast import analyze, forecast, ridge_path, robust_path

pytestmark = pytest.mark.filterwarnings("ignore::rmtfast.AccuracyWarning")


@pytest.mark.parametrize(
    "cell",
    [
        Cell(2, "equal", "squared", "none", "tall", "plain"),
        Cell(2, "one rare", "logistic", "weak", "tall", "groups"),
        Cell(3, "random", "softmax", "weak", "tall", "weights"),
        Cell(10, "equal", "squared", "strong", "wide", "plain"),
        Cell(10, "random", "squared", "none", "tall", "groups"),
        Cell(77, "equal", "squared", "strong", "tall", "weights"),
        Cell(0, "", "huber", "weak", "tall", "groups"),
    ],
    ids=lambda cell: "-".join(map(str, cell)),
)
def test_the_claim_is_what_fresh_rows_get(cell):
    found = outcome(cell, trials=20)
    assert found.holds(cell), found


ROW = np.arange(60)
NO_LINEAR_SIGNAL = {
    "a counter": (np.column_stack([ROW, 7 * ROW % 11]), ROW % 2),
    "exclusive or": (np.column_stack([ROW % 2, ROW // 2 % 2]), (ROW + ROW // 2) % 2),
    "a constant": (np.ones((60, 1)), ROW % 2),
}


@pytest.mark.parametrize("loss", ["squared", "softmax"])
@pytest.mark.parametrize("design", NO_LINEAR_SIGNAL)
def test_a_balanced_design_with_no_linear_signal_is_at_chance(design, loss):
    X, y = NO_LINEAR_SIGNAL[design]
    found = analyze(X.astype(float), y, loss=loss, forecast=False)
    figures = found.error, found.metrics["auc"], found.path.best_error_rate
    assert figures == pytest.approx([0.5] * 3, abs=0.1)
    assert found.head.predict_set(X)[ROW, y].mean() >= 0.9


def few_shots(rng, sizes, columns, signal):
    centres = signal * rng.standard_normal((len(sizes), columns))
    labels = np.repeat(np.arange(len(sizes)), sizes), np.arange(3000) % len(sizes)
    return [(centres[y] + rng.standard_normal((len(y), columns)), y) for y in labels]


@pytest.mark.parametrize(
    ("fit", "sizes", "columns", "signal"),
    [
        (lambda X, y: ridge_path(X, y, classify=True), [4] * 37 + [3] * 3, 200, 0.4),
        (lambda X, y: robust_path(X, y, loss="logistic"), [4] * 12, 6, 1.2),
        (lambda X, y: ridge_path(X, y, classify=True), [2] * 60, 10, 0),
    ],
    ids=["a few classes are short", "logistic", "noise"],
)
def test_a_few_rows_in_each_class(rng, fit, sizes, columns, signal):
    gaps = []
    for _ in range(12):
        sample, (X, y) = few_shots(rng, sizes, columns, signal)
        path = fit(*sample)
        gaps.append(path.best_error_rate - np.mean(path.predict(X).argmax(axis=1) != y))
    assert abs(np.mean(gaps)) < (0.045 if signal else 0.02)


@pytest.mark.parametrize("method", ["direct", "iterative"])
def test_margins_that_hardly_grow_with_a_class_are_hardly_stretched(rng, method):
    gaps = []
    for _ in range(3):
        sample, (X, y) = few_shots(rng, [4] * 60, 6, 2.5)
        path = robust_path(*sample, loss="softmax", method=method)
        gaps.append(path.best_error_rate - np.mean(path.predict(X).argmax(axis=1) != y))
    assert abs(np.mean(gaps)) < 0.04


@pytest.mark.filterwarnings("error::rmtfast.AccuracyWarning")
def test_a_z_that_refits_settle_inside_the_grid_is_not_called_its_end():
    rng = np.random.default_rng(0)
    sample, _ = [few_shots(rng, [4] * 40, 30, 0.8) for _ in range(2)][-1]
    path = robust_path(*sample, loss="softmax")
    assert path.z[0] < path.best_z < path.z[-1] and "widen" not in repr(path)


def test_more_rows_of_noise_gain_nothing(rng):
    labels = np.arange(100) % 2
    curves = [forecast(rng.standard_normal((100, 20)), labels, [100, 1600]) for _ in range(30)]
    assert np.mean([-np.diff(curve.error_rate) for curve in curves]) < 0.01


def test_no_errors_still_have_a_standard_error(rng):
    y = np.arange(96) % 2
    found = analyze(rng.standard_normal((96, 3)) + 20 * y[:, None], y, loss="squared")
    assert found.error == 0 and found.error_se == pytest.approx((0.02 * 0.98 / 96) ** 0.5)
