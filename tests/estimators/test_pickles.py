import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rmtfast
from rmtfast import estimators

MODELS = [getattr(estimators, name)() for name in estimators.__all__]


@pytest.mark.parametrize("model", [*MODELS, rmtfast.RandomFeatures(5)], ids=repr)
def test_a_pickle_names_its_format_and_a_newer_one_is_refused(model):
    X = np.random.default_rng(0).normal(size=(40, 3))
    model.fit(X, (X[:, 0] + np.sin(9 * X[:, 1]) > 0).astype(int))
    method = "predict" if hasattr(model, "predict") else "transform"
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    state = model.__getstate__()
    newer = state["format_version"] + 1
    assert newer == (3 if isinstance(model, estimators.LogisticRegressionCV) else 2)
    with pytest.raises(ValueError, match=f"pickled in format {newer}"):
        loaded.__setstate__({**state, "format_version": newer})
