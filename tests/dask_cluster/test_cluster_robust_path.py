"""Convex heads on worker processes, against one machine."""

import os
import pickle
import signal
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import rmtfast
from oracles import softmax
from rmtfast import losses

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

CHUNKS = ((170, 0, 1, 229, 120, 80), (5, 7))
Z = 0.05


def classes(n=600, seed=0):
    """Sorted by class, so that most chunks lack most classes."""
    y = np.repeat(np.arange(4), n // 4)
    X = np.random.default_rng(seed).standard_normal((n, 12)) + 1.5 * np.eye(4, 12)[y]
    return X + 5, np.array(list("abcd"))[y]


def assert_same_fit(path, local):
    assert_allclose(path.coef(), local.coef(), atol=1e-6 * abs(local.coef()).max())
    assert_allclose(path.intercept(), local.intercept(), atol=1e-5)


# First, before the fixture starts a client.
def test_sparse_chunks_with_no_client(rng):
    X = sparse.random_array((90, 200), density=0.05, rng=rng, format="csr")
    y = X @ rng.standard_normal(200) > 0
    lazy = da.from_array(sparse.csr_matrix(X), (50, -1), asarray=False, fancy=False)
    path = rmtfast.dask.robust_path(lazy, y, Z, loss="squared_hinge", fit_intercept=False)
    probabilities = path.loo_probabilities().compute()
    assert_same_fit(path, rmtfast.robust_path(X, y, Z, loss="squared_hinge", fit_intercept=False))
    assert probabilities.shape == (90, 2)
    assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(("loss", "k"), [("softmax", 7), ("logistic", 2), ("squared_hinge", 3)])
def test_shuffled_labels_are_at_chance(rng, loss, k):
    """Each fold lacks some classes, which the fit without it then favours."""
    X, y = rng.standard_normal((k * 30, 20)), np.arange(k * 30) % k
    path = rmtfast.dask.robust_path(da.from_array(X, 130), y, 1e3, loss=loss)
    assert path.best_error_rate == pytest.approx(1 - 1 / k, abs=0.1)
    assert path.best_error_rate == pytest.approx(np.mean(path.loo_predictions().compute() != y))
    assert_allclose(path.loo_probabilities().compute().mean(axis=0), 1 / k, atol=1e-3)


def test_the_softmax_at_one_z_and_its_lazy_scores(client, rng):
    X, y = classes()
    w = rng.integers(4, size=600) * (np.arange(600) < 520)
    options = {"loss": "softmax", "sample_weight": da.from_array(w, 77)}
    path = rmtfast.dask.robust_path(da.from_array(X, CHUNKS), da.from_array(y, 41), Z, **options)
    local = rmtfast.robust_path(X, y, Z, loss="softmax", sample_weight=w)
    assert_same_fit(path, local)
    assert_array_equal(path.classes, local.classes)
    lazy = path.loo_scores(), path.loo_predictions(), path.loo_probabilities()
    assert all(isinstance(array, da.Array) for array in lazy)
    scores, labels, probabilities = dask.compute(*lazy)
    row_losses = softmax.losses(scores, np.searchsorted(path.classes, y))
    assert path.best_loss == pytest.approx(np.average(row_losses, weights=w), rel=1e-5)
    assert_array_equal(path.classes[probabilities.argmax(axis=1)], labels)
    assert path.best_error_rate == pytest.approx(np.average(labels != y, weights=w))
    assert path.best_loss == pytest.approx(local.best_loss, rel=0.015)
    assert_allclose(scores[w == 0], path.predict(X[w == 0]), atol=1e-9)
    assert_allclose(path.predict(da.from_array(X, 250)).compute(), path.predict(X), atol=1e-12)

    stored = pickle.dumps(path)
    assert X[0].tobytes() not in stored
    assert_array_equal(pickle.loads(stored).predict(X), path.predict(X))
    with pytest.raises(ValueError, match="keep_data"):
        pickle.loads(stored).loo_scores()


def test_its_own_z_is_as_good_and_no_row_comes_here(client):
    def on_a_worker(block):
        assert os.getpid() != here
        return block

    (X, y), (X_test, y_test), here, stages = classes(), classes(4000, 1), os.getpid(), []
    lazy = da.from_array(X.astype(np.float32), (300, -1)).map_blocks(on_a_worker, meta=X[:0])
    path = rmtfast.dask.robust_path(lazy, y, loss="softmax", progress=lambda *s: stages.append(s))
    local = rmtfast.robust_path(X, y, loss="softmax")
    places = np.searchsorted(path.classes, y_test)
    ours, theirs = (softmax.losses(p.predict(X_test), places).mean() for p in (path, local))
    assert ours < 1.01 * theirs
    assert path.method == "iterative" and path.best_loss <= path.loo_loss.min()
    assert list(dict.fromkeys(s[0] for s in stages)) == [
        "Summarising the data",
        "Trying regularisers",
        "Refitting folds",
    ]
    assert_allclose(path.coef(path.z[-1]), local.coef(path.z[-1]), atol=1e-4)
    assert "softmax" in repr(path).lower()


def test_sparse_chunks_on_workers(client, rng):
    X = sparse.random_array((200, 400), density=0.05, rng=rng, format="csr")
    y = (X @ rng.standard_normal((400, 3))).argmax(axis=1)
    lazy = da.from_array(sparse.csr_matrix(X), ((130, 0, 70), -1), asarray=False, fancy=False)
    path = rmtfast.dask.robust_path(lazy, y, Z, loss="softmax")
    assert_same_fit(path, rmtfast.robust_path(X, y, Z, loss="softmax"))
    scores = path.loo_scores().compute()
    assert path.best_loss == pytest.approx(softmax.losses(scores, y).mean(), rel=1e-5)


def test_huber_finds_its_threshold(client, rng):
    X = rng.standard_normal((400, 3))
    y = 1e6 + X[:, 0] + rng.standard_t(2, 400)
    path = rmtfast.dask.robust_path(da.from_array(X, 400), y, Z, loss="huber")
    local = rmtfast.robust_path(X, y, Z, loss="huber")
    assert path.loss.threshold == pytest.approx(local.loss.threshold, rel=0.1)
    assert_same_fit(path, rmtfast.robust_path(X, y, Z, loss=path.loss))
    scores = path.loo_scores().compute()
    assert path.best_loss == pytest.approx(path.loss.value(y, scores).mean(), rel=1e-5)
    assert path.best_error_rate is None and isinstance(path.loss, losses.Huber)


def test_a_lone_row_is_an_error_and_is_named(client):
    X, y = classes(200)
    y[0] = "z"
    with pytest.warns(rmtfast.AccuracyWarning, match="1 of 200 rows"):
        path = rmtfast.dask.robust_path(da.from_array(X, 200), y, Z, loss="softmax")
    scores = path.loo_scores().compute()
    places = np.searchsorted(path.classes, y)
    assert path.best_loss == pytest.approx(softmax.losses(scores, places)[1:].mean(), rel=1e-5)
    assert path.best_error_rate == pytest.approx(np.mean(path.loo_predictions().compute() != y))
    assert scores[0].argmax() != places[0]


def test_refusals(client):
    X, y = classes()
    lazy, bad = da.from_array(X, 200), X.copy()
    bad[405, 3] = np.inf
    for arguments, options, message in [
        ((da.from_array(bad, 200), y), {}, r"X\[405, 3\]"),
        ((lazy, y[:9]), {}, "y must have one entry for each of the 600"),
        ((lazy, np.zeros(600)), {}, "two classes"),
        ((lazy, y), {"loss": "hinge"}, "differentiable"),
        ((lazy, y), {"sample_weight": np.arange(600) - 1.0}, "negative"),
        ((lazy, y), {"sample_weight": 0}, "all are 0"),
        ((lazy[::60], y[::60]), {}, "at least 20 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            rmtfast.dask.robust_path(*arguments, **options)


def test_ctrl_c_leaves_no_task(client, monkeypatch):
    def interrupted(futures):
        calls.append(1)
        if len(calls) > 8:
            raise KeyboardInterrupt
        return gather(futures)

    def tasks():
        return client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.tasks))

    (X, y), gather, calls, before = classes(), client.gather, [], tasks()
    monkeypatch.setattr(client, "gather", interrupted)
    with pytest.raises(KeyboardInterrupt) as traceback_holds_the_futures:
        rmtfast.dask.robust_path(da.from_array(X, 200), y, loss="softmax")
    deadline = time.monotonic() + 60
    while tasks() - before and time.monotonic() < deadline:
        time.sleep(0.05)
    assert traceback_holds_the_futures and not tasks() - before


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_killed_worker_changes_nothing(client, monkeypatch, dtype):
    def with_a_death(futures):
        calls.append(1)
        if len(calls) == 14:
            holder = max(held := client.has_what(), key=lambda worker: len(held[worker]))
            os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
        return gather(futures)

    client.wait_for_workers(2, timeout=120)
    (X, y), gather, calls = classes(), client.gather, []
    lazy = da.from_array(X.astype(dtype), (300, -1))
    calm = rmtfast.dask.robust_path(lazy, y, 0.1, loss="softmax")
    monkeypatch.setattr(client, "gather", with_a_death)
    path = rmtfast.dask.robust_path(lazy, y, 0.1, loss="softmax")
    assert len(calls) > 14 and path.best_loss == pytest.approx(calm.best_loss, rel=1e-12)
    assert_allclose(path.coef(), calm.coef(), rtol=0, atol=1e-12)
