"""robust_theory at the edges of its range, and its refusals."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles.mixtures import random_mixture
from rmtfast import (
    AccuracyWarning,
    ContaminatedNoise,
    ConvergenceError,
    GaussianNoise,
    LinearTargets,
    Mixture,
    StudentNoise,
    losses,
    robust_theory,
)

SWEEP = Path(__file__).parents[3] / "benchmarks" / "validation" / "robust_theory_sweep.py"
MIXTURE = random_mixture("dense", 6, (10, 14))
COEF = np.ones(6)


def test_a_slice_of_the_sweep_converges_from_cold():
    # In the listed problems some classes collapse onto a kink of the loss.
    seeds = [*range(200), 444, 468, 521, 531, 962, 2064, 2092, 2267]
    failed, reports, _ = runpy.run_path(str(SWEEP))["sweep"](seeds)
    assert failed == []
    assert max(report.residual for report in reports) <= 1e-6


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_scaling_the_data_and_z_changes_nothing(scale, loss):
    scaled = Mixture(scale * MIXTURE.means, scale**2 * MIXTURE.covariances, MIXTURE.counts)
    ours = robust_theory(scaled, 0.01 * scale**2, loss=loss, fit_intercept=True)
    plain = robust_theory(MIXTURE, 0.01, loss=loss, fit_intercept=True)
    assert_allclose(ours.score_std, plain.score_std, rtol=1e-9)
    assert_allclose(ours.coef_mean() * scale, plain.coef_mean(), rtol=1e-8)
    assert_allclose(ours.coef_cov() * scale**2, plain.coef_cov(), rtol=1e-8)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_scaling_the_targets_scales_the_scores(scale):
    def predict(s):
        targets = LinearTargets(s * COEF, StudentNoise(3, s), s)
        return robust_theory(MIXTURE, 0.01, loss=losses.Huber(s), targets=targets)

    assert_allclose(predict(scale).excess_mse / scale**2, predict(1).excess_mse, rtol=1e-9)


def test_an_intercept_absorbs_a_shift_of_the_data_and_of_the_targets():
    shifted = Mixture(MIXTURE.means + 1e5, MIXTURE.covariances, MIXTURE.counts)
    ours = robust_theory(
        shifted, 0.01, loss="huber", targets=(1e5 - 1, 1e5 + 1), fit_intercept=True
    )
    plain = robust_theory(MIXTURE, 0.01, loss="huber", fit_intercept=True)
    assert_allclose(ours.score_std, plain.score_std, rtol=1e-8)
    assert_allclose(ours.score_mean - 1e5, plain.score_mean, rtol=1e-8)


def test_p_equal_to_n_at_tiny_z_gives_the_marchenko_pastur_root():
    z = 1e-12
    theory = robust_theory(Mixture(np.zeros((2, 50)), [1, 1], [25, 25]), z, loss="squared")
    assert_allclose(2 * theory.kappa, (np.sqrt(1 + 4 / z) - 1) / 2, rtol=1e-8)


def test_how_far_outliers_lie_stops_mattering_to_huber():
    def excess(distance):
        targets = LinearTargets(COEF, ContaminatedNoise(0.1, 0, outlier_mean=distance))
        return robust_theory(MIXTURE, 0.1, loss="huber", targets=targets, fit_intercept=True)

    assert_allclose(excess(1e12).excess_mse, excess(1e3).excess_mse, rtol=1e-9)


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_class_with_no_covariance_is_the_limit_of_a_small_one(loss):
    flat, small = (
        robust_theory(Mixture(MIXTURE.means, [variance, 1], [10, 14]), 0.05, loss=loss)
        for variance in (0, 1e-7)
    )
    assert flat.score_std[0] == flat.kappa[0] == 0
    assert_allclose(flat.score_mean, small.score_mean, atol=2e-3)


def test_a_class_with_no_samples_is_scored_and_changes_nothing():
    three = random_mixture("diagonal", 6, (10, 14, 0))
    two = Mixture(three.means[:2], three.covariances[:2], three.counts[:2])
    ours, plain = robust_theory(three, 0.1, targets=(-1, 1, 1)), robust_theory(two, 0.1)
    assert_allclose(ours.error_rate, plain.error_rate, rtol=1e-9)
    assert_allclose(ours.score_mean, three.means @ plain.coef_mean(), rtol=1e-9)


def test_one_class_with_a_margin_loss_is_the_symmetric_problem():
    mean = MIXTURE.means[0]
    one = robust_theory(Mixture([mean], [1], [20]), 0.1, targets=[1])
    two = robust_theory(Mixture([-mean, mean], [1, 1], [10, 10]), 0.1)
    assert_allclose(one.error_rate, two.error_rate, rtol=1e-9)


def test_an_svm_gives_up_on_a_small_class_that_it_cannot_tell_apart():
    mixture = Mixture(MIXTURE.means / 100, [1, 1], [900, 100])
    theory = robust_theory(mixture, [1e-3, 1], loss="hinge", fit_intercept=True)
    assert_allclose(theory.score_mean, -1, rtol=1e-9)
    assert_allclose(theory.score_std, 0, atol=1e-9)
    assert_allclose(theory.error_rate, 0.1)


def test_a_flat_intercept_warns():
    with pytest.warns(AccuracyWarning, match="flat in the intercept"):
        robust_theory(MIXTURE.with_counts([10, 10]), 100, loss="hinge", fit_intercept=True)


def test_moments_from_few_samples_are_refused():
    with pytest.raises(ValueError, match="estimated from 24 samples"):
        robust_theory(Mixture.from_samples(*MIXTURE.sample()), 0.01)


def test_derivatives_that_disagree_do_not_pass_silently():
    wrong = losses.Custom(lambda y, s: (s - y) ** 2, lambda y, s: 2 * (s - y), lambda y, s: 2.1)
    with pytest.raises(ValueError, match="must agree with its derivatives"):
        robust_theory(MIXTURE, 50, loss=wrong)


def test_too_few_iterations_raise_unless_told_not_to():
    with pytest.raises(ConvergenceError, match="did not converge at z = 1e-06"):
        robust_theory(MIXTURE, 1e-6, max_iterations=2)
    with pytest.warns(AccuracyWarning, match="did not converge"):
        assert not robust_theory(MIXTURE, 1e-6, max_iterations=2, strict=False).report.converged


@pytest.mark.parametrize("query", ["coef_mean", "coef_cov"])
def test_queries_off_the_grid_keep_the_options(query):
    with pytest.warns(AccuracyWarning, match="did not converge"):
        lenient = robust_theory(MIXTURE, 1e-6, max_iterations=2, strict=False)
    with pytest.warns(AccuracyWarning, match="did not converge at z = 2e-06"):
        getattr(lenient, query)(2e-6)


def test_progress_counts_the_grid_and_can_cancel():
    seen = []
    robust_theory(MIXTURE, [1, 2, 3], progress=lambda *step: seen.append(step[1:]))
    assert seen[-1] == (3, 3)
    with pytest.raises(ZeroDivisionError):
        robust_theory(MIXTURE, [1, 2, 3], progress=lambda *step: 1 / 0)


POISSON = losses.Custom(
    lambda y, s: np.exp(s) - y * s, lambda y, s: np.exp(s) - y, lambda y, s: np.exp(s)
)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"z": 0}, "z must"),
        ({"z": [1, np.nan]}, "z must"),
        ({"z": []}, "z must hold"),
        ({"mixture": np.eye(2)}, "mixture must be a Mixture"),
        ({"mixture": Mixture(np.eye(2), [0, 0], [1, 1])}, "covariance that is not zero"),
        ({"loss": "probit"}, "loss must be one of"),
        ({"targets": (0, 1)}, r"-1 or \+1 for the logistic loss, but targets\[0\] is 0"),
        ({"targets": (1, -1, 1)}, "each of the 2 classes, but has 3"),
        ({"targets": (1, np.inf), "loss": "huber"}, "targets must be finite"),
        ({"targets": (1, 1), "fit_intercept": True}, "targets must not be 1 for every class"),
        ({"targets": LinearTargets(COEF, 1)}, "need a regression loss"),
        ({"targets": LinearTargets(COEF, 1), "loss": POISSON}, "function of score - y"),
        ({"targets": LinearTargets([1], 1), "loss": "huber"}, "each of the 6 dimensions"),
        ({"targets": LinearTargets(COEF, StudentNoise(2)), "loss": "squared"}, "at least 2.1"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        robust_theory(**{"mixture": MIXTURE, "z": 1.0, **arguments})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GaussianNoise(0), "scale must"),
        (lambda: StudentNoise(np.nan), "df must"),
        (lambda: ContaminatedNoise(1, 2), "fraction must"),
        (lambda: ContaminatedNoise(0.1, -2), "outlier_scale must"),
        (lambda: ContaminatedNoise(0.1, 2, outlier_mean=np.inf), "outlier_mean must"),
        (lambda: LinearTargets([1, np.nan], 1), "coef must be finite"),
        (lambda: LinearTargets([1], "student"), "noise must"),
        (lambda: LinearTargets([1], 1, np.inf), "intercept must"),
    ],
)
def test_bad_targets_are_refused_when_made(make, message):
    with pytest.raises(ValueError, match=message):
        make()
