import numpy as np
import pytest
from scipy import integrate, stats

from oracles.mixtures import random_mixture
from rmtfast import ridge_theory
from rmtfast._core import gaussian_confusion


@pytest.mark.parametrize("distance", [0.0, 1.0, 12.0])
def test_two_classes_have_a_closed_form(distance, rng):
    root = rng.standard_normal((2, 2))
    V = root @ root.T
    spread = np.sqrt(V[0, 0] + V[1, 1] - 2 * V[0, 1])
    row = gaussian_confusion([[0.2 + distance * spread, 0.2]], V, np.eye(2))[0]
    np.testing.assert_allclose(row, stats.norm.cdf([distance, -distance]), rtol=1e-12)


def test_one_output_is_exact_for_any_number_of_classes():
    row = gaussian_confusion([[0.7]], [[0.81]], [[3.0], [0.0], [1.0], [1.0]])[0]
    low, middle, high = np.diff(stats.norm.cdf([-np.inf, 0.5, 2, np.inf], 0.7, 0.9))
    np.testing.assert_allclose(row, [high, low, middle, 0], rtol=1e-12)


@pytest.mark.parametrize(("k", "tolerance"), [(3, 2e-5), (4, 3e-4), (10, 2e-3)])
def test_independent_scores_against_quadrature(k, tolerance, rng):
    means, spreads = rng.normal(0, 0.7, k), rng.uniform(0.5, 1.5, k)
    s = np.linspace(-12, 12, 2001)[:, None]
    below = stats.norm.cdf(s, means, spreads)
    densities = stats.norm.pdf(s, means, spreads) * below.prod(1, keepdims=True) / below
    row = gaussian_confusion([means], np.diag(spreads**2), np.eye(k))[0]
    np.testing.assert_allclose(row, integrate.trapezoid(densities, s, axis=0), atol=tolerance)
    assert row.sum() == pytest.approx(1, abs=1e-12)


def test_rare_mistakes_keep_their_digits():
    row = gaussian_confusion([[9.0, 0, 0]], np.eye(3), np.eye(3))[0]
    np.testing.assert_allclose(row[1:], stats.norm.sf(9 / np.sqrt(2)), rtol=0.01)


@pytest.mark.parametrize("rank", [0, 1, 2, 3])
def test_singular_covariances_against_sampling(rank, rng):
    targets, mean = rng.standard_normal((5, 6)), 0.3 * rng.standard_normal(6)
    root = rng.standard_normal((6, rank))
    scores = mean + rng.standard_normal((200_000, rank)) @ root.T
    nearest = np.argmax(scores @ targets.T - np.sum(targets**2, axis=1) / 2, axis=1)
    row = gaussian_confusion([mean], root @ root.T, targets)[0]
    np.testing.assert_allclose(row, np.bincount(nearest, minlength=5) / len(scores), atol=4e-3)


def test_the_seed_fixes_the_answer():
    rows = [
        gaussian_confusion([[1.0, 0, 0.5, 0]], np.eye(4), np.eye(4), seed) for seed in (1, 1, 2)
    ]
    np.testing.assert_array_equal(rows[0], rows[1])
    assert 0 < np.abs(rows[0] - rows[2]).max() < 1e-3


@pytest.mark.parametrize("targets", [[0, 1, 0, 2], [[1, 0], [0, 1], [1, 0], [0, 0]]])
def test_classes_that_share_a_target_are_not_mistaken_for_each_other(rng, targets):
    theory = ridge_theory(random_mixture("dense", 20, [50] * 4), 0.3, targets=targets)
    Y, laws = theory.targets, zip(theory.score_mean, theory.score_cov, strict=True)
    scores = np.array([rng.multivariate_normal(*law, 20_000) for law in laws])
    chosen = Y[((scores[:, :, None] - Y) ** 2).sum(axis=3).argmin(axis=2)]
    assert theory.error_rate == pytest.approx((chosen != Y[:, None]).any(axis=2).mean(), abs=0.006)
