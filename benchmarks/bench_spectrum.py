"""The density of a spectrum. Our time includes the search for its support."""

import numpy as np
import pytest

from baselines.spectrum import dense_density, diagonal_density
from harness import Baseline, agree, optional_peer
from rmtfast import Mixture, spectrum


def one_class(variances, n):
    return Mixture(np.zeros((1, len(variances))), [variances], [n])


def grid(mixture, points):
    """Evenly spaced over the support, with a margin."""
    support = spectrum(mixture).support
    return np.linspace(0.9 * support.min(), 1.05 * support.max(), points)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:freealg")
def test_density_three_eigenvalues(side_by_side, sized):
    peer = optional_peer("freealg.distributions")
    p, points = sized(tiny=(12, 40), standard=(768, 2000))
    values, n = [1.0, 3.0, 10.0], 4 * p
    variances = np.repeat(values, p // 3)
    x = grid(one_class(variances, n), points)

    def freealg():
        return peer.DeformedMarchenkoPastur(values, [1 / 3] * 3, c=p / n).density(x)

    def agree_away_from_edges(ours, theirs):
        # freealg's default, and quickest, setting smooths the density by η = 1e-3.
        return np.quantile(np.abs(ours - theirs), 0.9) < 1e-3

    side_by_side(
        lambda: spectrum(one_class(variances, n)).density(x),
        {"freealg": Baseline(freealg, target=100)},
        check=agree_away_from_edges,
        n=n,
        p=p,
    )


def test_density_distinct_eigenvalues(side_by_side, sized):
    p, points = sized(tiny=(8, 40), standard=(256, 2000))
    variances, n = np.linspace(1, 10, p), 4 * p
    x = grid(one_class(variances, n), points)
    side_by_side(
        lambda: spectrum(one_class(variances, n)).density(x),
        {"plain iteration": Baseline(lambda: diagonal_density(variances, n, x), target=20)},
        check=agree(rtol=0, atol=1e-7),
        n=n,
        p=p,
    )


def test_density_dense(side_by_side, sized):
    p, points = sized(tiny=(8, 20), standard=(256, 400))
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((p, p)))[0]
    first = np.diag(np.repeat([1.0, 12.0], [3 * p // 4, p // 4]))
    covariances = np.array([first, (rotation * np.linspace(0.5, 2, p)) @ rotation.T])
    counts = np.array([4.0 * p, 2.0 * p])
    mixture = Mixture(np.zeros((2, p)), covariances, counts)
    x = grid(mixture, points)
    side_by_side(
        lambda: spectrum(mixture).density(x),
        {
            "plain iteration": Baseline(
                lambda: dense_density(covariances, counts, x), target=10, slow=True
            )
        },
        check=agree(rtol=0, atol=5e-3),
        n=counts.sum(),
        p=p,
    )
