"""The pictures of an analysis and of a comparison."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rmtfast
from rmtfast import plot

pyplot = pytest.importorskip("matplotlib.pyplot")

LINEAR = {"loss": "squared", "features": 0}


@pytest.fixture(autouse=True)
def no_window():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def bar_ends(ax, axis):
    (bars,) = [container for container in ax.containers if hasattr(container, "has_xerr")]
    return np.array(bars.lines[2][0].get_segments())[..., axis]


def panels(analysis):
    return {ax.get_title(): ax for ax in plot.report(analysis).axes}


def test_a_reports_bars_are_its_intervals_and_its_importances(rng):
    X = rng.standard_normal((60, 3))
    found = rmtfast.analyze(X, X[:, 1] > 0, **LINEAR)
    shown = panels(found)
    ends = bar_ends(shown["How good"], 0)
    assert_allclose(ends, [found.baseline.interval, found.heads["ridge"].interval])
    assert ends.min() >= 0 and "95% intervals" in shown["How good"].get_xlabel()
    columns = shown["Columns that matter"]
    assert columns.get_yticklabels()[0].get_text() == "column 1"
    assert_allclose(columns.patches[0].get_width(), found.importances[1] / found.loo_loss)


def test_counts_are_drawn_as_rates(rng):
    X, exposure = rng.standard_normal((2000, 2)), rng.uniform(5, 20, 2000)
    y = rng.poisson(exposure * np.exp(X[:, 0] / 2))
    found = rmtfast.analyze(X, y, loss="poisson", exposure=exposure, features=0, forecast=False)
    assert_allclose(*panels(found)["Predicted and observed"].lines[0].get_xydata().T, rtol=0.1)


def test_two_standard_errors_stop_at_zero(rng):
    X = rng.standard_normal((200, 3))
    ax = plot.learning_curve(rmtfast.forecast(X, X[:, 0] > 0, [400]), today=(0.01, 0.02))
    assert_allclose(bar_ends(ax, 1), [[0, 0.05]])
    assert "today ± 2 s.e." in ax.get_legend_handles_labels()[1]


@pytest.mark.parametrize("metric", ["error_rate", "auc"])
def test_a_comparison_shows_each_gap_to_the_best(rng, metric):
    X = rng.standard_normal((600, 2))
    y = X @ [2, 1] + rng.standard_normal(600) > 0
    train, test = ({"$both$": part, "second": part[:, 1:]} for part in (X[:400], X[400:]))
    result = rmtfast.compare(train, y[:400], test=(test, y[400:]), metric=metric, **LINEAR)
    ax = plot.comparison(result)
    ax.figure.draw_without_rendering()
    second, ((low, high),) = result.ranking[1], bar_ends(ax, 0)
    assert_allclose([(low + high) / 2, high - low], [second.value, np.ptp(second.gain_interval)])
    (tests,) = [line for line in ax.lines if line.get_label() == "test rows"]
    assert_allclose(tests.get_xdata(), [a.test.value for a in result.analyses.values()])
    with pytest.raises(ValueError, match="result of compare"):
        plot.comparison(second)
