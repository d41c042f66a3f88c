"""A table as its reader hands it over, before any cell is interpreted."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import ModuleType

import numpy as np

from ..._storage.refusal import quote, quote_all
from .columns import Column, fold
from .decimals import DecimalRule

UNNAMED = "column {}"


@dataclass(frozen=True)
class Table:
    """Columns of equal length, and what the file's form says of them."""

    columns: list[Column]
    usual_point: bool = True
    proven_marks: str = ""
    last_is_target: bool = False
    lacks_header: bool = False

    @property
    def names(self) -> list[str]:
        return [str(column.name) for column in self.columns]

    @property
    def rows(self) -> np.ndarray:
        return self.columns[0].rows

    def take(self, kept: np.ndarray) -> "Table":
        return replace(self, columns=[column.take(kept) for column in self.columns])

    def unpacked(self) -> list[Column]:
        """The columns, with a column of lists as one for each position."""
        return [part for column in self.columns for part in column.unpacked()]

    def rule(self, columns: Sequence[Column], decimal: str | None) -> DecimalRule:
        """The decimal rule that the columns in use give."""
        return DecimalRule.of(columns, decimal, self.usual_point, self.proven_marks)


@dataclass(frozen=True)
class Reading:
    """How one file is to be read, and the notes that come of it. See `load_dataset`.

    layouts: the names of the columns that a fitted encoding expects, in each form that it knows.
    batch: about how many values, or characters of text, a part holds. None gives the file whole.
        In batches, which are for predicting, a row of empty cells is kept.
    """

    target: str | None = None
    drop: Sequence[str] = ()
    set_aside: Sequence[str] = ()
    categories: Sequence[str] = ()
    text: Sequence[str] = ()
    task: str = "auto"
    decimal: str | None = None
    header: bool | None = None
    charset: str | None = None
    sheet: str | None = None
    layouts: tuple[tuple[str, ...], ...] = ()
    batch: int | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        choices = {
            "decimal": (None, ".", ","),
            "header": (None, True, False),
            "task": ("auto", "classification", "regression"),
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, but is {value!r}")
        for name in ("drop", "set_aside", "categories", "text"):
            names = getattr(self, name)
            names = [names] if isinstance(names, str) else names
            object.__setattr__(self, name, tuple(map(str, names)))


def list_name(name: str) -> str | None:
    """The column of lists of which `Column.unpacked` gave this part, if it did."""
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


def find_columns(names: Sequence[str], wanted: str, option: str, what: str = "column") -> list[int]:
    """The columns that an option names, by their name or else by their position from 1."""
    if found := matching(names, wanted):
        return found
    numbered = any(name.isdecimal() for name in names)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names) and not numbered:
        return [int(wanted) - 1]
    raise ValueError(f"has no {what} {quote(wanted)} for {option}; it has {quote_all(names)}")


def letters(name: str) -> str:
    return fold(name).replace(" ", "").replace("_", "")
