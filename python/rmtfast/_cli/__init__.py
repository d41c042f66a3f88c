"""The `rmtfast` command. Each subcommand's module has `add_arguments` and `run`."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .. import __version__
from .._errors import ConvergenceError
from . import analyze, apply, compare, predict
from .terminal import tell

_COMMANDS = {"analyze": analyze, "apply": apply, "compare": compare, "predict": predict}
# What bad input or a missing extra raises. Anything else is our fault, and keeps its traceback.
_REFUSALS = (ValueError, OSError, ImportError, MemoryError, ConvergenceError)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="rmtfast",
        description="How well a linear head will do, and with which regulariser.",
    )
    parser.add_argument("--version", action="version", version=f"rmtfast {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal has δ and ±.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _COMMANDS[arguments.command].run(arguments)
        if sys.stdout is not None:
            sys.stdout.flush()
    except BrokenPipeError:  # The reader has left; nothing more may be flushed at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except _REFUSALS as error:
        tell("error", _describe(error))
        return 1
    except KeyboardInterrupt:
        tell("error", "interrupted")
        return 130
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError) and str(error) in ("", "std::bad_alloc"):
        return "out of memory"
    return str(error) or type(error).__name__


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    tell("warning", str(message))
