"""A damaged file is read, or refused in one line that names it. Nothing else may happen.

RMTFAST_FUZZ_ROUNDS sets the number of mutations of each file, for a longer search.
"""

import gzip
import io
import os

import numpy as np
import pytest

from datasets.file_bytes import idx, npy, npz
from rmtfast import Mixture, Moments
from rmtfast._datasets import iter_inputs, load_dataset
from rmtfast._storage.archive import load_archive, save_archive

ROUNDS = int(os.environ.get("RMTFAST_FUZZ_ROUNDS", 200))
X = np.arange(24).reshape(4, 6)
Y = np.array([3, 1, 3, 1])
TABLE = 'Title\n\nsize;"net weight";y\n1,5;2;cat\n"3,25";1.000;dog\n\n4;5;cat\n6;7;dog\n'
ARFF = (
    "% a\n@relation r\n@attribute 'a b' real\n@attribute d date\n@attribute y {p,q}\n@data\n"
    + "1.5,2024-01-02,p\n?,'2024-02-03',q\n% b\n3,?,'p'\n" * 3
)
SPARSE_ARFF = (
    "@relation r\n@attribute a real\n@attribute b {0,1}\n@attribute y {p,q}\n@data\n"
    + "{0 1.5, 2 q}\n{}\n{0 ?, 1 1} % a remark\n{1 1, 2 'q'}\n" * 3
)
LIBSVM = "# a\n+1 1:0.5 3:2\n-1 2:1e3 # b\n1\n-1 qid:3 1:4\n"
TELLING_BYTES = b"\x00\x01\x7f\x80\xff\n\r\t\"',;.-e#9( "


def mutations(contents, rounds=ROUNDS):
    """Seeded cuts, overwritten bytes and fields, insertions, deletions and repeats.

    The sound file comes first, so that a reader cannot pass by refusing everything.
    """
    yield contents
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        data = bytearray(contents)
        for _ in range(rng.integers(1, 4)):
            start = int(rng.integers(len(data) + 1))
            stop = start + int(rng.integers(1, 9))
            telling = bytes([TELLING_BYTES[rng.integers(len(TELLING_BYTES))]])
            match rng.integers(7):
                case 0:
                    del data[start:]
                case 1:
                    del data[start:stop]
                case 2:
                    data[start:start] = telling
                case 3:
                    data[start:start] = data[start:stop]
                case 4:
                    data[start:stop] = telling * (stop - start)
                case _:
                    data[start : start + 1] = rng.bytes(1)
        yield bytes(data)


def survivors(read, files, write, fewest=2):
    """What `read` gives for the files that it does not refuse, of which there must be some."""
    found = 0
    for contents in files:
        path = write(contents)
        try:
            yield read(path)
            found += 1
        except ValueError as error:
            assert str(error).startswith(str(path.parent)) and str(error).isprintable(), contents
        finally:
            path.unlink()  # a mapped file must not be overwritten
    assert found >= fewest, "too few files were read"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "contents", [idx(X.reshape(4, 2, 3)), idx(X, "f4"), npy(X), npz(X=X)], ids=range(4)
)
def test_damaged_samples(write, contents, pack):
    labels = write(npy(Y), "labels")
    files = map(pack, mutations(contents))
    for dataset in survivors(lambda path: load_dataset(path, labels), files, write):
        assert dataset.X.ndim == 2 and len(dataset.X) == 4


@pytest.mark.parametrize(
    "contents",
    [gzip.compress(idx(X), mtime=0), npz(X=X), npz(X=X, compressed=True)],
    ids=["gzip", "npz", "compressed npz"],
)
def test_a_checksum_lets_no_damage_through(write, contents):
    labels = write(npy(Y), "labels")
    files = mutations(contents)
    for dataset in survivors(lambda path: load_dataset(path, labels), files, write, fewest=1):
        assert dataset.is_table or np.array_equal(dataset.X, X)


@pytest.mark.parametrize(
    "contents",
    [idx(Y), npy(Y.astype("S")), npy(Y.astype("U")), b'y\n1,5\n"2"\n3\n4\n'],
    ids=range(4),
)
def test_damaged_labels(write, contents):
    samples = write(npy(X), "samples")
    for dataset in survivors(lambda path: load_dataset(samples, path), mutations(contents), write):
        assert len(dataset.y.tolist()) == 4


