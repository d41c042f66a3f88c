import gzip
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rmtfast._datasets import iter_inputs, load_dataset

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
    "stray code": (CLEAN.replace("oak", "oak\x1f", 1), "control characters"),
    "crlf": (CLEAN.replace("\n", "\r\n"), None),
    "cr": (CLEAN.replace("\n", "\r"), None),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), None),
    "gzip": (gzip.compress(CLEAN.encode()), None),
    "decomposed accent": (CLEAN.replace("é", "e\u0301", 1), None),
    "names": (" LENGTH , Net  Weight,count,Tree_Kind \n" + BODY, None),
    "decimal commas": (GERMAN, "decimal comma"),
    "quoted decimal commas": (quoted(GERMAN, ";"), "decimal comma"),
    "thousands points": (GERMAN.replace("1200", "1.200").replace("35000", "35.000"), "thousands"),
    "thousands spaces": (GERMAN.replace("1234", "1\u00a0234"), "decimal comma"),
    "thousands commas": (CLEAN.replace("1200", '"1,200"'), "thousands"),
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
    "padding bomb": (HEADER[:-1] + "," * 9000 + "\n" + BODY * 2000, "far shorter"),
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
    categories = load_dataset(write("x,s,p\nx,t,e\nb,s,e\nb,t,p\n" * 2), target="3")
    assert categories.y.tolist() == [*"peeppeep"]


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


def test_a_point_that_may_mark_thousands(write, refusal):
    dataset = load_dataset(write("a\ty\n1.250\t1\n12.400\t0\n"), target="y")
    assert dataset.X[:, 0].tolist() == [1.25, 12.4] and "--decimal ," in dataset.notes[0]
    proven = load_dataset(write("a,b,y\n950,0.5,0\n1.250,1,1\n"), target="y")
    assert proven.X[:, 0].tolist() == [950, 1.25] and not proven.notes
    path = write("a\ty\n950\t0\n1.250\t1\n12.400\t0\n")
    assert "'1.250' may have" in refusal(path, target="y")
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
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install 'rmtfast[table]'" in refusal(write(CLEAN), target="count")


@pytest.mark.parametrize("charset", ["cp1252", "utf-16", "utf-16-be", "mac_roman"])
def test_another_character_set_must_be_named(write, refusal, charset):
    path = write(CLEAN.encode(charset))
    assert "--charset" in refusal(path, target="tree kind")
    dataset = load_dataset(path, target="tree kind", charset=charset)
    assert dataset.X.tolist() == X and dataset.y.tolist() == Y
    assert next(iter_inputs(path, dataset.encoding, charset=charset))[0].tolist() == X
    assert "no character set" in refusal(path, target="tree kind", charset="hex")


def test_unmarked_utf16_of_ascii_is_refused_by_its_cause(write, refusal):
    assert "--charset" in refusal(write("a,y\n1,2\n".encode("utf-16-le")), target="y")


@pytest.mark.parametrize(
    "form", sorted(SAVED_FORMS.keys() - {"a whole sheet", "trailing separators"})
)
def test_a_table_as_people_save_it_streams_as_the_clean_one(write, form):
    encoding = load_dataset(write(CLEAN), target="tree kind").encoding
    batches = iter_inputs(write(SAVED_FORMS[form][0]), encoding, batch_cells=30)
    found = np.vstack([batch for batch, _ in batches])
    # A row of empty cells is predicted too, from the means.
    assert (np.delete(found, 1, axis=0) if form == "empty rows" else found).tolist() == X


@pytest.mark.parametrize("gap", " \t,")
@pytest.mark.parametrize("names", [['"s1"', '"s2"', '"s3"'], "123"])
def test_r_leaves_no_cell_above_its_row_names(write, gap, names):
    rows = [[name, str(i), f"{i}.5", f"{i}.25"] for i, name in enumerate(names)]
    path = write("\n".join(map(gap.join, [['"y"', '"a"', '"b"'], *rows])), "table")
    dataset = load_dataset(path, target="y")
    assert dataset.feature_names == ("a", "b") and dataset.y.tolist() == [0, 1, 2]
    assert dataset.X.tolist() == [[0.5, 0.25], [1.5, 1.25], [2.5, 2.25]]
    assert_array_equal(next(iter_inputs(path, dataset.encoding))[0], dataset.X)
    assert load_dataset(path, write("p\nq\np\n")).feature_names == ("y", "a", "b")


def test_a_header_of_numbers(write, refusal, rng):
    values = rng.random((12, 6)).round(4)
    body = "".join(",".join(map(str, row)) + "\n" for row in values)
    labels = write("species\n" + "oak\nash\n" * 6, "labels")
    spectra = write("400,402,404,406,408,410\n" + body)
    assert_array_equal(load_dataset(spectra, labels).X, values)
    assert len(load_dataset(spectra, labels, header=False).X) == 13
    genes = write("7157,672,1956,4609,3845,5290\n" + body)
    assert "--header yes" in refusal(genes, labels)
    assert "--header yes" in refusal(genes, write("0\n1\n" * 6, "bare"))
    assert_array_equal(load_dataset(genes, labels, header=True).X, values)


def test_misleading_files_are_refused_by_their_cause(write, refusal):
    genes = write("gene,s1,s2,s3\n" + "".join(f"g{i},{i},2,3\n" for i in range(9)))
    assert "transpose" in refusal(genes, write("a\nb\na\n", "labels"))
    assert ".ts format" in refusal(write("# a\n@problemName Toy\n@data\n1,2,3:0\n"))


def test_blocks_join_up(write, monkeypatch):
    """What only a late block shows, a gap, a code or a proof of the mark, holds for them all."""
    monkeypatch.setattr("rmtfast._datasets.tables.delimited.BLOCK_CHARACTERS", 20)
    rows = ['1.250,7,5,"a\nb",0\n', "980,7,6,c,1\n"] * 9 + ["\n"] + ["0.5,07,-,c,1\n"] * 3
    dataset = load_dataset(write("a,b,c,d,y\n" + "".join(rows)), target="y")
    assert dataset.feature_names == ("a", "b=07", "b=7", "c", "c is missing", "d=a\nb", "d=c")
    expected = [[1.25, 0, 1, 5, 0, 1, 0], [980, 0, 1, 6, 0, 0, 1]] * 9 + [
        [0.5, 1, 0, 5.5, 1, 0, 1]
    ] * 3
    np.testing.assert_allclose(dataset.X, expected)
    assert dataset.rows.tolist() == [*range(2, 20), 21, 22, 23]
