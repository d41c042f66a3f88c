"""The package as a guest in its process: exit, callbacks, thread limits and SciPy's BLAS."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest

import rmtfast
from rmtfast import _blas, _core, _runtime

BUSY_DAEMONS = """
import threading
import numpy as np, rmtfast

X = np.random.default_rng(0).standard_normal((400, 120))
jobs = [
    lambda: rmtfast.Resolvent(X, 0.1).loo_forms(),
    lambda: rmtfast.Resolvent(X.astype(np.int16), 0.1).loo_forms(),
    lambda: rmtfast.ridge_path(X, X[:, 0], 0.1, progress=lambda *step: sum(range(10_000))),
]
started = threading.Barrier(len(jobs) + 1)

def repeat(job):
    job()
    started.wait()
    while True:
        job()

for job in jobs:
    threading.Thread(target=repeat, args=[job], daemon=True).start()
started.wait()
jobs[0]()
"""


def test_python_exits_cleanly_while_daemon_threads_are_in_the_core():
    ended = subprocess.run([sys.executable, "-c", BUSY_DAEMONS], capture_output=True, timeout=50)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_a_callback_may_call_rmtfast_and_hears_only_the_outer_call(rng):
    X = rng.standard_normal((30, 4))
    alone, outer, inner = [], [], []

    def callback(*step):
        outer.append(step)
        rmtfast.Resolvent(X[:7], 0.1)
        rmtfast.Resolvent(X[:9], 0.1, progress=lambda *step: inner.append(step))

    rmtfast.Resolvent(X, 0.1, progress=lambda *step: alone.append(step))
    rmtfast.Resolvent(X, 0.1, progress=callback)
    assert outer == alone
    assert (
        inner == [("Summarising the data", 0, 9), ("Summarising the data", 9, 9)] * len(outer) != []
    )


@pytest.mark.parametrize(
    ("veclib", "openmp", "threads"),
    [("3", "5", 3), ("", "5,2", 5), ("0", "many", 8), ("99", "", 8), ("", "", 8)],
)
def test_thread_limits_where_no_blas_can_be_asked(monkeypatch, veclib, openmp, threads):
    monkeypatch.setattr(_runtime, "blas_pools", list)
    monkeypatch.setattr(_core, "blas_threads", int)
    monkeypatch.setattr(_core, "usable_cores", lambda: 8)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", veclib)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert _runtime._thread_count() == threads


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_a_change_of_affinity():
    former = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(former)})
    try:
        assert _core.usable_cores() == _runtime._thread_count() == 1
    finally:
        os.sched_setaffinity(0, former)


def test_a_blas_with_64_bit_integers_is_refused():
    @ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.POINTER(ctypes.c_int64))
    def dpotrf(triangle, order, matrix, stride, info):
        info[0] = 0

    signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    capsule = signature(("PyCapsule_New", ctypes.pythonapi))(dpotrf, None, None)
    with pytest.raises(ImportError, match="this one takes 64-bit"):
        _core.connect(_blas.routines | {"dpotrf": capsule}, _runtime._settings)
    assert rmtfast.Resolvent(np.eye(2), 0.5).trace() == pytest.approx(2)
