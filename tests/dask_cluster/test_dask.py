import os
import pickle
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rmtfast

da = pytest.importorskip("dask.array")

CHUNKS = ((70, 0, 1, 129, 50, 0, 30, 20), (5, 7))
GRID = [1.0, 1e-4, 0.03]


@pytest.fixture
def data(rng):
    X = rng.standard_normal((300, 12)) + 5
    return X, X @ rng.standard_normal((12, 2)) + 4 * rng.standard_normal((300, 2))


def assert_same_path(path, local):
    for name in ("z", "loo_mse", "train_mse", "gcv", "dof", "best_mse"):
        assert_allclose(getattr(path, name), getattr(local, name), rtol=1e-10, err_msg=name)
    assert_allclose(path.best_z, local.best_z, rtol=1e-5)
    assert_allclose(path.coef(0.2), local.coef(0.2), atol=1e-10)
    assert_allclose(path.intercept(0.2), local.intercept(0.2), atol=1e-10)


@pytest.mark.parametrize(("z", "intercept"), [(GRID, False), (None, True)])
def test_the_path_equals_the_local_one(client, data, rng, z, intercept):
    X, Y = data
    w = rng.integers(4, size=300) * (np.arange(300) < 280)
    options = {"fit_intercept": intercept, "sample_weight": w}
    path = rmtfast.dask.ridge_path(da.from_array(X, CHUNKS), da.from_array(Y, 41), z, **options)
    local = rmtfast.ridge_path(X, Y, z, **options)
    assert_same_path(path, local)
    scores = path.loo_scores([0.1, 2])
    assert isinstance(scores, da.Array)
    assert_allclose(scores.compute(), local.loo_scores([0.1, 2]), atol=1e-10)
    assert_allclose(path.leverages(0.1).compute(), local.leverages(0.1), atol=1e-12)


def test_unknown_chunks_one_output_and_a_pickle(client, data):
    X, y = data[0], data[1][:, 0]
    lazy, kept = da.from_array(X, 64), X[:, 0] > 5
    path = rmtfast.dask.ridge_path(lazy[lazy[:, 0] > 5], y[kept], 0.1, keep_data=True)
    local = rmtfast.ridge_path(X[kept], y[kept], 0.1)
    assert_same_path(path, local)
    assert_allclose(pickle.loads(pickle.dumps(path)).loo_scores(1).compute(), local.loo_scores(1))


def test_rows_stay_on_the_workers_which_use_one_blas_thread(client, data):
    here = os.getpid()

    def on_a_worker(block):
        assert os.getpid() != here
        return block

    def threads_in_a_task():
        from threadpoolctl import threadpool_info, threadpool_limits

        from rmtfast.dask._cluster import one_blas_thread

        def count():
            return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

        with threadpool_limits(2):
            with one_blas_thread():
                inside = count()
            return inside, count()

    X = da.from_array(data[0], 50).map_blocks(on_a_worker, meta=np.empty((0, 0)))
    steps = []
    path = rmtfast.dask.ridge_path(X, data[1], GRID, progress=lambda *step: steps.append(step))
    assert_same_path(path, rmtfast.ridge_path(*data, GRID))
    assert steps[-1] == ("Holding out each row", 6, 6)
    assert client.submit(threads_in_a_task).result() == ({1}, {2})


def test_class_moments(client, data):
    X, labels = data[0], np.repeat(["b", "a", "c"], 100)
    mixture = rmtfast.dask.moments(da.from_array(X, CHUNKS), labels=labels).mixture()
    expected = rmtfast.Mixture.from_samples(X, labels)
    assert_array_equal(mixture.classes, expected.classes)
    assert_allclose(mixture.means, expected.means, atol=1e-12)
    assert_allclose(mixture.covariances, expected.covariances, atol=1e-12)


def test_refusals_give_positions_in_the_whole_array(client, data):
    X, Y = data
    X[205, 3] = np.nan
    lazy = da.from_array(X, CHUNKS)
    for arguments, message in [
        ((lazy, Y), r"X\[205, 3\] is NaN"),
        ((lazy, Y[:9]), "Y must have one entry for each of the 300"),
        ((lazy, Y, 0), "z must be"),
        ((X, Y), "X must be a Dask array"),
    ]:
        with pytest.raises(ValueError, match=message):
            rmtfast.dask.ridge_path(*arguments)


def test_a_simulation_does_not_depend_on_the_workers(client):
    mixture = rmtfast.Mixture(np.eye(2, 8), [1.0, 2.0], [20, 15])
    spread = rmtfast.dask.simulate(mixture, GRID, trials=7, seed=3)
    local = rmtfast.simulate(mixture, GRID, trials=7, seed=3)
    assert_array_equal(spread.test_mse, local.test_mse)
    assert_array_equal(spread.standard_error.score_mean, local.standard_error.score_mean)


@pytest.mark.parametrize("fatal_read", [1, 2], ids=["first pass", "second pass"])
def test_a_worker_killed_mid_run(client, data, tmp_path, fatal_read):
    def read(block, block_id=None):
        if block_id[0] == 3:
            with open(tmp_path / "reads", "ab") as log:
                log.write(b".")
            if (tmp_path / "reads").stat().st_size == fatal_read:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    client.wait_for_workers(2, timeout=120)
    X = da.from_array(data[0], (50, 12)).map_blocks(read, meta=np.empty((0, 0)))
    path = rmtfast.dask.ridge_path(X, data[1], GRID)
    assert (tmp_path / "reads").stat().st_size > 2
    assert_same_path(path, rmtfast.ridge_path(*data, GRID))


def test_the_factorisation_is_sent_again_if_every_holder_dies(client, data):
    def kill_all(stage, done, total):
        if (stage, done) == ("Holding out each row", 0) and not killed:
            killed.extend(client.run(os.getpid).values())
            for pid in killed:
                os.kill(pid, signal.SIGKILL)

    killed = []
    lazy = rmtfast.dask.ridge_path(da.from_array(data[0], 100), data[1], GRID).loo_scores(0.1)
    client.wait_for_workers(2, timeout=120)
    path = rmtfast.dask.ridge_path(da.from_array(data[0], 100), data[1], GRID, progress=kill_all)
    assert len(killed) == 2
    assert_allclose(lazy.compute(), rmtfast.ridge_path(*data, GRID).loo_scores(0.1), atol=1e-10)
    assert_same_path(path, rmtfast.ridge_path(*data, GRID))


def test_masked_targets_are_refused(client):
    y = np.ma.array(np.arange(6.0), mask=np.arange(6) == 4)
    with pytest.raises(ValueError, match="Y must have no masked values"):
        rmtfast.dask.ridge_path(da.ones((6, 2), chunks=3), y)
