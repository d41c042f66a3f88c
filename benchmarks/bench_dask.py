"""A tuned softmax on two worker processes of one thread, which hold the rows beforehand."""

import numpy as np
import pytest

from baselines.softmax import log_loss
from baselines.sweeps import logistic_regression_cv
from harness import Baseline, on_threads, optional_peer, real_data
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
    """Unit rows, in classes that come in related families, with a falling spectrum."""
    n, p, k = sized(tiny=(200, 8, 10), standard=(6000, 48, 1000), full=(100_000, 256, 1000))
    rng, y = np.random.default_rng(0), np.arange(n + n // 4) % k
    means = rng.standard_normal((k // 4 + 1, p))[np.arange(k) // 4] + 0.7 * rng.standard_normal(
        (k, p)
    )
    X = (means[y] + np.sqrt(p) / 7 * rng.standard_normal((len(y), p))) / np.sqrt(
        np.arange(10, p + 10)
    )
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    return real_data.Split(f"{k:,} synthetic classes", X[:n], y[:n], X[n:], y[n:]), (1e-1, 1e4)


@pytest.mark.parametrize("make", [fashion, thousand_classes])
def test_softmax_on_two_workers(side_by_side, client, size, sized, make, monkeypatch):
    """The record also has the round trips, and the scores that they carried, in fits."""
    from rmtfast.dask._passes import Passes

    data, span = make(size, sized)
    halves = zip(np.array_split(data.X, 2), client.nthreads(), strict=True)
    held = [(client.scatter(rows, workers=[worker]), rows.shape) for rows, worker in halves]
    X = da.concatenate([da.from_delayed(rows, shape, np.float32) for rows, shape in held])
    passes = {"round_trips": 0, "fit_passes": 0.0}

    def counted(method):
        def counting(self, *arguments):
            passes["round_trips"] += 1
            passes["fit_passes"] += len(arguments[-1]) / (data.y.max() + 1)
            return method(self, *arguments)

        return counting

    for name in "slopes", "hessian_times":
        monkeypatch.setattr(Passes, name, counted(getattr(Passes, name)))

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
