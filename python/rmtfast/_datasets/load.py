"""The one entry point for data files: it pairs samples with their labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._storage.refusal import naming, one_line, quote, quote_all
from .arrays import read_labels
from .dataset import Dataset, Samples
from .encoding import ColumnEncoding
from .idx import find_labels
from .parts import PathLike, images_or_same, iter_parts
from .samples import table_labels, table_samples
from .source import open_source
from .tables.label_lines import read_label_lines
from .tables.parquet import find_splits
from .tables.table import Reading, Table
from .tables.text import iter_lines


def load_dataset(
    path: PathLike,
    labels: PathLike | None = None,
    target: str | None = None,
    drop: Sequence[str] = (),
    *,
    categories: Sequence[str] = (),
    text: Sequence[str] = (),
    task: str = "auto",
    header: bool | None = None,
    charset: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    set_aside: Sequence[str] = (),
    encoding: ColumnEncoding | None = None,
) -> Dataset:
    """Read samples and labels. Formats are told by content, and any may be gzipped.

    A table's categories are one-hot encoded, its text becomes TF-IDF weights, its dates become
    days, and its missing values are filled and marked. Identifiers and rows with no target are
    left out. Each choice is in the result's `notes`.

    Parameters
    ----------
    path : path
        .npy, .npz (SciPy's sparse one too), IDX, a text table, .xlsx, ARFF, libsvm or Parquet;
        or a folder of IDX or Parquet files.
    labels : path, optional
        A file of labels: an array, a table, or text with one label a line.
    target : str, optional
        The column, or the array of an .npz, that holds the labels: in `labels` if that is given,
        else in `path`.
    drop : sequence of str
        Columns of a table to leave out.
    categories, text : sequence of str
        Columns that hold categories, even if they look like numbers, and columns that hold text.
    task : {"auto", "classification", "regression"}
        Under "classification", labels such as 1.10 stay as they are written. Under "regression",
        targets such as 007 are numbers.
    header : bool, optional
        Whether a text table starts with the names of its columns. By default its rows tell.
    charset : str, optional
        The character set of a text file that is not UTF-8, such as "cp1252" or "utf-16".
    sheet : str, optional
        The sheet of a workbook, by name or by position from 1. The default is the first that
        names the target.
    decimal : {".", ","}, optional
        For text in which a number such as 1,250 can be read in two ways.
    set_aside : sequence of str
        Columns, or arrays of an .npz, that are no features, such as groups or weights. Their
        values are in the result's `aside`.
    encoding : ColumnEncoding, optional
        The `encoding` of another data set, to read this file as that one was read. `target`
        then defaults to that one's, and `drop`, `categories` and `text` are not needed.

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
    options: Any = {"task": task, "decimal": decimal, "charset": charset}
    reading = Reading(
        target, drop, set_aside, categories, text, header=header, sheet=sheet, **options
    )
    notes, coded = reading.notes, [name for name in reading.categories if name == target]
    if labels is not None:  # The target is then a column of that file.
        others = [name for name in reading.categories if name != target]
        reading = replace(reading, target=None, categories=others)
    path = images_or_same(path, notes)
    found, part = _read(path, reading, encoding, with_labels=labels is None)
    count = found.X.shape[0]
    if found.y is None or labels is not None:
        if labels is None:
            with naming(path):
                if (labels := find_labels(Path(path))) is None:
                    raise ValueError("holds no labels; give a file of them with --labels")
            notes.append(f"labels from {labels.name}")
        given = _read_labels(
            labels, count, Reading(target, categories=coded, notes=notes, **options)
        )
        found = found._replace(y=given.y, task=given.task)
    assert found.y is not None
    with naming(labels or path):
        unsure = isinstance(part, Table) and part.lacks_header and header is None
        _check_pairing(found, found.y, unsure and labels is not None)
    if os.path.isdir(path) and encoding is None and labels is None:
        found = found._replace(test=_test_split(path, reading, found.encoding))
    names = found.encoding.feature_names if found.encoding and found.encoding.features else None
    rows = np.arange(1, count + 1) if found.rows is None else found.rows
    lines, aside = tuple(dict.fromkeys(map(one_line, notes))), found.aside or {}
    assert found.y is not None
    return Dataset(
        found.X, found.y, names, lines, found.encoding, aside, rows, found.test, found.task
    )


def load_column(path: PathLike, count: int, **options: Any) -> np.ndarray:
    """A file with one value for each of `count` rows, such as their groups."""
    values = _read_labels(path, count, Reading(**options)).y
    assert values is not None
    with naming(path):
        if len(values) != count:
            raise ValueError(f"holds {len(values):,} values for {count:,} samples")
    return values


def _read(
    path: PathLike, reading: Reading, encoding: ColumnEncoding | None, with_labels: bool
) -> tuple[Samples, Table | Samples]:
    """The file's samples, and what its reader gave."""
    if encoding is not None:
        reading = replace(reading, layouts=encoding.layouts)
    with naming(path):
        (part,) = iter_parts(path, reading, encoding, with_labels)
        if isinstance(part, Table):
            if with_labels and reading.target is None and encoding and encoding.target:
                reading = replace(reading, target=encoding.target.name)
            return table_samples(part, reading, encoding, with_labels), part
        if encoding is None:
            return part, part
        return part._replace(
            X=encoding.encode_matrix(part.X, reading.notes), encoding=encoding
        ), part


def _read_labels(path: PathLike, count: int, reading: Reading) -> Samples:
    with open_source(path) as source:
        if source.format == "text" and reading.target is None:
            text = "".join(iter_lines(source, reading))
            return table_labels(read_label_lines(text, count, reading), reading)
        if source.format in ("text", "workbook", "parquet"):
            (table,) = iter_parts(path, reading, None, with_labels=True)
            return table_labels(table, reading) if isinstance(table, Table) else table
        if reading.target is not None and source.format != "npz":
            raise ValueError("is an array with no named columns for --target")
        return Samples(np.empty((0, 0)), read_labels(source, reading.target))


def _check_pairing(found: Samples, y: np.ndarray, header_unsure: bool) -> None:
    count, width = found.X.shape
    remedy = "if the samples' first row is a header, give --header yes"
    if len(y) != count:
        problem = f"holds {len(y):,} labels for {count:,} samples"
        if header_unsure and len(y) == count - 1:
            problem += f"; {remedy}"
        elif len(y) == width:
            problem += f" of {width:,} values; if the samples are in columns, transpose them"
        raise ValueError(problem)
    if header_unsure and y.dtype.kind == "U" and y.ndim == 1:
        names, counts = np.unique(y, return_counts=True)
        if len(names) > 2 and names[counts == 1].tolist() == [y[0]]:
            raise ValueError(
                f"{quote(y[0])} may be a heading or a label; {remedy}, else --header no"
            )


def _test_split(path: PathLike, reading: Reading, encoding: ColumnEncoding | None) -> Any:
    """The X and y of the test split in a folder of Parquet files, if it has both."""
    splits, test = find_splits(Path(path)), None
    if len(splits) > 1 and "test" in splits:
        own = Reading(decimal=reading.decimal)
        try:
            test = _read(path, own, encoding, with_labels=True)[0][:2]
            reading.notes.extend(
                f"in the test rows, {n}" for n in own.notes[1:] if n not in reading.notes
            )
        except ValueError as error:  # Its labels are often withheld.
            reading.notes.append(f"left out the test split: {error}")
    if len(splits) > 1 and (others := [name for name in splits if name not in ("train", "test")]):
        reading.notes.append(f"left out the splits {quote_all([n or 'unnamed' for n in others])}")
    return test
