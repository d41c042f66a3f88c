"""Fixtures and options of the benchmarks: `pytest benchmarks [--size tiny|standard|full]`."""

import os
from pathlib import Path

import numpy as np
import pytest

from harness import SideBySide
from harness.machine import describe_machine
from harness.summary import TEXT_COLUMNS, align, summary_rows

SIZES = ("tiny", "standard", "full")
_RESULTS = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption(
        "--size",
        choices=SIZES,
        default="standard",
        help="tiny: everything once, untimed; standard: the targets; full: the largest",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "full: a case that runs only with --size full")
    config.stash[_RESULTS] = {}
    if config.getoption("size") == "tiny":
        config.option.benchmark_disable = True


def pytest_collection_modifyitems(config, items):
    if config.getoption("size") != "full":
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_terminal_summary(terminalreporter, config):
    if results := config.stash[_RESULTS]:
        terminalreporter.section("ratios against targets")
        machine = "{commit}; {cpu}; {blas}; threads: {threads}; DGEMM: {dgemm_gflops:.0f} GFLOP/s"
        terminalreporter.line(machine.format(**next(iter(results.values()))))
        for line in align(summary_rows(results.items()), left=TEXT_COLUMNS):
            terminalreporter.line(line, red=line.endswith("MISSED"))


@pytest.fixture(scope="session")
def size(pytestconfig):
    """The name of the chosen size."""
    return pytestconfig.getoption("size")


@pytest.fixture(scope="session")
def sized(size):
    """`sized(tiny=a, standard=b, full=c)` is the value for this run; `full` defaults to `standard`.

    For a case that exists only at full size: `pytest.param(..., marks=pytest.mark.full)`.
    """

    def pick(tiny, standard, full=None):
        return {"tiny": tiny, "standard": standard, "full": standard if full is None else full}[
            size
        ]

    return pick


@pytest.fixture(scope="session")
def machine():
    return describe_machine()


@pytest.fixture
def side_by_side(request, benchmark, size):
    """Check and time our function beside its baselines: see `SideBySide.__call__`."""
    yield SideBySide(
        benchmark, size, request.getfixturevalue("machine") if benchmark.enabled else None
    )
    if "baselines" in benchmark.extra_info:
        request.config.stash[_RESULTS][benchmark.name.removeprefix("test_")] = benchmark.extra_info


@pytest.fixture(scope="session")
def mnist(size):
    """(images, labels): rows of float64 pixels in [0, 1], and digits as integers.

    They are the test set in the folder RMTFAST_MNIST (10,000 × 784), without which the benchmark
    is skipped; at tiny size, scikit-learn's digits (1,797 × 64).
    """
    if size == "tiny":
        from sklearn.datasets import load_digits

        images, labels = load_digits(return_X_y=True)
        return images / 16, labels
    if not (folder := os.environ.get("RMTFAST_MNIST")):
        pytest.skip("set RMTFAST_MNIST to a folder of MNIST's IDX files")
    from rmtfast._datasets import load_dataset

    data = load_dataset(next(iter(sorted(Path(folder).glob("t10k-images*"))), folder))
    return data.X / 255, data.y.astype(np.int64)
