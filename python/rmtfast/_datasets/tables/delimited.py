"""CSV and its kin: which rows are data, and what the columns are called."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress, repeat
from typing import Any

import numpy as np

from ..._storage.refusal import quote, quote_all
from .cells import BLOCK_CHARACTERS, SEPARATOR, Records, batches, split_columns
from .columns import clean, is_word
from .numerals import parse_numeral
from .sniff import TextLayout, row_reader, sniff
from .table import UNNAMED, Reading, Table
from .text import take

_LONGEST_CELL = 1 << 24
# Short rows are padded, so a wide header could make a small file fill the memory.
_FREE_PADDING = 10**7
_MOST_FOOTNOTES = 20


def iter_text_tables(
    head: str, rest: Iterator[str], reading: Reading, proven_marks: str
) -> Iterator[Table]:
    """A table without its title, empty rows and footnotes, from its first lines and the others."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    layout = sniff(head, reading)
    if layout.skipped:
        count, first = len(layout.skipped), layout.skipped[0]
        reading.notes.append(f"skipped {_rows(count)} above the table: {quote(first)}")
    header = _header(layout, reading)
    names = [name or UNNAMED.format(index + 1) for index, name in enumerate(header)]
    expected, quotes_na = set(chain(header, *reading.layouts)), '"NA"' in head
    blocks = _split(chain(io.StringIO(head[layout.offset :]), rest), layout, reading)
    blocks = _padded(_data_rows(blocks, header, reading), header, layout.delimiter, reading.notes)
    for batch in batches(blocks, whole=reading.batch is None):
        columns = [
            replace(column, quotes_na=True) if quotes_na else column
            for column in split_columns(batch, names)
            if column.name in expected or not column.is_text or any(column.texts)
        ]
        yield Table(
            columns, layout.delimiter != ";", proven_marks, lacks_header=not layout.has_header
        )


def _header(layout: TextLayout, reading: Reading) -> list[str]:
    """The names, some perhaps empty. Without a header they are those that the encoding knows."""
    if layout.has_header:
        return [" ".join(name.split()) for name in layout.top]
    if reading.header is None:
        reading.notes.append("found no header, so the first row is data; if not, give --header yes")
    for width in (len(layout.top), _filled_width(layout.top)):
        known = list(dict.fromkeys(names for names in reading.layouts if len(names) == width))
        if len(known) > 1:
            raise ValueError(
                f"has no header, and its columns may be {quote_all(known[0])} or "
                f"{quote_all(known[1])}; add a header that names them"
            )
        if known:
            return list(known[0])
    return [""] * len(layout.top)


def _filled_width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=len(cells))


def _split(lines: Iterator[str], layout: TextLayout, reading: Reading) -> Iterator[Records]:
    """Every row, in blocks. A line of "" has a separator, which tells it from an empty line."""
    delimiter, number = layout.delimiter, layout.first_row
    while block := take(lines, reading.batch or BLOCK_CHARACTERS):
        if '"' in (text := "".join(block)) or delimiter == " ":
            # A quoted cell may run on past the block.
            reader: Any = row_reader(chain(block, lines, _unclosed()), delimiter)
            texts: list[str] = []
            try:
                while (start := reader.line_num) < len(block):
                    texts.append(SEPARATOR.join(next(reader)) or SEPARATOR * ('"' in block[start]))
            except csv.Error:
                row = number + len(texts)
                raise ValueError(f"row {row}: a quotation mark is never closed") from None
            if reader.line_num > len(texts):
                reading.notes.append("some cells span lines; rows are counted as in a spreadsheet")
        else:
            texts = text[:-1].replace(delimiter, SEPARATOR).split("\n")
        yield Records(number + np.arange(len(texts)), texts)
        number += len(texts)


def _unclosed() -> Iterator[str]:
    """What a reader meets that wants a line after the last."""
    yield from ()
    raise csv.Error


