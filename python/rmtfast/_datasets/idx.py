"""MNIST's IDX format: two zero bytes, a type code, a rank, the lengths, then big-endian values."""

import re
import struct
from pathlib import Path
from typing import IO

import numpy as np

from .._storage.layout import Layout
from .._storage.refusal import quote_all

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_RANK = 32
_IMAGES_NAME = re.compile(r"(.*)images([-._])idx\d([-._].*)")


def is_idx(start: bytes) -> bool:
    """Whether a file's first bytes are an IDX file's."""
    return len(start) >= 3 and start[:2] == b"\0\0" and start[2] in _TYPES


def read_idx_header(stream: IO[bytes]) -> Layout:
    """Read the header of a file that `is_idx`, leaving `stream` at the first value."""
    start = stream.read(4)
    rank = start[3] if len(start) == 4 else 0
    lengths = stream.read(4 * rank)
    if not 1 <= rank <= _MAX_RANK or len(lengths) < 4 * rank:
        raise ValueError("is truncated or damaged: its IDX header cannot be read")
    return Layout(struct.unpack(f">{rank}I", lengths), np.dtype(_TYPES[start[2]]))


def find_images(folder: Path) -> Path:
    """The folder's one file of images; of several, the training set."""
    files = [path for path in sorted(folder.iterdir()) if _is_images_file(path)]
    stems = sorted({path.name.removesuffix(".gz") for path in files})
    if not stems:
        raise ValueError(
            "is a folder with no IDX images (such as train-images-idx3-ubyte.gz) or Parquet files"
        )
    candidates = [stem for stem in stems if "train" in stem] or stems
    if len(candidates) > 1:
        raise ValueError(f"holds several sets of images; give one of {quote_all(stems)}")
    return next(path for path in files if path.name.removesuffix(".gz") == candidates[0])


def find_labels(images: Path) -> Path | None:
    """The labels beside a file named in MNIST's way, gzipped or not, if there are any."""
    if not (match := _IMAGES_NAME.fullmatch(images.name.removesuffix(".gz"))):
        return None
    stem = "{}labels{}idx1{}".format(*match.groups())
    beside = (images.with_name(stem), images.with_name(f"{stem}.gz"))
    return next((path for path in beside if path.is_file()), None)


def _is_images_file(path: Path) -> bool:
    return bool(_IMAGES_NAME.fullmatch(path.name)) and path.name[0] != "." and path.is_file()
