"""Dates and times as days since 1970, parsed by pandas."""

import re

import numpy as np

from ..._storage.refusal import quote
from .columns import MISSING_NUMBERS, Column
from .table import require

ISO = "ISO8601"
_TIME_ALONE = "%H:%M"
_NAMED_MONTHS = ("%d {} %Y", "%d-{}-%Y", "%d-{}-%y", "{} %d, %Y", "{} %d %Y", "{} %Y", "{}-%Y")
# What a cell starts with, and the formats that it may then have.
_DAYS = {
    r"\d{4}/\d\d?/\d": ["%Y/%m/%d"],
    r"\d{4}\.\d\d?\.\d": ["%Y.%m.%d"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"],
    r"\d\d?-\d\d?-\d\d": ["%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"],
    r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d": ["%d.%m.%Y", "%d.%m.%y"],
    r"(?i)(\d\d?[ -])?(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*[ -]\d": [
        form.format(month) for form in _NAMED_MONTHS for month in ("%b", "%B")
    ],
}
_ISO_START = re.compile(r"\d{4}-\d\d?(-\d|$)")
_CLOCK = re.compile(
    r"(?:^|,? +)([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?$", re.IGNORECASE
)
# A stored format may go on to the time of day.
_CLOCK_FORMAT = re.compile(r" ?%[HI].*")
_EXCHANGE = str.maketrans("dm", "md")
_SNIFFED_CELLS = 5


def as_days(times: np.ndarray) -> np.ndarray:
    """Instants as days since 1970, or durations as days; NaN where missing."""
    if times.dtype.kind == "M":
        times = times.astype("M8[us]") - np.datetime64(0, "us")
    return times.astype("m8[us]") / np.timedelta64(1, "D")


def to_days(column: Column, form: str, remedy: str) -> np.ndarray:
    """A column that was fitted in the format `form`, NaN where missing."""
    if not column.is_text:
        if column.declared != "dates" and not np.isnan(column.numbers).all():
            raise ValueError(
                f"column {quote(column.name)} holds numbers, but held dates before; "
                "if they are a spreadsheet's serial numbers, format the cells as dates"
            )
        return column.numbers
    texts = np.array([t for t in column.texts if t.casefold() not in MISSING_NUMBERS], object)
    days = parse_days(texts.tolist(), form)
    if (unread := np.isnan(days)).any():
        other = date_format(column, texts[unread].tolist())
        if other and not _contradicts(other, form):
            days[unread] = parse_days(texts[unread].tolist(), other)
    if np.isnan(days).any():
        text, like = texts[np.isnan(days).argmax()], "%Y-%m-%d" if form == ISO else form
        problem = f"{quote(text)} is not a date of the form {like}; correct it, {remedy}"
        raise column.error(text, problem)
    lookup = dict(zip(texts, days.tolist(), strict=True))
    return column.each(lambda text: lookup.get(text, np.nan), float)


def _contradicts(other: str, form: str) -> bool:
    """Whether one is a time alone, or they read the same cells with day and month exchanged."""
    other, form = (_CLOCK_FORMAT.sub("", each) for each in (other, form))
    exchanged = form.startswith(("%d", "%m")) and other[:5] == form[:5].translate(_EXCHANGE)
    return exchanged or bool(other) != bool(form)


def parse_days(texts: list[str], form: str) -> np.ndarray:
    """NaN for a text that does not have the format. A time alone is a fraction of a day."""
    texts = [text.removesuffix(" UTC").removesuffix(" GMT") for text in texts]
    if form == ISO:  # pandas also takes a bare year
        return exact_days([text if _ISO_START.match(text) else "" for text in texts], form)
    clocks = list(map(_CLOCK.search, texts))
    times = np.array([_day_fraction(*clock.groups()) if clock else np.nan for clock in clocks])
    dates = [t[: clock.start()] if clock else t for t, clock in zip(texts, clocks, strict=True)]
    if form := _CLOCK_FORMAT.sub("", form):
        return exact_days(dates, form) + np.nan_to_num(times)
    return np.where(list(map(bool, dates)), np.nan, times)


def exact_days(texts: list[str], form: str) -> np.ndarray:
    """By a format of `strptime`'s, or ISO."""
    pandas = require("pandas")
    series = pandas.Series(
        ["" if text in ("now", "today") else text for text in texts], dtype=object
    )
    times = pandas.to_datetime(series, format=form, errors="coerce", utc=True)
    return as_days(times.dt.tz_localize(None).to_numpy("M8[us]"))


def _day_fraction(hour: str, minute: str, second: str | None, half: str | None) -> float:
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return (3600 * hours + 60 * int(minute) + float(second or 0)) / 86400


def date_format(column: Column, texts: list[str]) -> str | None:
    """The format of most of a column's distinct `texts`, if they are dates."""
    forms = dict.fromkeys(form for text in texts[:_SNIFFED_CELLS] for form in _candidates(text))
    sniffed = (
        form for form in forms if np.isfinite(parse_days(texts[:_SNIFFED_CELLS], form)).any()
    )
    days = {form: parse_days(texts, form) for form in sniffed}
    counts = {form: int(np.isfinite(values).sum()) for form, values in days.items()}
    best = max(counts, key=counts.__getitem__, default=None)
    if best is None or 2 * counts[best] <= len(texts):
        return None
    for rival in (form for form in days if counts[form] == counts[best]):
        if (differ := np.abs(days[rival] - days[best]) > 0).any():
            text = texts[differ.argmax()]
            raise column.error(
                text,
                f"{quote(text)} may have the day or the month first; write dates as 2024-12-31",
            )
    return best


def _candidates(text: str) -> list[str]:
    if _ISO_START.match(text):
        return [ISO]
    if re.match(r"\d\d?:\d\d", text):
        return [_TIME_ALONE]
    return [form for start, forms in _DAYS.items() if re.match(start, text) for form in forms]
