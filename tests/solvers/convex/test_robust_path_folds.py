"""Groups and gaps, classes that leave with a fold, and the check of best_z by refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles import robust as oracle
from rmtfast import AccuracyWarning, losses, robust_path
from rmtfast._sample.robust_problem import make_problem

LOSSES = [losses.Logistic(), losses.SquaredHinge(), losses.Squared(), losses.Huber(0.8)]


def sample(rng, n, p, margin=True):
    X = rng.standard_normal((n, p)) + 0.3
    y = X @ rng.standard_normal(p) / np.sqrt(p) + rng.standard_normal(n)
    return X, np.where(y > np.median(y), 1.0, -1.0) if margin else y


def problem(X, y, loss, weights=None, groups=None, gap=0, intercept=True, steps=1000):
    options = {"sample_weight": weights, "groups": groups, "gap": gap, "max_iterations": steps}
    return make_problem(X, y, loss, fit_intercept=intercept, **options)


def core_fit(X, y, loss, z, *options, **named):
    """With no check by refits."""
    return problem(X, y, loss, *options, **named).core.leave_one_out(z)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("shape", "large"), [((64, 3), 1), ((64, 20), 1), ((48, 70), 1e7)])
@pytest.mark.parametrize(("size", "gap"), [(3, 0), (1, 2), (2, 1), (16, 0), (16, 2)])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_small_folds_take_one_step_and_large_ones_are_refitted(
    rng, loss, size, gap, shape, large, intercept
):
    X, y = sample(rng, *shape, loss.is_margin)
    X[:, 0] *= large
    w, groups = rng.uniform(0.5, 2, len(X)), rng.permutation(len(X)) // size
    w[5] = 0
    fit = core_fit(X, y, loss, 0.05, w, groups if size > 1 else None, gap, intercept)
    held_out = oracle.fold_scores(X, y, 0.05, loss, intercept, w, groups, gap, one_step=size < 16)
    assert_allclose(fit.loo_scores[w > 0, 0], held_out[w > 0], atol=2e-6)
    most = 20 * loss.value(1.0, 0.0) if loss.is_margin else np.inf
    row_losses = np.minimum(loss.value(y, held_out), most)
    assert_allclose(fit.loo_loss, np.average(row_losses, weights=w), rtol=1e-6)


@pytest.mark.parametrize("shape", [(300, 10), (120, 150)])
def test_one_step_is_near_real_refits_where_rows_of_a_group_are_alike(rng, shape):
    (n, p), loss = shape, losses.Logistic()
    groups = np.arange(n) // 4
    X, y = sample(rng, n // 4, p)
    X, y = X[groups] + 0.3 * rng.standard_normal(shape), y[groups]
    refits = oracle.fold_scores(X, y, 0.05, loss, True, np.ones(n), groups)
    true = loss.value(y, refits).mean()
    assert_allclose(core_fit(X, y, loss, 0.05, groups=groups).loo_loss, true, rtol=0.03)
    assert core_fit(X, y, loss, 0.05).loo_loss < 0.95 * true


def test_held_out_coefficients_leave_out_the_whole_fold(rng):
    (X, y), loss, groups = sample(rng, 60, 5), losses.Logistic(), np.arange(60) % 20
    rows, path = np.array([41, 3, 1]), robust_path(X, y, 0.1, groups=groups)
    coefs = np.c_[path.loo_coef(rows=rows), path.loo_intercept(rows=rows)]
    for row, coef in zip(rows, coefs, strict=True):
        assert_allclose(coef, oracle.fit(X, y, 0.1, loss, True, (groups != row % 20) / 60), 1e-8)


@pytest.mark.parametrize("count", [5, 50])
def test_hubers_threshold_does_not_learn_from_a_rows_twins(rng, count):
    X, y = rng.standard_normal((50, 80)).repeat(3, 0), rng.standard_normal(50).repeat(3)
    groups = np.arange(150) // 3 % count
    assert problem(X, y, "huber").huber_threshold() < 0.01
    assert 0.8 < problem(X, y, "huber", groups=groups).huber_threshold() < 2


@pytest.mark.parametrize(
    ("groups", "gap", "message"),
    [([0, 1], 0, "one label for each"), ([7] * 20, 0, "two groups"), (None, -1, "at least 0")],
)
def test_bad_folds_are_refused(rng, groups, gap, message):
    with pytest.raises(ValueError, match=message):
        robust_path(*sample(rng, 20, 2), 1, groups=groups, gap=gap)


def test_fits_cut_short_are_reported(rng):
    X, y = sample(rng, 60, 5, margin=False)
    hurried = problem(X, y, losses.Huber(0.1), steps=1)
    with pytest.warns(AccuracyWarning, match="threshold may be too large.*after 1 steps"):
        hurried.huber_threshold()
    report = hurried.core.loo_coefficients(0.01, np.arange(2)).report
    assert not report.converged and "after 1 steps" in report.message


def clusters(rng, counts):
    centres = np.random.default_rng(1).standard_normal((len(counts), 64))
    labels = np.repeat(np.arange(len(counts)), counts)
    return centres[labels] + rng.standard_normal((len(labels), 64)), labels


@pytest.mark.filterwarnings("ignore:approximate leave-one-out", "ignore:the best z")
def test_the_only_row_of_a_class_has_no_share_in_the_loss(rng):
    X, labels = clusters(rng, [8, 8, 8, 1, 1])
    with pytest.warns(AccuracyWarning, match="2 of 26 rows.*only row of its class"):
        path = robust_path(X, labels, fit_intercept=True)
    each = path.loss.value(np.where(labels[:, None] == range(5), 1, -1), path.loo_scores())
    assert_allclose(path.best_loss, each[:24].sum(axis=1).mean())
    assert path.best_error_rate == pytest.approx(2 / 26)


@pytest.mark.filterwarnings("ignore:approximate leave-one-out", "ignore:the best z")
def test_one_row_for_each_class_gives_a_useful_fit_and_the_remedy_works(rng):
    X_new, labels_new = clusters(rng, [50] * 6)
    with pytest.warns(AccuracyWarning, match="z is a guess.*second row"):
        path = robust_path(*clusters(rng, [1] * 6), fit_intercept=True)
    assert np.mean(path.predict(X_new).argmax(axis=1) == labels_new) > 0.9
    path = robust_path(*clusters(rng, [2] * 6), fit_intercept=True)
    assert np.mean(path.predict(X_new).argmax(axis=1) == labels_new) > 0.9


def test_a_class_within_one_group_has_no_share_in_the_loss(rng):
    X, labels = clusters(rng, [12, 12, 4])
    groups = np.where(labels == 2, 0, np.arange(28) % 4)
    with pytest.warns(AccuracyWarning, match="4 of 28 rows.*whole class leaves"):
        path = robust_path(X, labels, 0.1, groups=groups)
    each = path.loss.value(np.where(labels[:, None] == range(3), 1, -1), path.loo_scores())
    assert_allclose(path.best_loss, each[:24].sum(axis=1).mean())


@pytest.mark.filterwarnings("ignore:the best z")
@pytest.mark.parametrize("seed", [2, 5])
def test_refits_replace_a_wrong_loss_on_nearly_separable_data(seed):
    X, y = np.random.default_rng(seed).standard_normal((200, 20)), np.resize([-1.0, 1], 200)
    X[:, 0] += 2.3 * y
    path = robust_path(X, y, loss="squared_hinge")
    true = path.loss.value(y, oracle.refit_scores(X, y, path.best_z, path.loss, True)).mean()
    assert_allclose(path.best_loss, true, rtol=0.05)
