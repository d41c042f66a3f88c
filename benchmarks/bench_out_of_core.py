import subprocess
import sys

import numpy as np
import pytest

from harness import Baseline, agree
from rmtfast import ridge_path

Z = np.geomspace(1e-6, 1e2, 50)
CAPPED_RUN = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1_200_000_000, 1_200_000_000))
from rmtfast._cli import main
sys.exit(main(["analyze", "X.npy", "--labels", "labels.npy", "--json"]))
"""


@pytest.fixture(scope="module")
def folder(sized, tmp_path_factory):
    """X.npy, which takes 3.2 GB, with targets and with ten classes."""
    n, p = sized(tiny=(2000, 8), standard=(10**6, 400))
    folder, rng = tmp_path_factory.mktemp("out_of_core"), np.random.default_rng(0)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float64, (n, p))
    rng.standard_normal(out=X)
    y = X[:, :5].sum(axis=1) + rng.standard_normal(n)
    np.save(folder / "y.npy", y)
    np.save(folder / "labels.npy", np.clip(y + 5, 0, 9).astype(int))
    X.flush()
    yield folder
    (folder / "X.npy").unlink()


@pytest.mark.parametrize("share", [10, 1], ids=["1e5", "1e6"])
def test_memory_map(side_by_side, folder, share):
    X, y = np.load(folder / "X.npy", mmap_mode="r"), np.load(folder / "y.npy")
    n, p = len(X) // share, X.shape[1]
    loaded = np.array(X[:n])

    def path(rows):
        return ridge_path(rows, y[: len(rows)], Z).loo_mse

    def mapped(count):
        nonlocal X  # A new map, kept open so that its pages are not counted as our memory.
        X = np.load(folder / "X.npy", mmap_mode="r")
        return path(X[:count])

    baselines = {"in memory": Baseline(lambda: path(loaded), target=0.8, slow=share == 1)}
    if share == 1:
        tenth = Baseline(lambda: mapped(n // 10), target=0.9, scale=10, check=agree(rtol=0.25))
        baselines["ten runs on a tenth"] = tenth
    side_by_side(
        lambda: mapped(n), baselines, check=agree(rtol=1e-12), n=n, p=p, flops=3 * n * p**2
    )


@pytest.mark.skipif(sys.platform != "linux", reason="caps the data segment")
def test_analyze_within_1200_megabytes(side_by_side, folder):
    n, p = np.load(folder / "X.npy", mmap_mode="r").shape
    command = [sys.executable, "-c", CAPPED_RUN]
    printed = side_by_side(
        lambda: subprocess.check_output(command, cwd=folder), n=n, p=p, slow=True
    )
    assert f'"n_samples": {n},'.encode() in printed
