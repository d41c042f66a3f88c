"""The one entry point for data files: it picks the readers and pairs samples with labels."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._storage.refusal import naming, one_line
from .arrays import read_labels, read_samples
from .dataset import Dataset
from .idx import find_images, find_labels
from .source import open_source
from .tables import read_label_lines, read_table, read_text, table_labels, table_samples

_TABLE_FORMATS = ("text", "parquet")


def load_dataset(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    target: str | None = None,
    drop: Sequence[str] = (),
    *,
    decimal: str | None = None,
) -> Dataset:
    """Read samples and labels. Formats are told by content, and any may be gzipped.

    path: .npy, .npz, IDX, a folder of IDX files, a text table or Parquet.
    labels: a file of labels: an array, a table, or text with one label a line.
    target: the column, or the array of an .npz, that holds the labels: in `labels` if that is
        given, else in `path`.
    drop: columns of a table to leave out.
    decimal: "." or ",", for text in which a number such as 1,250 can be read in two ways.

    A file that cannot be opened raises OSError. Every other refusal is a one-line ValueError
    that starts with the file's path.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}")
    drop = [drop] if isinstance(drop, str) else drop
    notes: list[str] = []
    if os.path.isdir(path):
        with naming(path):
            path = find_images(Path(path))
        notes.append(f"images from {path.name}")

    names = None
    own_target = target if labels is None else None
    with open_source(path) as source:
        if source.format in _TABLE_FORMATS:
            table = read_table(source, own_target, decimal, notes)
            X, y, names = table_samples(table, own_target, labels is None, drop, decimal, notes)
        elif drop or (own_target is not None and source.format != "npz"):
            raise ValueError(
                f"is an array with no named columns for --{'drop' if drop else 'target'}"
            )
        else:
            X, y = read_samples(source, own_target, labels is None, notes)
        if y is None and labels is None:
            if (labels := find_labels(Path(path))) is None:
                raise ValueError("holds no labels; give a file of them with --labels")
            notes.append(f"labels from {labels.name}")

    if y is None:
        assert labels is not None
        y = _load_labels(labels, target, len(X), decimal, notes)
    with naming(labels or path):
        if len(y) != len(X):
            raise ValueError(f"holds {len(y):,} labels for {len(X):,} samples")
    return Dataset(X, y, names, tuple(dict.fromkeys(map(one_line, notes))))


def _load_labels(
    path: str | os.PathLike[str],
    target: str | None,
    count: int,
    decimal: str | None,
    notes: list[str],
) -> np.ndarray:
    with open_source(path) as source:
        if source.format == "text" and target is None:
            return read_label_lines(read_text(source, notes), count, decimal, notes)
        if source.format in _TABLE_FORMATS:
            return table_labels(read_table(source, target, decimal, notes), target, decimal, notes)
        if target is not None and source.format != "npz":
            raise ValueError("is an array with no named columns for --target")
        return read_labels(source, target)
