import gzip
import sys
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rmtfast._datasets import iter_inputs, load_dataset
from rmtfast._storage import refusal as limits

pandas = pytest.importorskip("pandas")

CLEAN = """\
length,net weight,count,tree kind
5.25,-0.5,1200,oak
4.5,1234.75,7,érable
6.125,0.25,35000,oak
7.0,3.5,12,érable
"""
X = [[5.25, -0.5, 1200], [4.5, 1234.75, 7], [6.125, 0.25, 35000], [7, 3.5, 12]]
Y = ["oak", "érable", "oak", "érable"]
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def quoted(text, delimiter=","):
    return "".join('"' + line.replace(delimiter, '","') + '"\n' for line in text.splitlines())


# Each form, and a part of the note that it must leave.
SAVED_FORMS = {
    "clean": (CLEAN, None),
    "tabs": (CLEAN.replace(",", "\t"), None),
    "bars": (CLEAN.replace(",", " | "), None),
    "spaces": (quoted(HEADER).replace(",", " ") + BODY.replace(",", "   "), None),
    "semicolons": (CLEAN.replace(",", ";"), None),
    "declared separator": ("sep=;\n" + CLEAN.replace(",", ";"), None),
    "all quoted": (quoted(CLEAN), None),
    "trailing separators": (CLEAN.replace("\n", ",,,\n") + ",,,\n", None),
    "a whole sheet": (CLEAN + ",,,\n" * 2**20, None),
    "crlf": (CLEAN.replace("\n", "\r\n"), None),
    "cr": (CLEAN.replace("\n", "\r"), None),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), None),
    "utf-16": (CLEAN.replace(",", "\t").encode("utf-16"), None),
    "utf-16 unmarked": (CLEAN.encode("utf-16-be"), None),
    "windows-1252": (CLEAN.encode("cp1252"), "Windows-1252"),
    "gzip": (gzip.compress(CLEAN.encode()), None),
    "decomposed accent": (CLEAN.replace("é", "e\u0301", 1), None),
    "names": (" LENGTH , Net  Weight,count,Tree_Kind \n" + BODY, None),
    "decimal commas": (GERMAN, "decimal comma"),
    "quoted decimal commas": (quoted(GERMAN, ";"), "decimal comma"),
    "thousands points": (GERMAN.replace("1200", "1.200").replace("35000", "35.000"), "as 1200"),
    "thousands spaces": (GERMAN.replace("1234", "1\u00a0234"), "decimal comma"),
    "thousands commas": (CLEAN.replace("1200", '"1,200"'), "as 1200"),
    "typography": (CLEAN.replace("-", "−").replace("4.5", "４．５"), None),
    "accounting": (CLEAN.replace("-0.5", "(0.5)"), None),
    "title": ("Survey of tree kind, 2024\n\n" + CLEAN, "Survey"),
    "padded title": ("Survey;;;\n;;;\n" + GERMAN, "Survey"),
    "group names": ("size,,other,\n" + CLEAN, "size other"),
    "empty rows": (HEADER + "\n" + ROWS[0] + "  \n,,,\n" + "".join(ROWS[1:]), "3 rows"),
    "footnote": (CLEAN + "\nSource: the forest\n", "Source"),
    "code fence": (f"```csv\n{CLEAN}```\n", "code fence"),
    "saved index": (
        "," + HEADER + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
        "unnamed first column",
    ),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(write, form):
    contents, note = SAVED_FORMS[form]
    dataset = load_dataset(write(contents), target="tree kind")
    assert_array_equal(dataset.X, np.array(X), strict=True)
    assert dataset.y.tolist() == Y
    assert [name.lower() for name in dataset.feature_names] == ["length", "net weight", "count"]
    assert any(note in line for line in dataset.notes) if note else not dataset.notes


def changed(old, new, text=CLEAN):
    return text.replace(old, new, 1)


