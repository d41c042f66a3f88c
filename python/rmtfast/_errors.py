"""The package's own exception and warning."""

import math
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, Self

from . import _core

_muted = ContextVar("rmtfast_muted", default=False)


class ConvergenceError(RuntimeError):
    """An iteration stopped short of its tolerance."""


class AccuracyWarning(UserWarning):
    """A result was computed but is doubtful. The message says why.

    Attributes
    ----------
    code : str
        The kind of doubt, for programs: "rounding", "grid_edge", "lone_rows", "centred_rows",
        "approximation", "not_converged", "out_of_reach", "dependent_rows", "wild_rows" or
        "ambiguous".
    z : float
        Where it holds; NaN for every z.
    """

    def __init__(self, message: str, code: str = "", z: float = math.nan) -> None:
        super().__init__(message)
        self.code, self.z = code, z


class Doubt(str):
    """The text of an `AccuracyWarning`, with its `code` and `z`."""

    code: str
    z: float

    def __new__(cls, code: str, text: str, z: float = math.nan) -> Self:
        doubt = super().__new__(cls, text)
        doubt.code, doubt.z = code, z
        return doubt

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.code, str(self), self.z

    def of(self, subject: str) -> "Doubt":
        return Doubt(self.code, f"{subject}: {self}", self.z)


def doubts_of(found: Iterable[_core.Warning]) -> tuple[Doubt, ...]:
    return tuple(Doubt(warning.code, warning.text, warning.z) for warning in found)


@contextmanager
def without_accuracy_warnings() -> Iterator[None]:
    """Mutes this thread only, where `warnings.catch_warnings` would mute them all."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


def warn_accuracy(doubts: Doubt | Iterable[Doubt]) -> None:
    """Issue an AccuracyWarning for each doubt, at the first caller outside the package."""
    if _muted.get():
        return
    for doubt in [doubts] if isinstance(doubts, Doubt) else doubts:
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "rmtfast":
            frame, level = frame.f_back, level + 1
        warnings.warn(AccuracyWarning(str(doubt), doubt.code, doubt.z), stacklevel=level)
