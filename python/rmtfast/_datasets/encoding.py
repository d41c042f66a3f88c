"""How the columns of a table become a matrix: chosen once, then applied to any more rows."""

import math
import re
from collections import Counter
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from typing import Any, Literal, NamedTuple, get_type_hints

import numpy as np

from .._storage.json import plain
from .._storage.pickles import VersionedPickle
from .._storage.refusal import one_line, quote, quote_all
from .tables.columns import Column, DecimalRule
from .tables.features import Categories, Choices, Feature, Numbers, dropping, fit_feature
from .tables.frame import frame_table
from .tables.labels import Target
from .tables.table import UNNAMED, Request, Table, list_name, locate

_VERSION = 1
_KINDS: dict[str, type[Feature]] = {"numbers": Numbers, "categories": Categories}
_INDEX_NAME = re.compile(rf"{UNNAMED.format(1)}|Unnamed: 0(\.\d+)?")
_EXPLAINED_COLUMNS = 10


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

    @classmethod
    def fit(cls, frame: Any) -> "ColumnEncoding":
        """Choose the encoding of each column of a data frame."""
        table = _table_of(frame)
        return cls.fit_table(table, table.rule(None), table.names)

    @classmethod
    def fit_table(cls, table: Table, rule: DecimalRule, names: list[str]) -> "ColumnEncoding":
        """As `fit`, for the feature columns of a file that has the columns `names`."""
        columns, choices = table.unpacked(), Choices()
        if columns and columns[0].name == names[0] and _has_index(names):
            _check_index(columns.pop(0))
            choices.lines.append("left out the unnamed first column, taken for a saved index")
        features, problems = [], []
        for column in columns:
            try:
                features.append(fit_feature(column, rule, choices))
            except ValueError as error:
                problems.append((column, error))
        _refuse(problems)
        notes = tuple(map(one_line, choices.notes()))
        if not any(features):
            hint = "; ".join(notes) or "columns are separated by commas, semicolons, tabs or bars"
            raise ValueError(f"has no column left for features (it has {quote_all(names)}); {hint}")
        return cls(tuple(filter(None, features)), notes, tuple(names))

    @property
    def feature_names(self) -> tuple[str, ...]:
        if self.indices is not None:
            return tuple(map(str, self.indices))
        return tuple(name for feature in self.features for name in feature.names)

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The table's columns that are in use, in the order of X. A libsvm file has none."""
        blocks, start = [], 0
        for listed, run in groupby(self.features, lambda feature: list_name(feature.name)):
            parts = [(feature.name, feature.kind, len(feature.names)) for feature in run]
            if listed:
                parts = [(listed, "embedding", sum(width for *_, width in parts))]
            for name, kind, width in parts:
                blocks.append(Block(name, kind, slice(start, start + width)))
                start += width
        return tuple(blocks)

    def transform(self, frame: Any) -> tuple[Any, tuple[str, ...]]:
        """The (n, p) features of a data frame, and notes on what was filled in or unseen.

        Columns match by name, and extra ones are ignored. An array has the fitted table's order.
        """
        notes: list[str] = []
        if self.indices is not None or isinstance(frame, np.ndarray | list):
            X = self.encode_matrix(
                frame if hasattr(frame, "shape") else np.array(frame, object), notes
            )
        else:
            X = self.encode(_table_of(frame), None, notes)
        return X, tuple(map(one_line, notes))

    def encode(self, table: Table, decimal: str | None, notes: list[str]) -> np.ndarray:
        """As `transform`, for a file's table. `decimal` overrides the fitted marks."""
        if self.indices is not None:
            raise ValueError("is a table, but the model was fitted to a libsvm file")
        columns, wanted = table.unpacked(), [feature.name for feature in self.features]
        places = locate([str(column.name) for column in columns], wanted)
        if absent := [name for name, place in zip(wanted, places, strict=True) if place is None]:
            raise ValueError(f"has no column {quote_all(absent)}; it has {quote_all(table.names)}")
        found = [columns[place] for place in places if place is not None]
        rule, choices = replace(table, columns=found).rule(decimal), Choices()
        parts, problems = [], []
        for feature, column in zip(self.features, found, strict=True):
            try:
                parts += feature.encode(column, rule, choices)
            except ValueError as error:
                problems.append((column, error))
        _refuse(problems)
        notes += choices.notes()
        return np.array(parts, float).T

    def encode_matrix(self, X: Any, notes: list[str]) -> Any:
        """As `transform`, for columns that have no names."""
        widths = [len(self.indices)] if self.indices else [len(names) for names in self._layouts]
        if X.ndim != 2 or X.shape[1] not in widths:
            raise ValueError(f"has shape {X.shape}, but must have {widths[-1]:,} columns")
        if self.indices is not None:
            return X
        table = frame_table(X.toarray() if hasattr(X, "toarray") else X)
        for column, name in zip(
            table.columns, self._layouts[widths.index(X.shape[1])], strict=True
        ):
            column.name = name
        return self.encode(table, None, notes)

    def request(self, target: str | None, decimal: str | None) -> Request:
        """What a reader of text must know, so that it decides nothing anew."""
        numbers = [f for f in self.features if isinstance(f, Numbers) and not f.dates]
        marks = Counter(feature.mark for feature in numbers if feature.mark)
        mark = decimal or next((mark for mark, _ in marks.most_common(1)), None)
        parsed = {f.name for f in numbers if decimal or f.mark in (mark, None)}
        as_text = [feature.name for feature in self.features if feature.name not in parsed]
        if target and self.target and (self.target.is_text or self.target.mark != mark):
            as_text.append(target)
        return Request(target, mark, tuple(as_text), self._layouts if self.features else ())

    @property
    def _layouts(self) -> tuple[tuple[str, ...], ...]:
        """The columns that a table may have: all, all but the target, or only those in use."""
        target = self.target and self.target.name
        inputs = tuple(name for name in self.columns if name != target)
        return self.columns, inputs, tuple(feature.name for feature in self.features)

    def to_json(self) -> dict[str, Any]:
        """The encoding as plain JSON values."""
        kinds = {kind: name for name, kind in _KINDS.items()}
        return plain(
            {
                "version": _VERSION,
                "features": [{"kind": kinds[type(f)], **vars(f)} for f in self.features],
                "notes": self.notes,
                "columns": self.columns,
                "target": self.target and asdict(self.target),
                "indices": self.indices and [self.indices.start, self.indices.stop],
            }
        )

    @classmethod
    def from_json(cls, stored: Any) -> "ColumnEncoding":
        """The encoding that `to_json` gave. Anything else raises ValueError."""
        try:
            if stored["version"] > _VERSION:
                raise ValueError("it is of a newer version; upgrade rmtfast")
            hints = {kind: get_type_hints(kind) for kind in (*_KINDS.values(), Target)}
            features = [_record(_KINDS[f["kind"]], f, hints) for f in stored["features"]]
            target = stored["target"] and _record(Target, stored["target"], hints)
            indices = None if stored["indices"] is None else range(*stored["indices"])
            if bool(features) == bool(indices):
                raise ValueError("it must have features or indices")
            notes, columns = _strings(stored["notes"]), _strings(stored["columns"])
            return cls(tuple(features), notes, columns, target or None, indices)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"the column encoding cannot be read: {error}") from error

    def __getstate__(self) -> dict[str, Any]:
        return self.to_json()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_json(state)))


