import gzip
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from datasets.file_bytes import IDX_CODES, idx, idx_header, npy, npy_header, npz
from rmtfast._datasets import arrays, load_dataset
from rmtfast._storage import refusal as limits

IMAGES = np.arange(24).reshape(4, 2, 3)
X = IMAGES.reshape(4, 6)
Y = np.array([3, 1, 3, 1])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "samples",
    [npy(X), npy(IMAGES), npy(np.asfortranarray(IMAGES)), npy(X.astype(">f4")), npz(anything=X)]
    + [idx(IMAGES, dtype) for dtype in IDX_CODES],
    ids=range(11),
)
def test_every_format_gives_the_same_rows_whatever_the_file_name(write, samples, pack):
    dataset = load_dataset(write(pack(samples)), write(pack(idx(Y)), "labels"))
    assert_array_equal(dataset.X, X)
    assert_array_equal(dataset.y, Y)
    assert not dataset.is_table


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    "names", [("X", "y"), ("features", "labels"), ("x_train", "y_train"), ("arr_0", "arr_1")]
)
def test_usual_names_in_an_npz(write, names, compressed):
    dataset = load_dataset(write(npz(**{names[1]: Y, names[0]: X}, compressed=compressed)))
    assert_array_equal(dataset.X, X, strict=True)
    assert_array_equal(dataset.y, Y, strict=True)


def test_target_picks_an_array_and_the_rest_is_noted(write, refusal):
    path = write(npz(X=X, age=Y, height=2 * Y))
    dataset = load_dataset(path, target="height")
    assert_array_equal(dataset.y, 2 * Y)
    assert "left out 'age'" in dataset.notes[0]
    assert "--target" in refusal(path)
    assert "no array 'weight'" in refusal(path, target="weight")


def test_labels_as_bytes_a_column_or_several_targets(write):
    samples = write(npy(X))
    names = np.array(["é", "b", "é", "b"])
    for stored, expected in [(np.strings.encode(names), names), (Y[:, None], Y), (X, X)]:
        assert_array_equal(load_dataset(samples, write(npy(stored), "y")).y, expected)


def test_a_folder_gives_its_training_set_and_a_file_finds_its_labels(write, tmp_path):
    write(gzip.compress(idx(IMAGES)), "train-images-idx3-ubyte.gz")
    write(idx(Y), "train-labels-idx1-ubyte")
    test_images = write(idx(IMAGES[:2]), "t10k-images.idx3-ubyte")
    write(gzip.compress(idx([7, 8])), "t10k-labels.idx1-ubyte.gz")
    assert_array_equal(load_dataset(tmp_path).y, Y)
    assert_array_equal(load_dataset(test_images).y, [7, 8])


def test_mnist(mnist):
    images, labels = mnist
    assert images.shape == (len(labels), 784) and images.max() == 1
    assert set(labels) == set(range(10))


@pytest.mark.parametrize("order", "CF")
def test_large_arrays_are_mapped_read_only(write, monkeypatch, order):
    monkeypatch.setattr(arrays, "_SMALL_BYTES", 0)
    stored = np.asarray(X, order=order)
    for index, contents in enumerate([npy(stored), npz(y=Y, X=stored), idx(IMAGES)]):
        mapped = load_dataset(write(contents, f"x{index}"), write(npy(Y), "y")).X
        assert isinstance(mapped, np.memmap) and not mapped.flags.writeable
        assert_array_equal(mapped, X)


@pytest.mark.skipif(sys.platform != "linux", reason="caps the data segment")
def test_a_file_larger_than_the_data_segment(write):
    path = write(npy_header((1000, 500_000)))
    os.truncate(path, path.stat().st_size + 4 * 10**9)  # a hole, which takes no disk space
    code = (
        "import resource, sys; from rmtfast._datasets import load_dataset;"
        "resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2);"
        "assert load_dataset(*sys.argv[1:]).X[-1, -1] == 0"
    )
    subprocess.run([sys.executable, "-c", code, path, write(npy(np.ones(1000)), "y")], check=True)


BAD_FILES = {
    "empty": (b"", "is empty"),
    "idx terabytes": (idx_header((10**6, 1000, 1000)) + bytes(9), "1.0 TB, but 9 bytes follow"),
    "npy terabytes": (npy_header((10**6, 10**6)), "8.0 TB"),
    "gzip terabytes": (gzip.compress(idx_header((10**6, 10**6))), "over the limit of 256.0 MB"),
    "overflow": (idx_header((2**32 - 1,) * 8), "over 1,000 PB"),
    "truncated": (idx(IMAGES)[:-1], "truncated"),
    "truncated gzip": (gzip.compress(idx(IMAGES))[:-5], "truncated"),
    "bad checksum": (gzip.compress(idx(IMAGES))[:-8] + bytes(8), "CRC"),
    "surplus": (gzip.compress(idx(IMAGES) + bytes(10**6)), "more data than"),
    "no rows": (idx_header((0, 5)), "empty array"),
    "labels": (idx(Y), "--labels"),
    "complex": (npy(X + 1j), "real numbers"),
    "objects": (npy(X.astype(object)), "pickled"),
    "pickle": (pickle.dumps(X), "pickle"),
    "sparse": (npz(data=Y, format="csr", shape=(4, 6)), "sparse"),
    "noise": (np.random.default_rng(0).bytes(1000), "is not .npy"),
    "no labels": (npy(X), "--labels"),
    "too few labels": (npz(X=X, y=Y[:3]), "3 labels for 4 samples"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_refusals(write, refusal, case):
    contents, cause = BAD_FILES[case]
    assert cause in refusal(write(contents))


@pytest.mark.parametrize(
    "start", [npy_header((10**4, 100)), b"PK\x03\x04", b"a,b\n" * 2000], ids=["npy", "npz", "text"]
)
def test_gzip_bombs(write, refusal, monkeypatch, start):
    monkeypatch.setattr(limits, "FREE_BYTES", 10**6)
    assert "would expand" in refusal(write(gzip.compress(start + bytes(8 * 10**6))))


def test_paths_that_are_no_data(write, tmp_path, refusal):
    assert "no IDX images" in refusal(tmp_path)
    assert "give a file" in refusal(write(npy(X)), tmp_path)
    assert "--drop" in refusal(write(npy(X)), drop=["a"])
    with pytest.raises(FileNotFoundError):
        load_dataset(tmp_path / "absent")
