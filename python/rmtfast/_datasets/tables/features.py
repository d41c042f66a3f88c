"""What kind of feature a column is, and how each kind becomes numbers."""

import math
import re
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._storage.refusal import quote, quote_all
from .columns import (
    MISSING,
    MISSING_NUMBERS,
    MOST_CODES,
    TRUTH,
    Column,
    DecimalRule,
    fold,
    to_numbers,
    unit_of,
)
from .dates import ISO, date_format, parse_days
from .labels import holds_numbers, stray_words
from .numerals import parse_numeral

# Fewer rows than this can count up, add up or all differ by chance.
TELLING_ROWS = 5
MOST_LEVELS = 200
# Among numbers, this many distinct words, or words in this share of the rows, are slips.
_FEW_WORDS, _FEW_ROWS = 3, 0.1
_SENTENCE_LENGTH = 50
_POSITION = re.compile(r"\[\d+\]$")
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
    def names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"] if self.marked else [self.name]

    def encode(self, column: Column, rule: DecimalRule, choices: Choices) -> list[np.ndarray]:
        if self.dates:
            values = _days(column, self.dates, "or empty the cell")
        elif column.declared == "dates":
            raise ValueError(f"column {quote(self.name)} holds dates, but held numbers before")
        else:
            if column.is_text:
                rule = replace(rule, given=rule.given or self.mark)
            values = to_numbers(column, rule, choices.lines, "or empty the cell")
            if (unit := unit_of(column)) != self.unit and (values[~np.isnan(values)] != 0).any():
                was = f"{self.unit or 'no sign'} before, and {unit or 'none'} now"
                choices.add(f"check the scale of {{}}: the numbers had {was}", self.name)
        missing = np.isnan(values)
        if missing.any():
            values = np.where(missing, self.fill, values)
            choices.add("filled the missing values in {} with the training mean", self.name)
        return [values, missing] if self.marked else [values]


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

    kind = "category"

    @property
    def names(self) -> list[str]:
        further = ["is missing"] * self.marked + ["is another"] * self.pooled
        levels = [f"{self.name}={level}" for level in self.levels]
        return levels + [f"{self.name} {what}" for what in further]

    def encode(self, column: Column, rule: DecimalRule, choices: Choices) -> list[np.ndarray]:
        cells = column.cells if column.is_text else self._spelled(column)
        width = len(self.names)
        known = {_level_key(level): place for place, level in enumerate(self.levels)}
        known |= {level: place for place, level in enumerate(self.levels)}
        places, unseen = {}, []
        for text in dict.fromkeys(cells):
            place = known.get(text, known.get(_level_key(text)))
            if place is None and text.casefold() in MISSING:
                place = len(self.levels) if self.marked else width
                if not self.marked:
                    choices.add("gave the missing values in {} no category", self.name)
            elif place is None:
                place = width - self.pooled
                unseen.append(text)
            places[text] = place
        if unseen:
            fate = "counted among the rare ones" if self.pooled else "given no category"
            choices.lines.append(
                f"column {quote(self.name)} has unseen categories, {fate}: {quote_all(unseen)}"
            )
        codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
        return [codes == place for place in range(width)]

    def _spelled(self, column: Column) -> list[str]:
        """The levels that a frame's numbers stand for."""
        spellings = defaultdict(list)
        for level in self.levels:
            if (numeral := parse_numeral(level)) and "." in numeral.values:
                spellings[numeral.values["."]].append(level)
        cells = []
        for row, number in zip(column.rows, column.cells.tolist(), strict=True):
            if len(levels := spellings.get(number, [str(number)])) > 1:
                problem = f"{number} may be any of {quote_all(levels)}; give the column as text"
                raise column.error(row, problem)
            cells.append(levels[0])
        return cells


Feature = Numbers | Categories


def fit_feature(column: Column, rule: DecimalRule, choices: Choices) -> Feature | None:
    """How to encode a column; None to leave it out."""
    if not column.is_text:
        return _fit_numbers(column, rule, choices, ISO if column.declared == "dates" else None)
    texts = [text for text in column.numerals if text.casefold() not in MISSING_NUMBERS]
    if column.declared != "categories" and all(text.casefold() in TRUTH for text in texts):
        return _fit_numbers(column, rule, choices, None)
    if _mostly_numbers(column):
        return _fit_numbers(column, rule, choices, None)
    try:
        dates = None if column.declared == "categories" else date_format(column, texts)
    except ValueError as error:
        raise ValueError(f"{error}, or {dropping(column)}") from error
    return _fit_numbers(column, rule, choices, dates) if dates else _fit_levels(column, choices)


def dropping(column: Column) -> str:
    name = _POSITION.sub("", str(column.name))
    return f"leave it out with --drop {shlex.quote(name)}"


