"""Results on standard output, and one-line messages on standard error."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._storage.refusal import one_line


def tell(kind: str, message: str) -> None:
    """A message may quote a user's file, so its control codes are escaped."""
    line = f"rmtfast: {kind}: {one_line(' '.join(message.splitlines()))}"
    if shows_progress():
        from tqdm import tqdm

        tqdm.write(line, file=sys.stderr)  # Above the bar, if there is one.
    elif sys.stderr is not None:
        print(line, file=sys.stderr)


def shows_progress() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def standard_output() -> Iterator[Any]:
    """A binary file that takes all it is given, or fails.

    Under `python -u` the stream is raw, and a write to a full disk would only return a short count.
    """
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    else:
        yield sys.stdout.buffer
