"""Saved objects: an .npz that names its kind and format version, and holds no pickle."""

import os
import zipfile
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from .atomic import atomic_write
from .npy import ZIP_MAGICS, Npz
from .refusal import naming

KIND = "rmtfast_kind"
_VERSION = "format_version"


def save_archive(
    path: str | os.PathLike[str], kind: str, version: int, arrays: Mapping[str, ArrayLike]
) -> None:
    """Write `arrays` (numbers or text) atomically to exactly `path`; no suffix is added."""
    if reserved := sorted({KIND, _VERSION} & arrays.keys()):
        raise ValueError(f"arrays must not use the reserved names {reserved}")
    members = {name: np.asarray(value) for name, value in arrays.items()}
    for name, array in members.items():
        if array.dtype.kind == "T":  # NumPy would pickle text of variable width
            array = members[name] = np.array(array.tolist(), None if array.size else str)
        if array.dtype.kind not in "biufcSU":
            raise ValueError(f"{name} has type {array.dtype}; only numbers and text can be saved")
    members = {KIND: np.asarray(kind), _VERSION: np.asarray(version), **members}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)


def load_archive(
    path: str | os.PathLike[str], kind: str, newest_version: int
) -> tuple[int, dict[str, np.ndarray]]:
    """Return the format version and the arrays of a file from `save_archive`.

    Any other file raises a one-line ValueError that names it. The caller checks that the arrays
    are the right ones; under `with naming(path):` its own ValueErrors name the file too.
    """
    with open(path, "rb") as file, naming(path):
        if file.read(4) not in ZIP_MAGICS:
            raise ValueError(f"is not a saved {kind}: not an .npz file")
        archive = Npz(file)
        if not {KIND, _VERSION} <= set(archive.names):
            raise ValueError(f"is not a saved {kind}: it lacks {KIND!r} or {_VERSION!r}")
        found, version = archive.read(KIND), archive.read(_VERSION)
        if (
            found.shape
            or found.dtype.kind != "U"
            or version.shape
            or version.dtype.kind not in "iu"
        ):
            raise ValueError(f"is damaged: {KIND!r} must be a string and {_VERSION!r} an integer")
        if found.item() != kind:
            raise ValueError(f"holds a saved {found.item()[:40]}, not a {kind}")
        if version < 1:
            raise ValueError(f"is damaged: it claims format version {version}")
        if version > newest_version:
            raise ValueError(
                f"has format version {version}, and this rmtfast reads up to {newest_version}; "
                "upgrade rmtfast"
            )
        names = [name for name in archive.names if name not in (KIND, _VERSION)]
        return int(version), {name: archive.read(name) for name in names}
