"""A text file with one label on each line."""

import re

import numpy as np

from ..._storage.refusal import quote
from .columns import Column, clean, fold
from .numerals import parse_numeral
from .table import Reading, Table

_HEADINGS = frozenset({"y", "label", "labels", "target", "targets", "class", "classes"})
_SEPARATORS = re.compile(r"[,;\t|]|\d +[-+.\d]")
_COMMENTS = re.compile(r"(?:\s*# .*\n)+")


def read_label_lines(text: str, count: int, reading: Reading) -> Table:
    """The labels in `text`, where `count` are expected: one line more may be a heading."""
    decimal, notes = reading.decimal, reading.notes
    if comments := _COMMENTS.match(text):
        notes.append(f"skipped the comments above the labels: {quote(comments[0].strip())}")
        text = "\n" * comments[0].count("\n") + text[comments.end() :]
    lines = [clean(line) for line in text.rstrip().split("\n")]
    if all(line[-1] in ",;" for line in lines if line):  # an empty second column
        lines = [line[:-1].rstrip() for line in lines]
    _check_single_column([line for line in lines if line], decimal)
    cells = np.array([_unquote(line) for line in lines], object)
    filled = np.flatnonzero(cells != "")
    if not filled.size:
        raise ValueError("holds no labels")
    # An empty line among the labels is a missing one, unless the count shows it to be spacing.
    kept = np.arange(filled[0], filled[-1] + 1)
    headed = _is_heading(cells[filled], count, len(kept))
    if len(filled) - headed == count and len(filled) < len(kept):
        notes.append("skipped the empty lines among the labels")
        kept = filled
    if headed:
        notes.append(f"took {quote(cells[kept[0]])} for the heading of the labels")
        kept = kept[1:]
    return Table([Column(None, kept + 1, cells[kept])])


def _check_single_column(lines: list[str], decimal: str | None) -> None:
    """Refuse lines that all have a separator outside quotation marks. '3,1' may be id and label."""
    if not lines or not all(_SEPARATORS.search(re.sub('"[^"]*"', "", line)) for line in lines):
        return
    numbers = all(map(parse_numeral, lines))
    if not (numbers and decimal):
        other = "give the decimal mark with --decimal" if numbers else "put each in quotation marks"
        raise ValueError(
            f"seems to have several columns, as in {quote(lines[0])}; name the one that holds the "
            f"labels with --target, or, if each line is one label, {other}"
        )


def _unquote(line: str) -> str:
    if len(line) >= 2 and line[0] == line[-1] == '"':
        return clean(line[1:-1].replace('""', '"'))
    return line


def _is_heading(lines: np.ndarray, count: int, span: int) -> bool:
    first, rest = lines[0], lines[1:]
    if not len(rest) or first in rest:
        return False
    if fold(first) in _HEADINGS and len(first) > 1:
        return True
    return count + 1 in (len(lines), span) and len(lines) != count and not parse_numeral(first)