def _data_rows(blocks: Iterator[Records], header: list[str], reading: Reading) -> Iterator[Records]:
    """The rows that hold data: not empty, no comment, and no footnote below an empty row."""
    width, keeps_empty, notes = len(header), reading.batch is not None, reading.notes
    heading = SEPARATOR.join(header) if width > 1 and any(map(is_word, header)) else None
    skipped = 0

    def is_remark(text: str) -> bool:
        """Whether it is a lone cell of words. A row to predict may lack its second of two."""
        cell = text.rstrip()  # The separator counts as space.
        lone = SEPARATOR not in (text if keeps_empty and width == 2 else cell)
        return lone and width > 1 and bool(cell) and not parse_numeral(clean(cell))

    def kept(rows: np.ndarray, texts: list[str]) -> Records:
        nonlocal skipped
        keep = np.fromiter(map(bool, map(str.strip, texts)), bool, len(texts))
        skipped += int((~keep).sum())
        for index in np.flatnonzero(~keep).tolist() if keeps_empty else ():
            keep[index] = SEPARATOR in texts[index] or width == 1
        for index in compress(range(len(texts)), map(str.startswith, texts, repeat("#"))):
            if is_remark(texts[index]) and not (keeps_empty and SEPARATOR in texts[index]):
                notes.append(
                    f"skipped a remark in row {rows[index]}: {quote(texts[index].strip())}"
                )
                keep[index] = False
        return Records(rows[keep], list(compress(texts, keep.tolist())))

    # An empty row and the remarks below it end the table, unless more data follow.
    held = Records(np.empty(0, int), [])
    for block in blocks:
        if heading in block.texts:
            row = block.rows[block.texts.index(heading)]
            raise ValueError(f"row {row} repeats the header; delete it")
        rows, texts = np.concatenate([held.rows, block.rows]), held.texts + block.texts
        end, remarks = len(texts), 0
        for index in reversed(range(len(texts))):
            if not texts[index].strip():
                end = index
            elif not is_remark(texts[index]) or (remarks := remarks + 1) > _MOST_FOOTNOTES:
                break
        held = Records(rows[end:], texts[end:])
        yield kept(rows[:end], texts[:end])
    if footnotes := list(compress(zip(*held, strict=True), map(str.strip, held.texts))):
        row, text = footnotes[0]
        count = _rows(len(footnotes))
        notes.append(f"skipped {count} of remarks, from row {row}: {quote(text.strip())}")
    elif keeps_empty:
        keep = [SEPARATOR in text for text in held.texts]
        yield Records(held.rows[np.array(keep, bool)], list(compress(held.texts, keep)))
    if skipped and not keeps_empty:
        notes.append(f"skipped {_rows(skipped)} with nothing in {'them' if skipped > 1 else 'it'}")


def _padded(
    blocks: Iterator[Records], header: list[str], delimiter: str, notes: list[str]
) -> Iterator[Records]:
    """The records with a cell for each name. One that ends early may have lost a cell anywhere."""
    width, allowance, told = len(header), _FREE_PADDING, False
    for rows, texts in blocks:
        counts = 1 + np.fromiter(map(str.count, texts, repeat(SEPARATOR)), int, len(texts))
        if not told and (told := bool((short := counts < _filled_width(header)).any())):
            problem = f"row {rows[short.argmax()]} has fewer cells than the table has columns"
            if delimiter == " ":
                raise ValueError(f"{problem}; between spaces, write a missing value as NA")
            notes.append(f"{problem}; took the last ones for missing")
        for index in np.flatnonzero(counts != width).tolist():
            text = texts[index].rstrip()
            if (lacking := width - text.count(SEPARATOR) - 1) < 0:
                raise ValueError(
                    f"row {rows[index]} has more cells than the table has columns; name every "
                    f"column in the header, and put a cell that holds {delimiter!r} in quotes"
                )
            if (allowance := allowance + len(text) - lacking) < 0:
                raise ValueError(f"has {width:,} columns, but most of its rows are far shorter")
            texts[index] = text + SEPARATOR * lacking
        yield Records(rows, texts)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
