"""Against 80-digit arithmetic, an answer is right to 1e-6 or comes with a warning."""

import warnings
from functools import partial

import mpmath
import numpy as np
import pytest
from scipy.linalg import hadamard
from sklearn.datasets import load_digits

from rmtfast import (
    AccuracyWarning,
    ConvergenceError,
    Mixture,
    deterministic_equivalent,
    ridge_theory,
    robust_theory,
)

exact = np.vectorize(mpmath.mpf, otypes=[object])


def inverse(A):
    return np.array((mpmath.matrix(A.tolist()) ** -1).tolist(), dtype=object)


def precise_law(means, covariances, counts, z, fit_intercept, start):
    """For targets 0, 1, …, by Newton's method from a start near the root."""
    (k, p), penalty = means.shape, z * np.eye(means.shape[1])
    if fit_intercept:
        means, penalty = np.c_[means, np.ones(k)], np.pad(penalty, (0, 1))
        covariances = np.pad(covariances, ((0, 0), (0, 1), (0, 1)))
    means, covariances, counts, delta = map(exact, (means, covariances, counts, start))
    C, n = covariances + means[:, :, None] * means[:, None], counts.sum()
    for _ in range(4):
        w = counts / n / (1 + delta)
        Q = inverse(np.tensordot(w, C, 1) + penalty)
        CQ = C @ Q
        psi = np.tensordot(CQ, CQ, ((1, 2), (2, 1))) * w / (1 + delta) / n
        gain = inverse(np.eye(k) - psi)
        delta = delta + gain @ (np.trace(CQ, axis1=1, axis2=2) / n - delta)
    B = Q @ (means.T @ (w * np.arange(k)))
    bias = (np.arange(k) - means @ B) ** 2
    R = gain @ (bias + covariances @ B @ B)
    law = {
        "delta": delta,
        "score_mean": means @ B,
        "score_cov": R - bias,
        "test_mse": counts @ R / n,
        "stieltjes": np.trace(Q) / p,
    }
    return {name: np.array(value, dtype=float) for name, value in law.items()}


def hard_problem(seed):
    """Graded or singular covariances, collinear or distant means, n near p, and any z."""
    rng = np.random.default_rng(seed)
    k, p = rng.integers(2, 4), 4
    grades = 2.0 ** -rng.integers(0, rng.choice([1, 10, 27]), p)
    # Small integers and powers of two make each covariance exactly semidefinite.
    roots = rng.integers(-4, 5, (k, p, rng.choice([1, 2, 6]))) * grades[:, None]
    covariances = roots @ roots.transpose(0, 2, 1)
    means = rng.integers(-4, 5, (k, p)) * 2.0 ** rng.choice([-10, 0, 0, 12])
    means = [means, np.outer(rng.integers(1, 5, k), means[0]), means + 2.0**16][rng.integers(3)]
    counts = rng.choice([0.5, 2, 2, 30]) * np.ones(k) * 2 / k
    structure = rng.choice(["dense", "diagonal", "shared"])
    if structure == "diagonal":
        variances = np.diagonal(covariances, axis1=1, axis2=2) * (rng.random((k, p)) < 0.7)
        mixture = Mixture(means, variances, counts + 0.5 * (counts < 1))
    elif structure == "shared":
        mixture = Mixture.shared(means, covariances[0], counts + 0.5 * (counts < 1))
    else:
        mixture = Mixture(means, covariances, counts + 0.5 * (counts < 1))
    return mixture, 10 ** rng.uniform(-16, 8), bool(rng.integers(2))


def conditioned_pair(seed):
    """A mixture with condition number up to 1e16, the same in its eigenbasis, z, and an intercept.

    The entries are sums of powers of two, so the rotation is exact.
    """
    rng, U = np.random.default_rng(seed), hadamard(4) / 2
    bits = seed % 27 * 2 + 1
    variances = 2.0 ** -np.r_[0, rng.integers(1, bits + 1, 2), bits]
    if bits == 53:
        variances[0] /= 2
    means, counts = (
        rng.integers(-4, 5, (2, 4)) * 2.0 ** -rng.choice([0, 6]),
        [rng.choice([3, 40]), 9],
    )
    covariance, diagonal = U * variances @ U, Mixture(means, [variances, 2 * variances], counts)
    if rng.integers(2):
        rotated = Mixture.shared(means @ U, covariance, counts, [1, 2])
    else:
        rotated = Mixture(means @ U, [covariance, 2 * covariance], counts)
    return rotated, diagonal, 10 ** rng.uniform(-14, 0), bool(rng.integers(2))


