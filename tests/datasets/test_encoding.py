"""Real tables: what is chosen in fitting, and that it holds for the next file."""

import gzip
import json
import os
import pickle
import tracemalloc
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from rmtfast._datasets import ColumnEncoding, encode_frame, iter_inputs, load_dataset

pandas = pytest.importorskip("pandas")

ORDERS = """\
order id,customer,placed,size,version,weight,comment,paid
901,ann,13/01/1970,S,1.10,1.5,arrived late,yes
907,bob,02/01/1970,med,1.1,NA,fine,no
903,ann,03/01/1970,Med ,beta,2.5,box was torn,yes
911,cy,04/01/1970,,beta,9.5,no remarks,
905,cy,05/01/1970,,1.10,3.5,would buy again,no
902,bob,,S,rc,4.5,too small,no
"""
HEADER, BODY = ORDERS.split("\n", 1)
# Three times over, so that the categories recur, but not the identifiers and comments.
THRICE = HEADER + "".join(
    f"\n{copy}" + ",".join([*cells[:6], f"{cells[6]}{copy}", cells[7]])
    for copy in "123"
    for cells in (line.split(",") for line in BODY.splitlines())
)
NAMES = (
    *("placed", "placed is missing", "size=S", "size=med", "size is missing"),
    *("version=1.1", "version=1.10", "version=beta", "version=rc", "weight", "weight is missing"),
)
X = [
    [12, 0, 1, 0, 0, 0, 1, 0, 0, 1.5, 0],
    [1, 0, 0, 1, 0, 1, 0, 0, 0, 3.0, 1],
    [2, 0, 0, 1, 0, 0, 0, 1, 0, 2.5, 0],
    [4, 0, 0, 0, 1, 0, 1, 0, 0, 3.5, 0],
    [4.75, 1, 1, 0, 0, 0, 0, 0, 1, 4.5, 0],
]


@pytest.fixture
def orders(write):
    return load_dataset(write(THRICE, "orders"), target="paid", set_aside=["Customer"])


def streamed(path, encoding, **options):
    batches, notes = zip(*iter_inputs(path, encoding, **options), strict=True)
    return np.vstack(batches), [note for some in notes for note in some]


def test_each_choice_is_made_and_noted(orders):
    assert orders.feature_names == NAMES
    assert_allclose(orders.X, X * 3)
    assert orders.y.tolist() == ["yes", "no", "yes", "no", "no"] * 3
    assert orders.rows[:6].tolist() == [2, 3, 4, 6, 7, 8]
    assert orders.aside["Customer"].tolist() == ["ann", "bob", "ann", "cy", "bob"] * 3
    blocks = [(name, kind, part.start, part.stop) for name, kind, part in orders.encoding.blocks]
    assert blocks == [
        ("placed", "date", 0, 2),
        ("size", "category", 2, 5),
        ("version", "category", 5, 9),
        ("weight", "number", 9, 11),
    ]
    for words in [
        ("row 5", "'paid'"),
        ("identifiers", "'order id'"),
        ("identifiers", "'comment'"),
        ("%d/%m/%Y", "'placed'"),
        ("one-hot", "'size', 'version'"),
        ("case", "'size'"),
        ("mean", "'placed', 'weight'"),
    ]:
        assert any(all(word in note for word in words) for note in orders.notes), words


def test_one_message_lists_every_bad_column(write, refusal):
    rows = [[str(i + 0.5), str(i * i), f"2024-03-{i + 1:02}", "1", str(i % 2)] for i in range(12)]
    rows[3][0], rows[4][1], rows[5][2], rows[6][3] = "about 3", "12 kg", "soon", "inf"
    message = refusal(write("a,b,c,d,y\n" + "\n".join(map(",".join, rows))), target="y")
    assert message.startswith("4 columns")
    for row, name in enumerate("abcd", 5):
        assert f"row {row}, column '{name}'" in message and f"--drop {name}" in message


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%dT06:00+06:00", "%m/%d/%Y", "%d/%m/%y", "%d.%m.%Y 00:00", "%B %d, %Y"],
)
def test_dates_become_days(form):
    dates = [date(2024, 2, 1), date(1999, 12, 31), date(2024, 5, 6)]
    frame = {"when": [day.strftime(form) for day in dates]}
    days = ColumnEncoding.fit(frame).transform(frame)[0][:, 0]
    assert days.tolist() == [(day - date(1970, 1, 1)).days for day in dates]


