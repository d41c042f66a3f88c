"""How the columns of a table become a matrix: chosen once, then applied to any more rows."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any, Literal, NamedTuple, get_args, get_origin

import numpy as np

from .._storage.json import plain
from .._storage.pickles import VersionedPickle
from .._storage.refusal import one_line, quote, quote_all
from .tables.columns import Column
from .tables.decimals import DecimalRule
from .tables.features import Categories, Choices, Feature, Numbers, dropping, fit_feature
from .tables.frame import frame_table, table_of
from .tables.labels import Target
from .tables.table import UNNAMED, Table, list_name, locate
from .tables.words import Words

_VERSION = 2
_KINDS: dict[str, type[Feature]] = {"numbers": Numbers, "categories": Categories, "text": Words}
_INDEX_NAME = re.compile(rf"{UNNAMED.format(1)}|Unnamed: 0(\.\d+)?")
_EXPLAINED_COLUMNS = 10
# A table of more features than this is sparse, if it has this many for each of its columns.
_WIDEST_DENSE, _FEATURES_PER_COLUMN = 1000, 4


class Block(NamedTuple):
    """A column of the table, and the columns of X that come of it."""

    name: str
    kind: Literal["number", "category", "date", "embedding", "text"]
    features: slice


@dataclass(frozen=True)
class ColumnEncoding(VersionedPickle):
    """How a table's columns become features. It holds names, levels and means, but no rows.

    Attributes
    ----------
    feature_names : tuple of str
        The names of the matrix's columns, such as ``mass``, ``mass is missing``, ``sex=male``.
    notes : tuple of str
        The choices that were made in fitting, one line each.
    """

    features: tuple[Feature, ...]
    notes: tuple[str, ...] = ()
    # All the columns of the fitted table, in order, for a later one that has no header.
    columns: tuple[str, ...] = ()
    target: Target | None = None
    # In place of `features`, the indices that the columns of a libsvm file have.
    indices: range | None = None
    is_sparse: bool = False

    @classmethod
    def fit(cls, frame: Any) -> "ColumnEncoding":
        """Choose the encoding of each column of a data frame."""
        table = frame_table(frame)
        return cls.fit_columns(columns := table.unpacked(), table.rule(columns, None), table.names)

    @classmethod
    def fit_columns(
        cls, columns: list[Column], rule: DecimalRule, names: list[str]
    ) -> "ColumnEncoding":
        """As `fit`, for the unpacked feature columns of a table that has the columns `names`."""
        choices = Choices()
        if columns and columns[0].name == names[0] and _has_index(names):
            _check_index(columns[0])
            columns = columns[1:]
            choices.lines.append("left out the unnamed first column, taken for a saved index")
        fitted = _for_each(lambda column: fit_feature(column, rule, choices), zip(columns))
        features: tuple[Feature, ...] = tuple(filter(None, fitted))
        notes = tuple(map(one_line, choices.notes()))
        if not features:
            hint = "; ".join(notes) or "columns are separated by commas, semicolons, tabs or bars"
            raise ValueError(f"has no column left for features (it has {quote_all(names)}); {hint}")
        width = sum(feature.width for feature in features)
        is_sparse = (
            width > max(_WIDEST_DENSE, _FEATURES_PER_COLUMN * len(features))
            or any(feature.kind == "text" for feature in features)
            or any(not isinstance(column.values, np.ndarray | None) for column in columns)
        )
        return cls(features, notes, tuple(names), is_sparse=is_sparse)

    @property
    def feature_names(self) -> tuple[str, ...]:
        if self.indices is not None:
            return tuple(map(str, self.indices))
        return tuple(name for feature in self.features for name in feature.names)

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The table's columns that are in use, in the order of X. A libsvm file has none."""
        blocks, start = [], 0
        for listed, run in groupby(
            self.features, lambda f: f.kind == "number" and list_name(f.name)
        ):
            parts: Any = [(feature.name, feature.kind, feature.width) for feature in run]
            if listed:
                parts = [(listed, "embedding", sum(width for *_, width in parts))]
            for name, kind, width in parts:
                blocks.append(Block(name, kind, slice(start, start + width)))
                start += width
        return tuple(blocks)

    @property
    def layouts(self) -> tuple[tuple[str, ...], ...]:
        """The columns that a table may have: all, or not the target or index, or those in use."""
        if not self.features:
            return ()
        target = self.target and self.target.name
        wholes = [self.columns, self.columns[1:]][: 1 + _has_index(list(self.columns))]
        inputs = (tuple(name for name in names if name != target) for names in wholes)
        return *wholes, *inputs, tuple(feature.name for feature in self.features)

    def transform(self, frame: Any) -> tuple[Any, tuple[str, ...]]:
        """The (n, p) features of a data frame, and notes on what was filled in or unseen.

        Columns match by name, and extra ones are ignored. An array has the fitted table's order.
        """
        notes: list[str] = []
        if self.indices is not None or isinstance(frame, np.ndarray | list):
            matrix = frame if hasattr(frame, "shape") else np.array(frame, object)
            X = self.encode_matrix(matrix, notes)
        else:
            X = self.encode(table := frame_table(frame), self.other_mark(table), notes)
        return X, tuple(map(one_line, notes))

    def other_mark(self, table: Table) -> str | None:
        """The decimal mark of a new file whose numbers prove one that the fitted table had not."""
        marks = {f.name: f.mark for f in self.features if isinstance(f, Numbers) and not f.dates}
        places = locate(table.names, list(marks))
        proven = table.rule([table.columns[p] for p in places if p is not None], None).proven
        if len(proven) == 1 and any(marks.values()) and proven.isdisjoint(marks.values()):
            return next(iter(proven))
        return None

    def encode(self, table: Table, decimal: str | None, notes: list[str]) -> Any:
        """As `transform`, for a file's table. `decimal` overrides the fitted marks."""
        if self.indices is not None:
            raise ValueError("is a table, but the model was fitted to a libsvm file")
        columns, wanted = table.unpacked(), [feature.name for feature in self.features]
        places = locate([str(column.name) for column in columns], wanted)
        if absent := [name for name, place in zip(wanted, places, strict=True) if place is None]:
            problem = f"has no column {quote_all(absent)}; it has {quote_all(table.names)}"
            remedy = "; if a file has no header, give --header no"
            raise ValueError(problem + remedy * (absent == wanted and not table.lacks_header))
        pairs = [
            (f, columns[p]) for f, p in zip(self.features, places, strict=True) if p is not None
        ]
        rule = table.rule([column for f, column in pairs if f.kind == "number"], decimal)
        choices = Choices()
        parts = _for_each(lambda feature, column: feature.encode(column, rule, choices), pairs)
        if self.is_sparse:
            X = _sparse_matrix(parts, len(table.rows))
        else:
            single = all(getattr(column.values, "dtype", None) == np.float32 for _, column in pairs)
            shape = len(table.rows), sum(feature.width for feature in self.features)
            X, start = np.empty(shape, np.float32 if single else float, order="F"), 0
            for part in parts:
                stop = start + part.shape[1]
                X[:, start:stop], start = part if type(part) is np.ndarray else part.toarray(), stop
        notes += choices.notes()
        return X

    def encode_matrix(self, X: Any, notes: list[str], first_row: int = 1) -> Any:
        """As `transform`, for columns that have no names."""
        widths = [len(self.indices)] if self.indices else [len(names) for names in self.layouts]
        if X.ndim != 2 or X.shape[1] not in widths:
            raise ValueError(f"has shape {X.shape}, but must have {widths[-1]:,} columns")
        if self.indices is not None:
            return X
        names, *others = {names for names in self.layouts if len(names) == X.shape[1]}
        if others:
            raise ValueError(f"may hold {quote_all(names)} or {quote_all(others[0])}; give a table")
        cells = np.asarray(X.toarray() if hasattr(X, "toarray") else X).T
        return self.encode(table_of(list(zip(names, cells, strict=True)), first_row), None, notes)

    def to_json(self) -> dict[str, Any]:
        """The encoding as plain JSON values."""
        kinds = {kind: name for name, kind in _KINDS.items()}
        return plain(
            {
                "version": _VERSION,
                "features": [{"kind": kinds[type(f)], **_fields(f)} for f in self.features],
                "notes": self.notes,
                "columns": self.columns,
                "target": self.target and _fields(self.target),
                "indices": self.indices and [self.indices.start, self.indices.stop],
                "is_sparse": self.is_sparse,
            }
        )

    @classmethod
    def from_json(cls, stored: Any) -> "ColumnEncoding":
        """The encoding that `to_json` gave. Anything else raises ValueError."""
        try:
            if stored["version"] > _VERSION:
                raise ValueError("it is of a newer version; upgrade rmtfast")
            stored = _from_version_1(stored) if stored["version"] == 1 else stored
            features = tuple(_record(_KINDS[f["kind"]], f) for f in stored["features"])
            target = _record(Target, stored["target"]) if stored["target"] else None
            indices = None if stored["indices"] is None else range(*stored["indices"])
            if bool(features) == bool(indices):
                raise ValueError("it must have features or indices")
            notes, columns = (
                _checked(stored[key], tuple[str, ...]) for key in ("notes", "columns")
            )
            return cls(
                features, notes, columns, target, indices, _checked(stored["is_sparse"], bool)
            )
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"the column encoding cannot be read: {error}") from error

    def __getstate__(self) -> dict[str, Any]:
        return self.to_json()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_json(state)))