def unless_warned(function, *arguments, **options):
    try:
        with warnings.catch_warnings(action="error", category=AccuracyWarning):
            return function(*arguments, **options)
    except (AccuracyWarning, ConvergenceError):
        return None


def silent_errors(mixture, z, fit_intercept):
    """The relative error of each field that came with no warning."""
    k = len(mixture.counts)
    calls = {
        ("delta", "score_mean", "score_cov", "test_mse"): lambda: ridge_theory(
            mixture, z, targets=range(k), fit_intercept=fit_intercept
        ),
        ("delta", "stieltjes"): lambda: deterministic_equivalent(mixture, z),
    }
    errors, law = {}, None
    for names, call in list(calls.items())[: 1 if fit_intercept else 2]:
        if (result := unless_warned(call)) is None:
            continue
        covariances = np.array([mixture.covariance(a) for a in range(k)])
        with mpmath.workdps(80):
            law = law or precise_law(
                mixture.means, covariances, mixture.counts, z, fit_intercept, result.delta
            )
        for name in names:
            # Scores are resolved relative to the targets, which are of order 1.
            floor = {"score_mean": 1e-8, "score_cov": 1e-16, "test_mse": 1e-16}.get(name, 0)
            miss = np.abs(np.ravel(getattr(result, name)) - law[name]).max()
            errors[f"{type(result).__name__}.{name}"] = miss / (np.abs(law[name]).max() + floor)
    return errors


def conditioned_problem(seed):
    rotated, _, z, fit_intercept = conditioned_pair(seed)
    return rotated, z, fit_intercept


@pytest.mark.parametrize(("problem", "unwarned"), [(hard_problem, 73), (conditioned_problem, 66)])
def test_no_error_is_silent(problem, unwarned):
    errors = {seed: silent_errors(*problem(seed)) for seed in [*range(80), 451]}
    assert abs(sum(map(bool, errors.values())) - unwarned) <= 2
    assert {seed: row for seed, row in errors.items() if row and not max(row.values()) < 1e-6} == {}


def robust_errors(seed):
    """Against the diagonal form, which has no round-off in its covariances."""
    rotated, diagonal, z, fit_intercept = conditioned_pair(seed)
    options = {
        "loss": ["logistic", "squared", "huber"][seed // 27 % 3],
        "fit_intercept": fit_intercept,
    }
    ours, exact = (unless_warned(robust_theory, m, z, **options) for m in (rotated, diagonal))
    if ours is None or exact is None:
        return []
    pairs = [(getattr(ours, name), getattr(exact, name)) for name in ("kappa", "score_std")]
    return [np.abs(a - b).max() / (b.max() + 1e-8) for a, b in pairs]


def test_no_error_of_the_robust_theory_is_silent():
    errors = [robust_errors(seed) for seed in range(162)]
    assert abs(sum(map(bool, errors)) - 145) <= 3
    assert [seed for seed, row in enumerate(errors) if row and not max(row) < 1e-6] == []


@pytest.mark.parametrize("theory", [ridge_theory, partial(robust_theory, loss="squared")])
def test_a_score_variance_decided_by_round_off_is_reported(theory):
    U, variances = hadamard(4) / 2, [1, 1, 1, 2.0**-45]
    mixture = Mixture.shared([-U[3], U[3]], U * variances @ U, [50, 50])
    with pytest.warns(AccuracyWarning, match="round-off"):
        theory(mixture, 1e-7, targets=[-1, 1])


@pytest.mark.parametrize(("count", "shared"), [(200, False), (1e9, False), (200, True)])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_default_grids_stay_clear_of_round_off(count, shared, fit_intercept):
    X, y = load_digits(n_class=2, return_X_y=True)
    digits, counts = Mixture.from_samples(X, y), [count, count]
    mixture = Mixture(digits.means, digits.covariances, counts)
    if shared:
        mixture = Mixture.shared(digits.means, digits.covariances[0], counts)
    assert not ridge_theory(mixture, fit_intercept=fit_intercept).report.warnings
    assert not robust_theory(mixture, fit_intercept=fit_intercept).report.warnings
