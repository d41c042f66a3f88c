"""A column as labels: numbers if it holds numbers, else the names of classes."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ..._storage.refusal import quote, quote_all
from .columns import MISSING, MISSING_NUMBERS, MOST_CODES, Column, DecimalRule, fold, to_numbers

_REMEDY = "or delete the row"
_LONGEST_LABEL = 1000
_MARKUP = re.compile(r"</?[a-z]+>|&nbsp;")
_CODE = re.compile(r"(?!YES$|NO$|TRUE$|FALSE$)[A-Z]{2,5}")


@dataclass(frozen=True)
class Target:
    """How a column of labels is read: as names of classes, or as numbers with a decimal mark."""

    name: str | None
    is_text: bool
    na_is_class: bool = False
    mark: str | None = None

    @classmethod
    def of(cls, column: Column) -> "Target":
        if column.declared == "dates":
            raise ValueError(f"column {quote(column.name)} holds dates, which cannot be a target")
        is_text = column.is_text and (column.holds_codes or not holds_numbers(column))
        return cls(column.name, is_text, is_text and _na_is_class(column))

    def missing(self, column: Column) -> np.ndarray:
        """Which rows have no label."""
        if not column.is_text:
            return np.isnan(column.cells).reshape(len(column.cells), -1).any(axis=1)
        words = MISSING if self.is_text else MISSING_NUMBERS
        return column.where(
            lambda text: text.casefold() in words and not (self.na_is_class and text == "NA")
        )

    def read(self, column: Column, rule: DecimalRule, notes: list[str]) -> np.ndarray:
        """Integers if all are whole numbers, float64 if numbers, and else strings."""
        if (missing := self.missing(column)).any():
            raise _missing_label(column, int(missing.argmax()), self.is_text)
        if self.is_text and not column.is_text:
            return np.array([f"{number:.15g}" for number in column.cells])
        if self.is_text:
            return _class_names(column, notes)
        return _numbers(column, replace(rule, given=rule.given or self.mark), notes)


def to_labels(column: Column, rule: DecimalRule, notes: list[str]) -> np.ndarray:
    """A column of labels of which none may be missing."""
    return Target.of(column).read(column, rule, notes)


def _na_is_class(column: Column) -> bool:
    """Whether NA is a name, as North America's is: marked as text, or one of several such codes."""
    others = [text for text in column.numerals if text.casefold() not in MISSING]
    if "NA" not in column.numerals or not others:
        return False
    return bool(column.declared or column.quotes_na or all(map(_CODE.fullmatch, others)))


def _missing_label(column: Column, index: int, is_text: bool) -> ValueError:
    problem = f"the {'label' if is_text else 'value'} is missing; fill it in"
    if is_text and column.is_text and (text := column.cells[index]):
        problem = f"{quote(text)} marks a missing label; fill it in, rename the class if it is one"
    return column.error(column.rows[index], f"{problem}, {_REMEDY}")


def _numbers(column: Column, rule: DecimalRule, notes: list[str]) -> np.ndarray:
    if column.cells.dtype.kind in "iu":
        return column.cells
    values = to_numbers(column, rule, notes, _REMEDY)
    if np.abs(values).max() < 2**53:
        return values.astype(np.int64) if (values == np.rint(values)).all() else values
    if column.is_text and all(map(str.isdigit, column.numerals)):  # codes that float64 would merge
        return _class_names(column, notes)
    return values


def holds_numbers(column: Column) -> bool:
    """Whether cells are numbers, perhaps mistyped, and not names of which some look numeric."""
    numbers = sum(map(bool, column.numerals.values()))
    if not numbers or not (words := stray_words(column)):
        return numbers > 0
    # Classes such as 1, 2 and '3+' recur; a slip of the hand, or a row of totals, does not.
    strays = column.where(words.__contains__).sum()
    return numbers > len(words) and (strays == len(words) or numbers > MOST_CODES)


def stray_words(column: Column) -> set[str]:
    """The strings that are neither numbers nor ways to write a missing one."""
    words = (text for text, numeral in column.numerals.items() if numeral is None)
    return {text for text in words if text.casefold() not in MISSING_NUMBERS}


def _class_names(column: Column, notes: list[str]) -> np.ndarray:
    if "NA" in column.numerals:
        notes.append("took the label 'NA' for a class; if it marks a missing one, empty its cells")
    if text := column.first(lambda text: "\n" in text or len(text) > _LONGEST_LABEL):
        raise column.error(
            column.row_of(text),
            f"the label {quote(text)} spans lines or exceeds {_LONGEST_LABEL:,} characters; "
            "look for a stray quotation mark",
        )
    _check_spellings(column)
    if any(column.numerals.values()) and not column.declared:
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
