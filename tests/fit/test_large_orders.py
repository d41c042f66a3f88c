"""An order whose workspace LAPACK cannot count is refused before its matrix is formed."""

import numpy as np
import pytest
from scipy import sparse

from rmtfast import Mixture, RandomFeatures, forecast_width
from rmtfast._sample.streamed_ridge import StreamedModel
from rmtfast.estimators._selection.outputs import StreamedRater

UNCOUNTABLE = "that LAPACK can count"


def test_a_shared_covariance():
    p = 32_767
    with pytest.raises(ValueError, match=UNCOUNTABLE):
        Mixture.shared(np.zeros((1, p)), np.broadcast_to(1.0, (p, p)), [10])


def test_the_kernel_of_a_layer():
    x = np.linspace(0, 1, 32_767)
    with pytest.raises(ValueError, match=UNCOUNTABLE):
        forecast_width(x[:, None], x, 10, layer=RandomFeatures(10))


def test_many_outputs_under_folds():
    rows = np.arange(46_340)
    model = StreamedModel(sparse.eye(len(rows), format="csr"), np.ones((len(rows), 2)))
    with pytest.raises(ValueError, match=UNCOUNTABLE):
        StreamedRater(model, [(rows[1:], rows[:1])], None, False)
