"""Numbers as people write them: either decimal mark, grouped digits, a currency or percent sign."""

import re
from typing import NamedTuple

_UNIT = "[$€£¥₹%]"
_AFFIXES = re.compile(rf"([-+]?)({_UNIT}?) ?([-+]?)([0-9.,].*?) ?({_UNIT}?)(-?)")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_TYPOGRAPHY = str.maketrans("−–’\u00a0\u202f\u2009", "--'   ") | _FULL_WIDTH


def _digits_pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}([{other}' ])[0-9]{{3}}(?:\1[0-9]{{3}})*"
    lakhs = rf"[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}}"
    whole = rf"(?:[0-9]+|{grouped}|{lakhs})"
    return re.compile(rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class Numeral(NamedTuple):
    """A cell's value under each decimal mark that fits it: '1,5' has one, '1,500' has two."""

    values: dict[str, float]
    unit: str
    digits: str

    @property
    def ambiguous(self) -> bool:
        return len(self.values) == 2 and self.values["."] != self.values[","]


def parse_numeral(text: str) -> Numeral | None:
    """Read a stripped cell, or give None if it is not a number. A percentage becomes a fraction."""
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    if text.startswith("(") and text.endswith(")"):  # an accountant's negative
        text = "-" + text[1:-1]
    if not (match := _AFFIXES.fullmatch(text)):
        return None
    sign, prefix, inner_sign, digits, suffix, last_sign = match.groups()
    sign, unit = sign + inner_sign + last_sign, prefix + suffix
    if len(sign) > 1 or len(unit) > 1:
        return None
    values = {
        mark: float(sign + digits.translate(_TO_PYTHON[mark])) / (100 if unit == "%" else 1)
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }
    return Numeral(values, unit, digits) if values else None
