"""Every kind of frame gives what its file gives."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rmtfast._datasets import encode_frame, load_dataset

pandas = pytest.importorskip("pandas")
arrow = pytest.importorskip("pyarrow")
polars = pytest.importorskip("polars")

TABLE = arrow.table(
    {
        "id": [11, 25, 13, 47, 15, 36],
        "size": [1.5, None, 2.5, 1.5, None, 2.5],
        "count": [1, 2, None] * 2,
        "flag": [True, False, None] * 2,
        "soil": ["clay", "sand"] * 3,
        "code": arrow.array([10, 20] * 3).dictionary_encode(),
        "day": [date(1970, 1, 2), None, date(1970, 1, 4)] * 2,
        "seen": [datetime(1970, 1, 1, hour, tzinfo=UTC) for hour in (6, 12, 18)] * 2,
        "wait": [timedelta(1), timedelta(2), None] * 2,
        "vector": [[1.0, 2.0], [3.0, 4.0]] * 3,
    }
)
FIRST_ROWS = [
    [1.5, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 0.25, 1, 0, 1, 2],
    [2, 1, 2, 0, 0, 0, 0, 1, 0, 1, 2, 1, 0.5, 2, 0, 3, 4],
    [2.5, 0, 1.5, 1, 0.5, 1, 1, 0, 1, 0, 3, 0, 0.75, 1.5, 1, 1, 2],
]
FRAMES = {
    "arrow": lambda table: table,
    "arrow batch": lambda table: table.to_batches()[0],
    "pandas": lambda table: table.to_pandas(),
    "pandas over arrow": lambda table: table.to_pandas(types_mapper=pandas.ArrowDtype),
    "nullable pandas": lambda table: table.to_pandas().convert_dtypes(),
    "polars": lambda table: polars.DataFrame(table.to_pydict()).with_columns(
        polars.col("code").cast(polars.String).cast(polars.Categorical)
    ),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_gives_what_its_file_gives(tmp_path, kind):
    TABLE.to_pandas().assign(y=1).to_parquet(tmp_path / "file")
    dataset = load_dataset(tmp_path / "file", target="y")
    found = encode_frame(FRAMES[kind](TABLE))
    assert_allclose(found.X[:3], FIRST_ROWS)
    assert_array_equal(found.X, dataset.X)
    assert found.encoding.feature_names == dataset.feature_names
    backwards = FRAMES[kind](TABLE.select(TABLE.column_names[::-1]))
    assert_array_equal(dataset.encoding.transform(backwards)[0], dataset.X)


@pytest.mark.parametrize("kind", ["arrow", "pandas over arrow", "polars"])
def test_large_ids_stay_apart_beside_a_null(kind):
    table = arrow.table({"code": [1, 1, 1], "user": [2**60, 2**60 + 1, None]})
    users = encode_frame(FRAMES[kind](table), set_aside=["user"]).aside["user"]
    assert users.tolist() == [str(2**60), str(2**60 + 1), ""]


def test_a_declared_level_may_have_been_a_gap_in_fitting():
    encoding = encode_frame({"soil": ["clay", "clay", "clay", "?"]}).encoding
    assert encoding.transform(pandas.DataFrame({"soil": pandas.Categorical(["?"])}))[
        0
    ].tolist() == [[0, 1]]


def test_lists_of_strings_are_categories():
    assert encode_frame(polars.DataFrame({"tags": [["a", "b"]] * 3})).X.tolist() == [[1]] * 3


def test_float32_stays_float32_and_names_may_repeat(rng):
    values = rng.random((4, 3), np.float32)
    assert_array_equal(
        encode_frame(pandas.DataFrame(values, columns=[*"aab"])).X, values, strict=True
    )


def test_polars_needs_neither_pandas_nor_arrow():
    program = (
        "import sys; sys.modules.update(pandas=None, pyarrow=None); import polars;"
        "from rmtfast._datasets import encode_frame;"
        "print(encode_frame(polars.DataFrame({'a': [1, None, 3], 'b': ['x'] * 3})).X.tolist())"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert printed.stdout.strip() == "[[1.0, 0.0, 1.0], [2.0, 1.0, 1.0], [3.0, 0.0, 1.0]]"
