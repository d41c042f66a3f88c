"""Each folder of the C++ core includes only itself and the layers beneath it."""

import re
from pathlib import Path

import pytest

CPP = Path(__file__).parents[1] / "cpp"
FOUNDATIONS = ["base", "simd", "linalg", "search", "data", "loss", "layer"]
SOLVERS = [
    f"solvers/{name}"
    for name in ("resolvent", "lanczos", "ridge", "convex", "softmax", "iterative")
]
# Lowest first. The two sides stand on the foundations, and never include each other.
SIDES = [
    ["fit", *SOLVERS, "solvers", "forecast", "explain", "scales"],
    ["theory/mixture", "theory/delta", "theory/robust", "theory/spectrum"],
]


def may_include(folder, included):
    stacks = [FOUNDATIONS + side for side in SIDES]
    return any(folder in stack and included in stack[: stack.index(folder) + 1] for stack in stacks)


@pytest.mark.parametrize(
    ("folder", "included", "allowed"),
    [
        ("data", "linalg", True),
        ("linalg", "data", False),
        ("fit", "solvers/ridge", False),
        ("forecast", "theory/delta", False),
        ("unlisted", "base", False),
    ],
)
def test_the_rule_itself(folder, included, allowed):
    assert may_include(folder, included) == allowed


def private_folders(file):
    return re.findall(
        r'#include ["<](?!rmtfast/|Eigen/|pybind11/|sys/)(.+)/', file.read_text("utf-8")
    )


def test_no_include_runs_against_the_layers():
    files = (CPP / "src").rglob("*.?pp")
    includes = [
        (file.relative_to(CPP / "src"), to) for file in files for to in private_folders(file)
    ]
    assert len(includes) > 100
    assert [pair for pair in includes if not may_include(pair[0].parent.as_posix(), pair[1])] == []


@pytest.mark.parametrize("folder", ["include/rmtfast", "bindings"])
def test_only_public_headers_are_included(folder):
    files = list((CPP / folder).glob("*.?pp"))
    assert files and [file.name for file in files if private_folders(file)] == []
