"""The δ solver and the ridge theory. Our times include building the mixture, except at p = 50."""

import numpy as np
import pytest

from baselines.plain_iteration import iterate, ridge_test_mse, second_moments
from harness import Baseline, agree
from rmtfast import Mixture, deterministic_equivalent, ridge_theory

GRID = np.logspace(-4, 4, 50)


def dense_moments(k, p, n):
    """Unequal classes whose covariances do not commute, with spectra that decay as images' do."""
    rng = np.random.default_rng(0)
    spread = np.arange(1, p + 1) ** -0.6
    spread *= np.sqrt(p) / np.linalg.norm(spread)
    roots = spread[:, None] * rng.standard_normal((k, p, 2 * p)) * rng.uniform(0.5, 1.5, (k, p, 1))
    means = 2 * spread * rng.standard_normal((k, p)) / np.sqrt(p)
    shares = rng.uniform(1, 2, k)
    return means, roots @ roots.transpose(0, 2, 1) / (2 * p), n * shares / shares.sum()


def predicted_mse(moments, z):
    return ridge_theory(Mixture(*moments), z).test_mse


def dense_flops(moments, z):
    """An upper bound: each factorisation counts as if Ψ had been formed with it."""
    k, p = moments[0].shape
    return ridge_theory(Mixture(*moments), z).report.iterations * (2 + 2 * k) / 3 * p**3


@pytest.mark.parametrize(("k", "target"), [(2, 12), (10, 3)], ids=["k=2", "k=10"])
def test_ridge_theory_dense(side_by_side, sized, k, target):
    p, n = sized(tiny=(16, 40), standard=(784, 2048))
    moments = dense_moments(k, p, n)
    plain = Baseline(lambda: ridge_test_mse(*moments, GRID), target=target, slow=True)
    side_by_side(
        lambda: predicted_mse(moments, GRID),
        {"plain iteration": plain},
        check=agree(rtol=1e-8),
        n=n,
        p=p,
        flops=dense_flops(moments, GRID),
        series=f"ridge_theory_dense_k{k}",
    )


def test_ridge_theory_long_grid(side_by_side, sized):
    p, n = sized(tiny=(16, 40), standard=(784, 2048))
    moments, z = dense_moments(2, p, n), np.logspace(-4, 4, 49 * 21 + 1)
    side_by_side(
        lambda: predicted_mse(moments, z),
        {"twice 50 z": Baseline(lambda: predicted_mse(moments, GRID), target=1, scale=2)},
        check=lambda ours, theirs: agree(rtol=1e-8)(ours[::21], theirs),
        n=n,
        p=p,
        flops=dense_flops(moments, z),
    )


def test_ridge_theory_diagonal(side_by_side, sized):
    """Ten copies of each coordinate and ten times the samples hardly change the answer."""
    p = sized(tiny=5000, standard=10**6)
    rng = np.random.default_rng(0)
    means = rng.standard_normal((2, p // 10)) / np.sqrt(p // 10)
    small = means, rng.uniform(0.1, 2, means.shape), np.array([0.1, 0.15]) * p
    large = np.tile(means, 10) / np.sqrt(10), np.tile(small[1], 10), 10 * small[2]
    side_by_side(
        lambda: predicted_mse(large, GRID),
        {"itself at p/10": Baseline(lambda: predicted_mse(small, GRID), target=0.8, scale=10)},
        check=agree(rtol=1e-2),
        n=large[2].sum(),
        p=p,
        flops=ridge_theory(Mixture(*large), GRID).report.iterations * 90 * p,
    )


def test_deterministic_equivalent_small(side_by_side):
    """Neither side is charged for preparing the moments."""
    p, n, z = 50, 100, 1e-2
    means, covariances, counts = dense_moments(2, p, n)
    mixture, C = Mixture(means, covariances, counts), second_moments(means, covariances)
    side_by_side(
        lambda: deterministic_equivalent(mixture, z).delta,
        {"plain iteration": Baseline(lambda: iterate(C, counts, z, np.zeros(2))[0], target=10)},
        check=agree(rtol=1e-8),
        n=n,
        p=p,
        flops=deterministic_equivalent(mixture, z).report.iterations * p**3,
    )
