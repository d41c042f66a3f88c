"""A program written against a release keeps working: names may be added, and none may change."""

import json
from pathlib import Path

import pytest

from release.public_api import command_api, cpp_api, python_api

ROOT = Path(__file__).parents[2]
RELEASED = json.loads((ROOT / "tests/fixtures/api_76522ff.json").read_text("utf-8"))


def accepts_old_calls(old, new):
    """Positions and defaults are kept, and a new argument is optional."""
    by_name = {argument[0]: argument for argument in new}
    positional = [argument[0] for argument in old if argument[1].startswith("POSITIONAL")]
    known = {argument[0] for argument in old}
    return (
        [argument[0] for argument in new[: len(positional)]] == positional
        and all(by_name.get(argument[0], [])[: len(argument)] == argument for argument in old)
        and all(len(a) == 3 or a[1].startswith("VAR") for a in new if a[0] not in known)
    )


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        ([["X", "POSITIONAL_OR_KEYWORD", "None"], ["z", "KEYWORD_ONLY", "1"]], True),
        ([["X", "POSITIONAL_OR_KEYWORD"], ["z", "KEYWORD_ONLY", "2"]], False),
        ([["Y", "POSITIONAL_OR_KEYWORD"], ["z", "KEYWORD_ONLY", "1"]], False),
        (
            [["X", "POSITIONAL_OR_KEYWORD"], ["z", "KEYWORD_ONLY", "1"], ["w", "KEYWORD_ONLY"]],
            False,
        ),
    ],
)
def test_the_rule_itself(new, accepted):
    old = [["X", "POSITIONAL_OR_KEYWORD"], ["z", "KEYWORD_ONLY", "1"]]
    assert accepts_old_calls(old, new) == accepted


def test_python_names_arguments_and_defaults():
    for extra in ("matplotlib", "distributed"):
        pytest.importorskip(extra)
    now = python_api()
    assert [name for name in RELEASED["python"] if name not in now] == []
    calls = {name: old for name, old in RELEASED["python"].items() if old and now[name]}
    assert [name for name, old in calls.items() if not accepts_old_calls(old, now[name])] == []


def test_flags_of_the_command():
    now = command_api()
    for flag, (count, default, choices) in RELEASED["command"].items():
        assert now[flag][:2] == [count, default], flag
        assert not now[flag][2] or set(choices) <= set(now[flag][2]), flag


def test_cpp_declarations():
    def is_field(declaration):
        return "(" not in declaration.partition("=")[0] and not declaration.startswith(
            ("using", "struct", "enum", "static", "template")
        )

    def extends(new, old):
        """Whether `new` is `old` with further arguments, each with a default."""
        head, _, tail = old.rpartition(")")
        added = new.removeprefix(head).removesuffix(")" + tail).split(", ")
        return new == old or (
            bool(head) and new.startswith(head + ", ") and all("=" in part for part in added[1:])
        )

    now = cpp_api(ROOT / "cpp/include/rmtfast")
    for scope, declarations in RELEASED["cpp"].items():
        if f"enum class {scope.split()[-1]}" in now.get(scope.rpartition(" ")[0], ()):
            assert f"{now[scope][0]},".startswith(f"{declarations[0]},"), scope  # May grow.
            continue
        for old in declarations:
            assert any(extends(new, old) for new in now[scope]), f"{scope}: {old}"
        if " " in scope:  # A struct may be initialised by position, so new fields come last.
            fields = list(filter(is_field, declarations))
            assert list(filter(is_field, now[scope]))[: len(fields)] == fields, scope
