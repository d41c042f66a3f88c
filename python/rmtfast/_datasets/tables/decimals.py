"""A column's cells as numbers, under the decimal mark that the file proves or the user gives."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..._storage.refusal import quote
from .columns import INFINITE, MISSING_NUMBERS, Column

TRUTH = {"true": 1.0, "false": 0.0}
_POINT_NOTE = "read numbers like 1.250 as 1.25; if the point marks thousands, give --decimal ,"


@dataclass(frozen=True)
class DecimalRule:
    """How '1.500' and '1,500' are read where their own column does not tell.

    given: the user's choice, which every cell must follow.
    proven: the marks that other cells of the file prove.
    usual_point: whether '1.500' is 1.5 when nothing speaks against it.
    """

    given: str | None
    proven: frozenset[str]
    usual_point: bool

    @classmethod
    def of(
        cls, columns: Iterable[Column], given: str | None, usual_point: bool, proven: str = ""
    ) -> "DecimalRule":
        # Codes such as the version 1.10 prove nothing.
        numbers = (column for column in columns if not column.holds_codes and column.holds_numbers)
        return cls(given, frozenset(proven).union(*map(_proofs, numbers)), usual_point)

    def settled(self, column: Column) -> str | None:
        """The mark that more values of this column must have; None if nothing tells."""
        if any(not numeral.digits.isdigit() for numeral in column.numerals.values()):
            return self.mark(column, [])
        return self.given or (next(iter(self.proven)) if len(self.proven) == 1 else None)

    def mark(self, column: Column, notes: list[str]) -> str:
        proofs = _proofs(column)
        if self.given:
            for mark, text in proofs.items():
                if mark != self.given:
                    problem = f"{quote(text)} does not have the decimal mark {self.given!r}"
                    raise column.error(text, f"{problem}; give the file's own with --decimal")
            return self.given
        if len(proofs) == 2:
            earlier, later = proofs.values()
            raise column.error(
                later,
                f"{quote(later)} has another decimal mark than {quote(earlier)} in row "
                f"{column.row_of(earlier)}; use one mark throughout",
            )
        unclear = [text for text, numeral in column.numerals.items() if numeral.ambiguous]
        if proofs or not unclear:
            return next(iter(proofs), ".")
        if len(self.proven) == 1:
            return next(iter(self.proven))
        # Counts with their thousands marked stand beside small ones that have no mark.
        cells = (numeral.digits for numeral in column.as_text().numerals.values())
        if self.usual_point and not self.proven and all("." in c or c == "0" for c in cells):
            notes.append(_POINT_NOTE)
            return "."
        raise column.error(
            unclear[0],
            f"{quote(unclear[0])} may have a decimal mark or a thousands separator; "
            "give the decimal mark with --decimal . or --decimal ,",
        )


def _proofs(column: Column) -> dict[str, str]:
    """The decimal marks that some cell proves, each with the first such cell."""
    proofs: dict[str, str] = {}
    for text, numeral in column.numerals.items():
        if len(numeral.values) == 1:
            proofs.setdefault(next(iter(numeral.values)), text)
    return proofs


def to_numbers(column: Column, rule: DecimalRule, notes: list[str], remedy: str) -> np.ndarray:
    """The column as float64, NaN where missing. `remedy` ends the message for a bad cell."""
    mark = rule.mark(column, notes)
    if mark == "," and any("," in text for text in column.numerals):
        notes.append("read numbers with a decimal comma")
    if column.is_text or (column.witness and mark not in column.witness):
        values = _parse(column.as_text(), mark, notes, remedy)
    else:
        values = column.numbers.astype(float, copy=False)
    if (infinite := np.isinf(values)).any():
        raise column.error(int(infinite.argmax()), f"the value is infinite; correct it, {remedy}")
    return values


def _parse(column: Column, mark: str, notes: list[str], remedy: str) -> np.ndarray:
    def number(text: str) -> float:
        if numeral := column.numerals.get(text):
            return numeral.values[mark]
        if (word := text.casefold()) in MISSING_NUMBERS or word in INFINITE:
            return np.inf if word in INFINITE else np.nan
        if word in TRUTH and not column.numerals:
            return TRUTH[word]
        raise column.error(text, f"{quote(text)} is text, not a number; correct it, {remedy}")

    values = column.each(number, float)
    what = "the labels" if column.name is None else f"column {quote(column.name)}"
    if column.words and not column.numerals:
        notes.append(f"read true and false in {what} as 1 and 0")
    elif unit := unit_of(column):
        how = "as fractions" if unit == "%" else f"without the {unit} sign"
        notes.append(f"read the values in {what} {how}")
    other = "," if mark == "." else "."
    if any(other in text for text in column.numerals):
        notes.append(f"took {other!r} in {what} for a thousands separator")
    return values


def unit_of(column: Column) -> str:
    """The sign that all of a column's numbers carry; zero may go without."""
    units = {text: n.unit for text, n in column.numerals.items() if any(n.values.values())}
    first = next(iter(units), "")
    for text, unit in units.items():
        if unit != units[first]:
            raise column.error(
                text,
                f"{quote(text)} is not in the unit of {quote(first)} in row "
                f"{column.row_of(first)}; write all in one unit",
            )
    return units.get(first, "")