def test_a_damaged_archive_is_never_misread(write, tmp_path):
    stored = {"X": X, "names": np.array(["a", "b"])}
    save_archive(tmp_path / "saved", "mixture", 1, stored)
    files = mutations((tmp_path / "saved").read_bytes(), 3 * ROUNDS)
    for version, found in survivors(lambda path: load_archive(path, "mixture", 1), files, write):
        assert version == 1 and found.keys() == stored.keys()
        assert all(np.array_equal(array, stored[name]) for name, array in found.items())


WRONG_ARRAYS = [
    *(np.ones(shape) for shape in [(), (0,), (1,), (3,), (2, 0), (2, 1), (2, 3, 2), (2, 2, 2, 2)]),
    *(np.full(shape, value) for shape in [(), (2,), (2, 3)] for value in [np.nan, -1, 1j, "a"]),
]


@pytest.mark.parametrize("shared", [False, True])
def test_a_sound_archive_of_wrong_arrays(write, tmp_path, shared):
    means, counts, path = np.eye(2, 3), [5, 6], tmp_path / "saved"
    if shared:
        Mixture.shared(means, np.eye(3), counts, [1, 2]).save(path)
    else:
        Mixture(means, [np.eye(3)] * 2, counts).save(path)
    version, stored = load_archive(path, "Mixture", 99)

    def files():
        for name in stored:
            rest = {other: array for other, array in stored.items() if other != name}
            for change in [{}, *({name: array} for array in WRONG_ARRAYS)]:
                yield npz(rmtfast_kind="Mixture", format_version=version, **rest, **change)

    loaded = list(survivors(Mixture.load, files(), write))
    assert loaded  # some arrays are optional
    for mixture in loaded:
        samples, labels = mixture.sample()
        assert np.isfinite(samples).all() and len(samples) == len(labels)


@pytest.mark.parametrize("form", ["semicolons", "commas", "parquet", "workbook"])
def test_damaged_tables(write, form):
    pandas = pytest.importorskip("pandas")
    if form == "parquet":
        pytest.importorskip("pyarrow")
        contents = pandas.DataFrame({"a": X[:, 0] / 2, "y": list("abab")}).to_parquet()
    elif form == "workbook":
        pytest.importorskip("openpyxl")
        frame, file = pandas.DataFrame({"a": X[:, 0] / 2, "y": list("abab")}), io.BytesIO()
        frame.to_excel(file, index=False)
        contents = file.getvalue()
    else:
        text = TABLE if form == "semicolons" else TABLE.replace(",", ".").replace(";", ",")
        contents = text.encode()
    for dataset in survivors(
        lambda path: load_dataset(path, target="y"), mutations(contents), write
    ):
        assert np.isfinite(dataset.X).all() and len(dataset.X) == len(dataset.y) > 0


@pytest.mark.parametrize(
    "text", [TABLE, ARFF, SPARSE_ARFF, LIBSVM], ids=["table", "arff", "sparse arff", "libsvm"]
)
def test_damaged_text_is_read_and_streamed(write, text):
    pytest.importorskip("pandas")
    target = "y" if text == TABLE else None
    encoding = load_dataset(write(text), target=target).encoding
    readers = [
        lambda path: [load_dataset(path, target=target, encoding=encoding).X],
        lambda path: [X for X, _ in iter_inputs(path, encoding)],
    ] + [lambda path: [load_dataset(path).X]] * (target is None)
    for read in readers:
        for batches in survivors(read, mutations(text.encode(), ROUNDS // 4), write):
            assert all(np.isfinite(X.max()) and np.isfinite(X.min()) for X in batches)


def test_sound_moments_of_wrong_arrays(write, tmp_path, rng):
    Moments().add(rng.random((9, 3)), rng.random(9), labels=np.arange(9) % 2).save(
        tmp_path / "saved"
    )
    version, stored = load_archive(tmp_path / "saved", "Moments", 99)

    def files():
        for name in stored:
            rest = {other: array for other, array in stored.items() if other != name}
            wrong = [*WRONG_ARRAYS, stored[name] * -1, stored[name] * np.nan, stored[name][None]]
            for change in [{}, *({name: array} for array in wrong)]:
                yield npz(rmtfast_kind="Moments", format_version=version, **rest, **change)

    loaded = list(survivors(Moments.load, files(), write))
    assert loaded  # a mean may change its sign
    for moments in loaded:
        assert np.isfinite(moments.covariance).all()
