"""The held-out scores of the softmax, and of a large one against the rest."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize, scale

from oracles import softmax as oracle
from rmtfast import AccuracyWarning, robust_path
from rmtfast._sample.robust_problem import make_problem


def softmax_path(X, y, z=None, **options):
    return robust_path(X, y, z, loss="softmax", **options)


@pytest.mark.parametrize("shape", [(80, 6, 4), (24, 40, 3)])
@pytest.mark.parametrize("intercept", [False, True])
def test_dense_alo_is_the_textbooks(shape, intercept):
    X, y = oracle.classes_around_means(*shape, spread=0.5)
    y[: len(y) // 4] = 0  # Equal classes would have their own scores stretched.
    weights, z = np.random.default_rng(1).uniform(0.5, 2, len(y)), [0.03, 0.3, 3]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the best z")
        path = softmax_path(X, y, z, fit_intercept=intercept, sample_weight=weights)
    shares = weights / weights.sum()
    for j, value in enumerate(z):
        expected = oracle.alo_scores(X, y, value, shares, intercept)
        assert_allclose(path.loo_scores(value), expected, atol=1e-5)
        assert path.loo_loss[j] == pytest.approx(shares @ oracle.losses(expected, y), rel=1e-6)
        assert path.loo_error_rate[j] == pytest.approx(shares @ (path.loo_predictions(value) != y))
        if not intercept:  # No decision then differs from its scores.
            assert_array_equal(path.loo_predictions(value), expected.argmax(axis=1))


def test_the_published_loss_on_digits():
    X, y = load_digits(return_X_y=True)
    path = softmax_path(scale(X), y, 1 / (2 * len(y) * 1.0605577384508411))
    assert path.loo_loss == pytest.approx(0.0993466, abs=5e-7)


@pytest.mark.parametrize("shape", [(200, 10), (40, 90)])
def test_two_classes_are_the_logistic_path_at_half_z(shape):
    X, y = oracle.classes_around_means(*shape, 2, spread=0.4)
    path = softmax_path(X, y)
    logistic = robust_path(X, y, path.z / 2, fit_intercept=True)
    assert_allclose(path.loo_loss, logistic.loo_loss, rtol=1e-6)
    assert path.best_z == pytest.approx(2 * logistic.best_z, rel=1e-2)
    z = path.best_z
    assert_allclose(path.coef() @ [-1, 1], logistic.coef(z / 2), atol=1e-8)
    assert_allclose(path.loo_probabilities(), logistic.loo_probabilities(z / 2), atol=1e-6)


def test_blocks_agree_with_real_folds():
    X, y = oracle.classes_around_means(1500, 120, 25, spread=0.8)
    path = softmax_path(X.astype(np.float32), y)
    folds = np.random.default_rng(0).permutation(len(y)) % 20
    refitted = softmax_path(X.astype(np.float32), y, path.best_z, groups=folds)
    assert path.best_loss == pytest.approx(refitted.best_loss, rel=0.05)
    assert path.best_error_rate == pytest.approx(refitted.best_error_rate, abs=0.015)
    assert abs(np.log10(path.best_z / path.z[path.loo_loss.argmin()])) < 0.5
    assert path.best_loss == pytest.approx(oracle.losses(path.loo_scores(), y).mean())
    assert path.loo_loss[0] == pytest.approx(
        oracle.losses(path.loo_scores(path.z[0]), y).mean(), rel=0.01
    )
    assert_allclose(path.loo_probabilities().sum(axis=1), 1)


@pytest.mark.parametrize("shape", [(800, 120, 10), (900, 450, 3)])
def test_blocks_follow_dense_alo_at_the_best_z(shape):
    X, y = oracle.classes_around_means(*shape, spread=0.8)
    path = softmax_path(X, y)
    B = np.vstack([path.coef(), path.intercept()])
    dense = oracle.alo_scores(X, y, path.best_z, np.full(len(y), 1 / len(y)), B=B)
    assert not path.refitted
    assert path.best_loss == pytest.approx(oracle.losses(dense, y).mean(), rel=0.025)


def test_blocks_by_rows_give_the_shifts_of_whole_blocks():
    """Away from `best_z`, where no factor scales them."""
    (n, k), z = (400, 20), 0.01
    X, y = oracle.classes_around_means(n, 260, k)
    with pytest.warns(AccuracyWarning, match="the best z"):
        path = softmax_path(X, y, [10, 100])
    A, scores = np.c_[X, np.ones(n)], path.train_scores(z)
    g = softmax(scores, axis=1) - np.eye(k)[y]
    for c, w in enumerate((abs(g) * (1 - abs(g))).T):
        block = (A.T * w) @ A + 2 * n * z * np.diag(np.r_[np.ones(260), 0])
        q = np.einsum("ij,ji->i", A, np.linalg.solve(block, A.T))
        shifts = (path.loo_scores(z) - scores)[y == c, c]
        assert_allclose(shifts, (q / (1 - w * q) * g[:, c])[y == c], rtol=0.02)


def test_wide_rows_far_from_the_origin_claim_what_folds_and_new_rows_give():
    rng = np.random.default_rng(2)
    means, y = 4 * rng.standard_normal((10, 1000)) / np.sqrt(1000), rng.integers(10, size=2400)
    X = means[y] + rng.standard_normal((2400, 1000)) + 1
    X = X.astype(np.float32)
    path = softmax_path(X[:400], y[:400])
    folds = softmax_path(X[:400], y[:400], path.best_z, groups=np.arange(400))
    assert path.best_loss == pytest.approx(folds.best_loss, rel=0.05)
    wrong = path.predict(X[400:]).argmax(axis=1) != y[400:]
    assert path.best_error_rate == pytest.approx(wrong.mean(), abs=0.04)


@pytest.mark.parametrize("count", [4, 8])
def test_a_few_rows_of_each_class_claim_the_error_of_new_rows(banking77, count):
    X, y, X_new, y_new = (banking77[name] for name in ("X_train", "y_train", "X_test", "y_test"))
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.choice(np.flatnonzero(y == c), count, False) for c in np.unique(y)])
    path = softmax_path(X[rows].astype(np.float32), y[rows])
    wrong = path.classes[path.predict(X_new).argmax(axis=1)] != y_new
    assert path.best_error_rate == pytest.approx(wrong.mean(), abs=0.04)


@pytest.mark.parametrize(
    ("groups", "gap"), [(np.arange(60) // 10, 0), (None, 2), (np.arange(60) // 10, 3)]
)
def test_groups_and_gaps_are_refits(groups, gap):
    X, y = oracle.classes_around_means(60, 4, 3, spread=0.5)
    path, rows = softmax_path(X, y, 0.02, groups=groups, gap=gap), np.arange(60)
    for scored in ([0], [31]) if groups is None else (rows[:10], rows[30:40]):
        far = abs(rows[:, None] - scored).min(axis=1) > gap
        B = oracle.fit(X, y, 0.02, far / 60)
        assert_allclose(path.loo_scores()[scored], X[scored] @ B[:-1] + B[-1], atol=1e-4)


def test_blocks_find_nothing_in_shuffled_labels():
    X, y = oracle.classes_around_means(400, 60, 25)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the best z")
        path = softmax_path(X, np.random.default_rng(0).permutation(y))
    assert path.best_loss == pytest.approx(np.log(25), rel=0.03)


def test_groups_stop_copies_from_leaking():
    X, y = oracle.classes_around_means(200, 20, 3, spread=0.25)
    alone, copies = softmax_path(X, y), np.repeat(np.arange(200), 4)
    assert softmax_path(X[copies], y[copies]).best_z < alone.best_z / 2
    grouped = softmax_path(X[copies], y[copies], groups=copies)
    assert grouped.best_z == pytest.approx(alone.best_z, rel=0.4)
    assert grouped.best_loss == pytest.approx(alone.best_loss, rel=0.03)


@pytest.mark.parametrize("shape", [(120, 6, 4), (600, 70, 20)])
def test_a_class_of_one_row_is_left_out_of_the_loss(shape):
    X, y = oracle.classes_around_means(*shape, spread=0.6)
    y[0] = y.max() + 1
    with pytest.warns(AccuracyWarning, match="1 of .* rows cannot be scored"):
        path = softmax_path(X, y)
    assert np.isfinite(path.loo_scores()).all()
    assert path.best_loss == pytest.approx(oracle.losses(path.loo_scores(), y)[1:].mean())
    assert path.best_z == pytest.approx(softmax_path(X[1:], y[1:]).best_z, rel=0.3)


def test_a_class_within_one_group_is_left_out_of_the_loss():
    X, y = oracle.classes_around_means(120, 6, 4, spread=0.6)
    y[:3] = 4
    with pytest.warns(AccuracyWarning, match="3 of 120 rows"):
        path = softmax_path(X, y, groups=np.arange(120) // 12)
    assert path.loo_probabilities()[:12, 4].max() < 1e-9
    assert path.best_loss == pytest.approx(oracle.losses(path.loo_scores(), y)[3:].mean())


def test_one_row_for_every_class_still_gives_a_confident_head():
    X, y = oracle.classes_around_means(500, 200, 10, spread=3)
    with pytest.warns(AccuracyWarning, match="z is a guess"):
        path = softmax_path(X[:10], y[:10])
    assert oracle.losses(path.predict(X[10:]), y[10:]).mean() < np.log(10) / 2


@pytest.mark.parametrize("shape", [(90, 3, 3), (600, 70, 20)])
def test_separable_classes_converge_until_no_loss_is_left(shape):
    X, y = oracle.classes_around_means(*shape, spread=20)
    path = softmax_path(X, y)
    assert path.report.converged
    assert path.best_loss < 1e-4
    assert path.best_error_rate == 0


def test_a_large_one_against_the_rest_is_each_class_by_itself():
    X, y = oracle.classes_around_means(2500, 6, 100)
    problem = make_problem(X, y, "logistic", fit_intercept=True, sample_weight=None)
    path = robust_path(X, y, 1e-4, fit_intercept=True)
    for label in 0, 57:
        alone = robust_path(X, y == label, 1e-4, fit_intercept=True)
        assert_allclose(path.coef()[:, label], alone.coef(), atol=1e-7)
        assert_allclose(path.loo_scores()[:, label], alone.loo_scores(), atol=1e-4)
        assert_allclose(path.leverages()[:, label], alone.leverages(), atol=1e-6)
    (coef,), (intercept,), _ = problem.fits(np.array([1e-4]))
    assert_allclose(X @ coef + intercept, path.train_scores(), atol=1e-6)


def test_blocks_agree_with_real_folds_on_rare_words():
    """A held-out row loses words that no other has, so its loss is steep in the shift's length."""
    rng = np.random.default_rng(1)
    y = np.arange(500) % 10
    rates = 1.2 / np.arange(1, 2001) * rng.gamma(0.5, 2, (10, 2000)) ** 0.7
    X = normalize((rng.poisson(rates[y]) > 0) * np.log(np.arange(2, 2002)))
    path = softmax_path(X, y)
    refitted = softmax_path(X, y, path.best_z, groups=np.arange(500) // 10)
    assert path.best_loss == pytest.approx(refitted.best_loss, rel=0.015)
