"""The manual's code runs, its links lead somewhere, and it is whole and short."""

import re
import shlex
from pathlib import Path

import pytest

import rmtfast
from rmtfast._cli import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
# Pages whose shell blocks need no file but those that the page writes.
RUNS_COMMANDS = {"tutorial.md", "class-statistics.md"}
MOST_WORDS_OF_START_AND_GUIDES = 6000


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def all_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def blocks(page, language):
    return [block for marked, block in all_blocks(page) if marked == language]


def run_commands(block):
    for line in block.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert (program, main(arguments)) == ("rmtfast", 0), line


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_code_blocks_run(page, tmp_path, monkeypatch, capsys):
    for extra in ("matplotlib", "pandas", "distributed"):
        pytest.importorskip(extra)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "docs"}
    for language, block in all_blocks(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "sh" and page.name in RUNS_COMMANDS:
            run_commands(block)
    printed = capsys.readouterr().out
    # A block marked `output` shows what the page's code prints.
    for shown in blocks(page, "output"):
        assert shown in printed


def test_the_readme_shows_how_the_report_begins(capsys):
    (session,) = blocks(ROOT / "README.md", "console")
    command, _, shown = session.partition("\n")
    assert main(command.removeprefix("$ rmtfast ").split()) == 0
    assert capsys.readouterr().out.startswith(shown)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_navigation_lists_every_page_once():
    navigation = (ROOT / "mkdocs.yml").read_text("utf-8").partition("\nnav:")[2]
    listed = re.findall(r"\S+\.md$", navigation, re.M)
    assert sorted(listed) == sorted(page.relative_to(DOCS).as_posix() for page in MANUAL)


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text("utf-8") for page in (DOCS / "reference/api").glob("*.md"))
    listed = re.findall(r"^::: rmtfast\.(\S+)", text, re.M)
    public = {*rmtfast.__all__, *rmtfast._LAZY_SUBMODULES} - {"__version__"}
    # A module is listed whole, and `xi` is in `losses`.
    assert sorted(listed) == sorted(public - {"xi"})


def test_start_and_guides_are_short():
    pages = [DOCS / "index.md", *DOCS.glob("start/*.md"), *DOCS.glob("guides/*.md")]
    words = {name_of(page): len(page.read_text("utf-8").split()) for page in pages}
    assert sum(words.values()) <= MOST_WORDS_OF_START_AND_GUIDES, words
