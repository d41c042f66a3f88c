"""Fixtures and options of the benchmarks: `pytest benchmarks [--size tiny|standard|full]`."""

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
    config.addinivalue_line("markers", "headline: a main job on real data, against the best peer")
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
