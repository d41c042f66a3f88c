"""What kind of feature a column is, and how each kind becomes numbers."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..._storage.refusal import quote, quote_all
from .columns import MISSING, MISSING_NUMBERS, MOST_CODES, Column, fold
from .dates import ISO, date_format, to_days
from .decimals import TRUTH, DecimalRule, to_numbers, unit_of
from .numerals import parse_numeral
from .table import list_name
from .words import FEWEST_ROWS, Words, is_prose

# Fewer rows than this can count up, add up or all differ by chance.
TELLING_ROWS = 5
# Among numbers, this many distinct words, or words in this share of the rows, are slips.
_FEW_WORDS, _FEW_ROWS = 3, 0.1
_SENTENCE_LENGTH = 50
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid))|.*[a-z](Id|ID)")


class Choices:
    """Notes, of which those that many columns share become one line."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._columns: dict[str, list[str]] = defaultdict(list)

    def add(self, template: str, name: str | None) -> None:
        self._columns[template].append(str(name))

    def notes(self) -> list[str]:
        shared = (form.format(quote_all(names)) for form, names in self._columns.items())
        return list(dict.fromkeys([*self.lines, *shared]))


class Names:
    """Finds a cell among known names: as spelled; in another case or spacing; or as a number."""

    def __init__(self, names: Sequence[str], key: Any) -> None:
        self._names, self._key = names, key
        self._places: dict[Any, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            for form in self._forms(name):
                self._places[form].append(place)

    def _forms(self, text: str) -> list[tuple[str, Any]]:
        numeral = parse_numeral(text)
        value = numeral.values.get(".", np.inf) if numeral and not numeral.unit else np.inf
        number = [("number", value)] if abs(value) < 2**53 else []
        return [("text", text), ("key", self._key(text)), *number]

    def find(self, text: str, column: Column, from_numbers: bool) -> int | None:
        """`from_numbers` says that the source held numbers, whose spelling is therefore lost."""
        forms = self._forms(text)
        for form in forms[::-1] if from_numbers else forms:
            if len(places := self._places.get(form, [])) == 1:
                return places[0]
            if places and from_numbers:
                names = quote_all([self._names[place] for place in places])
                raise column.error(text, f"{text} may be any of {names}; give the column as text")
        return None


@dataclass(frozen=True)
class Numbers:
    """Numbers, or dates as days.

    fill: the mean, which stands in for a missing value.
    marked: whether a second feature is 1 where the value is missing.
    mark, unit: the decimal mark, if anything settled it, and a sign such as %.
    dates: the format, if the column holds dates.
    """

    name: str
    fill: float
    marked: bool = False
    mark: str | None = None
    unit: str = ""
    dates: str | None = None

    @property
    def kind(self) -> Any:
        return "date" if self.dates else "number"

    @property
    def width(self) -> int:
        return 1 + self.marked

    @property
    def names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"][: self.width]

    def encode(self, column: Column, rule: DecimalRule, choices: Choices) -> np.ndarray:
        if column.strings is not None and column.declared == "dates" and self.dates != ISO:
            column = replace(column.as_text(), declared=None)  # as it was read in fitting
        if self.dates:
            values = to_days(column, self.dates, "or empty the cell")
        elif column.declared == "dates":
            raise ValueError(f"column {quote(self.name)} holds dates, but held numbers before")
        else:
            if self.mark and not rule.given and column.declared != "numbers":
                rule = replace(rule, given=self.mark)
            values = to_numbers(column, rule, choices.lines, "or empty the cell")
            if (unit := unit_of(column)) != self.unit and np.nan_to_num(values).any():
                was = f"{self.unit or 'no sign'} before, and {unit or 'none'} now"
                choices.add(f"check the scale of {{}}: the numbers had {was}", self.name)
        if (missing := np.isnan(values)).any():
            values = np.where(missing, self.fill, values)
            choices.add("filled the missing values in {} with the training mean", self.name)
        return np.column_stack([values, missing]) if self.marked else values[:, None]


@dataclass(frozen=True)
class Categories:
    """An indicator for each level.

    marked: whether a further one is for missing values.
    pooled: whether a last one is for all the levels that are too rare to be listed.
    """

    name: str
    levels: tuple[str, ...]
    marked: bool = False
    pooled: bool = False

    kind: ClassVar = "category"

    @property
    def width(self) -> int:
        return len(self.levels) + self.marked + self.pooled

    @property
    def names(self) -> list[str]:
        further = ["is missing"] * self.marked + ["is another"] * self.pooled
        levels = [f"{self.name}={level}" for level in self.levels]
        return levels + [f"{self.name} {what}" for what in further]

    @cached_property
    def _known(self) -> Names:
        return Names(self.levels, _level_key)

    def encode(self, column: Column, rule: DecimalRule, choices: Choices) -> Any:
        from scipy.sparse import csr_array

        from_numbers, column, unseen = column.strings is None, column.as_text(), []

        def place(text: str) -> int:
            """The width stands for no indicator."""
            if (found := self._known.find(text, column, from_numbers)) is not None:
                return found
            # A source may declare ? as a level, where the fitted table had it for a gap.
            if not (column.is_missing(text) or (self.marked and text.casefold() in MISSING)):
                unseen.append(text)
                return self.width - self.pooled
            if not self.marked:
                choices.add("gave the missing values in {} no category", self.name)
            return len(self.levels) if self.marked else self.width

        places = column.each(place, np.intp)
        if unseen:
            fate = "counted among the rare ones" if self.pooled else "given no category"
            which = "rare or unseen" if self.pooled else "unseen"
            choices.lines.append(
                f"column {quote(self.name)} has {which} categories, {fate}: {quote_all(unseen)}"
            )
        is_set = places < self.width
        arrays = np.ones(is_set.sum()), places[is_set], np.concatenate([[0], is_set.cumsum()])
        return csr_array(arrays, shape=(len(places), self.width))


Feature = Numbers | Categories | Words


def fit_feature(column: Column, rule: DecimalRule, choices: Choices) -> Feature | None:
    """How to encode a column; None to leave it out."""
    if not column.is_text or column.declared == "numbers":
        return _fit_numbers(column, rule, choices, ISO if column.declared == "dates" else None)
    if column.declared == "text":
        return _fit_words(column, choices)
    if column.declared == "categories":
        return _fit_levels(column, choices)
    texts = [text for text in column.texts if text.casefold() not in MISSING_NUMBERS]
    if all(text.casefold() in TRUTH for text in texts) or _mostly_numbers(column):
        return _fit_numbers(column, rule, choices, None)
    try:
        dates = date_format(column, texts)
    except ValueError as error:
        raise ValueError(f"{error}, or {dropping(column)}") from error
    if dates:
        return _fit_numbers(column, rule, choices, dates)
    if len(texts) > MOST_CODES and is_prose(texts):
        filled = sum(map(column.counts.__getitem__, texts))
        if 2 * len(texts) > filled or np.mean(list(map(len, texts))) > _SENTENCE_LENGTH:
            return _fit_words(column, choices)
    return _fit_levels(column, choices)


def dropping(column: Column) -> str:
    return f"leave it out with --drop {shlex.quote(list_name(name := str(column.name)) or name)}"


def _mostly_numbers(column: Column) -> bool:
    if column.holds_codes or not column.holds_numbers:
        return False
    slips = sum(map(column.counts.__getitem__, column.words))
    return len(column.words) <= _FEW_WORDS or slips <= _FEW_ROWS * len(column.rows)


def _fit_numbers(
    column: Column, rule: DecimalRule, choices: Choices, dates: str | None
) -> Numbers | None:
    name, remedy = str(column.name), f"or {dropping(column)}"
    if dates:
        values = to_days(column, dates, remedy)
    else:
        if column.is_text and column.words:
            remedy = f"declare codes with --categories {shlex.quote(name)}, {remedy}"
        values = to_numbers(column, rule, choices.lines, remedy)
    present = values[~missing] if (marked := (missing := np.isnan(values)).any()) else values
    if not present.size:
        choices.add("left out {}, with no values", name)
        return None
    if dates:
        how = "as days since 1970" if dates == ISO else f"as days, by the format {dates}"
        choices.add(f"read the dates in {{}} {how}", name)
    elif len(values) >= TELLING_ROWS and _ID_NAME.fullmatch(name) and (present % 1 == 0).all():
        if 2 * len(column.as_text().texts) > len(present):
            choices.add("left out {}, taken for identifiers", name)
            return None
        choices.lines.append(
            f"used column {quote(name)} as a number; if it holds codes, give --categories "
            f"{shlex.quote(name)}, or {dropping(column)}"
        )
    elif len(values) >= TELLING_ROWS and _counts_rows(values):
        choices.lines.append(
            f"column {quote(name)} counts the rows; if it is an id, {dropping(column)}"
        )
    if marked:
        choices.add("filled the missing values in {} with the mean, and marked them", name)
    fitted = Numbers(name, float((present / len(present)).sum()), bool(marked), dates=dates)
    return fitted if dates else replace(fitted, mark=rule.settled(column), unit=unit_of(column))


def _counts_rows(values: np.ndarray) -> bool:
    ends = values[0] in (0, 1) and values[-1] == values[0] + len(values) - 1
    return bool(ends and (np.diff(values) == 1).all())


def _fit_words(column: Column, choices: Choices) -> Words | None:
    if words := Words.fit(column):
        choices.add("encoded the text in {} by its words (TF-IDF)", column.name)
    else:
        choices.add("left out {}, free text in which no word recurs", column.name)
    return words


def _fit_levels(column: Column, choices: Choices) -> Categories | None:
    name, declared = str(column.name), column.declared == "categories"
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in Counter(column.counts).most_common():
        if not column.is_missing(text):
            counts[spellings.setdefault(text if declared else _level_key(text), text)] += count
    levels, rows = sorted(t for t, count in counts.items() if count >= FEWEST_ROWS), counts.total()
    if not counts:
        choices.add("left out {}, with no values", name)
        return None
    listed = sum(map(counts.__getitem__, levels))
    if not levels or (not declared and len(counts) > MOST_CODES and listed < _FEW_ROWS * rows):
        choices.add(
            "left out {}, taken for identifiers: few values recur (for words, give --text)", name
        )
        return None
    if len(counts) < sum(not column.is_missing(text) for text in column.texts):
        choices.add("joined the categories in {} that differ only in case or spacing", name)
    choices.add("one-hot encoded the categories in {}", name)
    if marked := rows < len(column.rows):
        choices.add("gave the missing values in {} a category of their own", name)
    if pooled := listed < rows:
        choices.add(f"pooled the categories in {{}} that fewer than {FEWEST_ROWS} rows have", name)
    return Categories(name, tuple(levels), marked, pooled)


def _level_key(text: str) -> str:
    """Single characters, as codes often are, may differ in case alone."""
    return fold(text) if len(text) > 1 else text
