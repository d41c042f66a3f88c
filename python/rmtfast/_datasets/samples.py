"""Features and labels from a table, whether a file's or a frame's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._storage.refusal import one_line, quote, quote_all
from .dataset import Matrix, Samples
from .encoding import ColumnEncoding
from .tables.columns import Column, fold, is_word
from .tables.decimals import DecimalRule, to_numbers
from .tables.features import TELLING_ROWS
from .tables.frame import frame_table
from .tables.labels import Target, whole_if_all
from .tables.numerals import parse_numeral
from .tables.table import Reading, Table, find_columns

_TOTALS = frozenset({"total", "totals", "grand total", "subtotal", "sum"})


class EncodedFrame(NamedTuple):
    X: Matrix
    encoding: ColumnEncoding
    aside: dict[str, np.ndarray]
    notes: tuple[str, ...]


def encode_frame(
    frame: Any,
    encoding: ColumnEncoding | None = None,
    *,
    set_aside: Sequence[str] = (),
    categories: Sequence[str] = (),
    text: Sequence[str] = (),
) -> EncodedFrame:
    """Every row of a frame, by `encoding` or else by one fitted to it. See `load_dataset`."""
    reading = Reading(set_aside=set_aside, categories=categories, text=text)
    try:
        found = table_samples(frame_table(frame), reading, encoding, with_labels=False)
    except ValueError as error:
        raise ValueError(f"the table cannot be read: {error}") from error
    assert found.encoding is not None
    notes = tuple(dict.fromkeys(map(one_line, reading.notes)))
    return EncodedFrame(found.X, found.encoding, found.aside or {}, notes)


def table_labels(table: Table, reading: Reading) -> Samples:
    """The labels in a table that holds no features."""
    alone = reading.target is None and len(table.columns) == 1
    table = _with_declarations(table, reading)
    column = table.columns[0 if alone else _target(table, reading)]
    rule = table.rule(table.columns, reading.decimal)
    y = _labels(column, Target.of(column, reading.task), rule, reading.notes)
    return Samples(np.empty((len(y), 0)), y, task=_declared_task(column, y))


def table_samples(
    table: Table, reading: Reading, encoding: ColumnEncoding | None, with_labels: bool
) -> Samples:
    """The table's rows that have a label, by `encoding` or else by one fitted to them."""
    names, notes = table.names, reading.notes
    labelled = _target(table, reading) if with_labels else None
    aside = {name: _only_column(table, name, "setting aside") for name in reading.set_aside}
    dropped = set() if encoding else _columns(table, reading.drop, "--drop")
    if labelled in (*dropped, *aside.values()):
        how = "dropped" if labelled in dropped else "set aside"
        raise ValueError(f"column {quote(names[labelled])} is both the target and {how}")
    if dropped:
        notes.append(f"left out {quote_all([names[index] for index in sorted(dropped)])}, as asked")
    table = table if encoding else _with_declarations(table, reading)
    unused = {labelled, *dropped, *aside.values()}
    used = [index for index in range(len(names)) if index not in unused]
    _check_second_header([table.columns[index] for index in used])
    in_use = [table.columns[index] for index in (*used, labelled) if index is not None]
    decimal = reading.decimal or (encoding.other_mark(table) if encoding else None)
    rule = table.rule(in_use, decimal)

    target = None
    if labelled is not None:
        target = (encoding and encoding.target) or Target.of(table.columns[labelled], reading.task)
        table = _labelled_rows(table, table.columns[labelled], target, notes)
    features = replace(
        table, columns=[p for index in used for p in table.columns[index].unpacked()]
    )
    if encoding is None:
        encoding = ColumnEncoding.fit_columns(features.columns, rule, names)
        notes += encoding.notes
        X = encoding.encode(features, None, [])
    else:
        X = encoding.encode(features, decimal, notes)
    _check_totals(table, X, encoding)

    y, task = None, "auto"
    if labelled is not None and target is not None:
        column = table.columns[labelled]
        y = _labels(column, target, rule, notes)
        task = _declared_task(column, y)
        if encoding.target is None:
            mark = None if target.is_text else rule.settled(column)
            encoding = replace(encoding, target=replace(target, mark=mark))
    values = {name: _raw_values(table.columns[index], rule) for name, index in aside.items()}
    return Samples(X, y, encoding, values, table.rows, task=task)


