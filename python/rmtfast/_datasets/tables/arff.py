"""Weka's ARFF, dense or sparse, by its specification.

SciPy's reader lacks strings and sparse rows, and liac-arff lacks dates, so neither is used.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._storage.refusal import check_expansion, quote
from .cells import BLOCK_CHARACTERS, SEPARATOR, Records, batches, split_columns
from .columns import Column, clean
from .dates import ISO, exact_days
from .decimals import DecimalRule, to_numbers
from .table import Reading, Table
from .text import take

_START = re.compile(r"(?:[ \t]*+(?:%.*+)?\n)*+[ \t]*@relation\b", re.IGNORECASE)
# Commas part tokens as spaces do. A lone quotation mark is one that is never closed.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|%.*|[{}'"]|[^\s,{}%'"][^\s,{}%]*""")
_SPECIAL = re.compile(r"""['"%{]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_TYPES = {"numeric": "numbers", "real": "numbers", "integer": "numbers", "date": "dates"}
_TYPES |= {"string": "strings", "{": "categories"}
# The fields of Java's SimpleDateFormat, in strptime's terms. The longest that fits is meant.
_DATE_FIELDS = dict(
    pair.split("=")
    for pair in [
        "yyy=%Y",
        "y=%y",
        "MMMM=%B",
        "MMM=%b",
        "M=%m",
        "d=%d",
        "D=%j",
        "EEEE=%A",
        "E=%a",
        "H=%H",
        "h=%I",
        "m=%M",
        "s=%S",
        "S=%f",
        "a=%p",
        "z=%Z",
        "Z=%z",
        "X=%z",
    ]
)


class _Attribute(NamedTuple):
    """`details` are the levels of a nominal one, or the format of a date."""

    name: str
    declared: Any
    details: list[str]

    @property
    def omitted(self) -> str:
        """What a sparse row leaves out."""
        return self.details[0] if self.declared == "categories" else "0" * self.is_sparse

    @property
    def is_sparse(self) -> bool:
        return self.declared == "numbers" or self.details == ["0", "1"]


@dataclass(frozen=True)
class SparseValues:
    """A column's numbers that are not zero. It is made dense only while it is in use."""

    length: int
    places: np.ndarray
    numbers: np.ndarray

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        dense = np.zeros(self.length)
        dense[self.places] = self.numbers
        return dense

    def take(self, kept: np.ndarray) -> "SparseValues":
        dense = np.asarray(self)[kept]
        return SparseValues(len(dense), np.flatnonzero(dense), dense[dense != 0])


def is_arff(text: str) -> bool:
    return bool(_START.match(text))


def iter_arff_tables(lines: Iterator[str], reading: Reading) -> Iterator[Table]:
    attributes, number = _header(lines)
    blocks = _data_lines(lines, number + 1, reading.batch or BLOCK_CHARACTERS)
    for batch in map(list, batches(blocks, whole=reading.batch is None)):
        read = _sparse_columns if batch[0].texts[0].startswith("{") else _dense_columns
        yield Table(read(batch, attributes), proven_marks=".", last_is_target=True)


def _data_lines(lines: Iterator[str], number: int, characters: int) -> Iterator[Records]:
    while block := take(lines, characters):
        kept = [i for i, line in enumerate(block) if line.lstrip(", \t\n")[:1] not in ("", "%")]
        yield Records(number + np.array(kept, int), [block[index].strip() for index in kept])
        number += len(block)


def _tokens(number: int, line: str) -> list[str]:
    tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
    if "'" in tokens or '"' in tokens:
        raise ValueError(f"row {number}: a quotation mark is never closed")
    return tokens


def _value(token: str) -> str:
    """Only a bare ? is missing."""
    if token[:1] in ("'", '"'):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
    return "" if token == "?" else token


def _header(lines: Iterator[str]) -> tuple[list[_Attribute], int]:
    """The attributes, and the number of the line that says @data."""
    attributes: list[_Attribute] = []
    for number, line in enumerate(lines, 1):
        keyword, *tokens = _tokens(number, line) or [""]
        if keyword.lower() == "@data" and attributes:
            return attributes, number
        if keyword.lower() == "@attribute":
            name, kind, *details = *map(_value, tokens), *[""] * (2 - len(tokens))
            details = details[:-1] if kind == "{" else details
            if kind.lower() not in _TYPES or (kind == "{" and not details):
                raise ValueError(
                    f"attribute {quote(name)} has the type {quote(kind)}, not read here"
                )
            attributes.append(_Attribute(clean(name), _TYPES[kind.lower()], details))
    raise ValueError("is an ARFF file with no @attribute lines, or no @data line after them")


def _entries(number: int, line: str, width: int) -> dict[int, str]:
    """The values that a row gives, dense or sparse, by their attribute's place."""
    tokens = _tokens(number, line)
    if "{" in tokens[1:]:
        raise ValueError(f"row {number} has a weight; make it an attribute, and give --weights")
    if tokens[0] != "{":
        if len(tokens) != width:
            raise ValueError(f"row {number} has {len(tokens):,} values for {width:,} attributes")
        return dict(enumerate(map(_value, tokens)))
    places, values = tokens[1:-1:2], tokens[2:-1:2]
    if tokens[-1] == "}" and len(places) == len(values) and all(map(str.isdecimal, places)):
        entries = dict(zip(map(int, places), map(_value, values), strict=True))
        if len(entries) == len(values) and max(entries, default=0) < width:
            return entries
    raise ValueError(f"row {number} must be like {{0 5, 3 a}}, with distinct indices below {width}")


def _dense_columns(blocks: list[Records], attributes: list[_Attribute]) -> list[Column]:
    def record(number: int, line: str) -> str:
        if line.count(",") == len(attributes) - 1 and not _SPECIAL.search(line):
            if "?" not in line:
                return line.replace(",", SEPARATOR)
            return SEPARATOR.join(_value(cell.strip()) for cell in line.split(","))
        entries = _entries(number, line, len(attributes))
        return SEPARATOR.join(entries.get(j, a.omitted) for j, a in enumerate(attributes))

    records = (Records(rows, list(map(record, rows, lines))) for rows, lines in blocks)
    columns = split_columns(records, [attribute.name for attribute in attributes])
    return list(map(_declared, columns, attributes))


def _sparse_columns(blocks: list[Records], attributes: list[_Attribute]) -> list[Column]:
    """Numbers stay sparse, and so does a nominal {0, 1}, which is its own indicator."""
    rows = [row for block in blocks for row in zip(*block, strict=True)]
    numbers, size = np.array([row[0] for row in rows]), sum(len(row[1]) for row in rows)
    check_expansion(8 * len(rows) * sum(not a.is_sparse for a in attributes), size)
    given: list[dict[int, str]] = [{} for _ in attributes]
    for place, row in enumerate(rows):
        for index, value in _entries(*row, len(attributes)).items():
            given[index][place] = value
    columns, rule = [], DecimalRule(".", frozenset(), True)
    for attribute, cells in zip(attributes, given, strict=True):
        places, strings = np.fromiter(cells, np.intp), np.array([*cells.values()], object)
        if attribute.is_sparse:
            part = Column(attribute.name, numbers[places], strings)
            values = SparseValues(len(rows), places, to_numbers(part, rule, [], "or write ?"))
            declared: Any = "numbers" if attribute.declared == "numbers" else None
            columns.append(Column(attribute.name, numbers, values=values, declared=declared))
        else:
            column = Column(attribute.name, numbers, np.full(len(rows), attribute.omitted, object))
            column.strings[places] = strings
            columns.append(_declared(column, attribute))
    return columns


def _declared(column: Column, attribute: _Attribute) -> Column:
    if attribute.declared == "numbers":
        return replace(column, declared="numbers")
    column = replace(column.as_text(), declared=attribute.declared, literal=True, witness="")
    if attribute.declared != "dates":
        return column
    form = " ".join(attribute.details)
    days = exact_days(column.texts, re.sub(r"'(.*?)'|([a-zA-Z])\2*", _date_field, form) or ISO)
    for text, day in zip(column.texts, days, strict=True):
        if text and np.isnan(day):
            raise column.error(text, f"{quote(text)} is not a date of the form {form or ISO}")
    return replace(column, values=days[column.codes])


def _date_field(match: re.Match[str]) -> str:
    if match[1] is not None:
        return match[1] or "'"
    if field := next((code for key, code in _DATE_FIELDS.items() if key in match[0]), None):
        return field
    raise ValueError(f"has a date format with the field {quote(match[0])}, which is not read")