def _table_of(frame: Any) -> Table:
    try:
        return frame_table(frame)
    except ValueError as error:
        raise ValueError(f"the table cannot be read: {error}") from error


def _refuse(problems: list[tuple[Column, ValueError]]) -> None:
    """One message for all the bad columns."""
    if len(problems) == 1:
        raise problems[0][1]
    if problems:
        explained = [str(error) for _, error in problems[:_EXPLAINED_COLUMNS]]
        if others := [quote(column.name) for column, _ in problems[_EXPLAINED_COLUMNS:]]:
            explained.append(f"also {', '.join(others)}")
        raise ValueError(f"{len(problems):,} columns cannot be read: {' | '.join(explained)}")


def _has_index(names: list[str]) -> bool:
    """Whether the first column is alone in having no name."""
    return bool(_INDEX_NAME.fullmatch(names[0])) and names[1:2] not in ([], [UNNAMED.format(2)])


def _check_index(column: Column) -> None:
    """An unnamed first column is left out if it tells the rows apart, and else must be named."""
    cells = column.cells.tolist()
    if len(set(cells)) < len(cells) or not (column.is_text or all(c % 1 == 0 for c in cells)):
        raise ValueError(
            "the first column has no name, as a saved index has none; "
            f"{dropping(column)}, or name it if it is a feature"
        )


def _strings(stored: Any) -> tuple[str, ...]:
    if not isinstance(stored, list) or not all(isinstance(text, str) for text in stored):
        raise ValueError(f"{quote(stored)} is no list of strings")
    return tuple(stored)


def _record(kind: Any, stored: dict[str, Any], hints: dict[Any, dict[str, Any]]) -> Any:
    """A dataclass from JSON values of the types that it declares."""
    values = {}
    for name, hint in hints[kind].items():
        value = stored[name]
        if hint == tuple[str, ...]:
            value = _strings(value)
        elif not (math.isfinite(value) if hint is float else isinstance(value, hint)) or (
            name == "mark" and value not in (None, ".", ",")
        ):
            raise ValueError(f"{name} is {quote(value)}")
        values[name] = value
    return kind(**values)