def _for_each(work: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """The results for the columns, each its last argument; then one message for all that failed."""
    problems = []
    for some in arguments:
        try:
            yield work(*some)
        except ValueError as error:
            problems.append((some[-1].name, error))
    if len(problems) == 1:
        raise problems[0][1]
    if problems:
        explained = [str(error) for _, error in problems[:_EXPLAINED_COLUMNS]]
        if others := [quote(name) for name, _ in problems[_EXPLAINED_COLUMNS:]]:
            explained.append(f"also {', '.join(others)}")
        raise ValueError(f"{len(problems):,} columns cannot be read: {' | '.join(explained)}")


def _sparse_matrix(parts: Iterable[Any], count: int) -> Any:
    """The parts side by side. Each dense one is let go before the next is made."""
    from scipy.sparse import csr_array

    triplets, width = [], 0
    for part in parts:
        if type(part) is np.ndarray:
            rows, columns = np.divmod(np.flatnonzero(part != 0), part.shape[1])
            values = part[rows, columns]
        else:
            entries = part.tocoo()
            rows, columns, values = entries.row, entries.col, entries.data
        triplets.append((values, rows.astype(np.int32), (columns + width).astype(np.int32)))
        width += part.shape[1]
    values, rows, columns = map(np.concatenate, zip(*triplets, strict=True))
    return csr_array((values, (rows, columns)), shape=(count, width))


def _has_index(names: list[str]) -> bool:
    """Whether the first column is alone in having no name."""
    return (
        len(names) > 1 and bool(_INDEX_NAME.fullmatch(names[0])) and names[1] != UNNAMED.format(2)
    )


def _check_index(column: Column) -> None:
    """An unnamed first column is left out if it tells the rows apart, and else must be named."""
    distinct = len(column.texts if column.is_text else np.unique(column.numbers))
    if distinct < len(column.rows) or not (column.is_text or (column.numbers % 1 == 0).all()):
        raise ValueError(
            "the first column has no name, as a saved index has none; "
            f"{dropping(column)}, or name it if it is a feature"
        )


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It was always dense, and of the classes it knew only whether NA is one."""
    target = stored["target"]
    target = target and {**target, "classes": ["NA"] if target["na_is_class"] else []}
    return {**stored, "target": target, "is_sparse": False}


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _record(kind: Any, stored: dict[str, Any]) -> Any:
    """A dataclass from JSON values of the types that it declares."""
    if "mark" in stored and stored["mark"] not in (None, ".", ","):
        raise ValueError(f"a decimal mark is {quote(stored['mark'])}")
    return kind(*(_checked(stored[field.name], field.type) for field in fields(kind)))


def _checked(value: Any, hint: Any) -> Any:
    if get_origin(hint) is tuple:
        return tuple(_checked(item, get_args(hint)[0]) for item in _checked(value, list))
    if not (math.isfinite(value) if hint is float else isinstance(value, hint)):
        raise ValueError(f"{quote(value)} is of the wrong type")
    return value
