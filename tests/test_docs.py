"""The documentation's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def python_blocks(page):
    """The blocks marked `python`; those marked `python notest` are left out."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if python_blocks(p)], ids=lambda p: p.name)
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_code_blocks_run(page, tmp_path, monkeypatch, capsys):
    for extra in ("matplotlib", "pandas", "distributed"):
        pytest.importorskip(extra)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "docs"}
    for block in python_blocks(page):
        exec(compile(block, page.name, "exec"), namespace)
    printed = capsys.readouterr().out
    # A block marked `output` shows what the page's code prints.
    for shown in re.findall(r"^```output\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        assert shown in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
