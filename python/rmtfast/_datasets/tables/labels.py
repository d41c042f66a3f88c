"""A column as labels: numbers if it holds numbers, else the names of classes."""

import re
from collections import Counter

import numpy as np

from ..._storage.refusal import quote, quote_all
from .columns import MISSING, MISSING_NUMBERS, Column, DecimalRule, fold, to_numbers

_REMEDY = "or delete the row"
_LONGEST_LABEL = 1000
_MARKUP = re.compile(r"</?[a-z]+>|&nbsp;")


def to_labels(column: Column, rule: DecimalRule, notes: list[str]) -> np.ndarray:
    """The column as integers if all are whole numbers, float64 if numbers, and else strings."""
    if column.cells.dtype.kind in "iu":
        return column.cells
    if column.is_text and not _holds_numbers(column):
        return _class_names(column, notes)
    values = to_numbers(column, rule, notes, _REMEDY)
    if np.abs(values).max() < 2**53:
        return values.astype(np.int64) if (values == np.rint(values)).all() else values
    if column.is_text and all(map(str.isdigit, column.numerals)):  # codes that float64 would merge
        return _class_names(column, notes)
    return values


def _holds_numbers(column: Column) -> bool:
    """Whether labels are numbers, perhaps mistyped, and not names of which some look numeric."""
    words = [text for text, numeral in column.numerals.items() if numeral is None]
    if all(text.casefold() in MISSING_NUMBERS for text in words):
        return len(words) < len(column.numerals)
    # Classes such as 1, 2 and '3+' recur; a slip of the hand, or a row of totals, does not.
    numbers = len(column.numerals) - len(words)
    strays = sum(column.numerals[text] is None for text in column.cells)
    return numbers > len(words) and (strays == len(words) or numbers > 20)


def _class_names(column: Column, notes: list[str]) -> np.ndarray:
    if (text := column.first(lambda text: text.casefold() in MISSING)) is not None:
        problem = (
            f"{quote(text)} marks a missing label; fill it in, rename the class if it is one"
            if text
            else "the label is missing; fill it in"
        )
        raise column.error(column.row_of(text), f"{problem}, {_REMEDY}")
    if text := column.first(lambda text: "\n" in text or len(text) > _LONGEST_LABEL):
        raise column.error(
            column.row_of(text),
            f"the label {quote(text)} spans lines or exceeds {_LONGEST_LABEL:,} characters; "
            "look for a stray quotation mark",
        )
    _check_spellings(column)
    if any(column.numerals.values()):
        notes.append("read all the labels as names of classes, though some are numbers")
    counts = Counter(column.cells)
    lone = [label for label, count in counts.items() if count == 1]
    if 0 < len(lone) < len(counts):
        notes.append(f"labels that occur only once, perhaps mistyped: {quote_all(lone)}")
    return column.cells.astype(str)


def _check_spellings(column: Column) -> None:
    """Refuse two spellings of what is probably one class. 'A', 'A+' and 'A-' stay apart."""
    seen: dict[str, str] = {}
    for label in column.numerals:
        bare = _MARKUP.sub("", fold(label)).strip(" .,;*`'\"")
        # Single characters, as in handwriting, may differ in case alone.
        earlier = seen.setdefault(bare if bare and len(label) > 1 else label, label)
        if earlier != label:
            raise column.error(
                column.row_of(label),
                f"the label {quote(label)} differs only in case, spacing or punctuation from "
                f"{quote(earlier)} in row {column.row_of(earlier)}; "
                "spell them alike, or rename one",
            )
