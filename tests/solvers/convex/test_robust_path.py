import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from oracles import robust as oracle
from rmtfast import AccuracyWarning, ConvergenceError, losses, robust_path, xi

LOSSES = [
    losses.Logistic(),
    losses.Exponential(),
    losses.SquaredHinge(),
    losses.Squared(),
    losses.Huber(0.8),
]
GRID = np.array([1, 0.3, 0.1, 0.03, 0.01])
any_grid = pytest.mark.filterwarnings("ignore:the best z", "ignore:approximate leave-one-out")


def sample(rng, n, p, margin=True):
    X = rng.standard_normal((n, p)) + 0.3
    y = X @ rng.standard_normal(p) * 2 / np.sqrt(p) + rng.standard_t(3, n)
    return X, np.where(y > np.median(y) + 0.3, 1.0, -1.0) if margin else y


@any_grid
@pytest.mark.simd
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(61, 7), (25, 40), (30, 29)])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_equals_dense_algebra(rng, loss, shape, intercept):
    X, y = sample(rng, *shape, loss.is_margin)
    (n, p), w = shape, rng.uniform(0.2, 3, len(X))
    path = robust_path(X, y, GRID, loss=loss, fit_intercept=intercept, sample_weight=w)
    w = w / w.sum()
    for z in (0.01, 0.17):
        theta = oracle.fit(X, y, z, loss, intercept, w)
        without = oracle.one_step_without(X, y, z, loss, theta, intercept, w)
        offsets = without[:, p] if intercept else np.zeros(n)
        held_out = (X * without[:, :p]).sum(axis=1) + offsets
        assert_allclose(path.coef(z), theta[:p], atol=1e-10)
        assert_allclose(path.intercept(z), theta[p] if intercept else 0, atol=1e-10)
        assert_allclose(path.train_scores(z), X @ path.coef(z) + path.intercept(z), atol=1e-10)
        assert_allclose(path.loo_scores(z), held_out, atol=1e-6)
        assert_allclose(path.loo_coef(z), without[:, :p], atol=1e-6)
        assert_allclose(path.loo_intercept(z, [3, -1]), offsets[[3, -1]], atol=1e-6)
        assert_allclose(xi(held_out, path.kappa(z), loss, y), path.train_scores(z), atol=1e-6)
    most = 20 * loss.value(1.0, 0.0) if loss.is_margin else np.inf
    row_losses = np.minimum(loss.value(y, path.loo_scores(GRID)), most)
    assert_allclose(path.loo_loss, row_losses @ w, rtol=1e-12)
    assert_allclose(path.train_loss, loss.value(y, path.train_scores(GRID)) @ w, rtol=1e-12)


@any_grid
@pytest.mark.parametrize("shape", [(400, 130), (300, 330)])
@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Huber(0.8)], ids=repr)
def test_conjugate_gradients_reach_the_same_fit(rng, loss, shape):
    X, y = sample(rng, *shape, loss.is_margin)
    path = robust_path(X, y, np.geomspace(1, 1e-3, 10), loss=loss, fit_intercept=True)
    alone = robust_path(X, y, 1e-3, loss=loss, fit_intercept=True)
    assert_allclose(path.coef(1e-3), oracle.fit(X, y, 1e-3, loss, True)[:-1], atol=1e-10)
    assert_allclose(path.loo_scores(1e-3), alone.loo_scores(), rtol=1e-6, atol=1e-6)


@any_grid
@pytest.mark.parametrize("shape", [(200, 20), (40, 60)])
def test_equals_scikit_learn(rng, shape):
    X, y = sample(rng, *shape)
    path = robust_path(X, y, GRID, fit_intercept=True)
    for z in GRID:
        theirs = LogisticRegression(C=1 / (2 * len(X) * z), solver="newton-cholesky", tol=1e-12)
        assert_allclose(path.coef(z), theirs.fit(X, y).coef_[0], atol=1e-8)
        assert_allclose(path.intercept(z), theirs.intercept_[0], atol=1e-8)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(40, 8), (20, 30)])
def test_the_squared_loss_is_exact(rng, shape, intercept):
    X, y = sample(rng, *shape, margin=False)
    path = robust_path(X, y, 1e-3, loss="squared", fit_intercept=intercept)
    refits = oracle.refit_scores(X, y, 1e-3, losses.Squared(), intercept)
    assert_allclose(path.loo_scores(), refits, atol=1e-9)
    assert not path.doubtful
    assert path.loo_error_rate is None


def test_close_to_true_refits_on_digits_features(rng):
    images, digits = load_digits(return_X_y=True)
    X = np.maximum(images[:400] @ rng.standard_normal((64, 200)) / 128, 0)
    y, some = np.where(digits[:400] % 2, 1.0, -1.0), range(0, 400, 4)
    path = robust_path(X, y, 1e-4, fit_intercept=False)
    refits = oracle.refit_scores(X, y, 1e-4, losses.Logistic(), rows=some)
    assert np.sqrt(np.mean((path.loo_scores()[some] - refits) ** 2)) < 0.005 * refits.std()
    assert np.sqrt(np.mean((path.train_scores()[some] - refits) ** 2)) > 0.05 * refits.std()


