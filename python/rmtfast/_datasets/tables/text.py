"""Text from bytes, in the encodings that editors and spreadsheets save."""

import codecs
import io
import re
from collections.abc import Iterator

from ..._storage.refusal import FREE_BYTES
from ..source import Source

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_SNIFFED_BYTES = 4096
_CONTROL_CODE = re.compile("[\x00-\x08\x0e-\x1f]")
_CODE_FENCE = re.compile(r"\s*```\w*(\n.*\n)```\s*", re.DOTALL)
_WINDOWS_NOTE = "read the text as Windows-1252, since it is not UTF-8"
_CHUNK_BYTES = 1 << 20


def read_text(source: Source, notes: list[str]) -> str:
    """The whole file, without a byte-order mark and with \\n at the end of each line."""
    encoding = _declared_encoding(_first_bytes(source))
    data = source.seekable().read()
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise ValueError(f"is not valid {encoding.upper()} at byte {error.start:,}") from error
        text = _decode_windows(data)
        notes.append(_WINDOWS_NOTE)
    # Python's csv module on Windows writes \r\r\n unless told otherwise.
    for line_end in ("\r\r\n", "\r\n", "\r"):
        text = text.replace(line_end, "\n")
    text = text.replace("\ufeff", "").rstrip("\x1a")  # Ctrl-Z ends files from old Windows programs
    _check_controls(text, 1)
    if fenced := _CODE_FENCE.fullmatch(text):
        notes.append("skipped the code fence around the text")
        return "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1]
    return text


def iter_lines(source: Source, notes: list[str]) -> Iterator[str]:
    """The lines of the file, in bounded memory."""
    start = _first_bytes(source)
    encoding = _declared_encoding(start) or "utf-8"
    if encoding == "utf-8" and not _is_utf8(source):
        encoding = "cp1252"
        notes.append(_WINDOWS_NOTE)
    source.stream.seek(0)
    newline = "\n" if b"\r\r\n" in start else None
    with io.TextIOWrapper(source.stream, encoding, newline=newline) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(FREE_BYTES), ""), 1):
            if len(line) == FREE_BYTES:
                raise ValueError(f"line {number} has over {FREE_BYTES:,} characters")
            line = line.replace("\ufeff", "").replace("\r", "").rstrip("\x1a")
            _check_controls(line, number)
            yield line


def _first_bytes(source: Source) -> bytes:
    start = source.stream.read(_SNIFFED_BYTES)
    text = start.decode(_declared_encoding(start) or "latin-1", "ignore")
    if len(_CONTROL_CODE.findall(text)) > 1 + len(start) / 20:
        raise ValueError("is not .npy, .npz, IDX, Parquet or text")
    return start


def _is_utf8(source: Source) -> bool:
    source.stream.seek(0)
    try:
        for _ in codecs.iterdecode(iter(lambda: source.stream.read(_CHUNK_BYTES), b""), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _check_controls(text: str, first_line: int) -> None:
    if code := _CONTROL_CODE.search(text):
        line = text.count("\n", 0, code.start()) + first_line
        raise ValueError(f"line {line} has the control character {code[0]!r}; delete it")


def _declared_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte of digits and separators.
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[0::2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    return None


def _decode_windows(data: bytes) -> str:
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"is neither UTF-8 nor Windows-1252 (byte {error.start:,}); save it as UTF-8"
        ) from error
