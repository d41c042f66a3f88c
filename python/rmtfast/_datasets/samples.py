"""Features and labels from a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._storage.refusal import quote, quote_all
from .dataset import Samples
from .encoding import ColumnEncoding
from .tables.columns import Column, DecimalRule, fold, is_word, to_numbers
from .tables.features import TELLING_ROWS, Numbers
from .tables.labels import Target, stray_words
from .tables.numerals import parse_numeral
from .tables.table import Table, find_columns, unpack

_TOTALS = frozenset({"total", "totals", "grand total", "subtotal", "sum"})


def table_labels(
    table: Table, target: str | None, decimal: str | None, notes: list[str]
) -> np.ndarray:
    """The labels in a table that holds no features."""
    alone = target is None and len(table.columns) == 1
    column = table.columns[0 if alone else _target(table, target, notes)]
    return _labels(column, Target.of(column), table.rule(decimal), notes)


def table_samples(
    table: Table,
    target: str | None,
    with_labels: bool,
    drop: Sequence[str],
    set_aside: Sequence[str],
    decimal: str | None,
    encoding: ColumnEncoding | None,
    notes: list[str],
) -> Samples:
    """The table's rows that have a label, by `encoding` or else by one fitted to them."""
    names = table.names
    labelled = _target(table, target, notes) if with_labels else None
    aside = {name: _only_column(table, name, "setting aside") for name in set_aside}
    dropped = {index for name in drop for index in find_columns(names, name, "--drop")}
    if labelled in (*dropped, *aside.values()):
        how = "dropped" if labelled in dropped else "set aside"
        raise ValueError(f"column {quote(names[labelled])} is both the target and {how}")
    if dropped:
        notes.append(f"left out {quote_all([names[index] for index in sorted(dropped)])}, as asked")
    _check_header_is_not_repeated(table)
    unused = {labelled, *dropped, *aside.values()}
    used = [index for index in range(len(names)) if index not in unused]
    _check_second_header([part for index in used for part in unpack(table.columns[index])])
    rule = table.rule(decimal, used if labelled is None else [*used, labelled])

    reading = None
    if labelled is not None:
        reading = (encoding and encoding.target) or Target.of(table.columns[labelled])
        table = _labelled_rows(table, table.columns[labelled], reading, notes)
    features = replace(table, columns=[table.columns[index] for index in used])
    if encoding is None:
        encoding = ColumnEncoding.fit_table(features, rule, names)
        notes += encoding.notes
        X = encoding.encode(features, None, [])
    else:
        X = encoding.encode(features, decimal, notes)
    _check_totals(table, X, encoding)

    y = None
    if labelled is not None and reading is not None:
        y = _labels(table.columns[labelled], reading, rule, notes)
        if encoding.target is None:
            mark = None if reading.is_text else rule.settled(table.columns[labelled])
            encoding = replace(encoding, target=replace(reading, mark=mark))
    values = {name: _raw_values(table.columns[index], rule) for name, index in aside.items()}
    return Samples(X, y, encoding, values, table.columns[0].rows)


def _target(table: Table, target: str | None, notes: list[str]) -> int:
    if target is None and table.last_is_target:
        notes.append(f"took the last attribute, {quote(table.names[-1])}, for the target")
        return len(table.columns) - 1
    if target is None:
        raise ValueError(f"name the column to predict with --target: {quote_all(table.names)}")
    return _only_column(table, target, "--target")


def _only_column(table: Table, name: str, option: str) -> int:
    found = find_columns(table.names, name, option)
    if len(found) > 1:
        positions = " and ".join(str(index + 1) for index in found)
        raise ValueError(f"columns {positions} are all named {quote(name)}; rename all but one")
    return found[0]


def _labelled_rows(table: Table, labels: Column, reading: Target, notes: list[str]) -> Table:
    missing = reading.missing(labels)
    if not missing.any():
        return table
    if missing.all():
        raise ValueError(f"column {quote(labels.name)} has no values to predict")
    count, first = int(missing.sum()), labels.rows[missing.argmax()]
    which = f"row {first}, which has" if count == 1 else f"{count:,} rows, from row {first}, with"
    notes.append(f"left out {which} no value for {quote(labels.name)}")
    return replace(table, columns=[column.select(~missing) for column in table.columns])


def _labels(column: Column, reading: Target, rule: DecimalRule, notes: list[str]) -> np.ndarray:
    parts = [reading.read(part, rule, notes) for part in unpack(column)]
    return parts[0] if column.cells.ndim == 1 else np.column_stack(parts)


def _raw_values(column: Column, rule: DecimalRule) -> np.ndarray:
    """Numbers, NaN where missing, if that keeps all the values apart; else the text."""
    if not column.is_text:
        return column.cells
    if column.holds_codes or stray_words(column) or column.merges:
        return column.cells.astype(str)
    values = to_numbers(column, rule, [], "or delete the row")
    whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return values.astype(np.int64) if whole else values


def _check_header_is_not_repeated(table: Table) -> None:
    if not all(column.is_text for column in table.columns):
        return
    first, *others = table.columns
    for index in np.flatnonzero(first.cells == first.name):
        if all(fold(column.cells[index]) == fold(str(column.name)) for column in others):
            raise ValueError(f"row {first.rows[index]} repeats the header; delete it")


def _check_second_header(features: list[Column]) -> None:
    """Refuse a first row without numbers that has a word of its own above a number."""
    if len(features) < 2 or len(features[0].rows) < 2 or _has_number(features, 0):
        return
    for cells in (column.cells for column in features if column.is_text):
        if is_word(cells[0]) and parse_numeral(cells[1]) and cells[0] not in cells[1:]:
            row = features[0].rows[0]
            raise ValueError(f"row {row} has no numbers, like units or a second header; delete it")


def _has_number(columns: list[Column], index: int) -> bool:
    cells = (column.cells[index] for column in columns)
    return any(
        parse_numeral(cell) if isinstance(cell, str) else not np.isnan(cell) for cell in cells
    )


def _check_totals(table: Table, X: np.ndarray, encoding: ColumnEncoding) -> None:
    """Refuse a last row of totals, which would pass for a sample."""
    amounts = {f.name for f in encoding.features if isinstance(f, Numbers) and not f.dates}
    if len(amounts) < X.shape[1]:
        X = X[:, [name in amounts for name in encoding.feature_names]]
    with np.errstate(over="ignore", invalid="ignore"):
        adds_up = np.allclose(X[-1], X[:-1].sum(axis=0), rtol=1e-6, atol=0)
    adds_up &= bool((np.count_nonzero(X[:-1], axis=0) >= TELLING_ROWS).any())
    says_so = any(
        fold(column.cells[-1]).rstrip(":") in _TOTALS and column.cells[-1] not in column.cells[:-1]
        for column in table.columns
        if column.is_text
    )
    if says_so or (adds_up and X.shape[1] > 1):
        raise ValueError(f"row {table.columns[0].rows[-1]} looks like a row of totals; delete it")
