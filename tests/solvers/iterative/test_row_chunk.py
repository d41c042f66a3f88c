"""A chunk's answers to the passes of the iterative solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from rmtfast import _core
from rmtfast._data import as_samples


@pytest.mark.parametrize("in_float", [False, True])
@pytest.mark.parametrize(("k", "fits"), [(3, 1), (10, 3), (7, 5)])
def test_with_no_threshold_the_grams_are_those_of_all_rows(rng, k, fits, in_float):
    n, p = 60, 4
    X, rows = rng.standard_normal((n, p)), np.arange(n)
    fold_shares = np.full((_core.CHUNK_FOLDS, k), 1 / (_core.CHUNK_FOLDS * k))
    own = as_samples(X).core(), (rows % k).astype(float), np.full(n, 1 / n), rows % 20
    chunk = _core.RowChunk(*own, _core.Loss.softmax(), np.zeros(p), fold_shares, True)
    B = rng.standard_normal((fits * k, p + 1))
    _, curvature = chunk.slopes(([-1] * fits, np.zeros(fits * k), 0, in_float), B)
    grams = chunk.sampled_grams(curvature, np.full(k, 1e-30))

    A = np.column_stack([X, np.ones(n)])
    shares = softmax((A @ B.T).reshape(n, fits, k), axis=2)
    expected = np.einsum("ic,ij,il->cjl", (shares * (1 - shares)).sum(axis=1) / n, A, A)
    assert_allclose(np.stack(np.hsplit(grams, k)), np.tril(expected), atol=1e-5)
