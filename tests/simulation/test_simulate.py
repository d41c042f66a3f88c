"""What simulate measures, against refits and fresh samples, and how it is called."""

import pickle
from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge

from oracles.mixtures import random_mixture
from rmtfast import LinearTargets, Mixture, StudentNoise, robust_theory, simulate
from rmtfast._simulate import Measurements, plan_simulation

MIXTURE = random_mixture("shared", 8, (14, 9, 7))
NAMES = [field.name for field in fields(Measurements)]


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_measures_equal_those_of_scikit_learn_fits_on_fresh_samples(loss):
    z, n, trials = 0.05, 30, 3
    simulation = simulate(MIXTURE, z, trials=trials, loss=loss, seed=5, fit_intercept=True)
    fresh, truth = MIXTURE.with_counts(3000 * MIXTURE.counts).sample(99)
    train_errors, scores = [], []
    for trial in range(trials):
        X, labels = MIXTURE.core().sample(5, trial)
        if loss == "squared":
            score = Ridge(n * z).fit(X, np.eye(3)[labels]).predict
        else:
            heads = [
                LogisticRegression(C=1 / (2 * n * z), tol=1e-10).fit(X, labels == a)
                for a in range(3)
            ]

            def score(X, heads=heads):
                return np.transpose([head.decision_function(X) for head in heads])

        train_errors.append(np.mean(score(X).argmax(axis=1) != labels))
        scores.append(score(fresh))
    scores = np.array(scores)
    assert_allclose(simulation.train_error_rate, np.mean(train_errors))
    assert_allclose(
        simulation.standard_error.train_error_rate, np.std(train_errors, ddof=1) / trials**0.5
    )
    assert_allclose(simulation.error_rate, np.mean(scores.argmax(axis=2) != truth), atol=0.005)
    for a in range(3):
        own = scores[:, truth == a]
        covariance = np.mean([np.cov(trial.T) for trial in own], 0) + np.cov(own.mean(axis=1).T)
        assert_allclose(simulation.score_mean[a], own.mean(axis=(0, 1)), atol=0.03)
        assert_allclose(simulation.score_cov[a], covariance, atol=0.03 * covariance.max())
        assert_allclose(simulation.score_std[a] ** 2, simulation.score_cov[a].diagonal())


def test_standard_errors_match_the_scatter_between_seeds():
    runs = [simulate(MIXTURE, 0.3, trials=6, seed=seed, targets=(0, 1, 3)) for seed in range(60)]
    for name in ("test_mse", "score_mean", "score_std", "train_score_std"):
        scatter = np.std([getattr(run, name) for run in runs], axis=0, ddof=1)
        claimed = np.mean([getattr(run.standard_error, name) ** 2 for run in runs], axis=0) ** 0.5
        assert_allclose(claimed, scatter, rtol=0.35, err_msg=name)


def test_any_split_of_a_pickled_plan_gives_the_same_result():
    targets = LinearTargets(np.ones(8), StudentNoise(3))
    options = {"trials": 5, "loss": "huber", "seed": 3, "targets": targets}
    plan = pickle.loads(pickle.dumps(plan_simulation(MIXTURE, [1, 0.1], **options)))
    split = pickle.loads(pickle.dumps(plan.summarise(plan.run([4, 1]) | plan.run([3, 0, 2]))))
    whole = simulate(MIXTURE, [1, 0.1], **options)
    for name in NAMES:
        assert_array_equal(getattr(split, name), getattr(whole, name))
        assert_array_equal(getattr(split.standard_error, name), getattr(whole.standard_error, name))
    assert "excess_mse" in repr(split)
    assert not split.kappa.flags.writeable
    other = simulate(MIXTURE, [1, 0.1], **{**options, "seed": 4})
    assert (other.excess_mse != whole.excess_mse).all()


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_grid_keeps_its_order_and_a_scalar_has_no_axis(loss):
    grid = simulate(MIXTURE, [1, 0.01, 1, 5], trials=2, loss=loss)
    alone = simulate(MIXTURE, 0.01, trials=2, loss=loss)
    assert alone.score_cov.shape == (3, 3, 3)
    assert np.ndim(alone.z) == np.ndim(alone.standard_error.error_rate) == 0
    assert_allclose(grid.score_mean[1], alone.score_mean, rtol=1e-6)
    assert_array_equal(grid.test_loss[0], grid.test_loss[2])


def test_one_against_the_rest_is_each_class_in_turn():
    together = simulate(MIXTURE, 0.1, trials=2, loss="logistic")
    second = simulate(MIXTURE, 0.1, trials=2, loss="logistic", targets=(-1, 1, -1))
    assert_allclose(together.score_mean[:, 1], second.score_mean, rtol=1e-6)
    assert_allclose(together.kappa[:, 1], second.kappa, rtol=1e-6)
    assert_allclose(second.delta, 2 * 0.1 * second.kappa)


def test_no_z_means_the_grid_of_the_theory():
    options = {"loss": "logistic", "targets": (-1, 1, 1)}
    assert_array_equal(
        simulate(MIXTURE, trials=2, **options).z, robust_theory(MIXTURE, **options).z
    )


def test_a_class_with_no_samples_has_only_test_quantities():
    simulation = simulate(MIXTURE.with_counts([14, 9, 0]), 0.1, trials=2)
    assert np.isnan(simulation.delta).tolist() == [False, False, True]
    assert np.isfinite(simulation.score_cov).all()


def test_cauchy_noise_has_an_infinite_test_loss_and_a_finite_excess():
    targets = LinearTargets(np.ones(8), StudentNoise(1))
    simulation = simulate(MIXTURE, 0.1, trials=2, loss="huber", targets=targets)
    assert simulation.test_loss == simulation.standard_error.test_loss == np.inf
    assert np.isfinite(simulation.standard_error.excess_mse)


def test_progress_counts_the_trials():
    seen = []
    simulate(MIXTURE, [1, 2], trials=3, progress=lambda *step: seen.append(step))
    assert seen == [("simulating", done, 3) for done in range(4)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"loss": "hinge"}, "hinge loss is not: simulate squared_hinge"),
        ({"loss": "absolute"}, "absolute loss is not: simulate huber"),
        ({"trials": 1}, "trials must be an integer of at least 2"),
        ({"seed": -1}, "seed must"),
        ({"z": [1, 0]}, "z must be finite and above zero, but holds 0"),
        ({"targets": (1, 2)}, "each of the 3 classes"),
        ({"targets": (1, 2, np.nan)}, "targets must be finite"),
        ({"targets": (0, 1, 1), "loss": "logistic"}, r"-1 or \+1"),
        ({"mixture": Mixture([[1.0]], [1], [5]), "loss": "huber"}, "no default targets"),
        ({"mixture": MIXTURE.with_counts([0.1, 0.1, 0.1])}, "counts"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        simulate(**{"mixture": MIXTURE, "z": 1.0, "trials": 2, **arguments})