BAD_TABLES = {
    "below a title": ("Trees\n\n" + changed("4.5", "tall"), "row 5, column 'length'"),
    "infinite": (changed("4.5", "-inf"), "row 3, column 'length': the value is infinite"),
    "word": (changed("3.5", "about 3"), "'about 3' is text, not a number; correct it"),
    "remedy": (changed("3.5", "about 3"), "--drop 'net weight'"),
    "long row": (changed("4.5", "4,5"), "row 3 has more cells"),
    "much longer row": (changed("4.5", "4,5,6,7"), "row 3 has more cells"),
    "open quote": (changed("6.125", '"6.125'), "quotation mark is never closed"),
    "two marks": (changed("4,5", "4.5", GERMAN), "row 3, column 'length': '4.5' has another"),
    "two units": (changed("4.5", "$4.5"), "row 3, column 'length': '$4.5' is not in the unit"),
    "units row": (HEADER + ",kg,,\n" + BODY, "row 2 has no numbers"),
    "two headers": (CLEAN + CLEAN, "row 6 repeats the header"),
    "totals": (CLEAN + "22.875,1238,36219,Total\n", "row 6 looks like a row of totals"),
    "control code": (changed("oak", "oak\0"), "line 2 has the control character"),
    "no rows": (HEADER, "no rows of data"),
    "no target": (changed("tree kind", "sort"), "no column 'tree kind' for --target; it has"),
    "two targets": (changed("count", "tree kind"), "columns 3 and 4"),
    "padding bomb": (HEADER + ROWS[0][:-1] + "," * 9000 + "\n" * 9000 + BODY, "far shorter"),
} | {
    f"spelling {index}": (changed("oak", label), "row 4, column 'tree kind': the label 'oak'")
    for index, label in enumerate(["OAK", "oak.", "ｏａｋ", "**oak**", "<b>oak</b>"])
}


@pytest.mark.parametrize("case", BAD_TABLES)
def test_refusals_name_the_place_and_the_cause(write, refusal, case):
    contents, cause = BAD_TABLES[case]
    assert cause in refusal(write(contents), target="tree kind")


def test_columns_are_dropped_by_name(write, refusal):
    path = write(CLEAN)
    dataset = load_dataset(path, target="count", drop=["Tree Kind", "length"])
    assert dataset.feature_names == ("net weight",)
    assert dataset.y.tolist() == [1200, 7, 35000, 12]
    assert dataset.notes == ("left out 'length', 'tree kind', as asked",)
    assert "--target" in refusal(path)
    assert "no column 'id' for --drop" in refusal(path, target="count", drop=["id"])


@pytest.mark.parametrize("mark", ".,")
def test_an_ambiguous_number_needs_the_decimal_mark(write, refusal, mark):
    path = write(f"a;y\n1{mark}250;0\n2{mark}500;1\n")
    assert f"row 2, column 'a': '1{mark}250' may have" in refusal(path, target="y")
    for decimal in ".,":
        dataset = load_dataset(path, target="y", decimal=decimal)
        assert dataset.X[:, 0].tolist() == ([1.25, 2.5] if decimal == mark else [1250, 2500])


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_floats_are_read_exactly(tmp_path, rng, options):
    values = rng.standard_normal((50, 4)) * 10.0 ** rng.integers(-30, 30, (50, 4))
    pandas.DataFrame(values, columns=[*"abcy"]).to_csv(tmp_path / "t", index=False, **options)
    dataset = load_dataset(tmp_path / "t", target="y")
    assert_array_equal(np.column_stack([dataset.X, dataset.y]), values)


def test_retyping_is_noted(write):
    dataset = load_dataset(write("a,b,c,y\nTRUE,5%,$3,1\nfalse,50%,$4.5,0\n"), target="y")
    assert dataset.X.tolist() == [[1, 0.05, 3], [0, 0.5, 4.5]]
    for name, note in zip("abc", dataset.notes, strict=True):
        assert f"column '{name}'" in note


def test_a_row_count_and_a_lone_label_are_pointed_out(write):
    rows = "".join(f"{i},{label}\n" for i, label in enumerate(["cat"] * 4 + ["cta"]))
    notes = " ".join(load_dataset(write("step,y\n" + rows), target="y").notes)
    assert "--drop step" in notes and "only once, perhaps mistyped: 'cta'" in notes


