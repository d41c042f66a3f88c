"""Every kernel on a machine of 64 cores, and the thread counts beside quotas, forks and others."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits

import rmtfast
from rmtfast import _core, _runtime

Z = np.geomspace(1e-3, 10, 5)
needs_a_known_blas = pytest.mark.skipif(
    not _core.blas_threads() or _core.usable_cores() < 2, reason="needs two cores and threaded BLAS"
)


def sample(n, p, dtype="f8"):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=n)
    X = rng.standard_normal((n, p)) + 2 / np.sqrt(p) * rng.standard_normal((4, p))[labels]
    return X.astype(dtype), labels


def ridge(X, labels, **options):
    path = rmtfast.ridge_path(X, labels, Z, classify=True, **options)
    return path.loo_mse, path.coef(0.1), path.loo_scores(0.1)


def sparse_ridge(X, labels):
    return ridge(sparse.csr_array(X * (X > 2)), labels)


def resolvent(X, _):
    Q = rmtfast.Resolvent(X, 0.1)
    return Q.loo_forms(), Q.matrix()


def convex(X, labels, loss):
    path = rmtfast.robust_path(X, labels if loss == "softmax" else labels % 2, 0.1, loss=loss)
    return path.loo_loss, path.coef()


def forecast(X, labels):
    curve = rmtfast.forecast(X, labels, [len(X), 2 * len(X)], 0.1)
    return curve.mse, curve.mse_interval


def features(X, _):
    return [rmtfast.RandomFeatures(300, random_state=0).fit(X).transform(X)]


def theory(X, labels):
    covariances = [np.cov(X[labels == k].T) for k in range(2)]
    mixture = rmtfast.Mixture(X[:2] / 10, covariances, [200, 200])
    return [rmtfast.ridge_theory(mixture, np.geomspace(1e-2, 10, 70)).test_mse]


KERNELS = {
    "ridge": (ridge, (4300, 530), 1e-7),
    "ridge in float32": (ridge, (4300, 300, "f4"), 1e-4),
    "wide ridge": (ridge, (600, 900), 1e-9),
    "thin ridge": (ridge, (40_000, 30), 1e-9),
    "ridge by groups": (lambda X, y: ridge(X, y, groups=np.arange(len(y)) // 4), (900, 99), 1e-9),
    "sparse ridge": (sparse_ridge, (4300, 300), 1e-9),
    "resolvent": (resolvent, (4300, 530), 1e-9),
    "logistic": (lambda X, y: convex(X, y, "logistic"), (4300, 200), 1e-4),
    "softmax": (lambda X, y: convex(X, y, "softmax"), (9000, 200), 1e-3),
    "forecast": (forecast, (4300, 200), 1e-7),
    "features": (features, (4300, 50), 1e-12),
    "theory": (theory, (900, 70), 1e-8),
    "xi": (lambda X, _: [rmtfast.xi(X.ravel(), 3.0)], (4300, 100), 0),
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_64_threads_give_what_one_gives(monkeypatch, kernel):
    work, shape, tolerance = KERNELS[kernel]
    results = []
    for threads in (1, 64):
        monkeypatch.setattr(_runtime, "_thread_count", lambda threads=threads: threads)
        results.append(work(*sample(*shape)))
    for alone, shared in zip(*results, strict=True):
        assert_allclose(shared, alone, rtol=0, atol=tolerance * np.abs(alone).max())


def our_blas_pool():
    return next(pool for pool in _runtime.blas_pools() if pool_is_ours(pool))


def pool_is_ours(pool):
    with threadpool_limits(1):
        pool.set_num_threads(2)
        return _core.blas_threads() == 2


@needs_a_known_blas
def test_another_serial_blas_takes_no_threads_from_us(monkeypatch):
    pools = [*_runtime.blas_pools(), SimpleNamespace(num_threads=1)]
    with threadpool_limits(2):
        monkeypatch.setattr(_runtime, "blas_pools", lambda: pools)
        assert _runtime._thread_count() == 2


@needs_a_known_blas
def test_a_running_call_takes_no_threads_from_the_next():
    pool, seen = our_blas_pool(), []
    if pool.threading_layer != "pthreads":
        pytest.skip("each thread has a count of its own")

    def note(stage, done, total):
        if stage == "Preparing the fits":
            seen.append((pool.num_threads, other.submit(_runtime._thread_count).result()))

    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        rmtfast.ridge_path(*sample(300, 120), 0.1, progress=note)
        assert pool.num_threads == 2
    assert set(seen) == {(1, 2)}


@needs_a_known_blas
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_blas_keeps_to_the_cores_that_the_process_may_use():
    pool, seen, former = our_blas_pool(), set(), os.sched_getaffinity(0)
    with threadpool_limits(2):
        os.sched_setaffinity(0, {min(former)})
        try:
            rmtfast.Resolvent(np.eye(3), 0.1, progress=lambda *_: seen.add(pool.num_threads))
        finally:
            os.sched_setaffinity(0, former)
        assert (seen, pool.num_threads) == ({1}, 2)


LU_AFTER_A_FORK = """
import os
import numpy as np, rmtfast, threadpoolctl

rmtfast._runtime._thread_count = lambda: 4
threadpoolctl.threadpool_limits(4)
roots = np.random.default_rng(0).normal(size=(2, 128, 128)) / 11
mixture = rmtfast.Mixture(np.zeros((2, 128)), roots @ roots.mT + np.eye(128), [128, 128])
if not os.fork():
    os._exit(0)
rmtfast.deterministic_equivalent(mixture, 1e4 + 1e4j)  # Far from the spectrum, for few steps.
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_lu_ends_after_a_fork():
    subprocess.run([sys.executable, "-c", LU_AFTER_A_FORK], check=True, timeout=50)
