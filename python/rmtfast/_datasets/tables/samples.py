"""Features and labels from a table."""

import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from ..._storage.refusal import quote, quote_all
from ..source import Source
from .columns import Column, DecimalRule, fold, to_numbers
from .delimited import read_text_table
from .labels import to_labels
from .numerals import parse_numeral
from .parquet import read_parquet_table
from .table import UNNAMED, Table, find_columns
from .text import read_text

_INDEX_NAME = re.compile(rf"{UNNAMED.format(1)}|Unnamed: 0(\.\d+)?")
_TOTALS = frozenset({"total", "totals", "grand total", "subtotal", "sum"})
# Fewer rows than this can count up, or add up, by chance.
_TELLING_ROWS = 5


def read_table(source: Source, target: str | None, decimal: str | None, notes: list[str]) -> Table:
    """A text or Parquet table. The target's name helps to find a text table's header."""
    if source.format == "parquet":
        return read_parquet_table(source, notes)
    return read_text_table(read_text(source, notes), target, decimal, notes)


def table_labels(
    table: Table, target: str | None, decimal: str | None, notes: list[str]
) -> np.ndarray:
    """The labels in a table that holds no features."""
    column = table.columns[
        0 if target is None and len(table.columns) == 1 else _target(table, target)
    ]
    return _labels(column, _rule(table, [column], decimal), notes)


def table_samples(
    table: Table,
    target: str | None,
    with_labels: bool,
    drop: Sequence[str],
    decimal: str | None,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray | None, tuple[str, ...]]:
    """X, the labels if they are wanted, and the names of X's columns."""
    names = table.names
    labelled = [_target(table, target)] if with_labels else []
    dropped = sorted({index for name in drop for index in find_columns(names, name, "--drop")})
    if labelled and labelled[0] in dropped:
        raise ValueError(f"column {quote(names[labelled[0]])} is both the target and dropped")
    if dropped:
        notes.append(f"left out {quote_all([names[index] for index in dropped])}, as asked")
    unused = {*labelled, *dropped}
    features = [
        part
        for index, column in enumerate(table.columns)
        if index not in unused
        for part in _unpack(column)
    ]
    rule = _rule(table, features + [table.columns[index] for index in labelled], decimal)
    _check_header_is_not_repeated(table)
    _check_second_header(features)

    numbers = [(str(column.name), _feature(column, rule, notes)) for column in features]
    if 0 not in unused and _has_index(names):
        _check_index(features[0], numbers.pop(0)[1], notes)
    if not numbers:
        raise ValueError(
            f"has no column left for features (it has {quote_all(names)}); "
            "columns are separated by commas, semicolons, tabs or bars"
        )
    X = np.array([values for _, values in numbers]).T
    y = _labels(table.columns[labelled[0]], rule, notes) if labelled else None
    _check_totals(table, X)
    for name, values in numbers:
        if len(values) >= _TELLING_ROWS and _counts_rows(values):
            notes.append(f"column {quote(name)} counts the rows; if it is an id, {_dropping(name)}")
    return X, y, tuple(name for name, _ in numbers)


def _target(table: Table, target: str | None) -> int:
    if target is None:
        raise ValueError(f"name the column to predict with --target: {quote_all(table.names)}")
    found = find_columns(table.names, target, "--target")
    if len(found) > 1:
        positions = " and ".join(str(index + 1) for index in found)
        raise ValueError(f"columns {positions} are all named {quote(target)}; rename all but one")
    return found[0]


def _rule(table: Table, columns: list[Column], decimal: str | None) -> DecimalRule:
    return DecimalRule.of(columns, decimal, table.usual_point, table.proven_marks)


def _unpack(column: Column) -> Iterator[Column]:
    """A column of lists as one column for each position."""
    if column.cells.ndim == 1:
        yield column
    else:
        for position, cells in enumerate(column.cells.T):
            yield Column(f"{column.name}[{position}]", cells, column.rows)


def _feature(column: Column, rule: DecimalRule, notes: list[str]) -> np.ndarray:
    name = re.sub(r"\[\d+\]$", "", str(column.name))
    return to_numbers(column, rule, notes, f"or {_dropping(name)}")


def _labels(column: Column, rule: DecimalRule, notes: list[str]) -> np.ndarray:
    if column.cells.ndim == 1:
        return to_labels(column, rule, notes)
    return np.column_stack([to_labels(part, rule, notes) for part in _unpack(column)])


def _dropping(name: str) -> str:
    return f"leave it out with --drop {shlex.quote(name)}"


def _counts_rows(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _has_index(names: list[str]) -> bool:
    """Whether the first column is alone in having no name."""
    return bool(_INDEX_NAME.fullmatch(names[0])) and names[1:2] not in ([], [UNNAMED.format(2)])


def _check_index(column: Column, values: np.ndarray, notes: list[str]) -> None:
    """An unnamed first column is left out if it counts the rows, and otherwise must be named."""
    if not _counts_rows(values):
        raise ValueError(
            "the first column has no name, as a saved index has none; "
            f"{_dropping(str(column.name))}, or name it if it is a feature"
        )
    notes.append("left out the unnamed first column, which counts the rows")


def _check_header_is_not_repeated(table: Table) -> None:
    if not all(column.is_text for column in table.columns):
        return
    first, *others = table.columns
    for index in np.flatnonzero(first.cells == first.name):
        if all(fold(column.cells[index]) == fold(str(column.name)) for column in others):
            raise ValueError(f"row {first.rows[index]} repeats the header; delete it")


def _check_second_header(features: list[Column]) -> None:
    """Refuse a first row without numbers above a row with some."""
    if len(features) < 2:
        return
    rows = features[0].rows
    if len(rows) > 1 and not _has_number(features, 0) and _has_number(features, 1):
        raise ValueError(f"row {rows[0]} has no numbers, like units or a second header; delete it")


def _has_number(columns: list[Column], index: int) -> bool:
    cells = (column.cells[index] for column in columns)
    return any(
        parse_numeral(cell) if isinstance(cell, str) else not np.isnan(cell) for cell in cells
    )


def _check_totals(table: Table, X: np.ndarray) -> None:
    """Refuse a last row of totals, which would pass for a sample."""
    with np.errstate(over="ignore", invalid="ignore"):
        adds_up = np.allclose(X[-1], X[:-1].sum(axis=0), rtol=1e-6, atol=0)
    adds_up &= bool((np.count_nonzero(X[:-1], axis=0) >= _TELLING_ROWS).any())
    says_so = any(
        fold(column.cells[-1]).rstrip(":") in _TOTALS and column.cells[-1] not in column.cells[:-1]
        for column in table.columns
        if column.is_text
    )
    if says_so or (adds_up and X.shape[1] > 1):
        raise ValueError(f"row {table.columns[0].rows[-1]} looks like a row of totals; delete it")
