"""Dask's local scheduler, a client that is not the default, and the limits on threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_allclose

import rmtfast

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("rmtfast.dask._cluster")


def test_without_a_client_every_query_works(rng):
    X, y = rng.standard_normal((60, 4)), rng.standard_normal(60)
    path, local = rmtfast.dask.ridge_path(da.from_array(X, 20), y), rmtfast.ridge_path(X, y)
    assert_allclose(path.loo_mse, local.loo_mse)
    for z in (0.1, 1):
        assert_allclose(path.loo_scores(z).compute(), local.loo_scores(z))


def test_a_client_that_is_not_the_default(rng):
    X, y = rng.standard_normal((60, 4)), rng.standard_normal(60)
    kept = X[:, 0] > -1
    local = rmtfast.ridge_path(X[kept], y[kept], 0.1)
    options = {"processes": False, "dashboard_address": None, "host": "tcp://127.0.0.1"}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.Client(set_as_default=False, **options) as client:
        rows = client.persist(da.from_array(X, 20))
        path = rmtfast.dask.ridge_path(rows[rows[:, 0] > -1], y[kept], 0.1, client=client)
        assert_allclose(client.compute(path.loo_scores(1)).result(), local.loo_scores(1))
        assert rmtfast.dask.moments(rows, client=client).count == 60
    assert_allclose(path.loo_mse, local.loo_mse)


class PerThreadPool(threading.local):
    """Like MKL, or OpenBLAS on OpenMP."""

    num_threads = 2

    def set_num_threads(self, threads):
        self.num_threads = threads


@pytest.mark.parametrize("per_thread", [False, True])
def test_limits_are_restored_when_the_first_task_in_is_not_the_last_out(monkeypatch, per_thread):
    from threadpoolctl import threadpool_limits

    pools = [PerThreadPool()] if per_thread else cluster.blas_pools()
    monkeypatch.setattr(cluster, "blas_pools", lambda: pools)

    def threads():
        return {pool.num_threads for pool in pools}

    former = [pool.num_threads for pool in pools]
    try:
        for pool in pools:
            cluster._set_threads(pool, 2)
        with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
            tasks = [(thread, cluster.one_blas_thread()) for thread in (first, second)]
            for thread, task in tasks:
                thread.submit(task.__enter__).result()
            for thread, task in tasks:
                assert thread.submit(threads).result() == {1}
                thread.submit(task.__exit__, None, None, None).result()
            assert first.submit(threads).result() == second.submit(threads).result() == {2}
            with threadpool_limits(1):  # no task's thread still owns the limit
                assert per_thread or threads() == {1}
    finally:
        for pool, count in zip(pools, former, strict=True):
            cluster._set_threads(pool, count)
