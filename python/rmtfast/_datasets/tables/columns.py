"""One column of a table or a labels file, as numbers or as the text that it was written in."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..._storage.refusal import quote
from .numerals import Numeral, parse_numeral

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "<na>", "\\n", "?", ".", "#n/a", "#div/0!"}
    | {"#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# These can be classes ("+" and "-", "none" and "mild"), so they are missing only among numbers.
MISSING_NUMBERS = MISSING | {"none", "-", "--", "–", "—", "missing"}
INFINITE = frozenset(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞"))
# More distinct numbers than this are measurements rather than codes.
MOST_CODES = 20
_NO_WORDS = MISSING_NUMBERS | INFINITE
_INVISIBLE = str.maketrans("", "", "\u200b\u200e\u200f\u2060")
_ZERO_PADDED = re.compile(r"0\d")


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
    return text.casefold() not in _NO_WORDS and not parse_numeral(text)


def spell(value: object) -> str:
    """A frame's value as text. Whole numbers lose the .0 that a missing one gives them."""
    if value is None or (isinstance(value, float | date) and value != value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


@dataclass(frozen=True, eq=False)
class Column:
    """The cells as they were written, as numbers, or both.

    name: None for the lines of a labels file.
    rows: each cell's row as the user sees it.
    strings: an object array, or something that gives one; None if the source holds typed numbers.
    values: numbers, NaN where missing, as an array or something that gives one. Dates are days,
        and a column of lists is 2-D. None unless every cell is a plain number.
    witness: of plain numbers in text, the cell that tells most of their decimal mark.
    declared: the type that the source or the user gives it, if that says more than its cells.
    literal: whether the source marks what is missing, so that 'NA' and 'null' are names.
    quotes_na: whether the file puts NA in quotation marks, as R does only for text.
    """

    name: str | None
    rows: np.ndarray
    strings: Any = None
    values: Any = None
    witness: str = ""
    declared: Literal["numbers", "dates", "strings", "categories", "text"] | None = None
    literal: bool = False
    quotes_na: bool = False

    @property
    def is_text(self) -> bool:
        return self.values is None

    @property
    def numbers(self) -> np.ndarray:
        return np.asarray(self.values)

    def as_text(self) -> "Column":
        if self.is_text:
            return self
        strings = self.strings
        if strings is None:
            strings = np.array(list(map(spell, self.numbers.tolist())), object)
        return replace(self, strings=strings, values=None)

    def take(self, kept: np.ndarray) -> "Column":
        strings, values = (
            None
            if cells is None
            else cells[kept]
            if type(cells) is np.ndarray
            else cells.take(kept)
            for cells in (self.strings, self.values)
        )
        return replace(self, rows=self.rows[kept], strings=strings, values=values)

    def unpacked(self) -> Iterator["Column"]:
        """The column itself; or, of lists, a column for each position."""
        if getattr(self.values, "ndim", 1) == 1:
            yield self
            return
        for position, values in enumerate(np.ascontiguousarray(self.values.T)):
            yield Column(f"{self.name}[{position}]", self.rows, values=values)

    @cached_property
    def _coded(self) -> tuple[list[str], np.ndarray]:
        cells = np.asarray(self.strings).tolist()
        places: dict[str, int] = {}
        lookup = {c: places.setdefault(clean(c), len(places)) for c in dict.fromkeys(cells)}
        return list(places), np.fromiter(map(lookup.__getitem__, cells), np.intp, len(cells))

    @property
    def texts(self) -> list[str]:
        """The distinct strings, cleaned, in order of appearance."""
        return self._coded[0]

    @property
    def codes(self) -> np.ndarray:
        """Each row's place in `texts`."""
        return self._coded[1]

    @cached_property
    def counts(self) -> dict[str, int]:
        return dict(zip(self.texts, np.bincount(self.codes).tolist(), strict=True))

    def each(self, meaning: Callable[[str], object], dtype: Any) -> np.ndarray:
        """A function of each row's string, called once for each distinct one."""
        return np.array(list(map(meaning, self.texts)), dtype)[self.codes]

    def is_missing(self, text: str) -> bool:
        return not text if self.literal else text.casefold() in MISSING

    @cached_property
    def numerals(self) -> dict[str, Numeral]:
        """The strings that spell numbers. Plain numbers are represented by their witness."""
        texts = self.texts if self.is_text else [self.witness] * bool(self.witness)
        return {text: numeral for text in texts if (numeral := parse_numeral(text))}

    @cached_property
    def words(self) -> list[str]:
        """The strings that are neither numbers nor ways to write a missing or infinite one."""
        others = (text for text in self.texts if text not in self.numerals)
        return [text for text in others if text.casefold() not in _NO_WORDS]

    @property
    def holds_numbers(self) -> bool:
        """Whether cells are numbers, perhaps mistyped, and not names of which some look numeric."""
        if not self.is_text or self.declared == "numbers":
            return True
        numbers, words = len(self.numerals), len(self.words)
        # Classes such as 1, 2 and '3+' recur; a slip of the hand, or a row of totals, does not.
        lone = all(self.counts[word] == 1 for word in self.words)
        return numbers > words and (lone or numbers > MOST_CODES)

    @property
    def merges(self) -> bool:
        """Whether two cells spell one number, as '1.1' and '1.10' do."""
        values = {next(iter(numeral.values.values())) for numeral in self.numerals.values()}
        return len(values) < len(self.numerals)

    @property
    def holds_codes(self) -> bool:
        """Whether its numbers are names: declared so, padded with zeros, or a few strings."""
        if not self.is_text or self.declared in ("numbers", "categories", "text"):
            return self.declared in ("categories", "text")
        recur = 2 * len(self.texts) <= len(self.rows)
        if any(map(_ZERO_PADDED.match, self.numerals)):  # but fixed-width output pads 05.25 too
            return all(map(str.isdigit, self.numerals)) or (recur and not self._has_one_width())
        few = len(self.texts) <= MOST_CODES
        return self.declared == "strings" and ((few and recur) or self.merges)

    def _has_one_width(self) -> bool:
        return len(self.texts) > MOST_CODES and len(set(map(len, self.numerals))) == 1

    def row_of(self, text: str) -> int:
        return int(self.rows[np.argmax(self.codes == self.texts.index(text))])

    def error(self, at: int | str, problem: str) -> ValueError:
        """A refusal of the cell at an index, or of the first that holds a string."""
        row = self.row_of(at) if isinstance(at, str) else self.rows[at]
        place = f"line {row}" if self.name is None else f"row {row}, column {quote(self.name)}"
        return ValueError(f"{place}: {problem}")
