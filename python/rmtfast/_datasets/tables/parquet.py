"""Parquet, read by pandas through Arrow."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..._storage.refusal import check_expansion, quote
from ..source import Source, open_source
from .frame import frame_table
from .table import Table, require

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_parts(path: Path) -> list[Path]:
    """The Parquet files in a folder and in its `key=value` subfolders, in counting order."""
    parts = []
    for entry in sorted(path.iterdir(), key=_counting_order):
        if entry.is_dir() and "=" in entry.name:
            parts += find_parts(entry)
        elif entry.suffix in (".parquet", ".parq", ".pq") and entry.name[0] not in "._":
            parts.append(entry)
    return parts


def read_parquet_table(source: Source, notes: list[str]) -> Table:
    return frame_table(_whole(source, notes))


def read_parquet_folder(folder: Path, notes: list[str]) -> Table:
    """The parts as one table, with a column for each key in the names of their folders."""
    frames: list[Any] = []
    for part in (parts := find_parts(folder)):
        with open_source(part) as source:
            frames.append(_whole(source, notes).assign(**_partition(part, folder)))
            if set(frames[-1].columns) != set(frames[0].columns):
                raise ValueError(f"has other columns than {quote(parts[0].name)} beside it")
    notes.append(f"joined {len(parts):,} Parquet files, in the order of their names")
    frame = require("pandas").concat([f for f in frames if len(f)] or frames, ignore_index=True)
    coded = [name for name, dtype in frames[0].dtypes.items() if dtype.name == "category"]
    table = frame_table(frame.astype(dict.fromkeys(coded, "category")))
    keys = _partition(parts[0], folder)  # a folder's name declares no type
    return Table([replace(c, declared=None) if c.name in keys else c for c in table.columns])


def iter_parquet_tables(path: Path, batch_cells: int) -> Iterator[Table]:
    """A file, or a folder of parts, in tables of about `batch_cells` values."""
    row = 1
    for part in find_parts(path) if path.is_dir() else [path]:
        with open_source(part) as source:
            file = _open(source)
            per_row = sum(chunk.num_values for chunk in _chunks(file.metadata))
            per_row = max(1, per_row // max(1, file.metadata.num_rows))
            batches = file.iter_batches(max(1, batch_cells // per_row), use_threads=False)
            while True:
                with _as_damage():
                    if (batch := next(batches, None)) is None:
                        break
                    frame = _to_frame(batch, file, [])
                yield frame_table(frame.assign(**_partition(part, path)), row)
                row += len(frame)


def _counting_order(path: Path) -> list[Any]:
    return [int(run) if run.isdecimal() else run for run in re.split(r"(\d+)", path.name)]


def _partition(part: Path, folder: Path) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1])
    return {key: "" if value == _NO_PARTITION else unquote(value) for key, value in pairs}


def _open(source: Source) -> Any:
    parquet = require("pandas") and require("pyarrow.parquet")
    stream = source.seekable()
    with _as_damage():
        return parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)


def _whole(source: Source, notes: list[str]) -> Any:
    file = _open(source)
    with _as_damage():
        claimed = _least_bytes(file.metadata)
    check_expansion(claimed, source.size)
    with _as_damage():
        return _to_frame(file.read(use_threads=False), file, notes)


def _to_frame(arrow: Any, file: Any, notes: list[str]) -> Any:
    """By Arrow's types: pandas cannot rebuild all of its own from the names that it stores."""
    saved = file.schema_arrow.pandas_metadata or {}
    frame = arrow.replace_schema_metadata().to_pandas(use_threads=False)
    if index := [name for name in saved.get("index_columns", []) if isinstance(name, str)]:
        notes.append("left out the index that pandas saved with the table")
    coded = [c["field_name"] for c in saved.get("columns", []) if c["pandas_type"] == "categorical"]
    return frame.astype({name: "category" for name in coded if name in frame}).drop(columns=index)


@contextmanager
def _as_damage() -> Iterator[None]:
    """The footer holds unchecked JSON, so any error can come of it."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"is a truncated or damaged Parquet file ({error})") from error


def _chunks(metadata: Any) -> Iterator[Any]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return (group.column(index) for group in groups for index in range(group.num_columns))


def _least_bytes(metadata: Any) -> int:
    """What the footer claims: the pages once decompressed, and a byte or more for each value."""
    claimed = sum(max(c.num_values, c.total_uncompressed_size) for c in _chunks(metadata))
    return max(claimed, metadata.num_rows * metadata.num_columns)
