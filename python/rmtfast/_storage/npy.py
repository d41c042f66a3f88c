"""NumPy's .npy header and .npz container, read without pickle and without trusting a size."""

import os
import struct
import warnings
import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from .layout import Layout
from .refusal import check_expansion

NPY_MAGIC = b"\x93NUMPY"
ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")

_MAX_HEADER_BYTES = 10_000
_ENCRYPTED_OR_PATCHED = 0x61
_UTF8_NAME = 0x800
_LONGEST_END_RECORD = 22 + 0xFFFF


def read_npy_header(stream: IO[bytes]) -> Layout:
    """Read the header at the start of `stream`, leaving it at the array's first byte."""
    start = stream.read(12)
    if len(start) < 12 or not start.startswith(NPY_MAGIC) or start[6] not in (1, 2, 3):
        raise ValueError("is truncated or damaged: no .npy header")
    short = start[6] == 1
    if int.from_bytes(start[8 : 10 if short else 12], "little") > _MAX_HEADER_BYTES:
        raise ValueError(f"has an .npy header of over {_MAX_HEADER_BYTES:,} bytes")
    stream.seek(8)
    read_header = npy_format.read_array_header_1_0 if short else npy_format.read_array_header_2_0
    try:
        with warnings.catch_warnings(action="ignore"):
            shape, fortran, dtype = read_header(stream)
    except Exception as error:  # NumPy lets the errors of Python's own parser through
        raise ValueError("is truncated or damaged: its .npy header cannot be read") from error
    if dtype.hasobject:
        raise ValueError(
            "holds pickled Python objects, which are never loaded; "
            "save numbers, or text as array.astype(str)"
        )
    if dtype.kind not in "biufcSU" or dtype.itemsize == 0:
        raise ValueError(f"holds values of type {dtype}, not numbers or text")
    if any(isinstance(length, bool) or not 0 <= length < 2**63 for length in shape):
        raise ValueError(f"is damaged: its header claims shape {shape}")
    return Layout(shape, dtype, "F" if fortran else "C")


class Npz:
    """The arrays of an open .npz, by name. Nothing is read until it is asked for."""

    def __init__(self, file: IO[bytes], size_on_disk: int | None = None) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        try:
            self._zip = zipfile.ZipFile(file)
        except (NotImplementedError, OSError) as error:
            raise zipfile.BadZipFile(error) from error
        members = [m for m in self._zip.infolist() if m.filename.endswith(".npy")]
        self._members = {member.filename.removesuffix(".npy"): member for member in members}
        if not members:
            raise ValueError(
                "is a zip file with no arrays; unpack it, or save a sheet as .xlsx or CSV"
            )
        if len(self._members) < len(members):
            raise ValueError("holds two arrays of one name")
        for member in members:
            self._check_member(member)
        self._check_directory()
        check_expansion(sum(member.file_size for member in members), size_on_disk or self._size)

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def read(self, name: str) -> np.ndarray:
        """Load an array and verify its checksum."""
        with self._zip.open(self._members[name]) as stream:
            return self._layout(name, stream).read(stream)

    def map(self, name: str) -> np.ndarray:
        """Map an uncompressed array, whose checksum then goes unread; load a compressed one."""
        member = self._members[name]
        if member.compress_type != zipfile.ZIP_STORED:
            return self.read(name)
        with self._zip.open(member) as stream:
            layout = self._layout(name, stream)
        # A local header is 30 bytes, ending in the lengths of the two fields that follow it.
        self._file.seek(member.header_offset + 26)
        start = member.header_offset + 30 + sum(struct.unpack("<2H", self._file.read(4)))
        return layout.map(self._file, start + member.file_size - layout.nbytes)

    def size(self, name: str) -> int:
        """The bytes that an array takes, header included."""
        return self._members[name].file_size

    def _layout(self, name: str, stream: IO[bytes]) -> Layout:
        try:
            layout = read_npy_header(stream)
            layout.check_size(self.size(name) - stream.tell())
        except ValueError as error:
            raise ValueError(f"array {name!r} {error}") from error
        return layout

    def _check_member(self, member: zipfile.ZipInfo) -> None:
        # zipfile does not bound the output of bzip2 or LZMA, and NumPy writes neither.
        if (
            member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            or member.flag_bits & _ENCRYPTED_OR_PATCHED
        ):
            raise ValueError(f"{member.filename!r} is encrypted, or not compressed as NumPy does")
        if not 0 <= member.header_offset <= self._size - member.compress_size:
            raise zipfile.BadZipFile(f"{member.filename!r} lies outside the file")

    def _check_directory(self) -> None:
        """No checksum covers the directory, where a wrong name or length can hide an array."""
        self._file.seek(max(0, self._size - _LONGEST_END_RECORD))
        end = self._file.read().rpartition(ZIP_MAGICS[1])[2]
        if int.from_bytes(end[6:8], "little") not in (len(self._zip.infolist()), 0xFFFF):
            raise zipfile.BadZipFile("its directory does not list every member")
        for member in self._zip.infolist():
            # A local header is 30 bytes, and then the name once more.
            self._file.seek(min(max(0, member.header_offset), self._size) + 26)
            length = int.from_bytes(self._file.read(4)[:2], "little")
            charset = "utf-8" if member.flag_bits & _UTF8_NAME else "cp437"
            if self._file.read(length).decode(charset) != member.orig_filename:
                raise zipfile.BadZipFile(f"{member.filename!r} has another name in its own header")
