"""The quick part of benchmarks/validation/claims.py."""

import pytest

from oracles.claims import Cell, outcome


@pytest.mark.parametrize(
    "cell",
    [
        Cell(2, "equal", "squared", "none", "tall", "plain"),
        Cell(2, "one rare", "logistic", "weak", "tall", "groups"),
        Cell(3, "random", "softmax", "weak", "tall", "weights"),
        Cell(10, "equal", "squared", "strong", "wide", "plain"),
        Cell(0, "", "huber", "weak", "tall", "groups"),
    ],
    ids=lambda cell: "-".join(map(str, cell)),
)
def test_the_claim_is_what_fresh_rows_get(cell):
    found = outcome(cell)
    assert found.holds(cell), found
