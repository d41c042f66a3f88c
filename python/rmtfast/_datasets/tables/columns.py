"""One column of a table or a labels file, turned into numbers or refused by row."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..._storage.refusal import quote
from .numerals import Numeral, parse_numeral

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "<na>", "\\n", "?", ".", "#n/a", "#div/0!"}
    | {"#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# These can be classes ("+" and "-", "none" and "mild"), so they are missing only among numbers.
MISSING_NUMBERS = MISSING | {"none", "-", "--", "–", "—", "missing"}
DECIMAL_COMMA_NOTE = "read numbers with a decimal comma"
_POINT_NOTE = "read numbers like 1.250 as 1.25; if the point marks thousands, give --decimal ,"
TRUTH = {"true": 1.0, "false": 0.0}
# More distinct numbers than this are measurements rather than codes.
MOST_CODES = 20
_INVISIBLE = str.maketrans("", "", "\u200b\u200e\u200f\u2060")


def clean(text: str) -> str:
    """A cell without surrounding space or invisible marks, its accents composed."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return text.strip()


def fold(text: str) -> str:
    """The form in which names are compared: letter case, width and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", clean(text)).casefold().split())


def is_word(text: str) -> bool:
    """Whether a cell is neither a number nor a way to write a missing or infinite one."""
    word = text.casefold()
    return word not in MISSING_NUMBERS and not _is_infinity(word) and not parse_numeral(text)


def _is_infinity(word: str) -> bool:
    return word.lstrip("+-") in ("inf", "infinity", "∞")


@dataclass
class Column:
    """`cells` are numbers (NaN where missing), or cleaned strings in an object array.

    name: None for the lines of a labels file.
    rows: each cell's row as the user sees it.
    declared: the type that the file gives it, if that says more than its cells. Dates are days.
    quotes_na: whether the file puts NA in quotation marks, as R does only for text.
    """

    name: str | None
    cells: np.ndarray
    rows: np.ndarray
    declared: Literal["text", "categories", "dates"] | None = None
    quotes_na: bool = False

    def select(self, kept: np.ndarray | slice) -> "Column":
        return replace(self, cells=self.cells[kept], rows=self.rows[kept])

    @property
    def is_text(self) -> bool:
        return self.cells.dtype == object

    @cached_property
    def numerals(self) -> dict[str, Numeral | None]:
        """Each distinct string, in order of appearance, and the number that it spells."""
        return {text: parse_numeral(text) for text in dict.fromkeys(self.cells)}

    @cached_property
    def marks(self) -> dict[str, str]:
        """The decimal marks that some cell proves, each with the first such cell."""
        if not self.is_text:
            return {}
        proofs: dict[str, str] = {}
        for text, numeral in self.numerals.items():
            if numeral and len(numeral.values) == 1:
                proofs.setdefault(next(iter(numeral.values)), text)
        return proofs

    @property
    def merges(self) -> bool:
        """Whether two cells spell one number, as '1.1' and '1.10' do."""
        values = [next(iter(n.values.values())) for n in self.numerals.values() if n]
        return len(set(values)) < len(values)

    @property
    def holds_codes(self) -> bool:
        """Whether the file declares it as text, and its numbers do not look like measurements."""
        if self.declared == "text":
            return len(self.numerals) <= MOST_CODES or self.merges
        return self.declared == "categories"

    def where(self, condition: Callable[[str], object]) -> np.ndarray:
        """Which strings meet a condition."""
        met = {text for text in self.numerals if condition(text)}
        return np.fromiter(map(met.__contains__, self.cells), bool, len(self.cells))

    def first(self, condition: Callable[[str], object]) -> str | None:
        """The first string that meets a condition."""
        return next((text for text in self.numerals if condition(text)), None)

    def row_of(self, text: str) -> int:
        return int(self.rows[np.argmax(self.cells == text)])

    def error(self, row: int, problem: str) -> ValueError:
        place = f"line {row}" if self.name is None else f"row {row}, column {quote(self.name)}"
        return ValueError(f"{place}: {problem}")


@dataclass(frozen=True)
class DecimalRule:
    """How '1.500' and '1,500' are read where their own column does not tell.

    given: the user's choice, which every cell must follow.
    proven: the marks that other cells of the file prove.
    usual_point: whether '1.500' is 1.5 when nothing proves otherwise.
    """

    given: str | None
    proven: frozenset[str]
    usual_point: bool

    @classmethod
    def of(
        cls, columns: Iterable[Column], given: str | None, usual_point: bool, proven: str = ""
    ) -> "DecimalRule":
        marks = frozenset(proven).union(*(column.marks for column in columns))
        return cls(given, marks, usual_point)

    def settled(self, column: Column) -> str | None:
        """The mark that more values of this column must have; None if nothing tells."""
        if column.is_text and any(n and not n.digits.isdigit() for n in column.numerals.values()):
            return self.mark(column, [])
        return self.given or (next(iter(self.proven)) if len(self.proven) == 1 else None)

    def mark(self, column: Column, notes: list[str]) -> str:
        if self.given:
            for mark, text in column.marks.items():
                if mark != self.given:
                    problem = f"{quote(text)} is not a number under --decimal {self.given!r}"
                    raise column.error(column.row_of(text), f"{problem}; give the file's own mark")
            return self.given
        if len(column.marks) == 2:
            earlier, later = column.marks.values()
            raise column.error(
                column.row_of(later),
                f"{quote(later)} has another decimal mark than {quote(earlier)} in row "
                f"{column.row_of(earlier)}; use one mark throughout",
            )
        if column.marks:
            return next(iter(column.marks))
        unclear = [text for text, number in column.numerals.items() if number and number.ambiguous]
        if not unclear:
            return "."
        if len(self.proven) == 1:
            return next(iter(self.proven))
        if self.usual_point and not self.proven and not any("," in text for text in unclear):
            notes.append(_POINT_NOTE)
            return "."
        raise column.error(
            column.row_of(unclear[0]),
            f"{quote(unclear[0])} may have a decimal mark or a thousands separator; "
            "give the decimal mark with --decimal . or --decimal ,",
        )


def to_numbers(column: Column, rule: DecimalRule, notes: list[str], remedy: str) -> np.ndarray:
    """The column as float64, NaN where missing. `remedy` ends the message for a bad cell."""
    values = _parse(column, rule, notes, remedy) if column.is_text else column.cells
    if (infinite := np.isinf(values)).any():
        row = column.rows[infinite.argmax()]
        raise column.error(row, f"the value is infinite; correct it, {remedy}")
    return values.astype(float, copy=False)


def _parse(column: Column, rule: DecimalRule, notes: list[str], remedy: str) -> np.ndarray:
    what = "the labels" if column.name is None else f"column {quote(column.name)}"
    numerals = {text: numeral for text, numeral in column.numerals.items() if numeral}
    values: dict[str, float] = {}
    for text in (text for text in column.numerals if text not in numerals):
        word = text.casefold()
        if word in MISSING_NUMBERS:
            values[text] = np.nan
        elif _is_infinity(word):
            values[text] = np.inf
        elif word in TRUTH and not numerals:
            values[text] = TRUTH[word]
        else:
            raise column.error(
                column.row_of(text), f"{quote(text)} is text, not a number; correct it, {remedy}"
            )
    if any(text.casefold() in TRUTH for text in values):
        notes.append(f"read true and false in {what} as 1 and 0")
    elif unit := unit_of(column):
        how = "as fractions" if unit == "%" else f"without the {unit} sign"
        notes.append(f"read the values in {what} {how}")
    mark = rule.mark(column, notes)
    if mark == "," and any("," in text for text in numerals):
        notes.append(DECIMAL_COMMA_NOTE)
    if grouped := next((text for text, n in numerals.items() if n.is_grouped(mark)), None):
        notes.append(f"read {quote(grouped)} in {what} as {numerals[grouped].values[mark]:.15g}")
    values.update((text, numeral.values[mark]) for text, numeral in numerals.items())
    return np.fromiter(map(values.__getitem__, column.cells), float, len(column.cells))


def unit_of(column: Column) -> str:
    """The sign that all of a column's numbers carry; zero may go without."""
    if not column.is_text:
        return ""
    numerals = {text: numeral for text, numeral in column.numerals.items() if numeral}
    nonzero = [text for text, numeral in numerals.items() if any(numeral.values.values())]
    for text in nonzero:
        if numerals[text].unit != numerals[nonzero[0]].unit:
            raise column.error(
                column.row_of(text),
                f"{quote(text)} is not in the unit of {quote(nonzero[0])} in row "
                f"{column.row_of(nonzero[0])}; write all in one unit",
            )
    return numerals[nonzero[0]].unit if nonzero else ""
