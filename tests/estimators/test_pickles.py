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
    with pytest.raises(ValueError, match=f"pickled in format {newer}"):
        loaded.__setstate__({**state, "format_version": newer})


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_only_a_kernels_pickle_holds_the_rows(rng, model):
    X = rng.standard_normal((40, 3))
    stored = pickle.dumps(model.fit(X, (X[:, 0] + np.sin(9 * X[:, 1]) > 0).astype(int)))
    assert (X[7, 2].tobytes() in stored) == isinstance(model, estimators.KernelRidgeCV)


@pytest.mark.parametrize("name", estimators.__all__)
def test_bfloat16_is_read_as_float32(rng, name):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    X = rng.standard_normal((40, 3)).astype(bfloat16)
    wide, model = X.astype(np.float32), getattr(estimators, name)(random_state=0)
    y = (wide[:, 0] + np.sin(9 * wide[:, 1]) > 0).astype(int)
    assert_array_equal(model.fit(X, y).predict(X), model.fit(wide, y).predict(wide))
    assert_array_equal(rmtfast.ridge_path(X, y, 1).coef(), rmtfast.ridge_path(wide, y, 1).coef())