def test_close_to_true_refits_on_mnist_features(rng, mnist):
    images, digits = mnist
    rows = np.flatnonzero((digits == 3) | (digits == 8))[:400]
    X = np.maximum(images[rows] @ rng.standard_normal((784, 200)) / 28, 0)
    path, some = robust_path(X, digits[rows], 1e-3, fit_intercept=False), range(0, 400, 4)
    y = np.where(digits[rows] == 8, 1.0, -1.0)
    refits = oracle.refit_scores(X, y, 1e-3, losses.Logistic(), rows=some)
    assert np.sqrt(np.mean((path.loo_scores()[some] - refits) ** 2)) < 0.005 * refits.std()


def test_best_z_is_the_minimum_between_grid_points(rng):
    X, y = sample(rng, 200, 30)
    path = robust_path(X, y, [10, 1, 0.1, 0.01, 1e-3])
    fine = robust_path(X, y, path.best_z * np.geomspace(0.9, 1.1, 41))
    assert path.best_loss < path.loo_loss.min()
    assert path.best_loss <= fine.loo_loss.min() + 1e-9
    assert_allclose(robust_path(X, y).best_z, path.best_z, rtol=1e-3)
    assert_allclose(path.best_error_rate, np.mean(path.loo_predictions() != y))
    assert path.best_z_at_edge is None


def test_more_classes_go_one_against_the_rest(rng):
    labels = rng.choice(["cat", "ant", "bee"], 150)
    X = rng.standard_normal((150, 5)) + 1.5 * (labels[:, None] == ["ant", "bee", "cat", "", ""])
    path = robust_path(X, labels, fit_intercept=True)
    z = path.z[5]
    singles = [robust_path(X, labels == name, z, fit_intercept=True) for name in path.classes]
    assert_array_equal(path.classes, ["ant", "bee", "cat"])
    assert_allclose(path.coef(z).T, [one.coef() for one in singles], atol=1e-10)
    assert_allclose(path.loo_scores(z).T, [one.loo_scores() for one in singles], atol=1e-6)
    assert_allclose(path.loo_loss[5], sum(one.loo_loss for one in singles), rtol=1e-7)
    assert_allclose(path.loo_error_rate, (path.loo_predictions(path.z) != labels).mean(axis=1))
    assert path.loo_coef(rows=[0, 1]).shape == (2, 5, 3)
    assert robust_path(X, labels, loss="huber", classify=True).best_error_rate < 0.35


def test_a_custom_loss_is_fitted(rng):
    X, y = sample(rng, 80, 6)
    own = losses.Custom(
        lambda y, s: np.logaddexp(0, -y * s),
        lambda y, s: -y * special.expit(-y * s),
        lambda y, s: special.expit(s) * special.expit(-s),
        margin=True,
    )
    assert_allclose(robust_path(X, y, loss=own).loo_loss, robust_path(X, y).loo_loss, rtol=1e-9)


@pytest.mark.parametrize("noise", [1e-3, 1])
@pytest.mark.parametrize("outlier", [0, 1e3, 1e12])
def test_the_default_threshold_follows_the_residuals(rng, noise, outlier):
    X, coef = rng.standard_normal((600, 10)), np.arange(10.0)
    y = X @ coef + 5 + noise * rng.standard_normal(600)
    y[:20] += outlier
    path = robust_path(X, y, loss="huber", fit_intercept=True)
    assert_allclose(path.loss.threshold, 1.345 * noise, rtol=0.2)
    assert_allclose(path.coef(), coef, atol=0.25 * noise)


def test_a_result_pickles_prints_and_is_immutable(rng):
    X, y = sample(rng, 60, 4)
    path = robust_path(X, y, keep_data=True)
    copy = pickle.loads(pickle.dumps(path))
    assert_allclose(copy.coef([0.123, path.best_z]), path.coef([0.123, path.best_z]), rtol=1e-10)
    assert f"best z = {path.best_z:.4g}" in repr(copy)
    assert (np.diff(path.z) > 0).all()
    with pytest.raises(ValueError, match="read-only"):
        copy.loo_loss[0] = 0


def test_progress_runs_to_the_end_and_can_cancel(rng):
    X, y = sample(rng, 60, 4)
    calls = []
    robust_path(X, y, progress=lambda *call: calls.append(call))
    assert calls[-1][1] == calls[-1][2] > 0
    with pytest.raises(ZeroDivisionError):
        robust_path(X, y, progress=lambda *call: 1 / 0)


def test_no_convergence_is_an_error_or_a_warning(rng):
    X, y = sample(rng, 60, 4)
    with pytest.raises(ConvergenceError, match=r"z = 0\.001 after 1 steps"):
        robust_path(X, y, 1e-3, max_iterations=1)
    with pytest.warns(AccuracyWarning):
        assert not robust_path(X, y, 1e-3, max_iterations=1, strict=False).report.converged


@pytest.mark.parametrize(("loss", "nearest"), [("hinge", "squared_hinge"), ("absolute", "huber")])
def test_a_kinked_loss_is_refused_with_the_nearest(rng, loss, nearest):
    with pytest.raises(ValueError, match=f"'{loss}' is not.*'{nearest}'"):
        robust_path(*sample(rng, 10, 2), loss=loss)
