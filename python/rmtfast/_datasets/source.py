"""An input file, gzipped or not, and its format as its first bytes tell it."""

import gzip
import io
import os
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, cast

import numpy as np

from .._storage.layout import Layout
from .._storage.npy import NPY_MAGIC, ZIP_MAGICS
from .._storage.refusal import as_damage, check_expansion, expansion_limit, naming
from .idx import is_idx

Format = Literal["npy", "npz", "idx", "parquet", "workbook", "text"]

_GZIP_MAGIC = b"\x1f\x8b"
_UNREAD_FORMATS = {
    b"\x89HDF": "an HDF5 file; save its arrays with numpy.savez",
    b"MATLAB 5": "a MATLAB file; save its arrays with numpy.savez",
    b"MATLAB 7": "a MATLAB file; save its arrays with numpy.savez",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook; save it as .xlsx, or as CSV",
    b"ARROW1": "an Arrow (Feather) file; save it as Parquet",
    b"\xfd7zXZ": "compressed with xz; decompress it first",
    b"BZh91AY": "compressed with bzip2; decompress it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; decompress it first",
    **{
        bytes([0x80, protocol]): "a pickle, which is never loaded; save its arrays with numpy.savez"
        for protocol in (2, 3, 4, 5)
    },
}


class Source:
    """`stream` gives the file's contents, decompressed if need be; `size` is its size on disk."""

    def __init__(self, file: IO[bytes]) -> None:
        self.size = os.fstat(file.fileno()).st_size
        self.gzipped = file.read(2) == _GZIP_MAGIC
        file.seek(0)
        self.stream = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.gzipped else file
        self.format = _recognise(self.stream.read(8))
        if self.format == "npz" and _is_workbook(self):
            self.format = "workbook"
        self.stream.seek(0)

    def array(self, layout: Layout) -> np.ndarray:
        """The array that fills the rest of the file: mapped, unless it is compressed."""
        if self.gzipped:
            check_expansion(layout.nbytes, self.size)
            return layout.read(self.stream)
        offset = self.stream.tell()
        layout.check_size(self.size - offset)
        return layout.map(self.stream, offset)

    def seekable(self) -> IO[bytes]:
        """The contents from their start, for a reader that jumps about."""
        self.check_expansion()
        return io.BytesIO(self.stream.read()) if self.gzipped else self.stream

    def check_expansion(self) -> None:
        """Refuse a file that is too large to hold once decompressed, and go back to its start."""
        if self.gzipped:  # seeking decompresses and discards, so a bomb takes no memory
            check_expansion(self.stream.seek(expansion_limit(self.size) + 1), self.size)
        self.stream.seek(0)


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[Source]:
    """Open a file for reading. A ValueError in the block becomes one line that names the file."""
    with naming(path):
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ValueError("is a folder, a pipe or a device; give a file")
        with open(path, "rb") as file:
            yield Source(file)


def _is_workbook(source: Source) -> bool:
    """An .npz starts with an array. A workbook has its XML in the folder xl."""
    if b".npy" in source.stream.read(1024):
        return False
    with as_damage("zip file"):
        return "xl/workbook.xml" in zipfile.ZipFile(source.seekable()).namelist()


def _recognise(start: bytes) -> Format:
    if not start:
        raise ValueError("is empty")
    for magic, description in _UNREAD_FORMATS.items():
        if start.startswith(magic):
            raise ValueError(f"is {description}")
    if start.startswith(NPY_MAGIC):
        return "npy"
    if start.startswith(ZIP_MAGICS):
        return "npz"
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    return "idx" if is_idx(start) else "text"