def counts_rows(values: np.ndarray) -> bool:
    return (
        values[0] in (0, 1)
        and values[-1] == values[0] + len(values) - 1
        and (bool((np.diff(values) == 1).all()))
    )


def _mostly_numbers(column: Column) -> bool:
    recur = 2 * len(column.numerals) <= len(column.cells)
    if column.holds_codes and (column.declared == "categories" or recur or column.merges):
        return False
    if not holds_numbers(column):
        return False
    words = stray_words(column)
    return len(words) <= _FEW_WORDS or column.where(words.__contains__).mean() <= _FEW_ROWS


def _fit_numbers(
    column: Column, rule: DecimalRule, choices: Choices, dates: str | None
) -> Numbers | None:
    name = str(column.name)
    remedy = f"or {dropping(column)}"
    if dates:
        values = _days(column, dates, remedy)
    else:
        values = to_numbers(column, rule, choices.lines, remedy)
    present, fill = values, float((values / len(values)).sum())
    if math.isnan(fill):
        present = values[~np.isnan(values)]
        fill = float((present / len(present)).sum())
    marked = len(present) < len(values)
    if not present.size:
        choices.add("left out {}, with no values", name)
        return None
    if dates:
        how = "as days since 1970" if dates == ISO else f"as days, by the format {dates}"
        choices.add(f"read the dates in {{}} {how}", name)
    elif len(values) >= TELLING_ROWS and _ID_NAME.fullmatch(name) and (present % 1 == 0).all():
        if 2 * len(np.unique(present)) > len(present):
            choices.add("left out {}, taken for identifiers", name)
            return None
        choices.lines.append(
            f"used column {quote(name)} as a number; if it is an id, {dropping(column)}"
        )
    elif len(values) >= TELLING_ROWS and counts_rows(values):
        choices.lines.append(
            f"column {quote(name)} counts the rows; if it is an id, {dropping(column)}"
        )
    if marked:
        choices.add("filled the missing values in {} with the mean, and marked them", name)
    if dates:
        return Numbers(name, fill, marked, dates=dates)
    return Numbers(name, fill, marked, rule.settled(column), unit_of(column))


def _days(column: Column, form: str, remedy: str) -> np.ndarray:
    if not column.is_text:
        if column.declared != "dates" and not np.isnan(column.cells).all():
            raise ValueError(f"column {quote(column.name)} holds numbers, but held dates before")
        return column.cells
    texts = [text for text in dict.fromkeys(column.cells) if text.casefold() not in MISSING_NUMBERS]
    days = parse_days(texts, form)
    if np.isnan(days).any():  # 2024-12-31 can be read in one way only
        days = np.where(np.isnan(days), parse_days(texts, ISO), days)
    if np.isnan(days).any():
        text, like = texts[np.isnan(days).argmax()], "%Y-%m-%d" if form == ISO else form
        problem = f"{quote(text)} is not a date of the form {like}; correct it, {remedy}"
        raise column.error(column.row_of(text), problem)
    lookup = dict(zip(texts, days.tolist(), strict=True))
    return np.array([lookup.get(text, np.nan) for text in column.cells])


def _fit_levels(column: Column, choices: Choices) -> Categories | None:
    name, declared = str(column.name), column.declared == "categories"
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in Counter(column.cells).most_common():
        if text.casefold() not in MISSING:
            counts[spellings.setdefault(text if declared else _level_key(text), text)] += count
    if not counts:
        choices.add("left out {}, with no values", name)
        return None
    many, rows = len(counts) > MOST_CODES, counts.total()
    if many and not declared and np.mean(list(map(len, counts))) > _SENTENCE_LENGTH:
        choices.add("left out {}, taken for free text", name)
        return None
    if (many and 2 * len(counts) > rows and not declared) or len(counts) == rows >= TELLING_ROWS:
        choices.add("left out {}, taken for identifiers or free text: few values recur", name)
        return None
    if len(counts) < sum(text.casefold() not in MISSING for text in column.numerals):
        choices.add("joined the categories in {} that differ only in case or spacing", name)
    choices.add("one-hot encoded the categories in {}", name)
    if marked := rows < len(column.cells):
        choices.add("gave the missing values in {} a category of their own", name)
    if pooled := len(counts) > MOST_LEVELS:
        choices.add(f"pooled all but the {MOST_LEVELS} commonest categories in {{}}", name)
    levels = sorted(level for level, _ in counts.most_common(MOST_LEVELS))
    return Categories(name, tuple(levels), marked, pooled)


def _level_key(text: str) -> str:
    """Single characters, as codes often are, may differ in case alone."""
    return fold(text) if len(text) > 1 else text
