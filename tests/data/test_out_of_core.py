"""Files larger than the memory that the process may use, and interruption."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the data segment")

# The cap is what the process holds after a small run, plus less than the data would take.
CAPPED = """
import resource, sys
import numpy as np
import rmtfast
from rmtfast._cli import main

rng = np.random.default_rng(0)
rmtfast.analyze(rng.standard_normal((600, 300)), rng.standard_normal(600), features=300)
status = dict(line.split(":") for line in open("/proc/self/status"))
cap = int(status["VmData"].split()[0]) * 1024 + int(sys.argv[1]) * 10**6
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
"""


def capped(code, megabytes, folder):
    line = [sys.executable, "-c", CAPPED + code, str(megabytes)]
    environment = {**os.environ, "MALLOC_ARENA_MAX": "1"}
    return json.loads(subprocess.check_output(line, cwd=folder, env=environment))


def write(folder, shape):
    rng = np.random.default_rng(0)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float64, shape)
    rng.random(out=X)
    y = X[:, :5].sum(axis=1) + rng.standard_normal(len(X))
    np.save(folder / "y.npy", y)
    return X, y


@pytest.mark.parametrize("shape", [(400_000, 50), (50, 400_000)])
def test_a_memory_map_gives_exact_leave_one_out(tmp_path, shape):
    X, y = write(tmp_path, shape)
    code = """
X, y = np.load("X.npy", mmap_mode="r"), np.load("y.npy")
print(rmtfast.ridge_path(X, y, 0.1, fit_intercept=True).loo_mse)"""
    found, n = capped(code, 70, tmp_path), len(X)
    X, y = X - X.mean(axis=0), y - y.mean()
    if n > X.shape[1]:
        solved = X @ np.linalg.inv(X.T @ X + 0.1 * n * np.eye(X.shape[1]))
        fitted, h = solved @ (X.T @ y), np.einsum("ij,ij->i", solved, X)
    else:
        H = np.eye(n) - np.linalg.inv(X @ X.T / (0.1 * n) + np.eye(n))
        fitted, h = H @ y, np.diag(H)
    assert_allclose(found, np.mean(((y - fitted) / (1 - 1 / n - h)) ** 2), rtol=1e-9)


def test_the_command_never_stores_its_features(tmp_path):
    write(tmp_path, (150_000, 10))
    code = "main('analyze X.npy --labels y.npy --features 300 --json'.split())"
    found = capped(code, 220, tmp_path)  # The features would take 360 MB.
    assert found["n_features"] == 300 and 0.99 < found["loo_mse"] < 1.01


def test_ctrl_c_stops_the_core():
    # Days of work, on rows that take no memory.
    code = """
import signal, numpy as np, rmtfast
signal.signal(signal.SIGALRM, signal.default_int_handler)
X = np.broadcast_to(np.arange(1500.0), (2 * 10**9, 1500))
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    rmtfast.Resolvent(X, 1.0)
except KeyboardInterrupt:
    print("stopped")"""
    assert subprocess.check_output([sys.executable, "-c", code], timeout=120) == b"stopped\n"
