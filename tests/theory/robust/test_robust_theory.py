"""robust_theory against published values, plain NumPy, closed forms and ridge_theory."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from oracles.convex_theory import right_sides
from oracles.mixtures import STRUCTURES, dense_covariances, random_mixture
from rmtfast import (
    ContaminatedNoise,
    GaussianNoise,
    LinearTargets,
    Mixture,
    StudentNoise,
    losses,
    ridge_theory,
    robust_theory,
)

FIELDS = ("kappa", "score_mean", "score_std", "train_loss", "test_loss")


def symmetric(mean, variances, n):
    return Mixture([-mean, mean], [variances, variances], [n / 2, n / 2])


def assert_same(ours, theirs, rtol, fields=FIELDS):
    for name in fields:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol, rtol / 100, err_msg=name)


def assert_solves_the_equations(theory, rtol=1e-8):
    mixture, z, targets = theory.mixture, theory.z, theory.targets
    mean, std = theory.score_mean, theory.score_std
    coef_mean, coef_cov = theory.coef_mean(z), theory.coef_cov(z)
    if isinstance(targets, LinearTargets):
        offset, covariances = coef_mean - targets.coef, dense_covariances(mixture)
        mean = mean - mixture.means @ targets.coef - targets.intercept
        std = np.sqrt(offset @ covariances @ offset + np.einsum("aij,ij->a", covariances, coef_cov))
        shares = mixture.counts / mixture.counts.sum()
        assert_allclose(theory.excess_mse, shares @ (mean**2 + std**2), rtol)
        assert_allclose(theory.coef_error, offset @ offset + np.trace(coef_cov), rtol)
    expected = right_sides(
        mixture, z, theory.loss, targets, mean, std, theory.kappa, theory.intercept
    )
    for name in FIELDS:
        assert_allclose(getattr(theory, name), expected[name], rtol, rtol / 10, err_msg=name)
    assert_allclose(coef_mean, expected["coef_mean"], rtol, rtol / 10)
    assert_allclose(coef_cov, expected["coef_cov"], rtol, rtol / 1000)
    assert abs(expected["balance"] if theory.fit_intercept else theory.intercept) < rtol / 10


def test_ten_digit_values():
    """From the tables of IdePHICS/GaussMixtureProject."""
    theory = robust_theory(symmetric(np.eye(40)[0], 0.5, 120), 0.005 / 3)
    assert_allclose(theory.kappa, 13.33539391, rtol=0, atol=1e-8)
    assert_allclose(theory.score_mean, [-4.19964852, 4.19964852], rtol=0, atol=1e-8)
    assert_allclose(theory.score_std**2, 14.02089496, rtol=0, atol=1e-8)
    assert_allclose(theory.error_rate, 0.1310233747, rtol=0, atol=1e-10)
    assert_allclose(theory.delta, 2 * theory.z * theory.kappa)


@pytest.mark.parametrize(
    ("variances", "errors"),
    [
        (2.0, [0.2059, 0.1951, 0.1880, 0.1859, 0.1855]),
        (np.r_[1.0, 5.0, np.ones(126)], [0.1743, 0.1682, 0.1804, 0.1991, 0.2100]),
    ],
)
def test_figure_of_mai_liao_and_couillet(variances, errors):
    mixture = symmetric(np.r_[1.0, 1.0, np.zeros(126)], variances, 512)
    theory = robust_theory(mixture, 2.0 ** np.array([-4, -2, 0, 2, 6]) / 2)
    assert_allclose(theory.error_rate, errors, rtol=0, atol=0.002)


@pytest.mark.parametrize("loss", [name for name in losses.NAMES if name != "poisson"])
@pytest.mark.parametrize(
    ("counts", "z", "fit_intercept"), [((20, 9, 14), 0.02, False), ((3, 5, 2), 0.3, True)]
)
def test_each_loss_solves_the_equations(loss, counts, z, fit_intercept):
    targets = (-1, 1, -1) if losses.resolve(loss).is_margin else (-2, 0.5, 3)
    mixture = random_mixture("dense", 12, counts)
    assert_solves_the_equations(
        robust_theory(mixture, z, loss=loss, targets=targets, fit_intercept=fit_intercept)
    )


@pytest.mark.parametrize(
    ("loss", "noise", "fit_intercept"),
    [
        ("absolute", GaussianNoise(0.7), False),
        ("squared", ContaminatedNoise(0.2, 4, outlier_mean=3), False),
        (losses.Huber(0.8), ContaminatedNoise(0.1, 5, scale=0.5, outlier_mean=8), True),
        ("huber", StudentNoise(6, 0.8), True),
    ],
)
def test_linear_targets_solve_the_equations(loss, noise, fit_intercept, rng):
    mixture = random_mixture("shared", 12, (30,) if isinstance(noise, StudentNoise) else (20, 14))
    targets = LinearTargets(rng.standard_normal(12) / 3, noise, intercept=0.7)
    assert_solves_the_equations(
        robust_theory(mixture, 0.05, loss=loss, targets=targets, fit_intercept=fit_intercept)
    )


@pytest.mark.parametrize("df", [0.5, 1, 1.5, 2.5, 4, 50, 1e6])
def test_student_noise_at_large_n_has_hubers_variance(df):
    """n·E‖β − β*‖²/p tends to E ψ²/(E ψ′)², with ψ the clipped noise."""
    n, noise = 1e13, stats.t(df)
    targets = LinearTargets([0.0, 0.0], StudentNoise(df))
    theory = robust_theory(
        Mixture([[0, 0]], [1], [n]), 1e-14, loss=losses.Huber(2), targets=targets
    )
    inside = integrate.quad(lambda e: e**2 * noise.pdf(e), -2, 2, epsabs=1e-13)[0]
    expected = (inside + 8 * noise.sf(2)) / (1 - 2 * noise.sf(2)) ** 2
    assert_allclose(n * theory.coef_error / 2, expected, rtol=1e-9)
    assert np.isinf(theory.test_loss) == np.isinf(theory.train_loss) == (df <= 1)


@pytest.mark.parametrize("df", [2.1, 3, 10])
def test_least_squares_sees_only_the_variance_of_the_noise(df):
    """Its excess error is Var ε·p/(n − p)."""
    targets = LinearTargets(np.ones(10), StudentNoise(df, 3))
    theory = robust_theory(Mixture([[0] * 10], [2], [40]), 1e-13, loss="squared", targets=targets)
    variance = 9 * df / (df - 2)
    assert_allclose([theory.excess_mse, theory.test_loss], [variance / 3, variance * 4 / 3], 1e-9)


@pytest.mark.parametrize("structure", STRUCTURES[1:])
def test_every_structure_equals_its_dense_form(structure, rng):
    mixture, z = random_mixture(structure, 10, (12, 7, 0)), [1e-3, 0.5]
    dense = Mixture(mixture.means, dense_covariances(mixture), mixture.counts)
    linear = LinearTargets(rng.standard_normal(10), 0.5)
    for loss, targets in (("hinge", (-1, 1, 1)), ("huber", linear)):
        ours, theirs = (
            robust_theory(m, z, loss=loss, targets=targets, fit_intercept=True)
            for m in (mixture, dense)
        )
        assert_same(ours, theirs, 1e-8, (*FIELDS, "intercept", "train_score_std"))
        assert_allclose(ours.coef_mean(z), theirs.coef_mean(z), rtol=1e-7)
        assert_allclose(ours.coef_cov(z), theirs.coef_cov(z), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("p", [100, 10_000])
def test_squared_loss_is_ridge_theory_to_order_one_over_n(p, fit_intercept):
    mixture, z = random_mixture("diagonal", 20, (1, 1, 1)), [1e-3, 0.1, 10]
    copies = p // 20
    mixture = Mixture(
        np.tile(mixture.means, copies) / np.sqrt(copies),
        np.tile(mixture.covariances, copies),
        p * np.array([1.0, 0.5, 1.5]),
    )
    options = {"targets": (-1, 0.5, 2), "fit_intercept": fit_intercept}
    ours, ridge = (
        robust_theory(mixture, z, loss="squared", **options),
        ridge_theory(mixture, z, **options),
    )
    bound = {"rtol": 0, "atol": 10 / mixture.counts.sum()}
    assert_allclose(2 * ours.kappa, ridge.delta, **bound)
    assert_allclose(ours.score_mean, ridge.score_mean[..., 0], **bound)
    assert_allclose(ours.score_std**2, ridge.score_cov[..., 0, 0], **bound)
    assert_allclose(ours.test_loss, ridge.test_mse, **bound)
    assert_allclose(ours.train_loss, ridge.train_mse, **bound)
    assert_allclose(ours.error_rate, ridge.error_rate, **bound)


@pytest.mark.parametrize("declared", [True, False])
def test_a_users_own_loss_with_or_without_its_kinks(declared):
    huber = losses.Custom(
        lambda y, s: np.clip(s - y, -1, 1) * (s - y - np.clip(s - y, -1, 1) / 2),
        lambda y, s: np.clip(s - y, -1, 1),
        lambda y, s: 1.0 * (np.abs(s - y) < 1),
        breakpoints=(-1, 1) if declared else (),
    )
    mixture = random_mixture("diagonal", 10, (12, 20))
    ours, built_in = (robust_theory(mixture, 2.0, loss=loss) for loss in (huber, losses.Huber(1)))
    assert_same(ours, built_in, 1e-9)


def test_a_users_own_hinge():
    hinge = losses.Custom(
        lambda y, s: np.maximum(1 - y * s, 0),
        lambda y, s: -y * (y * s < 1),
        lambda y, s: 0.0,
        margin=True,
        breakpoints=[1],
        smooth=False,
    )
    mixture = random_mixture("isotropic", 10, (12, 20))
    assert_same(*(robust_theory(mixture, 0.1, loss=loss) for loss in (hinge, "hinge")), 1e-9)


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_training_scores_follow_their_quantiles(loss):
    theory = robust_theory(random_mixture("diagonal", 10, (30, 50)), [0.03, 1], loss=loss)
    scores = theory.train_score_quantile((np.arange(20_000) + 0.5) / 20_000)
    assert_allclose(scores.mean(axis=2), theory.train_score_mean, rtol=1e-3)
    assert_allclose(scores.std(axis=2), theory.train_score_std, rtol=1e-3)
    wrong = (scores * theory.targets[:, None] < 0).mean(axis=2) @ [3 / 8, 5 / 8]
    assert_allclose(wrong, theory.train_error_rate, atol=1e-4)


def test_best_z_of_ridge_regression_is_noise_over_signal(rng):
    """With Σ = I it is σ²p/(n‖β*‖²), here far below the default grid's eight decades."""
    coef, mixture = rng.standard_normal(20), Mixture(np.zeros((1, 20)), [1], [21])
    theory = robust_theory(mixture, loss="squared", targets=LinearTargets(coef, 1e-3))
    assert_allclose(theory.best_z, 1e-6 * 20 / (21 * coef @ coef), rtol=5e-3)
    assert theory.best_z_at_edge is None
    assert theory.z[0] < theory.best_z < theory.z[-1]


