"""Rows of text as columns. Arrow holds the strings, and converts those that are plain numbers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .columns import Column
from .table import require

# Parts the cells of a record. Being a control character, it is in no text that is read.
SEPARATOR = "\x1f"
BLOCK_CHARACTERS = 1 << 21

# The usual ways to write a missing number. Any other has its column read cell by cell.
_GAPS = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?")
_NUMBER = r"^[-+]?([0-9]+[{0}]?[0-9]*|[{0}][0-9]+)([eE][-+]?[0-9]+)?$"
_SAMPLED_ROWS = 8


class Records(NamedTuple):
    """A block of rows: their numbers in the file, and each one's cells joined by SEPARATOR."""

    rows: np.ndarray
    texts: list[str]


@dataclass(frozen=True)
class _Strings:
    """A column's cells in blocks of whole rows. They become Python's strings only on demand."""

    blocks: list[Any]
    width: int
    place: int
    kept: Any = ...

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        parts = (cells.take(np.arange(self.place, len(cells), self.width)) for cells in self.blocks)
        coded = (part.dictionary_encode() for part in parts)
        strings = [np.array(c.dictionary.to_pylist(), object)[c.indices.to_numpy()] for c in coded]
        return np.concatenate(strings)[self.kept]

    def take(self, kept: np.ndarray) -> "_Strings":
        return replace(self, kept=kept if self.kept is ... else self.kept[kept])


def batches(blocks: Iterable[Records], whole: bool) -> Iterator[Iterable[Records]]:
    """The blocks that have rows: all together, or each by itself."""
    filled = (block for block in blocks if block.texts)
    return (chain([first], filled) if whole else [first] for first in filled)


def split_columns(blocks: Iterable[Records], names: Sequence[str]) -> list[Column]:
    """The columns of one or more records, each of which has a cell for every name."""
    arrow, compute, width = require("pyarrow"), require("pyarrow.compute"), len(names)
    rows: list[np.ndarray] = []
    strings, numbers, witnesses, evidence = [], [], [""] * width, np.zeros(width, int)
    for block in blocks:
        text = SEPARATOR.join(block.texts)
        cells = compute.split_pattern(arrow.array([text]), SEPARATOR).flatten()
        cells = compute.ascii_trim_whitespace(cells) if " " in text else cells
        if not rows:
            mark, plain = _likely_numbers(cells[: _SAMPLED_ROWS * width], width)
        values, telling = _plain_numbers(cells, plain, mark, mark in text)
        better = np.flatnonzero(plain & (telling.max(axis=0) > evidence))
        found = cells.take(telling.argmax(axis=0)[better] * width + better).to_pylist()
        for place, cell in zip(better, found, strict=True):
            witnesses[place] = cell
        evidence = np.maximum(evidence, telling.max(axis=0))
        rows.append(block.rows)
        strings.append(cells)
        numbers.append(values.T)
    all_rows = np.concatenate(rows)
    by_column = np.concatenate(numbers, axis=1, out=np.empty((width, len(all_rows))))
    plain &= ~np.isnan(by_column).all(axis=1)
    return [
        Column(name, all_rows, _Strings(strings, width, j), by_column[j], witnesses[j])
        if plain[j]
        else Column(name, all_rows, _Strings(strings, width, j))
        for j, name in enumerate(names)
    ]


def _grid(cells: Any, width: int) -> Any:
    return cells.to_numpy(zero_copy_only=False).reshape(-1, width)


def _likely_numbers(sample: Any, width: int) -> tuple[str, np.ndarray]:
    """The decimal mark under which more columns start with plain numbers, and those columns."""
    point, comma = (_are_plain(sample, width, mark) for mark in ".,")
    return (",", comma) if comma.sum() > point.sum() else (".", point)


def _are_plain(cells: Any, width: int, mark: str) -> np.ndarray:
    pattern = "|".join([_NUMBER.format(mark), *(f"^{re.escape(gap)}$" for gap in _GAPS)])
    return _grid(require("pyarrow.compute").match_substring_regex(cells, pattern), width).all(
        axis=0
    )


def _plain_numbers(
    cells: Any, plain: np.ndarray, mark: str, has_mark: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A block's numbers, and for each 1 if it has the mark and 2 if it also proves it.

    plain: the columns to convert. Those with a cell that needs a closer look are struck off.
    """
    arrow, compute, width = require("pyarrow"), require("pyarrow.compute"), len(plain)
    filled = ~_grid(compute.is_in(cells, arrow.array(_GAPS)), width)

    def converted(cells: Any) -> np.ndarray:
        if not (wanted := filled & plain).all():
            cells = compute.if_else(wanted.ravel(), cells, None)
        return _grid(cells.cast(arrow.float64()), width)

    pointed = cells
    if mark == ",":
        plain &= ~_grid(compute.match_substring(cells, "."), width).any(axis=0)
        pointed = compute.replace_substring(cells, ",", ".")
    try:
        values = converted(pointed)
    except arrow.ArrowInvalid:
        plain &= _are_plain(cells, width, mark)
        values = converted(pointed)
    sizes, telling = np.abs(values), np.zeros(values.shape, np.int8)
    if has_mark:  # Only 1.000 to 999.999 can be a whole number with its thousands marked.
        places = _grid(compute.find_substring(cells, mark), width)
        decimals = _grid(compute.binary_length(cells), width) - places - 1
        proves = (decimals != 3) | (sizes < 1) | (sizes >= 1000)
        telling = (places >= 0) * (1 + proves.view(np.int8))
    # Codes have leading zeros, or more digits than float64 keeps apart.
    padded = _grid(compute.starts_with(cells, "0"), width) & (sizes >= 1)
    plain &= ~(padded | ((sizes >= 2**53) & (sizes < np.inf) & (telling == 0))).any(axis=0)
    return values, telling
