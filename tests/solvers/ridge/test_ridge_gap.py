"""A gap around each group, against refits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles.ridge import held_out_scores, mse
from rmtfast import ridge_path


# The last shape's blocks are large enough to be left out by a downdate.
@pytest.mark.parametrize(
    ("shape", "block"),
    [((40, 9), None), ((40, 9), 7), ((24, 50), None), ((24, 50), 5), ((900, 4), 300)],
)
@pytest.mark.parametrize("intercept", [False, True])
def test_a_gap_equals_refits(rng, shape, block, intercept):
    n, z = shape[0], [0.01, 1.0]
    X, Y, w = rng.standard_normal(shape), rng.standard_normal((n, 2)), rng.uniform(0.2, 3, n)
    groups = None if block is None else np.arange(n) // block % 3
    path = ridge_path(
        X, Y, z, fit_intercept=intercept, sample_weight=w, groups=groups, gap=2, keep_data=True
    )
    for k in range(2):
        scores = held_out_scores(X, Y, z[k], intercept, w, groups, gap=2)
        assert_allclose(path.loo_scores(z[k]), scores, atol=1e-10)
        assert_allclose(path.loo_mse[k], mse(Y, scores, w), rtol=1e-10)
    assert_allclose(pickle.loads(pickle.dumps(path)).loo_scores(z[1]), scores, atol=1e-10)


def test_rows_of_zero_weight_keep_their_places(rng):
    X, y, w = rng.standard_normal((30, 5)), rng.standard_normal(30), 1.0 * (np.arange(30) % 4 > 0)
    scores = ridge_path(X, y, 0.1, sample_weight=w, gap=3).loo_scores()
    assert_allclose(scores[w > 0], held_out_scores(X, y, 0.1, True, w, gap=3)[w > 0, 0], atol=1e-10)


@pytest.mark.parametrize("gap", [-1, 1.5, True, 9, 2**62])
def test_a_bad_gap_is_refused(gap):
    with pytest.raises(ValueError, match="gap must"):
        ridge_path(np.eye(10), np.ones(10), gap=gap)


def test_a_gap_has_no_leverages():
    with pytest.raises(ValueError, match="or a gap"):
        ridge_path(np.eye(10), np.ones(10), gap=1).leverages()
