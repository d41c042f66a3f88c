"""libsvm, and sparse or split .npz files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from datasets.file_bytes import npy, npz
from rmtfast._datasets import ColumnEncoding, iter_inputs, load_dataset

X = np.array([[0.5, 0, 2], [0, 0, 0], [0, -3, 0], [4, 0, 1e-3]])
Y = np.array([1, -1, -1, 1])


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm(tmp_path, write, zero_based):
    dump_svmlight_file(X, Y, str(tmp_path / "train"), zero_based=zero_based, comment="a")
    dataset = load_dataset(tmp_path / "train")
    assert_array_equal(dataset.X.toarray(), X)
    assert_array_equal(dataset.y, Y, strict=True)
    assert not dataset.is_table
    # The first index and the width are the training set's, whatever this file would suggest.
    encoding = ColumnEncoding.from_json(dataset.encoding.to_json())
    expected = [[0, 7, 0] if zero_based else [7, 0, 0], [0, 0, 0]]
    test = load_dataset(write("1 1:7\n-1 9:1\n"), encoding=encoding)
    assert test.X.toarray().tolist() == expected and "unseen" in test.notes[0]
    batches = iter_inputs(write("1:7\n9:1\n"), encoding, batch_cells=1)
    assert sparse.vstack([X for X, _ in batches]).toarray().tolist() == expected


@pytest.mark.parametrize("line", ["1 3:1 2:1", "1 2:x", "1 2:nan", "a 1:1"])
def test_a_bad_libsvm_line_is_named(write, refusal, line):
    assert refusal(write(f"1 1:2\n-1 2:1\n{line}\n1 1:1\n")).startswith(f"line 3, '{line}'")


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
def test_a_sparse_npz(tmp_path, write, form):
    sparse.save_npz(tmp_path / "x.npz", sparse.csr_array(X).asformat(form))
    dataset = load_dataset(tmp_path / "x.npz", write(npy(Y)))
    assert dataset.X.format == "csr"
    assert_array_equal(dataset.X.toarray(), X)
    batches = iter_inputs(tmp_path / "x.npz", None, batch_cells=2)
    assert_array_equal(sparse.vstack([X for X, _ in batches]).toarray(), X)


@pytest.mark.parametrize(
    "damage", [{"indices": [0, 9]}, {"indptr": [0, 5, 2]}, {"shape": [2, 10**12]}, {"format": "x"}]
)
def test_a_sparse_npz_is_checked(write, refusal, damage):
    sound = {"data": [1, 2], "indices": [0, 1], "indptr": [0, 1, 2], "shape": [2, 2]}
    assert "sparse matrix that cannot" in refusal(write(npz(**sound | {"format": "csr"} | damage)))


def test_a_test_set_and_groups_in_an_npz(write):
    path = write(npz(x_train=X, y_train=Y, x_test=X[:2], y_test=Y[:2], site=[5, 5, 6, 6]))
    dataset = load_dataset(path, set_aside=["site"])
    assert_array_equal(dataset.test[0], X[:2])
    assert dataset.test[1].tolist() == [1, -1] and dataset.aside["site"].tolist() == [5, 5, 6, 6]
    assert dataset.rows.tolist() == [1, 2, 3, 4] and dataset.encoding is None
