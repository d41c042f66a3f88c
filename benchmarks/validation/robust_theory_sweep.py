"""Counts the ConvergenceErrors of `robust_theory` from a cold start, on seeded random problems.

python benchmarks/validation/robust_theory_sweep.py [PROBLEMS [FIRST]]
"""

import re
import sys
import warnings
from collections import Counter

import numpy as np

import rmtfast
from rmtfast import losses


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def random_mixture(rng, k):
    p = int(rng.choice([8, 24, 48]))
    counts = p / log_uniform(rng, 0.01, 100) * rng.dirichlet(np.full(k, 2.0))
    if rng.random() < 0.2:
        counts[:] = counts.mean()
    means = rng.standard_normal((k, p)) * log_uniform(rng, 0.1, 10) / np.sqrt(p)
    if rng.random() < 0.3:
        means += log_uniform(rng, 0.1, 10)
    scales = log_uniform(rng, 0.2, 5, k)
    # Wishart matrices of p/2 samples are singular.
    roots = rng.standard_normal((k, p, int(p * rng.choice([0.5, 1, 3]))))
    dense = roots @ roots.transpose(0, 2, 1) / roots.shape[2]
    match rng.choice(["dense", "diagonal", "isotropic", "shared"]):
        case "dense":
            return rmtfast.Mixture(means, scales[:, None, None] * dense, counts)
        case "diagonal":
            return rmtfast.Mixture(means, log_uniform(rng, 1e-3, 10, (k, p)), counts)
        case "isotropic":
            return rmtfast.Mixture(means, scales, counts)
    return rmtfast.Mixture.shared(means, dense[0], counts, scales)


def random_noise(rng, loss):
    scale = log_uniform(rng, 0.05, 5)
    match rng.choice(["gaussian", "student", "contaminated"]):
        case "gaussian":
            return rmtfast.GaussianNoise(scale)
        case "student":
            df = rng.choice([2.5, 5, 30] if loss.name == "squared" else [1, 1.5, 3, 10])
            return rmtfast.StudentNoise(df, scale)
    spread, shift = scale * log_uniform(rng, 3, 100), scale * rng.choice([0, 10])
    return rmtfast.ContaminatedNoise(rng.uniform(0, 0.4), spread, scale=scale, outlier_mean=shift)


def random_problem(seed):
    """The arguments of one call: z in [1e-8, 1e4], p/n in [0.01, 100], every loss and structure."""
    rng = np.random.default_rng(seed)
    names = [name for name in losses.NAMES if name != "poisson"]  # The theory has no counts.
    loss = losses.resolve(names[seed % len(names)])
    if loss.name == "huber":
        loss = losses.Huber(log_uniform(rng, 0.05, 5))
    linear = not loss.is_margin and rng.random() < 0.6
    k = int(rng.integers(1 if linear else 2, 6))
    mixture = random_mixture(rng, k)
    if linear:
        p = mixture.means.shape[1]
        coef = rng.standard_normal(p) * log_uniform(rng, 0.1, 10) / np.sqrt(p)
        targets = rmtfast.LinearTargets(coef, random_noise(rng, loss), rng.normal())
    else:
        targets = np.r_[
            -1, 1, rng.choice([-1, 1], k - 2) if loss.is_margin else rng.normal(size=k - 2)
        ]
    z, fit_intercept = log_uniform(rng, 1e-8, 1e4), bool(rng.random() < 0.5)
    return {
        "mixture": mixture,
        "z": z,
        "loss": loss,
        "targets": targets,
        "fit_intercept": fit_intercept,
    }


def sweep(seeds):
    """The seeds that raise, the reports of the others, and a count of each kind of warning."""
    failed, reports, warned = [], [], Counter()
    for seed in seeds:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rmtfast.AccuracyWarning)
            try:
                reports.append(rmtfast.robust_theory(**random_problem(seed)).report)
            except rmtfast.ConvergenceError:
                failed.append(seed)
                continue
        warned.update(re.sub(r" ?at z = \S+ ?", "", text)[:40] for text in reports[-1].warnings)
    return failed, reports, warned


def main(problems=1000, first=0):
    failed, reports, warned = sweep(range(first, first + problems))
    steps = [report.iterations for report in reports]
    print(f"{len(failed)} of {problems} problems raise ConvergenceError", failed or "")
    print(f"Newton steps: median {np.median(steps):.0f}, most {max(steps)}")
    print(f"largest last step: {max(report.residual for report in reports):.1e}")
    for text, count in warned.items():
        print(f"{count} warn: {text}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
