"""Each large kernel on two threads, against itself on one."""

import numpy as np
import pytest

import rmtfast
from harness import Baseline, agree, on_threads, real_data


def resolvent(rng, shrink):
    X = rng.standard_normal((8192 // shrink, 2048 // shrink))
    return lambda: rmtfast.Resolvent(X, 0.1).loo_forms()


def ridge_path(rng, shrink):
    X = rng.standard_normal((8192 // shrink, 2048 // shrink))
    Y = X[:, :10] + rng.standard_normal((len(X), 10))
    return lambda: rmtfast.ridge_path(X, Y, np.geomspace(1e-4, 1e4, 100)).loo_mse


def ridge_theory(rng, shrink):
    p = 784 // shrink
    factors = rng.standard_normal((2, p, p)) / np.sqrt(p)
    means = rng.standard_normal((2, p)) / np.sqrt(p)
    mixture = rmtfast.Mixture(means, factors @ factors.mT, [1024 / shrink] * 2)
    return lambda: rmtfast.ridge_theory(mixture, np.geomspace(1e-4, 1e4, 50)).test_mse


def xi(rng, shrink):
    u = rng.normal(0, 5, 4 * 10**6 // shrink**2)
    return lambda: rmtfast.xi(u, 3.0)


def robust_path(rng, shrink):
    X = rng.standard_normal((4096 // shrink, 1024 // shrink))
    y = X[:, 0] + rng.standard_normal(len(X)) > 0
    return lambda: rmtfast.robust_path(X, y, np.geomspace(1e-3, 1, 10)).loo_loss


def softmax_path(rng, shrink):
    data = real_data.banking77("standard" if shrink == 1 else "tiny")
    return lambda: rmtfast.robust_path(data.X, data.y, loss="softmax").best_loss


TARGETS = {
    resolvent: 1.7,
    ridge_path: 1.7,
    xi: 1.7,
    ridge_theory: 1.75,
    robust_path: 1.75,
    softmax_path: 1.75,
}


@pytest.mark.parametrize("kernel", TARGETS)
def test_two_threads(side_by_side, sized, kernel):
    work = kernel(np.random.default_rng(0), sized(tiny=32, standard=1))
    baselines = {"one thread": Baseline(on_threads(1, work), target=TARGETS[kernel])}
    side_by_side(on_threads(2, work), baselines, check=agree(rtol=1e-5, atol=1e-12))
