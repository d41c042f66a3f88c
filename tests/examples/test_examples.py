import re
import runpy
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "examples"
SCRIPTS = sorted(FOLDER.glob("[!_]*.py"))


@pytest.fixture
def run_small(tmp_path, monkeypatch, capsys):
    """Runs a script, checks that it writes only its picture, and returns what it printed."""
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    output = tmp_path / "output"
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(FOLDER)

    def run(script):
        monkeypatch.setattr(sys, "argv", [str(script), "--small", "--output", str(output)])
        with pyplot.rc_context():
            runpy.run_path(str(script), run_name="__main__")
        if pyplot.get_fignums():
            pyplot.close("all")
            assert pyplot.imread(output / f"{script.stem}.png").std() > 0
        assert set(tmp_path.iterdir()) <= {output}
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_example_runs_small(run_small, script):
    printed = run_small(script)
    assert printed and "nan" not in printed.split()


def test_the_gaps_from_the_theory_fall_at_their_rates(run_small):
    slopes = [float(slope) for slope in re.findall(r"slope (\S+)", run_small(FOLDER / "rates.py"))]
    assert slopes == pytest.approx([-0.5, -1, -1, -0.5, -0.5], abs=0.25)
