"""Samples and labels from .npy, .npz and IDX files."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from .._storage.archive import KIND
from .._storage.npy import Npz, read_npy_header
from .._storage.refusal import quote, quote_all
from .dataset import Samples
from .idx import read_idx_header
from .source import Source
from .sparse import is_sparse_npz, read_sparse_npz

# Below this size an array may be copied: to verify its checksum, or to put its pixels in order.
_SMALL_BYTES = 64 * 10**6

_SAMPLE_NAMES = ("x", "features", "embeddings", "images", "inputs", "data")
_LABEL_NAMES = ("y", "labels", "label", "targets", "target")


def read_samples(
    source: Source, target: str | None, with_labels: bool, aside: Sequence[str], notes: list[str]
) -> Samples:
    """The rows of an array file, and the labels too if they are wanted and it has them."""
    if source.format != "npz":
        return Samples(_as_rows(_read_only_array(source), notes))
    npz = _open_npz(source)
    if is_sparse_npz(npz):
        if target is not None or aside:
            raise ValueError("is a sparse matrix with no named arrays; give labels with --labels")
        return Samples(read_sparse_npz(npz))
    x_name = _usual_name(npz.names, _SAMPLE_NAMES, "arr_0")
    y_name = _labels_name(npz.names, target) if with_labels else None
    tests = _test_names(npz.names) if x_name and y_name == _labels_name(npz.names, None) else []
    aside = [str(_labels_name(npz.names, name)) for name in aside]
    others = [name for name in npz.names if name not in (x_name, y_name, *tests, *aside)]
    if x_name is None:
        if len(others) != 1:
            raise ValueError(f"holds {quote_all(npz.names)}; name the samples X and the labels y")
        x_name = others.pop()
    if with_labels and y_name is None and others:
        raise ValueError(f"holds {quote_all(npz.names)}; say which are the labels with --target")
    if x_name == y_name:
        raise ValueError(f"--target names the samples, {quote(x_name)}; name the labels")
    if others:
        used = [name for name in (x_name, y_name, *tests, *aside) if name is not None]
        notes.append(f"used the arrays {quote_all(used)}; left out {quote_all(others)}")

    def rows(name: str) -> np.ndarray:
        mapped = not source.gzipped and npz.size(name) > _SMALL_BYTES
        return _as_rows(npz.map(name) if mapped else npz.read(name), notes)

    X, y = rows(x_name), None if y_name is None else _as_labels(npz.read(y_name))
    test = None
    if tests:
        test = rows(tests[0]), _as_labels(npz.read(tests[1]))
        if test[0].shape != (len(test[1]), X.shape[1]):
            notes.append(f"left out {quote_all(tests)}, whose shapes do not fit the samples")
            test = None
    columns = {name: _as_labels(npz.read(name)) for name in aside}
    for name, column in columns.items():
        if len(column) != len(X):
            raise ValueError(f"array {quote(name)} has {len(column):,} rows, not {len(X):,}")
    return Samples(X, y, aside=columns, test=test)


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
    return npz


def _test_names(names: list[str]) -> list[str]:
    """The samples and the labels of a test set, such as X_test and y_test, if both are there."""
    spelled = {name.lower(): name for name in names}
    found = []
    for usual in (_SAMPLE_NAMES, _LABEL_NAMES):
        forms = [form.format(name) for form in ("{}_test", "test_{}") for name in usual]
        found += [spelled[form] for form in forms if form in spelled][:1]
    return found if len(found) == 2 else []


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