def test_best_z_says_when_the_grid_ends_too_soon():
    mixture = random_mixture("isotropic", 10, (30, 50))
    best = robust_theory(mixture).best_z
    high, low = (robust_theory(mixture, best * np.array(z)) for z in ([30, 3, 10], [0.1, 0.3]))
    assert (high.best_z, high.best_z_at_edge) == (3 * best, "lower")
    assert (low.best_z, low.best_z_at_edge) == (0.3 * best, "upper")
    assert "lower end" in repr(high)
    losses_near = robust_theory(mixture, best * np.array([0.98, 1, 1.02])).test_loss
    assert losses_near.argmin() == 1


def test_a_grid_keeps_its_order_and_equals_cold_starts():
    mixture, z = random_mixture("dense", 8, (6, 9)), [1.0, 1e-7, 30, 1.0, 1e-3, 1.0000001]
    theory = robust_theory(mixture, z, loss="squared_hinge", fit_intercept=True)
    assert theory.z.tolist() == z
    for row, value in enumerate(z):
        alone = robust_theory(mixture, value, loss="squared_hinge", fit_intercept=True)
        assert alone.kappa.shape == (2,)
        assert np.ndim(alone.z) == np.ndim(alone.error_rate) == 0
        assert_allclose(theory.score_std[row], alone.score_std, rtol=1e-9)
        assert_allclose(alone.coef_mean([1.0, 30, 1e-3]), theory.coef_mean([1.0, 30, 1e-3]), 1e-7)


def test_the_result_is_immutable_and_pickles():
    targets = LinearTargets(np.ones(6), StudentNoise(3))
    theory = robust_theory(
        random_mixture("shared", 6, (9, 9)), [0.1, 1], loss="huber", targets=targets
    )
    copy = pickle.loads(pickle.dumps(theory))
    assert repr(copy) == repr(theory)
    assert "excess_mse" in repr(theory)
    assert copy.error_rate is None
    assert_allclose(copy.coef_mean(), theory.coef_mean(theory.best_z), rtol=0)
    for array in (copy.kappa, theory.score_mean, copy.targets.coef):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
