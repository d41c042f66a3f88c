"""Runs one computation at a given order on two BLAS threads, and checks its answer.

python benchmarks/validation/size_limits.py {moments,resolvent,ridge_path} ORDER
"""

import resource
import sys
import time

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from threadpoolctl import threadpool_limits

import rmtfast

Z = 0.1
TOLERANCE = 1e-7


def relative_error(ours, expected):
    return np.abs(ours - expected).max() / np.abs(expected).max()


def solve_iteratively(X, b, n):
    """(XᵀX/n + zI)⁻¹b, by conjugate gradients."""
    p = X.shape[1]
    system = LinearOperator((p, p), lambda v: X.T @ (X @ v) / n + Z * v, dtype=float)
    solution, failed = cg(system, b, rtol=1e-12)
    assert not failed
    return solution


def moments(order, rng):
    """255 rows, whose covariance is checked by its product with a vector."""
    X, v = rng.standard_normal((255, order)), rng.standard_normal(order)
    covariance = rmtfast.Moments().add(X).covariance
    X -= X.mean(axis=0)
    return relative_error(covariance @ v, X.T @ (X @ v) / len(X))


def resolvent(order, rng):
    """A square X with 20 values a row, so that nearly all the work is the dense factorisation."""
    values = 20 * order
    entries = rng.standard_normal(values) * np.sqrt(order / 20)
    X = sparse.csr_array((entries, rng.integers(order, size=(2, values))), shape=(order, order))
    b = rng.standard_normal(order)
    return relative_error(rmtfast.Resolvent(X, Z).solve(b), solve_iteratively(X, b, order))


def ridge_path(order, rng):
    """A dense X with a tenth more rows than columns. The last row is left out by a refit."""
    n = order + order // 10
    X = rng.standard_normal((n, order))
    y = X[:, 0] + rng.standard_normal(n)
    path = rmtfast.ridge_path(X, y, Z * np.geomspace(0.01, 100, 21))
    coef = solve_iteratively(X, X.T @ y / n, n)
    held_out = X[-1] @ solve_iteratively(X[:-1], X[:-1].T @ y[:-1] / n, n)
    return max(relative_error(path.coef(Z), coef), abs(path.loo_scores(Z)[-1] - held_out) / y.std())


def main():
    jobs = {job.__name__: job for job in (moments, resolvent, ridge_path)}
    if len(sys.argv) != 3 or sys.argv[1] not in jobs or not sys.argv[2].isdecimal():
        sys.exit(__doc__)
    name, order = sys.argv[1], int(sys.argv[2])
    with threadpool_limits(2):
        error = jobs[name](order, np.random.default_rng(0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB.
    print(
        f"{name} at order {order}: relative error {error:.1e}, {peak:.1f} GB at most, "
        f"{time.process_time():.0f} s of CPU"
    )
    sys.exit(not error <= TOLERANCE)


if __name__ == "__main__":
    main()
