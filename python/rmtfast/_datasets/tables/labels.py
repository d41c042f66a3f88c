"""A column as labels: numbers if it holds numbers, else the names of classes."""

import re
from dataclasses import dataclass, replace

import numpy as np

from ..._storage.refusal import quote, quote_all
from .columns import MISSING_NUMBERS, MOST_CODES, Column, fold
from .decimals import DecimalRule, to_numbers
from .features import Names

_REMEDY = "or delete the row"
_LONGEST_LABEL = 1000
_MARKUP = re.compile(r"</?[a-z]+>|&nbsp;")
_CODE = re.compile(r"(?!YES$|NO$|TRUE$|FALSE$)[A-Z]{2,5}")


@dataclass(frozen=True)
class Target:
    """How a column of labels is read: as names of classes, or as numbers with a decimal mark.

    classes: the names that it had in fitting, to which a later file's spellings are matched.
    """

    name: str | None
    is_text: bool
    classes: tuple[str, ...] = ()
    mark: str | None = None

    @classmethod
    def of(cls, column: Column, task: str) -> "Target":
        if column.declared == "dates":
            raise ValueError(f"column {quote(column.name)} holds dates, which cannot be a target")
        if not _holds_names(column, task):
            return cls(column.name, False)
        column = column.as_text()
        classes = [text for text in column.texts if not column.is_missing(text)]
        # NA is a name, as North America's is, if it is marked as text or is one of several codes.
        is_name = column.declared == "strings" or column.quotes_na
        if "NA" in column.counts and classes and (is_name or all(map(_CODE.fullmatch, classes))):
            classes.append("NA")
        if column.declared != "categories":
            _check_spellings(column, classes)
        return cls(column.name, True, tuple(sorted(set(classes))))

    def missing(self, column: Column) -> np.ndarray:
        """Which rows have no label."""
        if not column.is_text:
            return np.isnan(column.numbers).reshape(len(column.rows), -1).any(axis=1)
        if not self.is_text:
            return column.each(lambda text: text.casefold() in MISSING_NUMBERS, bool)
        return column.each(lambda text: column.is_missing(text) and text not in self.classes, bool)

    def read(self, column: Column, rule: DecimalRule, notes: list[str]) -> np.ndarray:
        """Integers if all are whole numbers, float64 if numbers, and else strings."""
        if (missing := self.missing(column)).any():
            index, problem = int(missing.argmax()), "the value is missing; fill it in"
            if self.is_text and column.is_text and (text := column.texts[column.codes[index]]):
                problem = (
                    f"{quote(text)} marks a missing label; fill it in, rename it if it is a class"
                )
            raise column.error(index, f"{problem}, {_REMEDY}")
        if self.is_text:
            return self._class_names(column, notes)
        if not column.is_text and column.numbers.dtype.kind in "iu":
            return column.numbers
        given = rule.given or (None if column.declared == "numbers" else self.mark)
        return whole_if_all(to_numbers(column, replace(rule, given=given), notes, _REMEDY))

    def _class_names(self, column: Column, notes: list[str]) -> np.ndarray:
        from_numbers, column = column.strings is None, column.as_text()
        for text in column.texts:
            if "\n" in text or len(text) > _LONGEST_LABEL:
                raise column.error(
                    text,
                    f"the label {quote(text)} spans lines or exceeds {_LONGEST_LABEL:,} "
                    "characters; look for a stray quotation mark",
                )
        if "NA" in column.counts and not column.literal:
            notes.append(
                "took the label 'NA' for a class; if it marks a missing one, empty its cells"
            )
        if column.numerals and not column.declared:
            notes.append("read all the labels as names of classes, though some are numbers")
        lone = [label for label, count in column.counts.items() if count == 1]
        if 0 < len(lone) < len(column.texts):
            notes.append(f"labels that occur only once, perhaps mistyped: {quote_all(lone)}")
        known = Names(self.classes, _bare)
        places = {text: known.find(text, column, from_numbers) for text in column.texts}
        names = {t: t if place is None else self.classes[place] for t, place in places.items()}
        if text := next((text for text, name in names.items() if text != name), ""):
            notes.append(f"matched labels such as {quote(text)} to {quote(names[text])}")
        return column.each(names.__getitem__, str)


def whole_if_all(values: np.ndarray) -> np.ndarray:
    whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return values.astype(np.int64) if whole else values


def _holds_names(column: Column, task: str) -> bool:
    if task == "regression" and (column.holds_numbers or not column.words):
        return False
    if column.is_text and (column.holds_codes or not column.holds_numbers):
        return True
    if column.strings is None:
        return column.numbers.dtype == bool and task != "regression"
    # Numbers would not give back 1.10, or a code of 20 digits, as it is written.
    if task == "classification" and (column.is_text or (column.numbers % 1 > 0).any()):
        return True
    if not column.is_text or column.declared == "numbers":
        return False
    few_strings = column.declared == "strings" and len(column.texts) <= MOST_CODES
    return few_strings or any(len(text) > 15 and text.isdigit() for text in column.numerals)


def _bare(label: str) -> str:
    """Without what does not tell classes apart. 'A', 'A+' and 'A-' stay apart, as 'a' does."""
    bare = _MARKUP.sub("", fold(label)).strip(" .,;*`'\"")
    return bare if bare and len(label) > 1 else label


def _check_spellings(column: Column, classes: list[str]) -> None:
    """Refuse two spellings of what is probably one class."""
    seen: dict[str, str] = {}
    other = "rename one" if column.name is None else "name the column in --categories"
    for label in classes:
        if (earlier := seen.setdefault(_bare(label), label)) != label:
            raise column.error(
                label,
                f"the label {quote(label)} differs only in case, spacing or punctuation from "
                f"{quote(earlier)} in row {column.row_of(earlier)}; spell them alike, or if they "
                f"are two classes, {other}",
            )
