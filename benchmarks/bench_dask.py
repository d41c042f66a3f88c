"""A tuned softmax on two worker processes of one thread, which hold the rows beforehand."""

import numpy as np
import pytest

from baselines.softmax import log_loss
from baselines.sweeps import logistic_regression_cv
from harness import Baseline, on_threads, optional_peer, real_data
from harness.measure import memory_status, reset_high_water_mark
from rmtfast import robust_path

da, distributed = optional_peer("dask.array"), optional_peer("distributed")
cluster_path = optional_peer("rmtfast.dask").robust_path


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.Client(dashboard_address=None, **options) as client:
        yield client


def fashion(size, sized):
    rows, width = sized(tiny=(6000, 200), standard=(60_000, 256), full=(60_000, 1024))
    return real_data.fashion_features(size, rows, width).astype(np.float32), (1e-3, 1e2)


def thousand_classes(size, sized):
    """Unit rows, in classes that come in related families, with a falling spectrum.

    A few test rows hold most of the loss, so it takes 30 a class to tell two fits apart by 1%.
    """
    n, p, k = sized(tiny=(200, 8, 10), standard=(6000, 48, 1000), full=(100_000, 256, 1000))
    rng, y = np.random.default_rng(0), np.arange(n + 30 * k) % k
    means = rng.standard_normal((k // 4 + 1, p))[np.arange(k) // 4] + 0.7 * rng.standard_normal(
        (k, p)
    )
    X = (means[y] + np.sqrt(p) / 7 * rng.standard_normal((len(y), p))) / np.sqrt(
        np.arange(10, p + 10)
    )
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    return real_data.Split(f"{k:,} synthetic classes", X[:n], y[:n], X[n:], y[n:]), (1e1, 1e7)


def held_by_workers(client, parts):
    placed = zip(parts, sorted(client.nthreads()), strict=True)
    held = [
        (client.scatter(rows, workers=[worker], hash=False), rows.shape) for rows, worker in placed
    ]
    return da.concatenate([da.from_delayed(rows, shape, np.float32) for rows, shape in held])


@pytest.mark.parametrize("make", [fashion, thousand_classes])
def test_softmax_on_two_workers(side_by_side, client, size, sized, make, monkeypatch):
    """The record also has the round trips, and the scores that they carried, in fits."""
    from rmtfast.dask._passes import Passes

    data, span = make(size, sized)
    X = held_by_workers(client, np.array_split(data.X, 2))
    passes = {"round_trips": 0, "fit_passes": 0.0}

    def counted(method, carries_fits):
        def counting(self, *arguments):
            passes["round_trips"] += 1
            passes["fit_passes"] += carries_fits * len(arguments[-1]) / (data.y.max() + 1)
            return method(self, *arguments)

        return counting

    for name, carries_fits in ("slopes", True), ("hessian_times", True), ("sampled_grams", False):
        monkeypatch.setattr(Passes, name, counted(getattr(Passes, name), carries_fits))

    def on_workers():
        passes.update(round_trips=0, fit_passes=0.0)
        path = cluster_path(X, data.y, loss="softmax")
        return path.coef(), path.intercept()

    def in_one_process():
        path = robust_path(data.X, data.y, loss="softmax", method="iterative")
        return path.coef(), path.intercept()

    def test_loss(fit):
        return log_loss(data.X_test, data.y_test, *fit)

    peer = logistic_regression_cv(data, np.geomspace(*span, 10), ["newton-cg", "lbfgs"], 3)
    side_by_side(
        on_workers,
        {
            "one process of two threads": Baseline(
                on_threads(2, in_one_process), 1 / 1.5, slow=True
            ),
            "LogisticRegressionCV, from one fold": peer,
        },
        check=lambda ours, theirs: test_loss(ours) <= sized(1.1, 1.01) * test_loss(theirs),
        data=data,
        test_loss=test_loss,
        slow=True,
        passes=passes,
    )


def test_a_worker_needs_no_memory_for_the_others_rows(side_by_side, client, size, sized):
    """One keeps its rows, while the other's grow ninefold. The record has the first one's peaks."""
    data, worker = fashion(size, sized)[0], min(client.nthreads())
    own, peaks = len(data.y) // 10, {}

    def growth(rows):
        X = held_by_workers(client, [data.X[:own], data.X[own:rows]])
        before = client.run(reset_high_water_mark, workers=[worker])[worker]
        if before is None:
            pytest.skip("only Linux can reset a process's peak memory")
        cluster_path(X, data.y[:rows], 1e-3, loss="softmax")
        after = client.run(memory_status, workers=[worker])[worker]
        peaks[f"{rows} rows"] = after["VmHWM"] - before["VmRSS"]
        return peaks[f"{rows} rows"]

    growth(2 * own)  # Imports and buffers come with the first job.
    unheld = 2**22 + data.X[2 * own :].nbytes / 10
    side_by_side(
        lambda: growth(len(data.y)),
        {"a fifth of the rows": Baseline(lambda: growth(2 * own), slow=True)},
        check=lambda many, few: many <= few + unheld,
        data=data,
        slow=True,
        worker_peak_bytes=peaks,
    )
