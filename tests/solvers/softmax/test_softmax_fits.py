"""The softmax's coefficients, by dense factors and by blocks."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from oracles import softmax as oracle
from rmtfast import AccuracyWarning, ConvergenceError, RobustPath, robust_path
from rmtfast._sample.robust_problem import make_problem

SHAPES = {
    "dense": (150, 8, 4),
    "blocks": (600, 70, 20),
    "blocks by rows": (500, 250, 20),
    "wide": (45, 120, 3),
    "wide blocks": (120, 200, 15),
    "wide blocks by rows": (300, 400, 20),
}
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def softmax_path(X, y, z=None, **options):
    return robust_path(X, y, z, loss="softmax", **options)


@each_shape
@pytest.mark.filterwarnings("ignore:the best z")
# At this tolerance, rounding can end the peer's last line search.
@pytest.mark.filterwarnings("ignore:The line search algorithm", "ignore:Line Search failed")
@pytest.mark.parametrize("intercept", [False, True])
def test_coefficients_are_scikit_learns(shape, intercept):
    X, y = oracle.classes_around_means(*shape)
    weights = np.random.default_rng(1).integers(1, 4, len(y)).astype(float)
    weights[:2] = 0
    path = softmax_path(X + 0.3, y, fit_intercept=intercept, sample_weight=weights)
    for z in path.best_z, path.z[-1], 0.37 * path.best_z:
        C = 1 / (2 * weights.sum() * z)
        peer = LogisticRegression(C=C, fit_intercept=intercept, solver="newton-cg", tol=1e-12)
        peer.fit(X + 0.3, y, sample_weight=weights)
        assert_allclose(path.coef(z), peer.coef_.T, atol=1e-6 * abs(peer.coef_).max())
        assert_allclose(path.intercept(z), peer.intercept_ - np.mean(peer.intercept_), atol=1e-6)
    assert_allclose(path.loo_scores()[:2], path.predict(X[:2] + 0.3), atol=1e-9)


@pytest.mark.parametrize("coupled", [True, False], ids=["softmax", "one against the rest"])
def test_a_sparse_hessian_keeps_newtons_pace(coupled):
    (n, k), z = (800, 30) if coupled else (3200, 80), 1e-4
    X, y = oracle.classes_around_means(n, 50, k, spread=1.5)
    loss = "softmax" if coupled else "logistic"
    problem = make_problem(X, y, loss, fit_intercept=True, sample_weight=None)
    (coef,), (intercept,), steps = problem.fits(np.array([z]))
    scores = X @ coef + intercept
    g = (softmax(scores, axis=1) if coupled else expit(scores)) - np.eye(k)[y]
    assert np.mean(abs(g) > 0.2 * abs(g).mean()) < 0.3
    assert_allclose(X.T @ g / n, -2 * z * coef, atol=1e-10)
    assert steps <= 20


@each_shape
@pytest.mark.parametrize("size", [1e4, 1e10])
def test_a_timestamp_among_the_columns(shape, size):
    X, y = oracle.classes_around_means(*shape)
    X[:, 0] = size * (X[:, 0] + 100)
    assert oracle.gradient_size(X, y, softmax_path(X, y, 0.03), 0.03) < 1e-7


@pytest.mark.parametrize("shape", [(400, 23, 4), (800, 60, 20)])
def test_the_default_grid_reaches_a_few_small_columns(shape):
    n, p, k = shape
    signal, y = oracle.classes_around_means(n, 3, k, spread=2)
    X = np.c_[1e4 * np.random.default_rng(1).standard_normal((n, p - 3)), signal]
    X[:, -3:] *= 1e-2
    scaled = softmax_path(X / X.std(axis=0), y)
    assert softmax_path(X, y).best_error_rate < (scaled.best_error_rate + 1 - 1 / k) / 2


@pytest.mark.parametrize("seed", [1, 2])
def test_steps_do_not_swing_for_ever_between_nearly_separated_classes(seed):
    signal, y = oracle.classes_around_means(800, 3, 20, spread=2)
    X = np.c_[1e4 * np.random.default_rng(seed).standard_normal((800, 57)), 1e-2 * signal]
    assert softmax_path(X, y, max_iterations=50).report.converged


@pytest.mark.parametrize("convert", [np.asfortranarray, scipy.sparse.csr_array, np.float32])
def test_any_form_of_X(convert):
    X, y = oracle.classes_around_means(*SHAPES["blocks"])
    X = X.astype(np.float32).astype(np.float64)
    path, expected = softmax_path(convert(X), y, 0.01), softmax_path(X, y, 0.01)
    assert_allclose(path.coef(), expected.coef(), atol=1e-4)
    assert path.best_loss == pytest.approx(expected.best_loss, rel=1e-3)


@pytest.mark.parametrize("shape", ["blocks", "blocks by rows"])
def test_double_precision_gives_the_same_path(shape):
    X, y = oracle.classes_around_means(*SHAPES[shape])
    single, double = (softmax_path(X, y, mixed_precision=mixed) for mixed in (True, False))
    assert_allclose(single.loo_loss, double.loo_loss, rtol=1e-3)


def test_a_thousand_classes():
    X, y = oracle.classes_around_means(2000, 4, 1000, spread=2)
    path = softmax_path(X, y, 1e-3)
    assert oracle.gradient_size(X, y, path, 1e-3) < 1e-8
    assert path.train_loss < path.loo_loss


def test_a_pickle_keeps_the_path_and_no_scores_of_other_z():
    X, y = oracle.classes_around_means(2000, 5, 8)
    path = softmax_path(X, np.array(list("abcdefgh"))[y], keep_data=True)
    other = path.loo_scores(path.z[-1])
    stored = pickle.dumps(path)
    assert len(stored) < X.nbytes + 3 * other.nbytes  # The scores and the decisions at best_z.
    loaded = pickle.loads(stored)
    assert isinstance(loaded, RobustPath)
    assert "Softmax" in repr(loaded)
    assert_array_equal(loaded.loo_predictions(), path.loo_predictions())
    assert_allclose(loaded.loo_scores(path.z[-1]), other, atol=1e-9)


def test_progress_runs_to_its_end_and_can_cancel():
    X, y = oracle.classes_around_means(*SHAPES["dense"])
    calls = []
    softmax_path(X, y, progress=lambda *call: calls.append(call))
    assert calls[0][1] == 0
    assert calls[-1][1] == calls[-1][2]

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        softmax_path(X, y, progress=interrupt)


def test_refusals():
    X, y = oracle.classes_around_means(*SHAPES["dense"])
    with pytest.raises(ConvergenceError, match="did not converge"):
        softmax_path(X, y, 1e-3, max_iterations=1)
    with pytest.warns(AccuracyWarning, match="did not converge"):
        assert softmax_path(X, y, 1e-3, max_iterations=1, strict=False).doubtful
    with pytest.raises(ValueError, match="z must"):
        softmax_path(X, y, [1, 0])
    with pytest.raises(ValueError, match="X must be finite"):
        softmax_path(np.where(X > 2, np.nan, X), y)
    with pytest.raises(ValueError, match="class labels"):
        softmax_path(X, X[:, 0])
    with pytest.raises(ValueError, match="gap must"):
        softmax_path(X, y, gap=-1)
    with pytest.raises(ValueError, match="need a loss of one score"):
        softmax_path(X, y, 0.1).leverages()
    with pytest.raises(ValueError, match="softmax, or an object"):
        robust_path(X, y, loss="multinomial")


@pytest.mark.filterwarnings("ignore:the best z")
@pytest.mark.parametrize("loss", ["softmax", "logistic"])
@pytest.mark.parametrize("shape", [(90, 4, 3), (5000, 4, 50)])
def test_plain_fits_give_an_absent_class_no_probability(loss, shape):
    X, y = oracle.classes_around_means(*shape)
    z, seen = np.array([0.01, 0.1]), y != 1
    problem = make_problem(X, y, loss, fit_intercept=True, sample_weight=None)
    coef, intercept, steps = replace(problem, weights=seen.astype(float)).fits(z)
    scores = X @ coef + intercept[:, None]
    assert steps > 0
    assert softmax(scores, axis=2)[..., 1].max() < 1e-9
    if loss == "softmax":
        expected = softmax_path(X[seen], y[seen], z).coef(z)[..., 0]
    else:
        expected = robust_path(X[seen], y[seen] == 0, z, fit_intercept=True).coef(z)
    assert_allclose(coef[..., 0], expected, atol=1e-7)
