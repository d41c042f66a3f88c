from datetime import datetime
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rmtfast._datasets import iter_inputs, load_dataset
from rmtfast._storage import refusal as limits

pandas = pytest.importorskip("pandas")
arrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")


@pytest.fixture
def save(write):
    return lambda columns, **options: write(pandas.DataFrame(columns, **options).to_parquet())


def test_types(save):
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
    assert dataset.encoding.blocks[-1] == ("vector", "embedding", slice(4, 6))
    assert "index" in dataset.notes[0]


@pytest.mark.parametrize(
    "cells, cause",
    [
        ([1, np.inf], "row 2, column 'a': the value is infinite"),
        ([[1.0], [1.0, 2.0]], "row 2, column 'a': the list"),
    ],
)
def test_refusals(save, refusal, cells, cause):
    assert cause in refusal(save({"a": cells, "y": [0, 1]}), target="y")


def test_declared_types_are_kept(save):
    lists = pandas.ArrowDtype(arrow.list_(arrow.float32()))
    columns = {
        "vector": pandas.array([[1, 2], [3, 4], [5, 6]] * 3, lists),
        "code": pandas.Categorical([7, 9, 7] * 3),
        "day": pandas.to_datetime(["1970-01-02", None, "1970-01-04"] * 3),
        "y": ["1.1", "1.10", "1.1"] * 3,
    }
    dataset = load_dataset(save(columns), target="y")
    assert dataset.X[:3].tolist() == [[1, 2, 1, 0, 1, 0], [3, 4, 0, 1, 2, 1], [5, 6, 1, 0, 3, 0]]
    assert dataset.y[:3].tolist() == ["1.1", "1.10", "1.1"]


@pytest.mark.parametrize("last", [True, None])
def test_truth_values_come_back_as_written(save, last):
    dataset = load_dataset(save({"a": [1, 2, 3], "y": [True, False, last]}), target="y")
    assert dataset.y[:2].tolist() == ["True", "False"]


def test_a_folder_of_parts(tmp_path, refusal):
    for part, site in [(10, "07"), (2, "07"), (1, "a%20b")]:
        (folder := tmp_path / f"the%20site={site}").mkdir(exist_ok=True)
        frame = pandas.DataFrame({"a": [part, 0, 0.5 if part > 1 else 1], "y": [0, 1, 1]})
        frame.to_parquet(folder / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    dataset = load_dataset(tmp_path, target="y")
    assert dataset.feature_names == ("a", "the site=07", "the site=a b")
    assert dataset.X[::3].tolist() == [[2, 1, 0], [10, 1, 0], [1, 0, 1]]
    streamed = [X for X, _ in iter_inputs(tmp_path, dataset.encoding, batch_cells=2)]
    assert_array_equal(np.vstack(streamed), dataset.X)
    frame[["y"]].to_parquet(folder / "part.11.parquet")
    assert "other columns" in refusal(tmp_path, target="y")


@pytest.mark.parametrize("name", ["{}-00000-of-00001.parquet", "{}/0000.parquet", "d_{}.pq"])
def test_the_test_split_is_the_test(tmp_path, name):
    def store(split, **columns):
        (path := tmp_path / name.format(split)).parent.mkdir(exist_ok=True)
        pandas.DataFrame(columns).to_parquet(path)

    for split, values in {"train": [1, 2, 3], "test": [4, 5], "validation": [6]}.items():
        store(split, a=values, y=values)
    dataset = load_dataset(tmp_path, target="y")
    assert dataset.y.tolist() == [1, 2, 3] and "'validation'" in dataset.notes[-1]
    assert dataset.test[0].tolist() == [[4], [5]] and dataset.test[1].tolist() == [4, 5]
    store("test", a=[4, 5])
    assert load_dataset(tmp_path, target="y").test is None
    assert next(iter_inputs(tmp_path, dataset.encoding))[0].tolist() == [[4], [5]]


def test_sparks_timestamps_do_not_wrap(tmp_path):
    table = arrow.table({"until": [datetime(9999, 12, 31), datetime(1970, 1, 2)], "y": [0, 1]})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    parquet.write_table(table, tmp_path / "t", **options)
    assert load_dataset(tmp_path / "t", target="y").X[:, 0].tolist() == [2932896, 1]


def test_a_page_must_match_its_checksum(tmp_path, refusal):
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    table = arrow.table({"a": [0.1, 0.2], "y": [0, 1]})
    parquet.write_table(table, path := tmp_path / "t", write_page_checksum=True, **options)
    path.write_bytes(path.read_bytes().replace(np.float64(0.2).tobytes(), np.float64(7).tobytes()))
    assert "damaged" in refusal(path, target="y")


def test_a_bomb(save, refusal, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 1000)
    assert "would expand" in refusal(save({"y": np.zeros(10**6, np.int8)}), target="y")
