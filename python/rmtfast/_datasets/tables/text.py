"""The lines of a text file, in bounded memory."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice

from ..._storage.refusal import FREE_BYTES
from ..source import Source
from .table import Reading

_CHUNK_CHARACTERS = 1 << 18
# These mark binary data, UTF-16 or a terminal's colours. Others stray into collected text.
_REFUSED_CODES = "\0\x1b"
_STRAY_CODES = [chr(code) for code in (*range(1, 9), *range(14, 27), *range(28, 32))]
_CODE_FENCE = re.compile(r"^ *```\w* *$", re.MULTILINE)
_CHARSETS = (
    "name its character set with --charset, such as cp1252 (Western Windows), utf-16 (Excel's "
    "Unicode text), cp1251 or shift_jis, or save it as UTF-8"
)


def iter_lines(source: Source, reading: Reading) -> Iterator[str]:
    """Each line ends in \\n, whatever the file has."""
    return chain.from_iterable(map(io.StringIO, _chunks(source, reading)))


def take(lines: Iterator[str], characters: float, fewest: int = 1) -> list[str]:
    """The next lines, of about that many characters."""
    taken: list[str] = []
    while characters > 0 or len(taken) < fewest:
        if not (more := list(islice(lines, 1 + len(taken) // 4))):
            break
        taken += more
        characters -= sum(map(len, more))
    return taken


def _chunks(source: Source, reading: Reading) -> Iterator[str]:
    charset = reading.charset or "UTF-8"
    if reading.batch is None:
        source.check_expansion()
    try:
        stream = io.TextIOWrapper(source.stream, charset, newline="\n")
    except LookupError:
        raise ValueError(f"{charset!r} is no character set; {_CHARSETS}") from None
    number, fenced = 1, False
    with stream:
        while text := _next_lines(stream, charset):
            if found := [text.index(code) for code in _REFUSED_CODES if code in text]:
                line = number + text.count("\n", 0, min(found))
                problem = f"line {line} has the control character {text[min(found)]!r}"
                remedy = _CHARSETS if line == 1 else "delete it"
                raise ValueError(f"{problem}; if the file is text, {remedy}")
            for code in filter(text.__contains__, _STRAY_CODES):
                reading.notes.append("read control characters as spaces")
                text = text.replace(code, " ")
            if number == 1 and (fenced := text.lstrip().startswith("```")):
                reading.notes.append("skipped the code fence around the text")
            yield _CODE_FENCE.sub("", text) if fenced else text
            number += text.count("\n")


def _next_lines(stream: io.TextIOWrapper, charset: str) -> str:
    try:
        text = stream.read(_CHUNK_CHARACTERS) + stream.readline(FREE_BYTES)
    except UnicodeError:
        raise ValueError(
            f"is not .npy, .npz, IDX, Parquet, a workbook or text in {charset}; "
            f"if it is text, {_CHARSETS}"
        ) from None
    if len(text) >= FREE_BYTES:
        raise ValueError(f"has a line of over {FREE_BYTES:,} characters")
    # Python's csv module on Windows writes \r\r\n unless told otherwise.
    for line_end in ("\r\r\n", "\r\n", "\r") if "\r" in text else ():
        text = text.replace(line_end, "\n")
    text = text.replace("\ufeff", "").rstrip("\x1a")  # Ctrl-Z ends files from old Windows programs
    return text if not text or text.endswith("\n") else text + "\n"