def test_the_order_of_day_and_month_is_not_guessed(write, refusal):
    assert "day or the month" in refusal(write("a,y\n01/02/2024,0\n03/04/2024,1\n"), target="y")


@pytest.mark.parametrize(
    "cells, days",
    [
        (["1970-01-02 06:00:00 UTC", "1970-01-03 12:00:00.5 UTC"], [1.25, 2.5 + 0.5 / 86400]),
        (["06:00:00.5", "12:00:00", "6:00 PM"], [0.25 + 0.5 / 86400, 0.5, 0.75]),
        (["13/01/1970 12:00 AM", "14/01/1970 06:00:00.0", "15/01/1970"], [12, 13.25, 14]),
    ],
)
def test_times_of_day(cells, days):
    assert_allclose(encode_frame({"when": cells}).X[:, 0], days, rtol=1e-12)


def test_new_dates_may_be_spelled_in_any_clear_way():
    encoding = ColumnEncoding.fit({"when": ["13/01/1970", "02/01/1970"]})
    for text in ["03/02/1970", "1970-02-03", "3 Feb 1970", "03.02.1970", "1970/02/03"]:
        assert encoding.transform({"when": [text]})[0].tolist() == [[33]]
    for text in ["01/13/1970", "03-02-1970", "12:30"]:
        with pytest.raises(ValueError, match=f"row 1, column 'when': '{text}'"):
            encoding.transform({"when": [text]})


def test_categories_of_fewer_than_three_rows_are_pooled_and_not_stored():
    encoding = ColumnEncoding.fit({"town": ["Ely"] * 3 + ["Rye"] * 2 + ["Wem"]})
    assert encoding.feature_names == ("town=Ely", "town is another")
    X, _ = encoding.transform({"town": ["Ely", "Rye", "new"]})
    assert X.tolist() == [[1, 0], [0, 1], [0, 1]]
    assert not any(town in json.dumps(encoding.to_json()) for town in ("Rye", "Wem"))


def test_30000_indicators_stay_sparse(write):
    places = np.arange(90_000) % 30_000
    path = write("shop,size,y\n" + "".join(f"s{place:05},2,{place % 2}\n" for place in places))
    dataset = load_dataset(path, target="y")
    assert dataset.X.shape == (90_000, 30_001) and dataset.X.nnz == 180_000
    assert_array_equal(dataset.X @ np.arange(30_001), places + 60_000)
    batches = [X for X, _ in iter_inputs(path, dataset.encoding)]
    assert (sparse.vstack(batches) != dataset.X).nnz == 0


def test_a_headerless_file_that_fits_two_layouts_is_refused(write):
    encoding = load_dataset(write(",a,b,y\n0,1,2,3\n1,4,5,6\n"), target="y").encoding
    assert streamed(write("7,8\n"), encoding)[0].tolist() == [[7, 8]]
    assert streamed(write("0,7,8,9\n"), encoding)[0].tolist() == [[7, 8]]
    with pytest.raises(ValueError, match="add a header"):
        streamed(write("7,8,9\n"), encoding)


def test_a_test_file_is_read_by_the_fitted_choices(write, orders):
    # By itself, this file would have numbers for versions, and could have the month first.
    text = "Weight,extra,version,size,placed,paid\n,x,1.10,XL,03/02/1970,no\n2,y,1.1,S,,yes\n"
    expected = [[33, 0, 0, 0, 0, 0, 1, 0, 0, 3, 1], [4.75, 1, 1, 0, 0, 1, 0, 0, 0, 2, 0]]
    test = load_dataset(write(text), encoding=orders.encoding)
    assert_allclose(test.X, expected)
    assert test.y.tolist() == ["no", "yes"] and any("'XL'" in note for note in test.notes)
    assert_array_equal(streamed(write(text), orders.encoding, batch_cells=1)[0], test.X)


