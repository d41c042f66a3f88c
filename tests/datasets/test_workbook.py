from datetime import datetime, time

import pytest

from rmtfast._datasets import iter_inputs, load_dataset
from rmtfast._storage import refusal as limits

pytest.importorskip("pandas")
pytest.importorskip("pyarrow")
openpyxl = pytest.importorskip("openpyxl")


@pytest.fixture
def save(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book")
        return tmp_path / "book"

    return workbook


def test_a_sheet_reads_as_its_csv_would(save):
    rows = [
        ["Trees, 2024"],
        [],
        ["size", "planted", "at", "sound", "kind"],
        [1.125, datetime(1970, 1, 3, 12), time(6), True, "007"],
        [980, datetime(1970, 1, 5), time(18), False, 'a "b", c'],
        ["#DIV/0!", datetime(1970, 1, 6), time(12), True, "007"],
        [],
        ["Source: the forest"],
    ]
    dataset = load_dataset(path := save(trees=rows), target="kind")
    expected = [[1.125, 0, 2.5, 0.25, 1], [980, 0, 4, 0.75, 0], [490.5625, 1, 5, 0.5, 1]]
    assert dataset.X.tolist() == expected and dataset.y.tolist() == ["007", 'a "b", c', "007"]
    assert dataset.rows.tolist() == [4, 5, 6]
    assert next(iter_inputs(path, dataset.encoding))[0].tolist() == expected


def test_sheets_go_by_name_or_position(save, refusal):
    path = save(cover=[["Exported today"]], old=[["a", "y"], [1, 2]], new=[["a", "y"], [3, 4]])
    first = load_dataset(path, target="y")
    assert first.y.tolist() == [2] and "'new', give --sheet" in first.notes[0]
    for sheet in ("New", "3"):
        assert load_dataset(path, target="y", sheet=sheet).y.tolist() == [4]
    assert "no sheet 'x' for --sheet; it has 'cover', 'old', 'new'" in refusal(
        path, target="y", sheet="x"
    )


def test_a_workbook_that_expands_too_far_is_refused(save, refusal, monkeypatch):
    far_off = save(sheet=[{1: "a", 2: "y", 16_000: "note"}, *([[1, 2]] * 3000)])
    assert "would expand" in refusal(far_off, target="y")
    monkeypatch.setattr(limits, "FREE_BYTES", 1000)
    repetitive = save(sheet=[[f"{row}" + "a" * 30_000] for row in range(100)])
    monkeypatch.setattr(openpyxl, "load_workbook", None)  # It is refused before it is parsed.
    assert "would expand" in refusal(repetitive, target="y")


def test_dates_with_no_format_are_days_since_another_day(save):
    days = [datetime(2024, 1, 1), datetime(2024, 3, 1, 12), datetime(2025, 1, 1)]
    dated = load_dataset(save(a=[["on", "y"], *([day, 1.5] for day in days)]), target="y")
    path = save(a=[["on", "y"], [45292, 1.5], [45352.5, 1.5], [45658, 1.5]])
    assert (load_dataset(path, target="y").X - dated.X).tolist() == [[25569]] * 3
    with pytest.raises(ValueError, match="format the cells as dates"):
        load_dataset(path, encoding=dated.encoding)
