"""A table as its reader hands it over, before any cell is interpreted."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import numpy as np

from ..._storage.refusal import quote, quote_all
from .columns import Column, fold

UNNAMED = "column {}"


@dataclass(frozen=True)
class Table:
    """Columns of equal length, and what the file's form says of its decimal mark."""

    columns: list[Column]
    usual_point: bool = True
    proven_marks: str = ""

    @property
    def names(self) -> list[str]:
        return [str(column.name) for column in self.columns]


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
    for key in (str, fold, _letters):
        if found := [index for index, name in enumerate(names) if key(name) == key(wanted)]:
            return found
    return []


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


def _letters(name: str) -> str:
    return fold(name).replace(" ", "").replace("_", "")
