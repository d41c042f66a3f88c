import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rmtfast

Figure = pytest.importorskip("matplotlib.figure").Figure


@pytest.mark.parametrize(("metric", "field"), [(None, "error_rate"), ("loss", "mse")])
def test_the_curve_shows_the_result_in_order(rng, metric, field):
    S = rng.standard_normal((100, 8))
    X = rmtfast.RandomFeatures(20, random_state=0).fit_transform(S)
    result = rmtfast.forecast_width(X, S[:, 0] > 0, [80, np.inf, 10, 20])
    ax = rmtfast.plot.width_curve(result, metric=metric, ax=Figure().add_subplot())
    lines = {line.get_label().partition(",")[0]: line for line in ax.lines}
    assert_array_equal(lines["forecast"].get_xdata(), [10, 20, 80])
    assert_array_equal(lines["forecast"].get_ydata(), getattr(result, field)[[2, 3, 0]])
    assert lines["infinite layer"].get_ydata()[0] == getattr(result.floor, field)
    assert lines["pilot"].get_xdata()[0] == 20


def test_other_results_and_metrics_are_refused(rng):
    X = rng.standard_normal((30, 8))
    with pytest.raises(ValueError, match="expected the result of forecast_width"):
        rmtfast.plot.width_curve(rmtfast.ridge_path(X, X[:, 0]))
    with pytest.raises(ValueError, match=r"one of \['loss'\]"):
        rmtfast.plot.width_curve(rmtfast.forecast_width(X, X[:, 0], 4), metric="error_rate")
