"""A table as its reader hands it over, before any cell is interpreted."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import numpy as np

from ..._storage.refusal import quote, quote_all
from .columns import Column, DecimalRule, fold
from .labels import holds_numbers

UNNAMED = "column {}"


@dataclass(frozen=True)
class Table:
    """Columns of equal length, and what the file's form says of its decimal mark and target."""

    columns: list[Column]
    usual_point: bool = True
    proven_marks: str = ""
    last_is_target: bool = False

    @property
    def names(self) -> list[str]:
        return [str(column.name) for column in self.columns]

    def rule(self, decimal: str | None, used: Sequence[int] | None = None) -> DecimalRule:
        """The decimal rule that the used columns give; by default, all of them."""
        columns = self.columns if used is None else [self.columns[index] for index in used]
        # Codes such as the version 1.10 prove nothing.
        numbers = (column for column in columns if column.is_text and holds_numbers(column))
        return DecimalRule.of(numbers, decimal, self.usual_point, self.proven_marks)

    def unpacked(self) -> list[Column]:
        """The columns, with a column of lists as one for each position."""
        return [part for column in self.columns for part in unpack(column)]


@dataclass(frozen=True)
class Request:
    """What the reader of a text table is told beforehand.

    as_text: the columns whose spelling must be kept, even if they hold only numbers.
    layouts: the names of the columns that a fitted encoding expects, in each form that it knows.
    """

    target: str | None = None
    decimal: str | None = None
    as_text: tuple[str, ...] = ()
    layouts: tuple[tuple[str, ...], ...] = ()


def unpack(column: Column) -> Iterator[Column]:
    if column.cells.ndim == 1:
        yield column
    else:
        for position, cells in enumerate(column.cells.T):
            yield Column(f"{column.name}[{position}]", cells, column.rows)


def list_name(name: str) -> str | None:
    """The column of lists of which `unpack` gave this part, if it did."""
    match = re.fullmatch(r"(.+)\[\d+\]", name)
    return match[1] if match else None


def require(module: str) -> ModuleType:
    """Import part of the `table` extra."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ValueError(
            f"reading this table needs {package}: pip install 'rmtfast[table]'"
        ) from error


def matching(names: Sequence[str], wanted: str) -> list[int]:
    """Where a name stands: as spelled; else in any case and spacing; else with _ for a space."""
    if wanted in names:
        return [index for index, name in enumerate(names) if name == wanted]
    for key in (fold, letters):
        goal = key(wanted)
        if found := [index for index, name in enumerate(names) if key(name) == goal]:
            return found
    return []


def locate(names: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """A place of its own for each wanted name, by the rules of `matching`. Repeats go in order."""
    places: list[int | None] = [None] * len(wanted)
    for key in (str, fold, letters):
        if None not in places:
            break
        free: dict[str, deque[int]] = defaultdict(deque)
        for index in sorted(set(range(len(names))).difference(places)):
            free[key(names[index])].append(index)
        for position, name in enumerate(wanted):
            if places[position] is None and (found := free.get(key(name))):
                places[position] = found.popleft()
    return places


def find_columns(names: Sequence[str], wanted: str, option: str) -> list[int]:
    """The columns that an option names, by their name or else by their position from 1."""
    if found := matching(names, wanted):
        return found
    numbered = any(name.isdecimal() for name in names)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names) and not numbered:
        return [int(wanted) - 1]
    raise ValueError(f"has no column {quote(wanted)} for {option}; it has {quote_all(names)}")


def is_blank(cells: np.ndarray) -> np.ndarray:
    return cells == "" if cells.dtype == object else np.isnan(cells)


def letters(name: str) -> str:
    return fold(name).replace(" ", "").replace("_", "")
