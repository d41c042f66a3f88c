"""Samples and labels from .npy, .npz and IDX files."""

import math
import sys

import numpy as np

from .._storage.archive import KIND
from .._storage.npy import Npz, read_npy_header
from .._storage.refusal import quote, quote_all
from .idx import read_idx_header
from .source import Source

# Below this size an array may be copied: to verify its checksum, or to put its pixels in order.
_SMALL_BYTES = 64 * 10**6

_SAMPLE_NAMES = ("x", "features", "embeddings", "images", "inputs", "data")
_LABEL_NAMES = ("y", "labels", "label", "targets", "target")


def read_samples(
    source: Source, target: str | None, with_labels: bool, notes: list[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows of an array file, and the labels too if they are wanted and it has them."""
    if source.format != "npz":
        return _as_rows(_read_only_array(source), notes), None
    npz = _open_npz(source)
    x_name = _usual_name(npz.names, _SAMPLE_NAMES, "arr_0")
    y_name = _labels_name(npz.names, target) if with_labels else None
    others = [name for name in npz.names if name not in (x_name, y_name)]
    if x_name is None:
        if len(others) != 1:
            raise ValueError(f"holds {quote_all(npz.names)}; name the samples X and the labels y")
        x_name = others.pop()
    if with_labels and y_name is None and others:
        raise ValueError(f"holds {quote_all(npz.names)}; say which are the labels with --target")
    if x_name == y_name:
        raise ValueError(f"--target names the samples, {quote(x_name)}; name the labels")
    if others:
        used = [name for name in (x_name, y_name) if name is not None]
        notes.append(f"used the arrays {quote_all(used)}; left out {quote_all(others)}")
    mapped = not source.gzipped and npz.size(x_name) > _SMALL_BYTES
    X = _as_rows(npz.map(x_name) if mapped else npz.read(x_name), notes)
    return X, None if y_name is None else _as_labels(npz.read(y_name))


def read_labels(source: Source, target: str | None) -> np.ndarray:
    """The labels in an array file of their own."""
    if source.format != "npz":
        return _as_labels(_read_only_array(source))
    npz = _open_npz(source)
    name = _labels_name(npz.names, target)
    if name is None and len(npz.names) > 1:
        raise ValueError(f"holds {quote_all(npz.names)}; say which are the labels with --target")
    return _as_labels(npz.read(npz.names[0] if name is None else name))


def _read_only_array(source: Source) -> np.ndarray:
    read_header = read_npy_header if source.format == "npy" else read_idx_header
    return source.array(read_header(source.stream))


def _open_npz(source: Source) -> Npz:
    npz = Npz(source.seekable(), source.size)
    if KIND in npz.names:
        raise ValueError("is an object saved by rmtfast, not a data set")
    if {"data", "format", "shape"} <= set(npz.names):
        raise ValueError("is a SciPy sparse matrix; save it dense, or pass it to rmtfast in Python")
    return npz


def _labels_name(names: list[str], target: str | None) -> str | None:
    if target is None:
        return _usual_name(names, _LABEL_NAMES, "arr_1")
    if target not in names:
        raise ValueError(f"has no array {quote(target)}; it holds {quote_all(names)}")
    return target


def _usual_name(names: list[str], usual: tuple[str, ...], positional: str) -> str | None:
    """The first name in a usual form: X, then X_train or train_images, then np.savez's arr_0."""
    forms = [form.format(name) for form in ("{}", "{}_train", "train_{}") for name in usual]
    if len(names) <= 2:
        forms.append(positional)
    for form in forms:
        matches = [name for name in names if name.lower() == form]
        if len(matches) > 1:
            raise ValueError(f"holds both {quote_all(matches)}; keep one, or rename the other")
        if matches:
            return matches[0]
    return None


def _as_rows(array: np.ndarray, notes: list[str]) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"holds values of type {array.dtype}; samples must be real numbers")
    if array.ndim < 2:
        raise ValueError(
            f"holds an array of shape {array.shape}; samples must be rows, (n, p), or images "
            "(a file of labels goes with --labels)"
        )
    if array.size == 0:
        raise ValueError(f"holds an empty array of shape {array.shape}")
    shape = len(array), math.prod(array.shape[1:])
    if array.ndim == 2 or array.flags.c_contiguous or array.nbytes <= _SMALL_BYTES:
        return array.reshape(shape)
    notes.append("flattened each image by columns, as it is stored")
    return array.reshape(shape, order="F")


def _as_labels(array: np.ndarray) -> np.ndarray:
    if array.ndim not in (1, 2) or array.size == 0 or array.dtype.kind == "c":
        raise ValueError(
            f"holds {array.dtype} of shape {array.shape}; labels must be real numbers or text, "
            "of shape (n,) or (n, d)"
        )
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind == "S":
        return np.strings.decode(array, "utf-8")
    labels = np.array(array, array.dtype.newbyteorder("="), order="C")
    if labels.dtype.kind == "U" and labels.view(np.uint32).max() > sys.maxunicode:
        raise ValueError("holds damaged text")
    return labels
