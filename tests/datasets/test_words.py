"""Columns of text."""

import csv
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from rmtfast._datasets import ColumnEncoding, encode_frame, iter_inputs, load_dataset

pytest.importorskip("pandas")
pytest.importorskip("pyarrow")

SENTENCES = [
    f'My {thing} is "{state}", since {day}'
    for thing in ("card", "transfer", "refund")
    for state in ("late", "lost", "wrong")
    for day in ("Monday", "Friday", "the start\nof May")
]


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def test_weights_follow_the_formula():
    found = encode_frame({"t": ["a a b", "a b", "a b", "a", "zed"]}, text="t")
    assert found.encoding.feature_names[:3] == ("t: a", "t: a b", "t: b")
    counts, rows_with = np.array([2, 1, 1]), np.array([4, 3, 3])
    weights = (1 + np.log(counts)) * (1 + np.log(6 / (1 + rows_with)))
    assert_allclose(found.X[[0]].toarray()[0, :3], weights / np.linalg.norm(weights) / np.sqrt(2))
    assert_allclose((found.X**2).sum(axis=1), [1, 1, 1, 1, 0])


def test_sentences_are_text_and_identifiers_stay_out(write):
    rows = [
        [f"AB {i:03} {i * 7}", f"Ann Lee{i}", text, i % 4, i % 2]
        for i, text in enumerate(SENTENCES)
    ]
    rows[0][2] += " says Zebedee"
    dataset = load_dataset(write(as_csv(["ref", "who", "note", "a", "y"], *rows)), target="y")
    assert [block[:2] for block in dataset.encoding.blocks] == [("note", "text"), ("a", "number")]
    assert {"note: my card", "note~efun"} < set(dataset.feature_names)
    stored = json.dumps(dataset.encoding.to_json())
    assert "zebe" not in stored.lower() and "Lee" not in stored
    for encoding in (
        ColumnEncoding.from_json(json.loads(stored)),
        pickle.loads(pickle.dumps(dataset.encoding)),
    ):
        batches = iter_inputs(
            write(as_csv(["a", "note"], *(row[3:1:-1] for row in rows))), encoding, batch_cells=99
        )
        assert_allclose(sparse.vstack([X for X, _ in batches]).toarray(), dataset.X.toarray())


def test_a_single_column_of_sentences_is_not_split(write):
    encoding = ColumnEncoding.fit({"note": SENTENCES})
    lines = ["my card, late", "my refund, lost", "a wrong card"]
    expected = encoding.transform({"note": lines})[0].toarray()
    for text in ("\n".join(["note", *lines]), as_csv(*zip(["note", *lines]))):
        assert_allclose(next(iter_inputs(write(text), encoding))[0].toarray(), expected)
    bare = write("\n".join(lines))
    assert_allclose(next(iter_inputs(bare, encoding, header=False))[0].toarray(), expected)
    with pytest.raises(ValueError, match="--header no"):
        next(iter_inputs(bare, encoding))


def test_a_script_without_spaces():
    texts = [
        f"我的{a}还没有{b}{c}"
        for a in ("银行卡", "退款", "转账")
        for b in "到来好"
        for c in "啊吗呢"
    ]
    assert "t: 退 款" in ColumnEncoding.fit({"t": texts}).feature_names


def test_a_long_document_has_words_alone(write):
    dataset = load_dataset(
        write("t,y\n" + f'"{"some words " * 13_000}",1\n' * 3), target="y", text="t"
    )
    assert dataset.feature_names == ("t: some", "t: some words", "t: words", "t: words some")


def test_a_stored_encoding_of_version_2():
    stored = json.loads((Path(__file__).parents[1] / "fixtures/encoding_v2.json").read_text())
    X, _ = ColumnEncoding.from_json(stored).transform({"t": ["Late!"], "c": ["x"], "a": [None]})
    assert_allclose(X.toarray(), [[0.5**0.5, 0.5, 0, 0.5, 0, 1, 2]])
    stored["features"][0]["idf"].pop()
    with pytest.raises(ValueError, match="encoding cannot be read"):
        ColumnEncoding.from_json(stored)
