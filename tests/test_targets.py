"""One rule says what y is, wherever it goes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rmtfast import AccuracyWarning, analyze, forecast, ridge_path, robust_path
from rmtfast.concentration import diagnose
from rmtfast.estimators import RidgeClassifierCV

CLASSIFIERS = {
    "robust_path": lambda X, y: robust_path(X, y, 1.0),
    "ridge_path": lambda X, y: ridge_path(X, y, 1.0, classify=True),
    "forecast": lambda X, y: forecast(X, y, [2 * len(X)], 1.0, task="classification"),
    "analyze": lambda X, y: analyze(X, y, z=1.0, task="classification"),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("kind", ["prices", "identifiers"])
def test_values_that_no_rows_share_are_not_classes(rng, name, kind):
    y = np.round(rng.uniform(100, 900, 300)) if kind == "prices" else np.arange(1200).astype(str)
    with pytest.raises(ValueError, match="as identifiers or measurements do"):
        CLASSIFIERS[name](rng.standard_normal((len(y), 2)), y)


def test_rounded_measurements_that_repeat_get_a_warning(rng):
    X, y = rng.standard_normal((300, 2)), 10.0 * (np.arange(300) % 30)
    with pytest.warns(AccuracyWarning, match="rounded measurements"):
        ridge_path(X, y, 1.0, classify=True)
    assert len(ridge_path(X, y.astype(int), 1.0, classify=True).classes) == 30


@pytest.mark.filterwarnings("ignore:The number of unique classes", "ignore:.*alone in their class")
def test_one_row_of_each_class_can_still_be_learnt():
    X, y = np.eye(30), np.arange(30)
    with pytest.warns(match="30 of 30 rows"):
        assert_array_equal(RidgeClassifierCV([0.1]).fit(X, y).predict(X), y)


def test_a_column_of_labels_is_labels(rng):
    y = np.arange(90) % 3
    X = rng.standard_normal((90, 3)) + np.eye(3)[y]
    for fit in CLASSIFIERS.values():
        assert repr(fit(X, y[:, None])) == repr(fit(X, y))
    assert forecast(X, y[:, None], [180]).task == "classification"
    assert repr(diagnose(X, y[:, None])) == repr(diagnose(X, y))
