"""robust_theory along a grid of z, against fixed-point iteration in NumPy."""

from functools import partial

import numpy as np

from baselines.damped_theory import damped_error_rates
from harness import Baseline, agree
from rmtfast import Mixture, robust_theory


def compare(side_by_side, sized, covariances, target, flops_per_z, slow):
    p = covariances.shape[1]
    means = np.random.default_rng(1).standard_normal((2, p)) / np.sqrt(p)
    counts, z = p * np.array([1.5, 2.5]), np.geomspace(1e-4, 1e4, sized(tiny=4, standard=50))
    iterate = partial(damped_error_rates, means, covariances, counts, z)
    side_by_side(
        lambda: robust_theory(Mixture(means, covariances, counts), z).error_rate,
        {
            "damped NumPy": Baseline(partial(iterate, damping=0.5), target=target, slow=slow),
            # Whole steps converge on this mild problem, though not in general.
            "undamped NumPy": Baseline(partial(iterate, damping=1), slow=slow),
        },
        check=agree(rtol=1e-8),
        n=counts.sum(),
        p=p,
        flops=len(z) * flops_per_z,
    )


def test_robust_theory_diagonal(side_by_side, sized):
    p = sized(tiny=16, standard=1024)
    variances = np.random.default_rng(0).uniform(0.2, 2, (2, p))
    compare(side_by_side, sized, variances, target=20, flops_per_z=4 * 50 * p, slow=False)


def test_robust_theory_dense(side_by_side, sized):
    p, rng = sized(tiny=16, standard=512), np.random.default_rng(0)
    roots = rng.standard_normal((2, p, 2 * p)) * rng.uniform(0.5, 1.5, (2, p, 1))
    covariances = roots @ roots.transpose(0, 2, 1) / (2 * p)
    # About four evaluations for each z, of 2p³ each.
    compare(side_by_side, sized, covariances, target=5, flops_per_z=8 * p**3, slow=True)
