"""A sheet of an Excel workbook as the lines of a CSV file, so that it is read as one is."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice
from typing import Any

from ..._storage.refusal import as_damage, check_expansion, quote, quote_all
from ..source import Source
from .table import Reading, find_columns, letters, require

_MOST_ROWS = 1 << 20  # Excel's own limit
_TOP_ROWS = 30


def sheet_lines(source: Source, reading: Reading) -> Iterator[str]:
    """Row by row: `pandas.read_excel` would fill the rectangle up to one far-off cell."""
    openpyxl, file = require("openpyxl"), source.seekable()
    with as_damage("workbook"):
        expanded = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    check_expansion(expanded, source.size)
    with as_damage("workbook"), warnings.catch_warnings(action="ignore"):  # of styles and the like
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state them wrongly.
    sheet = _chosen(sheets, reading)
    rows, cells, width = islice(sheet.iter_rows(values_only=True), _MOST_ROWS), 0, 0
    lines = ["sep=,\n"]
    while True:
        with as_damage("workbook"), warnings.catch_warnings(action="ignore"):
            if (row := next(rows, None)) is None:
                return iter(lines)
        width = max(width, len(row))
        check_expansion(8 * (cells := cells + (width if row else 1)), source.size)
        values = [cell / timedelta(1) if isinstance(cell, timedelta) else cell for cell in row]
        line = io.StringIO()
        csv.writer(line).writerow(values)
        text = line.getvalue().removesuffix("\r\n") + "," * (width - len(row))
        lines += io.StringIO(text + "\n" if text.strip(',"') else "\n", newline=None)


def _chosen(sheets: list[Any], reading: Reading) -> Any:
    if reading.sheet is not None:
        names = [sheet.title for sheet in sheets]
        return sheets[find_columns(names, str(reading.sheet), "--sheet", "sheet")[0]]
    if not (shown := [sheet for sheet in sheets if sheet.sheet_state == "visible"]):
        raise ValueError("has no visible sheet; name one with --sheet")
    with as_damage("workbook"), warnings.catch_warnings(action="ignore"):
        chosen = next((sheet for sheet in shown if _has_names(sheet, reading)), shown[0])
    if others := [sheet.title for sheet in shown if sheet is not chosen]:
        title = quote(chosen.title)
        reading.notes.append(f"read the sheet {title}; for {quote_all(others)}, give --sheet")
    return chosen


def _has_names(sheet: Any, reading: Reading) -> bool:
    """Whether its top rows name the target or a fitted column, as those of a cover sheet do not."""
    wanted = {letters(name) for name in chain([reading.target], *reading.layouts[-1:]) if name}
    cells = chain.from_iterable(islice(sheet.iter_rows(values_only=True), _TOP_ROWS))
    return any(letters(cell) in wanted for cell in cells if isinstance(cell, str))