def test_a_missing_column_is_named(write, refusal, orders):
    path = write("size,placed,paid\nS,,no\n")
    assert "no column 'version', 'weight'" in refusal(path, encoding=orders.encoding)
    with pytest.raises(ValueError, match="no column 'version', 'weight'"):
        streamed(path, orders.encoding)


def test_the_decimal_mark_and_the_kind_of_label_hold(write):
    encoding = load_dataset(write("a\ty\n1,5\t1.10\n2\tx\n3\tx\n"), target="y").encoding
    test = load_dataset(write("a\ty\n1.250\t1.10\n"), encoding=encoding)
    assert test.X.tolist() == [[1250]] and test.y.tolist() == ["1.10"]
    assert streamed(write("a\n1.250\n1,250\n"), encoding)[0].tolist() == [[1250], [1.25]]
    # A file that proves the other mark is read by it, unless earlier batches were not.
    assert load_dataset(write("a\ty\n1.5\tx\n1.250\tx\n"), encoding=encoding).X.tolist() == [
        [1.5],
        [1.25],
    ]
    assert streamed(write("a\n1.5\n1.250\n"), encoding, batch_cells=1)[0].tolist() == [
        [1.5],
        [1.25],
    ]
    late = write("a\n1.250\n1.5\n")
    with pytest.raises(ValueError, match=r"row 3, .*--decimal"):
        streamed(late, encoding, batch_cells=1)
    assert streamed(late, encoding, batch_cells=1, decimal=".")[0].tolist() == [[1.25], [1.5]]


def test_a_frame_is_encoded_as_its_file_is(write, orders):
    frame = pandas.read_csv(write(THRICE)).dropna(subset="paid").drop(columns=["customer", "paid"])
    encoding = ColumnEncoding.fit(frame)
    assert encoding.feature_names == NAMES
    for fitted in (encoding, orders.encoding):
        assert_allclose(fitted.transform(frame.iloc[:, ::-1])[0], X * 3)
    with pytest.raises(ValueError, match=r"any of '1\.1', '1\.10'"):
        encoding.transform(frame.assign(version=1.1))


def test_text_in_a_frame_is_numbers_unless_its_few_values_recur():
    frame = {"size": ["1.5", "2", "3", "4.5", "7", "8"], "grade": [*"121212"]}
    assert ColumnEncoding.fit(frame).feature_names == ("size", "grade=1", "grade=2")
    frame["size"][2] = "three"
    with pytest.raises(ValueError, match="row 3, column 'size': 'three' is text"):
        ColumnEncoding.fit(frame)


def test_an_encoding_is_stored_whole_and_holds_no_rows(orders):
    text = json.dumps(orders.encoding.to_json(), allow_nan=False)
    assert ColumnEncoding.from_json(json.loads(text)) == orders.encoding
    assert pickle.loads(pickle.dumps(orders)).encoding == orders.encoding
    assert not any(cell in text for cell in ("901", "ann", "arrived"))
    for old, new in [
        ('"version": 2', '"version": 3'),
        ('"marked": true', '"marked": 1'),
        ('"levels"', '"other"'),
    ]:
        with pytest.raises(ValueError, match="encoding cannot be read"):
            ColumnEncoding.from_json(json.loads(text.replace(old, new)))


def test_a_stored_encoding_of_version_1(write):
    stored = json.loads((Path(__file__).parents[1] / "fixtures/encoding_v1.json").read_text())
    assert_allclose(load_dataset(write(ORDERS), encoding=ColumnEncoding.from_json(stored)).X, X)


def test_columns_set_aside_keep_their_values_apart(write):
    text = f"a,g,w,big,y\n1,1.1,2,{2**60},0\n3,1.10,0.5,{2**60 + 1},1\n"
    aside = load_dataset(write(text), target="y", set_aside=["g", "w", "big"]).aside
    assert aside["g"].tolist() == ["1.1", "1.10"] and aside["w"].tolist() == [2, 0.5]
    assert len(set(aside["big"])) == 2


