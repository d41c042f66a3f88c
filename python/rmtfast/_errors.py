"""The package's own exception and warning."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_muted = ContextVar("rmtfast_muted", default=False)


class ConvergenceError(RuntimeError):
    """An iteration stopped short of its tolerance."""


class AccuracyWarning(UserWarning):
    """A result was computed but is doubtful. The message says why."""


@contextmanager
def without_accuracy_warnings() -> Iterator[None]:
    """Mutes this thread only, where `warnings.catch_warnings` would mute them all."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


def warn_accuracy(messages: str | Iterable[str]) -> None:
    """Issue an AccuracyWarning for each message, at the first caller outside the package."""
    if _muted.get():
        return
    for message in [messages] if isinstance(messages, str) else messages:
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "rmtfast":
            frame, level = frame.f_back, level + 1
        warnings.warn(message, AccuracyWarning, stacklevel=level)
