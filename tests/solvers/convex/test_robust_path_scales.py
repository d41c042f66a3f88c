"""Columns of very unlike scales: the fit is right, and the default search finds the best z."""

import itertools

import pytest
from numpy.testing import assert_allclose

from oracles import robust as oracle
from oracles.robust_scales import LOSSES, SCALINGS, fit_error, problem, search_miss
from rmtfast import robust_path

# Of 32 cases each. All are the squared hinge, where large columns separate the classes.
WARNED = {
    ((20, 22), "twelve decades"): 1,
    ((20, 22), "a few huge"): 2,
    ((20, 60), "twelve decades"): 4,
    ((20, 60), "a few huge"): 1,
}


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("shape", [(60, 12), (20, 22), (20, 60)])
def test_coefficients_and_new_scores_are_right_or_the_warning_bounds_them(shape, scaling):
    warned = 0
    cases = itertools.product(LOSSES, [1e3, 1, 1e-3, 1e-6], [False, True])
    for seed, (loss, z, intercept) in enumerate(cases):
        error, stated = fit_error(*problem(seed, shape, scaling, loss), z, loss, intercept)
        assert error <= (stated or 1e-6), (loss, z, intercept)
        warned += stated is not None
    assert warned == WARNED.get((shape, scaling), 0)


@pytest.mark.filterwarnings("ignore:approximate leave-one-out")
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_a_timestamp_among_more_columns_than_rows(rng, loss, intercept):
    X, y, _ = problem(0, (30, 80), "a few tiny", loss)
    X[:, 5] = 1.7e9 + 1e8 * rng.standard_normal(30)
    path = robust_path(X, y, 0.3, loss=loss, fit_intercept=intercept)
    theta = oracle.fit(X, y, 0.3, loss, intercept)
    without = oracle.one_step_without(X, y, 0.3, loss, theta, intercept)
    held_out = (X * without[:, :80]).sum(axis=1) + without[:, 80:].sum(axis=1)
    assert_allclose(path.coef(), theta[:80], rtol=1e-7)
    assert_allclose(path.loo_coef()[:, 5], without[:, 5], rtol=1e-5)
    assert_allclose(path.loo_scores(), held_out, atol=1e-6)


@pytest.mark.parametrize("seed", [*range(24), 33, 390])
def test_the_default_search_finds_the_best_loss_or_warns(seed):
    miss, warned = search_miss(seed)
    assert miss <= 0.01 or warned


@pytest.mark.parametrize("seed", [182, 341, 517, 697, 1305, 2325])
def test_the_teeth_of_a_kinked_loss_hide_no_minimum(seed):
    assert search_miss(seed)[0] <= 0.01


def test_a_small_column_that_helps_only_when_shrunk_is_found():
    miss, warned = search_miss(570)
    assert miss <= 0.001 and not warned