@pytest.mark.parametrize("batch_cells", [1, 70, 10**6])
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\r\n").encode(),
        lambda text: ("Orders\n\n" + text + "\nSource: a shop\n").encode("utf-8-sig"),
        lambda text: text.replace("fine", '"très\n\nbien"').encode(),
        lambda text: text.partition("\n")[2].encode(),
        lambda text: "\n".join(line.rpartition(",")[0] for line in text.split("\n")[1:]).encode(),
    ],
)
def test_streaming_keeps_every_row_in_order(write, orders, save, batch_cells):
    found, notes = streamed(write(save(ORDERS)), orders.encoding, batch_cells=batch_cells)
    assert_allclose(found, [*X[:3], [3, 0, 0, 0, 1, 0, 0, 1, 0, 9.5, 0], *X[3:]])
    assert len(notes) == len(set(notes))


def test_a_row_of_missing_values_is_streamed(write):
    one, two = (ColumnEncoding.fit(dict.fromkeys(names, (1, 3))) for names in ("a", "ab"))
    assert streamed(write("a\n5\n\n7\n"), one)[0].tolist() == [[5], [2], [7]]
    assert streamed(write("a,b\n,\n5,6\n,\n"), two)[0].tolist() == [[2, 2], [5, 6], [2, 2]]
    mixed = ColumnEncoding.fit({"a": ["#1"] * 3, "b": [1, 2, 3]})
    assert streamed(write("a,b\n,\n#1,\n"), mixed)[0].tolist() == [[0, 2], [1, 2]]


def test_streaming_takes_bounded_memory(write, monkeypatch):
    monkeypatch.setattr("rmtfast._datasets.parts._HEAD_CHARACTERS", 10**4)
    path = write("a,remark\n" + f"1.5,{'x' * 4000}\n" * 4000)
    batches = iter_inputs(path, ColumnEncoding.fit({"a": [1, 3]}), batch_cells=200_000)
    tracemalloc.start()
    try:
        assert sum(len(X) for X, _ in batches) == 4000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_bad_value_is_named_by_its_row_in_the_file(tmp_path, form):
    values = np.ones((9, 2))
    values[7, 1] = np.inf
    (np.savez if form is np.asarray else sparse.save_npz)(tmp_path / "x.npz", form(values))
    with pytest.raises(ValueError, match=r"X\[7, 1\] is inf"):
        list(iter_inputs(tmp_path / "x.npz", None, batch_cells=6))
    with pytest.raises(ValueError, match="row 8, column 'b'"):
        encoding = ColumnEncoding.fit({"a": [1, 2], "b": [3, 4]})
        list(iter_inputs(tmp_path / "x.npz", encoding, batch_cells=6))


def test_streaming_for_a_model_of_an_array(write, tmp_path, rng):
    values = rng.random((7, 3))
    np.save(tmp_path / "x.npy", values)
    np.savetxt(tmp_path / "x.csv", values, delimiter=",")
    for name in ("x.npy", "x.csv"):
        assert_array_equal(streamed(tmp_path / name, None, batch_cells=6)[0], values)
    with pytest.raises(ValueError, match="row 3, column 'b': the value is missing"):
        streamed(write("a,b\n1,2\n3,\n"), None)


@pytest.fixture
def folder():
    return os.environ.get("RMTFAST_TABLES") or pytest.skip("RMTFAST_TABLES names no folder")


def test_the_published_seeds(folder):
    dataset = load_dataset(path := Path(folder, "seeds_dataset.txt"), target="8")
    assert_array_equal(np.column_stack([dataset.X, dataset.y]), np.loadtxt(path))


@pytest.mark.parametrize(
    "name, target, shape, classes",
    [
        ("penguins.csv", "species", (344, 15), [152, 68, 124]),
        ("penguins.csv", "sex", (333, 11), [165, 168]),
        ("iris.arff", None, (150, 4), [50, 50, 50]),
    ],
)
def test_published_tables(folder, name, target, shape, classes):
    dataset = load_dataset(Path(folder, name), target=target)
    assert dataset.X.shape == shape
    assert np.unique(dataset.y, return_counts=True)[1].tolist() == classes
    assert_array_equal(load_dataset(Path(folder, name), encoding=dataset.encoding).X, dataset.X)
    if target != "sex":
        assert_array_equal(streamed(Path(folder, name), dataset.encoding)[0], dataset.X)
