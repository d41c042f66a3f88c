"""A program that read a report's JSON of version 2 finds the same keys and figures."""

import json
from pathlib import Path

import numpy as np
import pytest

import rmtfast

FIXTURES = Path(__file__).parents[1] / "fixtures"
X = np.sin(np.arange(120.0).reshape(40, 3) ** 2)
LABELS = np.where(X[:, 0] + np.cos(np.arange(40)) / 2 > 0, "yes", "no")
OPTIONS = {"loss": "squared", "z": [0.01, 0.1, 1, 10]}
REPORTS = {
    "analysis": lambda: rmtfast.analyze(X, LABELS, test=(X[:9], LABELS[:9]), **OPTIONS),
    "comparison": lambda: rmtfast.compare({"all": X, "last": X[:, 1:]}, LABELS, **OPTIONS),
}


def paths(value, prefix=()):
    if isinstance(value, list):
        return {path for item in value for path in paths(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {prefix}.union(*(paths(item, (*prefix, name)) for name, item in items))


@pytest.mark.filterwarnings("ignore:.*the best z")
@pytest.mark.parametrize(("name", "entries"), [("analysis", "heads"), ("comparison", "ranking")])
def test_version_2(name, entries):
    old = json.loads((FIXTURES / f"{name}_v2.json").read_text("utf-8"))
    new = json.loads(json.dumps(REPORTS[name]().to_dict()))
    assert old["format_version"] == 2 and paths(old) <= paths(new)
    # A head of noise follows in the ranking, and its error is no longer that of the larger class.
    assert new[entries][0]["error"] == pytest.approx(old[entries][0]["error"])