def test_without_a_header_columns_go_by_position(write, refusal):
    dataset = load_dataset(write(BODY), target="4")
    assert dataset.X.tolist() == X and "no header" in dataset.notes[0]
    for gap in ("", "NaN"):
        dataset = load_dataset(write(changed("-0.5", gap, BODY)), target="4")
        assert dataset.X[0].tolist() == pytest.approx([5.25, 1238.5 / 3, 1, 1200])
    assert "row 2 has more cells" in refusal(write(changed("4.5", "4,5", BODY)), target="4")
    categories = load_dataset(write("x,s,p\nx,t,e\nb,s,e\nb,t,p\n"), target="3")
    assert categories.y.tolist() == [*"peep"]


@pytest.mark.parametrize("gap", ["\t\t", " \t\t ", "   "])
@pytest.mark.parametrize("row", [0, 7, 150])
def test_tabs_that_line_columns_up_mark_no_empty_cell(write, rng, gap, row):
    values = rng.integers(10, 99, (200, 4)) / 4
    lines = ["\t".join(map(str, numbers)) for numbers in values]
    lines[row] = lines[row].replace("\t", gap, 1)
    dataset = load_dataset(write("\n".join(lines)), target="4")
    assert_array_equal(np.column_stack([dataset.X, dataset.y]), values)


def test_two_tabs_in_rows_of_one_width_are_an_empty_cell(write, refusal):
    dataset = load_dataset(write("a\tb\ty\n1\t\t0\n\t4\t1\n3\t6\t0\n"), target="y")
    assert dataset.X.tolist() == [[1, 0, 5, 1], [2, 1, 4, 0], [3, 0, 6, 0]]
    assert "row 3 has fewer cells" in refusal(write("a b y\n1 2 0\n4 1\n3 6 0\n"), target="a")


def test_a_row_of_totals_shows_beside_categories(write, refusal):
    rows = "".join(f"{i},{i * i},{'pq'[i % 2]},{i % 3}\n" for i in range(1, 7))
    assert "row 8 looks like" in refusal(write(f"a,b,c,y\n{rows}21,91,,6\n"), target="y")


def test_a_short_row_is_pointed_out(write):
    dataset = load_dataset(write("y,a,b\n0,1,2\n1,3,\n0,4\n"), target="y")
    assert "row 4 has fewer cells" in dataset.notes[0]


def test_a_point_that_may_mark_thousands_is_named(write):
    path = write("a\ty\n950\t0\n1.250\t1\n12.400\t0\n")
    dataset = load_dataset(path, target="y")
    assert dataset.X[:, 0].tolist() == [950, 1.25, 12.4] and "--decimal ," in dataset.notes[0]
    assert load_dataset(path, target="y", decimal=",").X[:, 0].tolist() == [950, 1250, 12400]


@pytest.mark.parametrize(
    "labels, kept",
    [
        (["EU", "NA", "APAC"], 3),
        (['"Europe"', '"NA"', '"Asia"'], 3),
        (['"male"', "NA", '"female"'], 2),
        (["YES", "NA", "NO"], 2),
        (["1", "NA", "2"], 2),
    ],
)
def test_na_is_a_class_where_it_is_a_name(write, labels, kept):
    rows = "".join(f"{i % 4},{label}\n" for i, label in enumerate(2 * labels))
    dataset = load_dataset(write("a,y\n" + rows), target="y")
    assert len(dataset.y) == 2 * kept and ("NA" in dataset.y.tolist()) == (kept == 3)
    assert ("'NA' for a class" if kept == 3 else "left out 2 rows") in dataset.notes[0]


@pytest.mark.parametrize("gap", [False, True])
def test_a_wide_table_is_read_exactly(write, rng, gap):
    values = rng.standard_normal((4, 600))
    lines = [[f"c{j}" for j in range(600)], *([repr(v) for v in row] for row in values.tolist())]
    if gap:
        lines[2][0], values = "", np.delete(values, 1, axis=0)
    dataset = load_dataset(write("\n".join(map(",".join, lines))), target="c0")
    assert_array_equal(np.column_stack([dataset.y, dataset.X]), values)


