"""A Parquet file, or a folder of them, as PyArrow reads it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from ..._storage.refusal import as_damage, check_expansion, quote, quote_all
from ..source import open_source
from .columns import Column
from .frame import frame_table
from .table import Reading, Table, require

_SPLIT = re.compile(r"(?:^|[/=_.-])(train|test|val|valid|validation|dev)(?=[/_.-])", re.IGNORECASE)
_FORMAT = "Parquet file"


def find_parts(path: Path) -> list[Path]:
    """The Parquet files in a folder and its partitions and splits, in counting order."""
    parts = []
    for entry in sorted(path.iterdir(), key=_counting_order):
        if entry.is_dir() and ("=" in entry.name or _SPLIT.match(f"{entry.name}/")):
            parts += find_parts(entry)
        elif entry.suffix in (".parquet", ".parq", ".pq") and entry.name[0] not in "._":
            parts.append(entry)
    return parts


def find_splits(folder: Path) -> dict[str, list[Path]]:
    """The parts by the split that their names tell, such as 'train'; '' for none."""
    splits: dict[str, list[Path]] = {}
    for part in find_parts(folder):
        names = _SPLIT.findall(part.relative_to(folder).as_posix())
        splits.setdefault(names[-1].lower() if names else "", []).append(part)
    return splits


def iter_folder_tables(folder: Path, split: str, reading: Reading) -> Iterator[Table]:
    """The folder's only split, or else the one that is named."""
    splits = find_splits(folder)
    if len(splits) > 1:
        if split not in splits:
            raise ValueError(
                f"has the splits {quote_all([*splits])}; give one in a folder of its own"
            )
        reading.notes.append(f"read the files of the {split} split")
    parts = splits[split] if len(splits) > 1 else splits.popitem()[1]
    if len(parts) > 1 and reading.batch is None:
        reading.notes.append(f"joined {len(parts):,} Parquet files, in the order of their names")
    return iter_parquet_tables(parts, folder, reading)


def iter_parquet_tables(parts: list[Path], folder: Path, reading: Reading) -> Iterator[Table]:
    """The parts as one table, with a column for each key=value folder below `folder`."""
    arrow, row = require("pyarrow"), 1
    keys, pieces = _partitions(parts, folder), _pieces(parts, reading)
    for group in [list(pieces)] if reading.batch is None else ([piece] for piece in pieces):
        with as_damage(_FORMAT):
            joined = arrow.concat_tables([data for _, data in group], promote_options="permissive")
            if not len(joined):
                continue
            joined = _as_saved_by_pandas(joined, reading.notes)
            joined.validate(full=True)
        table = frame_table(joined, row)
        lengths = [len(data) for _, data in group]
        for key in keys[parts[0]]:
            if key not in joined.column_names:
                cells = np.array([keys[part][key] for part, _ in group], object)
                table.columns.append(Column(key, table.rows, cells.repeat(lengths)))
        yield table
        row += len(joined)


def _pieces(parts: list[Path], reading: Reading) -> Iterator[tuple[Path, Any]]:
    """Arrow tables with the part that each is of: a file whole, or a batch of it."""
    arrow, parquet, names = require("pyarrow"), require("pyarrow.parquet"), None
    for part in parts:
        with open_source(part) as source:
            stream = source.seekable()
            with as_damage(_FORMAT):
                file = parquet.ParquetFile(
                    stream,
                    pre_buffer=False,
                    buffer_size=1 << 20,
                    coerce_int96_timestamp_unit="us",  # nanoseconds wrap round after 2262
                    page_checksum_verification=True,
                )
                footer, found = file.metadata, set(file.schema_arrow.names)
                groups = map(footer.row_group, range(footer.num_row_groups))
                chunks = [g.column(index) for g in groups for index in range(g.num_columns)]
            if found != (names := names or found):
                raise ValueError(f"has other columns than {quote(parts[0].name)} beside it")
            if reading.batch is None:  # The pages decompressed, and a byte or more for each value.
                claimed = sum(max(c.num_values, c.total_uncompressed_size) for c in chunks)
                check_expansion(max(claimed, footer.num_rows * footer.num_columns), source.size)
            with as_damage(_FORMAT):
                if reading.batch is None:
                    yield part, file.read(use_threads=False)
                    continue
                values = max(1, sum(chunk.num_values for chunk in chunks))
                rows = max(1, reading.batch * footer.num_rows // values)
                for batch in file.iter_batches(rows, use_threads=False):
                    yield part, arrow.Table.from_batches([batch])


def _partitions(parts: list[Path], folder: Path) -> dict[Path, dict[str, str]]:
    """Each part's keys, as text: the name of a folder declares no type, and 007 is not 7."""
    paths = {part: part.relative_to(folder).as_posix() for part in parts}
    keys = dict.fromkeys(map(unquote, re.findall(r"([^/=]+)=[^/]*/", "\n/".join(paths.values()))))
    if not keys:
        return {part: {} for part in parts}
    arrow, dataset = require("pyarrow"), require("pyarrow.dataset")
    hive = dataset.partitioning(arrow.schema(dict.fromkeys(keys, arrow.string())), flavor="hive")
    found = {part: dataset.get_partition_keys(hive.parse(path)) for part, path in paths.items()}
    return {part: {key: found[part].get(key) or "" for key in keys} for part in parts}


def _as_saved_by_pandas(table: Any, notes: list[str]) -> Any:
    """Without pandas' index, and with its categories of numbers, which Parquet does not mark."""
    saved = table.schema.pandas_metadata or {}
    if index := [name for name in saved.get("index_columns", []) if name in table.column_names]:
        notes.append("left out the index that pandas saved with the table")
    coded = {c["field_name"] for c in saved.get("columns", []) if c["pandas_type"] == "categorical"}
    for place, name in enumerate(table.column_names):
        if name in coded:
            table = table.set_column(place, name, table[place].dictionary_encode())
    return table.drop_columns(index)


def _counting_order(path: Path) -> list[Any]:
    return [int(run) if run.isdecimal() else run for run in re.split(r"(\d+)", path.name)]