def _target(table: Table, reading: Reading) -> int:
    if reading.target is not None:
        return _only_column(table, reading.target, "--target")
    if not table.last_is_target:
        raise ValueError(f"name the column to predict with --target: {quote_all(table.names)}")
    reading.notes.append(f"took the last attribute, {quote(table.names[-1])}, for the target")
    return len(table.columns) - 1


def _columns(table: Table, wanted: Sequence[str], option: str) -> set[int]:
    return {index for name in wanted for index in find_columns(table.names, name, option)}


def _only_column(table: Table, name: str, option: str) -> int:
    found = find_columns(table.names, name, option)
    if len(found) > 1:
        positions = " and ".join(str(index + 1) for index in found)
        raise ValueError(f"columns {positions} are all named {quote(name)}; rename all but one")
    return found[0]


def _with_declarations(table: Table, reading: Reading) -> Table:
    columns = list(table.columns)
    declarations: Any = {"categories": reading.categories, "text": reading.text}
    seen: set[int] = set()
    for kind, names in declarations.items():
        for index in _columns(table, names, f"--{kind}"):
            if index in seen or getattr(columns[index].values, "ndim", 1) > 1:
                why = "is in --categories too" if index in seen else "holds lists of numbers"
                raise ValueError(f"--{kind} names {quote(columns[index].name)}, which {why}")
            columns[index] = replace(columns[index].as_text(), declared=kind)
            seen.add(index)
    return replace(table, columns=columns)


def _declared_task(column: Column, y: np.ndarray) -> str:
    if y.dtype.kind == "U":
        return "classification"
    return "regression" if column.declared == "numbers" else "auto"


def _labelled_rows(table: Table, labels: Column, target: Target, notes: list[str]) -> Table:
    missing = target.missing(labels)
    if not missing.any():
        return table
    if missing.all():
        raise ValueError(f"column {quote(labels.name)} has no values to predict")
    count, first = int(missing.sum()), labels.rows[missing.argmax()]
    which = f"row {first}, which has" if count == 1 else f"{count:,} rows, from row {first}, with"
    notes.append(f"left out {which} no value for {quote(labels.name)}")
    return table.take(np.flatnonzero(~missing))


def _labels(column: Column, target: Target, rule: DecimalRule, notes: list[str]) -> np.ndarray:
    parts = [target.read(part, rule, notes) for part in column.unpacked()]
    return np.column_stack(parts) if getattr(column.values, "ndim", 1) > 1 else parts[0]


def _raw_values(column: Column, rule: DecimalRule) -> np.ndarray:
    """Numbers, NaN where missing, if that keeps all the values apart; else the text."""
    if column.strings is None or column.declared == "dates":
        return column.numbers
    text = column.as_text()
    if text.holds_codes or text.words or (text.merges and column.declared != "numbers"):
        return text.each(str, str)
    return whole_if_all(to_numbers(column, rule, [], "or delete the row"))


def _check_second_header(features: list[Column]) -> None:
    """Refuse a first row without numbers that has a word of its own above a number."""

    def starts_with_number(column: Column) -> bool:
        if column.is_text:
            return column.texts[0] in column.numerals
        return not np.isnan(column.numbers[0]).all()

    if len(features) < 2 or len(features[0].rows) < 2 or any(map(starts_with_number, features)):
        return
    for column in features:
        if column.is_text and column.declared not in ("categories", "text"):
            first, second = (column.texts[code] for code in column.codes[:2])
            if is_word(first) and parse_numeral(second) and column.counts[first] == 1:
                problem = "has no numbers, like units or a second header"
                raise ValueError(f"row {column.rows[0]} {problem}; delete it")


def _check_totals(table: Table, X: Any, encoding: ColumnEncoding) -> None:
    """Refuse a last row of totals, which would pass for a sample."""
    amounts = [block.features.start for block in encoding.blocks if block.kind == "number"]
    last = (X[[-1]].toarray()[0] if encoding.is_sparse else X[-1])[amounts]
    with np.errstate(over="ignore", invalid="ignore"):
        adds_up = np.allclose(2 * last, X.sum(axis=0)[amounts], rtol=5e-7, atol=0)
    if adds_up := adds_up and len(amounts) > 1 and last.any():
        adds_up = ((X[:, amounts] != 0).sum(axis=0) > TELLING_ROWS).any()
    ends = ((c, c.texts[c.codes[-1]]) for c in table.columns if c.is_text and not c.literal)
    if adds_up or any(fold(end).rstrip(":") in _TOTALS and c.counts[end] == 1 for c, end in ends):
        raise ValueError(f"row {table.rows[-1]} looks like a row of totals; delete it")
