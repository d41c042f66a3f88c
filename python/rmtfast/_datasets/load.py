"""The one entry point for data files: it picks the readers and pairs samples with labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._storage.refusal import naming, one_line
from .arrays import read_labels, read_samples
from .dataset import Dataset, Samples
from .encoding import ColumnEncoding
from .idx import find_images, find_labels
from .samples import table_labels, table_samples
from .source import open_source
from .sparse import is_libsvm, read_libsvm
from .tables.delimited import read_text_table
from .tables.label_lines import read_label_lines
from .tables.parquet import find_parts, read_parquet_folder, read_parquet_table
from .tables.table import Request
from .tables.text import read_text


def load_dataset(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    target: str | None = None,
    drop: Sequence[str] = (),
    *,
    decimal: str | None = None,
    set_aside: Sequence[str] = (),
    encoding: ColumnEncoding | None = None,
) -> Dataset:
    """Read samples and labels. Formats are told by content, and any may be gzipped.

    A table's categories are one-hot encoded, its dates become days, and its missing values are
    filled and marked. Identifiers, free text and rows with no target are left out. Each choice
    is in the result's `notes`.

    Parameters
    ----------
    path : path
        .npy, .npz (SciPy's sparse one too), IDX, a text table, ARFF, libsvm or Parquet; or a
        folder of IDX or Parquet files.
    labels : path, optional
        A file of labels: an array, a table, or text with one label a line.
    target : str, optional
        The column, or the array of an .npz, that holds the labels: in `labels` if that is given,
        else in `path`.
    drop : sequence of str
        Columns of a table to leave out.
    decimal : {".", ","}, optional
        For text in which a number such as 1,250 can be read in two ways.
    set_aside : sequence of str
        Columns, or arrays of an .npz, that are no features, such as groups or weights. Their
        values are in the result's `aside`.
    encoding : ColumnEncoding, optional
        The `encoding` of another data set, to read this file as that one was read. `target`
        then defaults to that one's, and `drop` is not needed.

    Returns
    -------
    Dataset

    Raises
    ------
    OSError
        If a file cannot be opened.
    ValueError
        For every other refusal: one line that starts with the file's path.
    """
    check_decimal(decimal)
    drop, set_aside = ([names] if isinstance(names, str) else names for names in (drop, set_aside))
    notes: list[str] = []
    path = images_or_same(path, notes)
    own_target = target if labels is None else None
    found = _read(path, own_target, labels is None, drop, set_aside, decimal, encoding, notes)
    count, y = found.X.shape[0], found.y
    if y is None:
        if labels is None:
            with naming(path):
                if (labels := find_labels(Path(path))) is None:
                    raise ValueError("holds no labels; give a file of them with --labels")
            notes.append(f"labels from {labels.name}")
        y = _load_labels(labels, target, count, decimal, notes)
    with naming(labels or path):
        if len(y) != count:
            raise ValueError(f"holds {len(y):,} labels for {count:,} samples")
    names = found.encoding.feature_names if found.encoding and found.encoding.features else None
    rows = np.arange(1, count + 1) if found.rows is None else found.rows
    lines = tuple(dict.fromkeys(map(one_line, notes)))
    return Dataset(found.X, y, names, lines, found.encoding, found.aside or {}, rows, found.test)


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}")


def images_or_same(path: str | os.PathLike[str], notes: list[str]) -> str | os.PathLike[str]:
    """The file of images in a folder of IDX files. Any other path is returned as it is."""
    if not os.path.isdir(path) or find_parts(Path(path)):
        return path
    with naming(path):
        images = find_images(Path(path))
    notes.append(f"images from {images.name}")
    return images


def _read(
    path: str | os.PathLike[str],
    target: str | None,
    with_labels: bool,
    drop: Sequence[str],
    set_aside: Sequence[str],
    decimal: str | None,
    encoding: ColumnEncoding | None,
    notes: list[str],
) -> Samples:
    column = target
    if encoding is not None and encoding.target is not None and with_labels and target is None:
        column = encoding.target.name
    request = Request(column, decimal) if encoding is None else encoding.request(column, decimal)
    request = replace(request, as_text=(*request.as_text, *set_aside))
    if os.path.isdir(path):
        with naming(path):
            table = read_parquet_folder(Path(path), notes)
    else:
        with open_source(path) as source:
            text = read_text(source, notes) if source.format == "text" else ""
            if source.format == "parquet":
                table = read_parquet_table(source, notes)
            elif source.format == "text" and not is_libsvm(text):
                table = read_text_table(text, request, notes)
            else:
                if drop or ((target is not None or set_aside) and source.format != "npz"):
                    option = "--drop" if drop else "setting aside" if set_aside else "--target"
                    raise ValueError(f"is an array with no named columns for {option}")
                if source.format == "text":
                    found = read_libsvm(text, encoding, notes)
                    return found if with_labels else found._replace(y=None)
                found = read_samples(source, target, with_labels, set_aside, notes)
                if encoding is None:
                    return found
                return found._replace(X=encoding.encode_matrix(found.X, notes), encoding=encoding)
    with naming(path):
        drop = drop if encoding is None else ()
        return table_samples(table, column, with_labels, drop, set_aside, decimal, encoding, notes)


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
        if source.format == "text":
            table = read_text_table(read_text(source, notes), Request(target, decimal), notes)
            return table_labels(table, target, decimal, notes)
        if source.format == "parquet":
            return table_labels(read_parquet_table(source, notes), target, decimal, notes)
        if target is not None and source.format != "npz":
            raise ValueError("is an array with no named columns for --target")
        return read_labels(source, target)