def test_headers_that_look_like_data(write):
    years = load_dataset(write("2022,2023,2024\n1.5,2,3\n4,5,6\n"), target="2024")
    assert years.X.tolist() == [[1.5, 2], [4, 5]]
    named_as_a_class = load_dataset(write(",a,spam\n0,5,ham\n1,6,spam\n2,7,ham\n"), target="spam")
    assert named_as_a_class.X.tolist() == [[5], [6], [7]]


def test_labels_in_a_file_of_their_own(write):
    dataset = load_dataset(write("3\n1\n4\n1\n"), write(CLEAN, "labels"), target="tree kind")
    assert dataset.X.tolist() == [[3], [1], [4], [1]] and dataset.y.tolist() == Y


def test_without_the_extra_one_line_says_what_to_install(write, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "pip install 'rmtfast[table]'" in refusal(write(CLEAN), target="count")


class TestParquet:
    @pytest.fixture
    def save(self, write):
        pytest.importorskip("pyarrow")
        return lambda columns, **options: write(pandas.DataFrame(columns, **options).to_parquet())

    def test_types(self, save):
        columns = {
            "small": np.float32([0.5, 1.5]),
            "nullable": pandas.array([1, 2], "Int64"),
            "flag": [True, False],
            "exact": [Decimal("1.25"), Decimal("2.50")],
            "vector": [[1.0, 2.0], [3.0, 4.0]],
            "y": pandas.Categorical(["b", "a"]),
        }
        dataset = load_dataset(save(columns, index=["p", "q"]), target="Y")
        assert dataset.X.tolist() == [[0.5, 1, 1, 1.25, 1, 2], [1.5, 2, 0, 2.5, 3, 4]]
        assert dataset.y.tolist() == ["b", "a"]
        assert dataset.feature_names[-2:] == ("vector[0]", "vector[1]")
        assert "index" in dataset.notes[0]

    @pytest.mark.parametrize(
        "cells, cause",
        [
            ([1, np.inf], "row 2, column 'a': the value is infinite"),
            ([[1.0], [1.0, 2.0]], "row 2, column 'a': the list"),
        ],
    )
    def test_refusals(self, save, refusal, cells, cause):
        assert cause in refusal(save({"a": cells, "y": [0, 1]}), target="y")

    def test_declared_types_are_kept(self, save):
        import pyarrow as arrow

        lists = pandas.ArrowDtype(arrow.list_(arrow.float32()))
        columns = {
            "vector": pandas.array([[1, 2], [3, 4], [5, 6]], lists),
            "code": pandas.Categorical([7, 9, 7]),
            "day": pandas.to_datetime(["1970-01-02", None, "1970-01-04"]),
            "y": ["1.1", "1.10", "1.1"],
        }
        dataset = load_dataset(save(columns), target="y")
        assert dataset.X.tolist() == [[1, 2, 1, 0, 1, 0], [3, 4, 0, 1, 2, 1], [5, 6, 1, 0, 3, 0]]
        assert dataset.y.tolist() == ["1.1", "1.10", "1.1"]

    def test_a_folder_of_parts(self, tmp_path, refusal):
        pytest.importorskip("pyarrow")
        for part, site in [(10, "b"), (2, "b"), (1, "a")]:
            (folder := tmp_path / f"site={site}").mkdir(exist_ok=True)
            frame = pandas.DataFrame({"a": [part, 0.5], "y": [0, 1]})
            frame.to_parquet(folder / f"part.{part}.parquet")
        (tmp_path / "_SUCCESS").touch()
        dataset = load_dataset(tmp_path, target="y")
        assert dataset.feature_names == ("a", "site=a", "site=b")
        assert dataset.X[::2].tolist() == [[1, 1, 0], [2, 0, 1], [10, 0, 1]]
        streamed = [X for X, _ in iter_inputs(tmp_path, dataset.encoding, batch_cells=2)]
        assert_array_equal(np.vstack(streamed), dataset.X)
        frame[["y"]].to_parquet(tmp_path / "site=b/part.11.parquet")
        assert "other columns" in refusal(tmp_path, target="y")

    def test_a_bomb(self, save, refusal, monkeypatch):
        monkeypatch.setattr(limits, "FREE_BYTES", 1000)
        assert "would expand" in refusal(save({"y": np.zeros(10**6, np.int8)}), target="y")
