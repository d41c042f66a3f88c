"""Groups and gaps, classes that leave with a fold, and the check of best_z by refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oracles import robust as oracle
from rmtfast import AccuracyWarning, _core, losses, robust_path
from rmtfast._data import as_samples

LOSSES = [losses.Logistic(), losses.SquaredHinge(), losses.Squared(), losses.Huber(0.8)]
NONE = np.empty(0, np.int64)


def sample(rng, n, p, margin=True):
    X = rng.standard_normal((n, p)) + 0.3
    y = X @ rng.standard_normal(p) / np.sqrt(p) + rng.standard_normal(n)
    return X, np.where(y > np.median(y), 1.0, -1.0) if margin else y


def options(weights=(), groups=NONE, gap=0, intercept=True, steps=1000):
    return _core.RobustOptions(intercept, np.array(weights, float), steps, True, groups, gap)


def core_fit(X, y, loss, z, chosen):
    return _core.robust_fit(as_samples(X).core(), y, loss.core(), z, chosen, np.empty(0))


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
    fit = core_fit(X, y, loss, 0.05, options(w, groups if size > 1 else NONE, gap, intercept))
    held_out = oracle.fold_scores(X, y, 0.05, loss, intercept, w, groups, gap, one_step=size < 16)
    assert_allclose(fit.loo_scores[w > 0, 0], held_out[w > 0], atol=2e-6)
    assert_allclose(fit.loo_loss, np.average(loss.value(y, held_out), weights=w), rtol=1e-6)


@pytest.mark.parametrize("shape", [(300, 10), (120, 150)])
def test_one_step_is_near_real_refits_where_rows_of_a_group_are_alike(rng, shape):
    (n, p), loss = shape, losses.Logistic()
    groups = np.arange(n) // 4
    X, y = sample(rng, n // 4, p)
    X, y = X[groups] + 0.3 * rng.standard_normal(shape), y[groups]
    refits = oracle.fold_scores(X, y, 0.05, loss, True, np.ones(n), groups)
    true = loss.value(y, refits).mean()
    assert_allclose(core_fit(X, y, loss, 0.05, options(groups=groups)).loo_loss, true, rtol=0.03)
    assert core_fit(X, y, loss, 0.05, options()).loo_loss < 0.95 * true


def test_held_out_coefficients_leave_out_the_whole_fold(rng):
    (X, y), loss, groups = sample(rng, 60, 5), losses.Logistic(), np.arange(60) % 20
    rows, chosen = np.array([41, 3, 1]), options(groups=groups)
    coefs = _core.robust_loo_coefficients(
        as_samples(X).core(), y, loss.core(), 0.1, rows, chosen, np.empty(0)
    )
    for row, coef in zip(rows, coefs.T, strict=True):
        assert_allclose(coef, oracle.fit(X, y, 0.1, loss, True, (groups != row % 20) / 60), 1e-8)


@pytest.mark.parametrize("count", [5, 50])
def test_hubers_threshold_does_not_learn_from_a_rows_twins(rng, count):
    X, y = rng.standard_normal((50, 80)).repeat(3, 0), rng.standard_normal(50).repeat(3)
    data, groups = as_samples(X).core(), np.arange(150) // 3 % count
    assert _core.huber_threshold(data, y, options()) < 0.01
    assert 0.8 < _core.huber_threshold(data, y, options(groups=groups)) < 2


@pytest.mark.parametrize(
    ("groups", "gap", "message"),
    [([0, 1], 0, "one label for each"), ([7] * 20, 0, "two groups"), ([], -1, "negative")],
)
def test_bad_folds_are_refused(rng, groups, gap, message):
    with pytest.raises(ValueError, match=message):
        core_fit(*sample(rng, 20, 2), losses.Logistic(), 1, options((), np.int64(groups), gap))


def test_fits_cut_short_are_reported(rng):
    X, y = sample(rng, 60, 5, margin=False)
    data, chosen, loss = as_samples(X).core(), options(steps=1), losses.Huber(0.1).core()
    with pytest.warns(AccuracyWarning, match="threshold may be too large.*after 1 steps"):
        _core.huber_threshold(data, y, chosen)
    with pytest.warns(AccuracyWarning, match="inexact.*after 1 steps"):
        _core.robust_loo_coefficients(data, y, loss, 0.01, np.arange(2), chosen, np.empty(0))


def clusters(rng, counts):
    centres = np.random.default_rng(1).standard_normal((len(counts), 64))
    labels = np.repeat(np.arange(len(counts)), counts)
    return centres[labels] + rng.standard_normal((len(labels), 64)), labels


@pytest.mark.filterwarnings("ignore:approximate leave-one-out", "ignore:the best z")
def test_the_only_row_of_a_class_does_not_vote(rng):
    X, labels = clusters(rng, [8, 8, 8, 1, 1])
    with pytest.warns(AccuracyWarning, match="2 of 26 rows.*only row of its class"):
        path = robust_path(X, labels, fit_intercept=True)
    each = path.loss.value(np.where(labels[:, None] == range(5), 1, -1), path.loo_scores())
    assert_allclose(path.best_loss, each[:24].sum(axis=1).mean())
    assert path.doubtful_samples()[24:].all()


@pytest.mark.filterwarnings("ignore:approximate leave-one-out", "ignore:the best z")
def test_one_row_for_each_class_gives_a_useful_fit_and_the_remedy_works(rng):
    X_new, labels_new = clusters(rng, [50] * 6)
    with pytest.warns(AccuracyWarning, match="z is a guess.*second row"):
        path = robust_path(*clusters(rng, [1] * 6), fit_intercept=True)
    assert np.mean(path.predict(X_new).argmax(axis=1) == labels_new) > 0.9
    path = robust_path(*clusters(rng, [2] * 6), fit_intercept=True)
    assert np.mean(path.predict(X_new).argmax(axis=1) == labels_new) > 0.9


def test_a_class_within_one_group_does_not_vote(rng):
    X, labels = clusters(rng, [12, 12, 4])
    groups = np.where(labels == 2, 0, np.arange(28) % 4)
    Y, loss = np.where(labels[:, None] == range(3), 1.0, -1), losses.Logistic().core()
    path = _core.robust_path(as_samples(X).core(), Y, loss, [0.1], options(groups=groups))
    assert path.report.converged
    assert_array_equal(path.votes, labels < 2)
    assert any("whole class leaves" in warning for warning in path.report.warnings)


@pytest.mark.parametrize("seed", [2, 5])
def test_refits_expose_a_wrong_loss_on_nearly_separable_data(seed):
    X, y = np.random.default_rng(seed).standard_normal((200, 20)), np.resize([-1.0, 1], 200)
    X[:, 0] += 2.3 * y
    with pytest.warns(AccuracyWarning, match="real refits") as caught:
        path = robust_path(X, y, loss="squared_hinge", fit_intercept=True)
    true = path.loss.value(y, oracle.refit_scores(X, y, path.best_z, path.loss, True)).mean()
    stated = float(str(caught[0].message).split("put the loss at ")[1].split()[0])
    assert abs(path.best_loss / true - 1) > 0.15
    assert_allclose(stated, true, rtol=0.05)
