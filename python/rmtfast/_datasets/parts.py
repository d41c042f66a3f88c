"""The one way into a file, for fitting and for predicting: its reader, and what that gives."""

import io
import math
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from .._storage.refusal import naming
from .arrays import read_samples
from .dataset import Samples
from .encoding import ColumnEncoding
from .idx import find_images
from .source import Source, open_source
from .sparse import is_libsvm, read_libsvm
from .tables.arff import is_arff, iter_arff_tables
from .tables.delimited import iter_text_tables
from .tables.parquet import find_parts, iter_folder_tables, iter_parquet_tables
from .tables.sniff import FEWEST_ROWS
from .tables.table import Reading, Table
from .tables.text import iter_lines, take
from .tables.workbook import sheet_lines

PathLike = str | os.PathLike[str]

_HEAD_CHARACTERS = 1 << 22


def images_or_same(path: PathLike, notes: list[str]) -> PathLike:
    """The file of images in a folder of IDX files. Any other path is returned as it is."""
    if not os.path.isdir(path) or find_parts(Path(path)):
        return path
    with naming(path):
        images = find_images(Path(path))
    notes.append(f"images from {images.name}")
    return images


def folder_files(folder: Path) -> list[Path]:
    """The files of a folder that may be read as its data."""
    return find_parts(folder) or [path for path in folder.iterdir() if "idx" in path.name]


def iter_parts(
    path: PathLike, reading: Reading, encoding: ColumnEncoding | None, with_labels: bool
) -> Iterator[Table | Samples]:
    """A table, or samples that are numbers already: whole, or in batches if they can be."""
    if os.path.isdir(path):
        is_new = encoding is not None or reading.batch is not None
        parts = iter_folder_tables(Path(path), "test" if is_new else "train", reading)
        yield from _at_least_one(parts)
        return
    with open_source(path) as source:
        if source.format == "parquet":
            yield from _at_least_one(iter_parquet_tables([Path(path)], Path(path).parent, reading))
        elif source.format in ("text", "workbook"):
            yield from _at_least_one(_text_parts(source, reading, encoding))
        else:
            _refuse_names(reading, source.format == "npz")
            yield read_samples(
                source, reading.target, with_labels, reading.set_aside, reading.notes
            )


def _text_parts(
    source: Source, reading: Reading, encoding: ColumnEncoding | None
) -> Iterator[Table | Samples]:
    is_sheet = source.format == "workbook"
    rest = sheet_lines(source, reading) if is_sheet else iter_lines(source, reading)
    head = "".join(take(rest, _HEAD_CHARACTERS, FEWEST_ROWS))
    lines = chain(io.StringIO(head), rest)
    if is_arff(head):
        yield from iter_arff_tables(lines, reading)
    elif is_libsvm(head) or (encoding is not None and encoding.indices and not is_sheet):
        _refuse_names(reading, False)
        if encoding is None and reading.batch is not None:
            raise ValueError("is in the libsvm format, but the model was fitted to an array")
        number = 1
        while text := "".join(take(lines, reading.batch or math.inf)):
            if (samples := read_libsvm(text, encoding, reading.notes, number)).X.shape[0]:
                yield samples
            number += text.count("\n")
    elif "\n@problemname" in f"\n{head[:10_000].lower()}":
        raise ValueError("is in the .ts format of time series; save it as ARFF, or as a table")
    else:  # A workbook's numbers are written out with a point.
        yield from iter_text_tables(head, rest, reading, proven_marks="." * is_sheet)


def _at_least_one(parts: Iterator[Table | Samples]) -> Iterator[Table | Samples]:
    if (first := next(parts, None)) is None:
        raise ValueError("has no rows of data")
    return chain([first], parts)


def _refuse_names(reading: Reading, has_arrays: bool) -> None:
    options = {"--drop": reading.drop, "--categories": reading.categories, "--text": reading.text}
    if not has_arrays:
        options |= {"setting aside": reading.set_aside, "--target": reading.target or ()}
    for option in filter(options.__getitem__, options):
        raise ValueError(f"is an array with no named columns for {option}")
