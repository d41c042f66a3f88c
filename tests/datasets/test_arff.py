"""ARFF, as Weka's specification describes it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from rmtfast._datasets import ColumnEncoding, iter_inputs, load_dataset

pytest.importorskip("pandas")
pytest.importorskip("pyarrow")

HEADER = """\
% Weather
@RELATION weather
@attribute 'the sky' {'part, cloudy', 'it\\'s sunny'} % seen at noon
@attribute heat NUMERIC
@attribute grade{1,2}
@attribute day date "yyyy-MM-dd"
@attribute class {1.1, 1.10}
@DATA
"""
ROWS = """\
'part, cloudy', 20.5, 1, 1970-01-03, 1.1 % it's checked
% a remark
"it's sunny" ? 2 '1970-01-05' 1.10
'it\\'s sunny', 1.250, 2, 1970-01-06, 1.10
"""


def arff(attributes, rows):
    declarations = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    return f"@relation r\n{declarations}@data\n" + "\n".join(rows)


def test_quotes_comments_and_gaps(write):
    path = write(HEADER + ROWS * 3)
    dataset = load_dataset(path)
    assert dataset.feature_names[:2] == ("the sky=it's sunny", "the sky=part, cloudy")
    expected = [[0, 1, 20.5, 0, 1, 0, 2], [1, 0, 10.875, 1, 0, 1, 4], [1, 0, 1.25, 0, 0, 1, 5]]
    assert_allclose(dataset.X, expected * 3)
    assert dataset.y.tolist() == ["1.1", "1.10", "1.10"] * 3
    assert dataset.rows[:3].tolist() == [9, 11, 12] and dataset.task == "classification"
    batches = iter_inputs(path, dataset.encoding, batch_cells=1)
    assert_allclose(np.vstack([X for X, _ in batches]), expected * 3)


def test_only_a_bare_question_mark_is_missing(write):
    rows = ["1,null", "2,Null", "3,'?'", "4,?", "5,NA"]
    dataset = load_dataset(write(arff(["x real", "c {null,Null,'?',NA}"], rows)))
    assert dataset.y.tolist() == ["null", "Null", "?", "NA"]


def test_a_numeric_attribute_holds_numbers_and_declares_a_regression(write):
    dataset = load_dataset(write(arff(["x integer", "y numeric"], ["007,01", "1.250,2", "980,2"])))
    assert dataset.X[:, 0].tolist() == [7, 1.25, 980]
    assert dataset.y.tolist() == [1, 2, 2] and dataset.task == "regression"


@pytest.mark.parametrize(
    "form, cell, days",
    [
        ('"yy-MM-dd"', "70-02-01", 31),
        ("yyyyMMdd", "19700201", 31),
        ('"dd/MM/yyyy hh:mm a"', "'01/02/1970 06:00 PM'", 31.75),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"", "1970-02-01T07:00:00.000+0100", 31.25),
        ('"d MMM yyyy"', "'1 Feb 1970'", 31),
        ("", "1970-02-01T12:00:00", 31.5),
    ],
)
def test_a_date_has_its_declared_format(write, form, cell, days):
    dataset = load_dataset(write(arff([f"d date {form}", "y real"], [f"{cell},1", "?,2"])))
    assert dataset.X.tolist() == [[days, 0], [days, 1]]


def test_a_head_that_took_dates_for_numbers_goes_on_doing_so(write):
    path = write(arff(["d date yyyyMMdd", "y real"], ["19700201,1"]))
    assert next(iter_inputs(path, ColumnEncoding.fit({"d": [1, 2]})))[0].tolist() == [[19700201]]


def test_sparse_rows_stay_sparse(write):
    attributes = ["a real", "b {0,1}", "c {p,q}", "y {no,yes}"]
    path = write(
        arff(attributes, ["{0 2.5, 3 yes}", "{}", "{1 1,2 'q'}", "4,0,q,yes", "{0 9,3 ?}"] * 3)
    )
    dataset = load_dataset(path)
    expected = [[2.5, 0, 1, 0], [0, 0, 1, 0], [0, 1, 0, 1], [4, 0, 0, 1]]
    assert dataset.X.toarray().tolist() == expected * 3 and dataset.X.nnz == 21
    assert dataset.y.tolist() == ["yes", "no", "no", "yes"] * 3
    batches = [X for X, _ in iter_inputs(path, dataset.encoding, batch_cells=1)]
    assert sparse.vstack(batches).toarray().tolist() == [*expected, [9, 0, 1, 0]] * 3


@pytest.mark.parametrize(
    "attribute, row, cause",
    [
        ("a relational", "1,2", "has the type 'relational'"),
        ("a real", "1,2,3", "row 5 has 3 values for 2"),
        ("a real", "1,2,{5}", "row 5 has a weight"),
        ("a real", "{0 1, 2 1}", "row 5 must be like"),
        ("a real", "'1,2", "never closed"),
        ("a real", "x,2", "row 5, column 'a': 'x' is text"),
        ("a date yyyy", "soon,2", "'soon' is not a date"),
        ("a real", "", "no rows"),
    ],
)
def test_refusals(write, refusal, attribute, row, cause):
    assert cause in refusal(write(arff([attribute, "y real"], [row])))
    assert "no @data" in refusal(write(HEADER.replace("@DATA", "")))
