"""Ridge on seeded problems whose columns have unlike scales.

Accuracy: coefficients, predictions at new rows, the smoother and the held-out scores, against 100
digits. Search: each default grid's best loss against a fine scan.

python benchmarks/validation/ridge_scales.py [PROBLEMS [FIRST]]
"""

import decimal
import re
import sys
import warnings
from collections import Counter

import numpy as np

from rmtfast import AccuracyWarning, ridge_path
from rmtfast._sample.ridge_model import RidgeModel
from rmtfast.estimators import RidgeCV

KINDS = ("spread", "few huge", "few tiny", "huge twins")
MOST_SILENT_ERROR, MOST_SILENT_MISS = 1e-6, 0.01


def problem(seed, sizes):
    """The kind and the side, then X, y, new rows, the columns' scales and the intercept's flag."""
    rng = np.random.default_rng(seed)
    kind, wide = KINDS[seed % 4], seed // 4 % 2 == 0
    small = int(rng.integers(*sizes))
    large = int(small * rng.uniform(1.3, 4))
    n, p = (small, large) if wide else (large, small)
    Z, scales, few = rng.standard_normal((n + 5, p)), np.ones(p), rng.permutation(p)[:3]
    if kind == "spread":
        scales = 10 ** rng.uniform(-6, 6, p)
    elif kind == "huge twins":  # Such as two timestamps.
        scales[few[:2]] = 10 ** rng.uniform(3, 12)
        Z[:, few[1]] = Z[:, few[0]] + 10 ** rng.uniform(-6, -1) * Z[:, few[1]]
    else:
        scales[few] = 10 ** (rng.uniform(2, 12, 3) * (1 if kind == "few huge" else -1))
    coef = rng.standard_normal(p) * (rng.random(p) < 0.3)
    coef[few] = 2 * rng.standard_normal(3)
    y = Z[:n] @ coef + 10 ** rng.uniform(-2, 0.5) * rng.standard_normal(n)
    X = (Z + rng.integers(2)) * scales
    return (kind, "wide" if wide else "tall"), X[:n], y, X[n:], scales, bool(rng.integers(2))


def inverse(A):
    """Of a positive definite matrix, by Gauss and Jordan."""
    M = np.hstack([A, np.eye(len(A), dtype=int).astype(object)])
    for j in range(len(A)):
        row = M[j] / M[j, j]
        M = M - np.outer(M[:, j], row)
        M[j] = row
    return M[:, len(A) :]


def precise(X, y, X_new, z, intercept):
    """The coefficients, the smoother at the new rows, and the leave-one-out scores."""
    exact = np.vectorize(decimal.Decimal, otypes=[object])
    with decimal.localcontext(prec=100):
        n, A, new, targets = len(X), exact(X), exact(X_new), exact(y)
        mean, share = intercept * A.sum(axis=0) / n, decimal.Decimal(int(intercept)) / n
        A, new = A - mean, new - mean
        ridge = n * decimal.Decimal(z) * np.eye(min(X.shape), dtype=int).astype(object)
        P = A.T @ inverse(A @ A.T + ridge) if n < X.shape[1] else inverse(A.T @ A + ridge) @ A.T
        coef, slack = P @ targets, 1 - share - (A * P.T).sum(axis=1)
        scores = targets - (targets - A @ coef - share * targets.sum()) / slack
        return [values.astype(float) for values in (coef, new @ P + share, scores)]


def with_stated_error(compute):
    """The answer, and the largest error that a warning states, or None."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always", AccuracyWarning)
        answer = compute()
    texts = [str(warning.message) for warning in seen]
    stated = [
        float(match[1]) for text in texts if (match := re.search(r"up to (1e-?\d+) in", text))
    ]
    return answer, max(stated, default=1.0 if texts else None)


def accuracy(seed):
    """Yields (kind, side), the quantity, its relative error, and the error that was stated."""
    case, X, y, X_new, scales, intercept = problem(seed, (6, 20))
    z = float(np.median(scales) ** 2 * 10 ** np.random.default_rng(seed).uniform(-4, 2))
    coef, S, scores = precise(X, y, X_new, z, intercept)

    def model():
        return RidgeModel(X, y, fit_intercept=intercept)

    def predict():
        beta, offset = model().fit(z)
        return X_new @ beta + offset

    for name, compute, exact in [
        ("coefficients", lambda: model().fit(z)[0], coef),
        ("predictions", predict, S @ y),
        ("smoother", lambda: model().smoother(X_new, z), S),
        ("scores", lambda: model().leave_one_out(z)[0], scores),
    ]:
        answer, stated = with_stated_error(compute)
        yield case, name, np.linalg.norm(answer - exact) / np.linalg.norm(exact), stated


def is_covered(error, stated):
    """A stated error of 1 means that no digit is promised."""
    return stated == 1 or error <= max(stated or 0, MOST_SILENT_ERROR)


def search(seed):
    """Yields (kind, side), the search, its excess over a fine scan, and whether it warned."""
    case, X, y, _, scales, intercept = problem(seed, (12, 50))
    low, high = np.log10([scales.min() ** 2 / 1e6, scales.max() ** 2 * 1e5])
    z = np.logspace(low, high, int(10 * (high - low)))

    def path(z):
        return ridge_path(X, y, z, fit_intercept=intercept).best_mse

    def folds(z):
        options = {"cv": 3, "scoring": "neg_mean_squared_error", "fit_intercept": intercept}
        return -RidgeCV(None if z is None else len(X) * z, **options).fit(X, y).best_score_

    for best in (path, folds):
        loss, stated = with_stated_error(lambda best=best: best(None))
        scanned, _ = with_stated_error(lambda best=best: best(z))
        yield case, best.__name__, loss / scanned - 1, stated is not None


def main(count=400, first=0):
    answers, warned, worst, faults = Counter(), Counter(), Counter(), []
    for seed in range(first, first + count):
        found = [(*row[:3], row[3] is not None, is_covered(*row[2:])) for row in accuracy(seed)]
        found += [(*row, row[3] or row[2] <= MOST_SILENT_MISS) for row in search(seed)]
        for case, name, error, has_warned, passes in found:
            key = name, *case
            answers[key] += 1
            warned[key] += has_warned
            worst[key] = max(worst[key], 0 if has_warned else error)
            faults += [] if passes else [f"seed {seed}: {', '.join(key)}: {error:.2g}"]
    for key in sorted(answers):
        print(f"{', '.join(key):34} {warned[key]:3} of {answers[key]} warn; else {worst[key]:.1e}")
    print(f"{len(faults)} faults", *faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
