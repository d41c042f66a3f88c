"""The package's own exception and warning."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType


class ConvergenceError(RuntimeError):
    """An iteration stopped short of its tolerance."""


class AccuracyWarning(UserWarning):
    """A result was computed but is doubtful. The message says why."""


def warn_accuracy(messages: str | Iterable[str]) -> None:
    """Issue an AccuracyWarning for each message, at the first caller outside the package."""
    for message in [messages] if isinstance(messages, str) else messages:
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "rmtfast":
            frame, level = frame.f_back, level + 1
        warnings.warn(message, AccuracyWarning, stacklevel=level)
