"""How a bad file is refused: one line that names it, before any large allocation."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

# A compressed file may expand to FREE_BYTES whatever its size, and further only to MAX_RATIO
# times its size. Deflate reaches about 1,030 on constant bytes; MNIST's images reach 5.
FREE_BYTES = 256 * 10**6
MAX_RATIO = 100


class BadFile(ValueError):
    """A file's contents were refused. The message is one line and starts with the path."""


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a file's contents provoke into a BadFile for `path`.

    A file that is missing or may not be read still raises its OSError.
    """
    try:
        yield
    except BadFile:
        raise
    except UnicodeDecodeError as error:
        raise BadFile(one_line(f"{os.fspath(path)}: holds damaged text ({error})")) from error
    except ValueError as error:
        raise BadFile(one_line(f"{os.fspath(path)}: {error}")) from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        detail = f" ({error})" if str(error) else ""
        raise BadFile(one_line(f"{os.fspath(path)}: is truncated or damaged{detail}")) from error


@contextmanager
def as_damage(what: str) -> Iterator[None]:
    """Around another library's reader, from which damage can bring any kind of error."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"is a truncated or damaged {what} ({error})") from error


def one_line(text: str) -> str:
    """Escape line breaks and terminal control codes, which can come from inside a file."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quote(text: object) -> str:
    """A value from a file as a message shows it: quoted, escaped and short."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def quote_all(texts: Sequence[object]) -> str:
    """A short list of values from a file."""
    shown = list(map(quote, texts if len(texts) <= 12 else [*texts[:8], *texts[-3:]]))
    if len(texts) > 12:
        shown.insert(8, f"({len(texts) - 11:,} more)")
    return ", ".join(shown)


def format_bytes(count: int) -> str:
    """A size such as '3.2 GB'."""
    if count >= 10**18:
        return "over 1,000 PB"
    for power, unit in ((15, "PB"), (12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if count >= 10**power:
            return f"{count / 10**power:.1f} {unit}"
    return f"{count} bytes"


def expansion_limit(compressed: int) -> int:
    """The most bytes that a compressed file of this size may expand to."""
    return max(FREE_BYTES, MAX_RATIO * compressed)


def check_expansion(expanded: int, compressed: int) -> None:
    """Refuse a decompression bomb, or a header that claims as much."""
    if expanded > expansion_limit(compressed):
        raise ValueError(
            f"would expand from {format_bytes(compressed)} to {format_bytes(expanded)} or more, "
            f"over the limit of {format_bytes(expansion_limit(compressed))}; "
            "if the file is sound, store it uncompressed"
        )
