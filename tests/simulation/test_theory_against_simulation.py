"""Each loss agrees with simulation within four standard errors plus O(1/n)."""

import numpy as np
import pytest

from oracles.convex_theory import fit_kinked
from oracles.mixtures import dense_covariances, random_mixture
from rmtfast import (
    ContaminatedNoise,
    GaussianNoise,
    LinearTargets,
    StudentNoise,
    losses,
    ridge_theory,
    robust_theory,
    simulate,
)

MIXTURE = random_mixture("dense", 80, (120, 50, 70))
N = MIXTURE.counts.sum()
SHARED = (
    "kappa",
    "intercept",
    "score_mean",
    "score_std",
    "train_score_mean",
    "train_score_std",
    "train_loss",
    "test_loss",
)


def assert_near(predicted, measured, error, name):
    allowed = 4 * error + 5 / N * np.abs(predicted).max()
    assert (np.abs(predicted - measured) <= allowed).all(), (name, predicted, measured, error)


def assert_agree(theory, simulation, names):
    for name in names:
        results = theory, simulation, simulation.standard_error
        predicted, measured, error = (getattr(result, name) for result in results)
        assert predicted.shape == measured.shape == error.shape
        if name == "kappa" and theory.fit_intercept:
            # A sample's leverage has a term 1/(nθ) from the intercept, large where θ is small.
            predicted = predicted + 1 / (theory._slope_moments[:, 1] @ MIXTURE.counts)[:, None]
        for row in zip(predicted, measured, error, strict=True):
            assert_near(*row, name)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ridge(fit_intercept):
    z = [0.01, 1]
    assert_agree(
        ridge_theory(MIXTURE, z, fit_intercept=fit_intercept),
        simulate(MIXTURE, z, trials=40, fit_intercept=fit_intercept),
        ("delta", "score_mean", "score_cov", "train_mse", "test_mse", "error_rate", "confusion"),
    )


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("loss", ["logistic", "exponential", "squared_hinge", losses.Huber(0.8)])
def test_class_targets(loss, fit_intercept):
    z, options = [0.05, 1], {"loss": loss, "targets": (-1, 1, 1), "fit_intercept": fit_intercept}
    assert_agree(
        robust_theory(MIXTURE, z, **options),
        simulate(MIXTURE, z, trials=60, **options),
        (*SHARED, "error_rate", "train_error_rate"),
    )


@pytest.mark.parametrize(
    ("loss", "noise", "fit_intercept"),
    [
        ("squared", GaussianNoise(0.5), False),
        ("huber", StudentNoise(2.5, 0.7), False),
        (losses.Huber(0.7), ContaminatedNoise(0.15, 3, scale=0.5, outlier_mean=6), True),
    ],
)
def test_linear_targets(loss, noise, fit_intercept, rng):
    targets = LinearTargets(rng.standard_normal(80) / 6, noise, intercept=0.4)
    z, options = [0.01, 0.3], {"loss": loss, "targets": targets, "fit_intercept": fit_intercept}
    theory = robust_theory(MIXTURE, z, **options)
    simulation = simulate(MIXTURE, z, trials=60, **options)
    assert_agree(theory, simulation, (*SHARED, "excess_mse", "coef_error"))
    np.testing.assert_allclose(simulation.delta / simulation.kappa, theory.delta / theory.kappa)


@pytest.mark.parametrize("loss", ["hinge", "absolute"])
def test_kinked_losses_against_a_dual_solver(loss):
    z, trials, targets = 0.1, 30, np.array([-1.0, 1.0, 1.0])
    theory = robust_theory(MIXTURE, z, loss=loss, targets=targets)
    covariances, measured = dense_covariances(MIXTURE), []
    for seed in range(trials):
        X, labels = MIXTURE.sample(seed)
        coef = fit_kinked(X, targets[labels], z, loss)
        measured.append(
            {
                "score_mean": MIXTURE.means @ coef,
                "score_std": np.sqrt(coef @ covariances @ coef),
                "train_loss": theory.loss.value(targets[labels], X @ coef).mean(),
                "train_error_rate": (targets[labels] * (X @ coef) < 0).mean(),
                "coef": coef,
            }
        )
    series = {name: np.array([trial[name] for trial in measured]) for name in measured[0]}
    coefs = series.pop("coef")
    for name, values in series.items():
        error = values.std(axis=0, ddof=1) / np.sqrt(trials)
        assert_near(getattr(theory, name), values.mean(axis=0), error, name)
    scatter = ((coefs - theory.coef_mean(z)) ** 2).sum(axis=1)
    assert_near(np.trace(theory.coef_cov(z)), scatter.mean(), scatter.std() / trials**0.5, "coef")
