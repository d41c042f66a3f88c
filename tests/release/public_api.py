"""The public names, arguments and defaults, as plain values. Run it to print a release's record."""

import argparse
import dataclasses
import importlib
import inspect
import json
import re
import sys
from pathlib import Path
from unittest import mock

PACKAGES = ["", ".concentration", ".dask", ".estimators", ".losses", ".plot"]


def arguments(function):
    """[name, kind, default] for each parameter; a required one has no default."""
    return [
        [p.name, p.kind.name] + ([] if p.default is p.empty else [repr(p.default)])
        for p in inspect.signature(function).parameters.values()
    ]


def python_api():
    """By dotted name: the arguments of what can be called, and None for the rest."""
    api = {}
    for package in PACKAGES:
        module = importlib.import_module(f"rmtfast{package}")
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            api[path] = arguments(value) if inspect.isfunction(value) else None
            if inspect.isclass(value):
                api |= {f"{path}.{member}": found for member, found in members(value).items()}
    return api


def members(cls):
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("rmtfast"):
            for name, value in vars(base).items():
                value = getattr(value, "__func__", value)
                found[name] = arguments(value) if inspect.isfunction(value) else None
    if dataclasses.is_dataclass(cls):
        found |= {field.name: None for field in dataclasses.fields(cls)}
    # A result is only ever made by the package, and scikit-learn writes the `set_*_request`s.
    if any(name.startswith("_") for name, *_ in found.get("__init__") or []):
        del found["__init__"]
    return {
        name: value
        for name, value in found.items()
        if name == "__init__" or not (name.startswith("_") or name.endswith("_request"))
    }


def command_api():
    """By subcommand and flag: the number of values, the default and the choices."""
    from rmtfast._cli import main

    def stop(parser, *_, **__):
        raise StopIteration(parser)

    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_args", stop):
            main([])
    except StopIteration as stopped:
        (commands,) = (a.choices for a in stopped.value._actions if isinstance(a.choices, dict))
    return {
        f"{command} {flag}": [action.nargs, repr(action.default), list(action.choices or [])]
        for command, parser in commands.items()
        for action in parser._actions
        for flag in action.option_strings or [action.dest]
    }


def cpp_api(include):
    """By header and class: its public declarations, in order, without comments or bodies."""
    api = {}
    for header in sorted(Path(include).glob("*.hpp")):
        text = re.sub(r"//.*|^#.*", "", header.read_text("utf-8"), flags=re.M)
        text = " ".join(re.sub(r"= \{\}", "= EMPTY", text).split())
        scopes, statement = [(header.name, True)], ""
        for token in re.split(r"([{};]|public:|private:|protected:)", text):
            (scope, visible), words = scopes[-1], statement.strip()
            if token not in ("{", "}", ";", "public:", "private:", "protected:"):
                statement = token
                continue
            opened = re.search(r"(?:struct|class) (?:RMTFAST_API )?(\w+)$", words)
            if words and visible and not words.startswith("namespace") and "INTERNAL" not in words:
                api.setdefault(scope, []).append(words)
            if token == "{" and words.startswith("namespace"):
                scopes.append((scope, words == "namespace rmtfast"))
            elif token == "{":
                scopes.append((f"{scope} {opened[1]}", visible) if opened else (scope, False))
            elif token == "}":
                scopes.pop()
            elif token.endswith(":"):
                scopes[-1] = scope, token == "public:"
            statement = ""
    return api


if __name__ == "__main__":
    record = {"python": python_api(), "command": command_api(), "cpp": cpp_api(sys.argv[1])}
    lines = {
        part: ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in api.items())
        for part, api in record.items()
    }
    print("{" + ",\n".join(f'"{part}": {{\n{text}\n}}' for part, text in lines.items()) + "}")
