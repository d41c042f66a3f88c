"""One-line messages on standard error."""

import sys

from .._storage.refusal import one_line


def tell(kind: str, message: str) -> None:
    """A message may quote a user's file, so its control codes are escaped."""
    if sys.stderr is not None:
        print(f"rmtfast: {kind}: {one_line(' '.join(message.splitlines()))}", file=sys.stderr)


def shows_progress() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
