"""Dates and times as days since 1970, parsed by pandas."""

import re
from itertools import product
from typing import Any

import numpy as np

from ..._storage.refusal import quote
from .columns import Column
from .table import require

ISO = "ISO8601"
_TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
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
_SNIFFED_CELLS = 5


def as_days(times: Any) -> np.ndarray:
    """A series of instants as days since 1970 in UTC, or of durations as days; NaN if missing."""
    if times.dtype.kind == "M":
        times = require("pandas").to_datetime(times, utc=True).dt.tz_localize(None)
        return (times.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return times.to_numpy("m8[us]") / np.timedelta64(1, "D")


def parse_days(texts: list[str], form: str) -> np.ndarray:
    """NaN for a text that does not have the format. A time alone is a fraction of a day."""
    pandas = require("pandas")
    if form == ISO:  # pandas also takes a bare year, and 'now'
        texts = [text if _ISO_START.match(text) else "" for text in texts]
    series = pandas.Series(texts, dtype=object).replace(["now", "today"], "")
    days = as_days(pandas.to_datetime(series, format=form, errors="coerce", utc=True))
    return days % 1 if form in _TIMES else days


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
                column.row_of(text),
                f"{quote(text)} may have the day or the month first; write dates as 2024-12-31",
            )
    return best


def _candidates(text: str) -> list[str]:
    if _ISO_START.match(text):
        return [ISO]
    if re.match(r"\d\d?:\d\d", text):
        return list(_TIMES)
    days = [form for start, forms in _DAYS.items() if re.match(start, text) for form in forms]
    return list(map(" ".join, product(days, _TIMES))) if ":" in text else days
