"""Each folder of the C++ core includes only itself and the layers beneath it."""

import re
from pathlib import Path

import pytest

CPP = Path(__file__).parents[1] / "cpp"
FOUNDATIONS = ["base", "simd", "linalg", "search", "data", "loss", "layer"]
# Lowest first. The two sides stand on the foundations, and never include each other.
SIDES = [
    ["sample/resolvent", "sample/ridge", "sample/robust", "sample/softmax", "sample/forecast"],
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
        ("sample/forecast", "theory/delta", False),
        ("unlisted", "base", False),
    ],
)
def test_the_rule_itself(folder, included, allowed):
    assert may_include(folder, included) == allowed


def test_no_include_runs_against_the_layers():
    includes = [
        (file.relative_to(CPP / "src"), folder)
        for file in (CPP / "src").rglob("*.?pp")
        for folder in re.findall(r'#include "(?!rmtfast/)(.+)/', file.read_text("utf-8"))
    ]
    assert len(includes) > 100
    assert [pair for pair in includes if not may_include(pair[0].parent.as_posix(), pair[1])] == []


def test_public_headers_include_no_private_one():
    for header in (CPP / "include/rmtfast").glob("*.hpp"):
        assert not re.search(r'#include "(?!rmtfast/)', header.read_text("utf-8")), header.name
