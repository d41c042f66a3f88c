import os
import zipfile

import numpy as np
import pytest

from datasets.file_bytes import npy_header
from rmtfast import Mixture, Moments
from rmtfast._storage import refusal
from rmtfast._storage.archive import load_archive, save_archive

ARRAYS = {
    "means": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "file": np.array(["a", "bé"]),
    "count": np.array(7),
    "empty": np.zeros((0, 4), np.float32),
}


@pytest.fixture
def saved(tmp_path):
    save_archive(tmp_path / "saved.bin", "mixture", 2, ARRAYS)
    return tmp_path / "saved.bin"


def refusal_of(path, kind="mixture", newest_version=2):
    with pytest.raises(ValueError) as caught:
        load_archive(path, kind, newest_version)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and "\n" not in message
    return message


def add_member(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "a", compression) as archive:
        archive.writestr("extra.npy", contents)


def test_round_trip_at_exactly_the_given_path(saved):
    version, arrays = load_archive(saved, "mixture", 3)
    assert os.listdir(saved.parent) == ["saved.bin"]
    assert version == 2 and list(arrays) == list(ARRAYS)
    with np.load(saved) as by_numpy:
        for name, array in ARRAYS.items():
            np.testing.assert_array_equal(arrays[name], array, strict=True)
            np.testing.assert_array_equal(by_numpy[name], array, strict=True)


def test_objects_are_not_saved_and_the_old_file_stays(saved):
    with pytest.raises(ValueError, match="labels has type object"):
        save_archive(saved, "mixture", 1, {"labels": np.array([None])})
    assert load_archive(saved, "mixture", 2)[0] == 2


def test_wrong_kind_and_newer_version(saved):
    assert "saved mixture, not a moments" in refusal_of(saved, kind="moments")
    assert "version 2" in refusal_of(saved, newest_version=1)


def test_other_files(tmp_path):
    np.savez(tmp_path / "plain.npz", x=1)
    np.save(tmp_path / "plain.npy", 1)
    for name in ("plain.npz", "plain.npy"):
        assert "not a saved mixture" in refusal_of(tmp_path / name)


def test_every_truncation(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 7):
        saved.write_bytes(whole[:length])
        refusal_of(saved)


def test_a_header_that_claims_terabytes(saved):
    add_member(saved, npy_header((10**6, 10**6)) + bytes(64))
    assert "8.0 TB" in refusal_of(saved)


def test_a_pickle(saved):
    add_member(saved, npy_header((1,), "|O") + bytes(8))
    assert "pickled" in refusal_of(saved)


def test_a_zip_bomb(saved, monkeypatch):
    monkeypatch.setattr(refusal, "FREE_BYTES", 1 << 20)
    add_member(saved, npy_header((10**6,)) + bytes(8 * 10**6), zipfile.ZIP_DEFLATED)
    assert "would expand" in refusal_of(saved)


def test_labels_of_variable_width_are_saved_as_text(tmp_path, rng):
    X, labels = rng.random((8, 2)), np.array(["oak", "érable"] * 4, np.dtypes.StringDType())
    moments = Moments().add(X, labels=labels).add(X, labels=labels.tolist())
    for stored in (moments, Moments().add(X, labels=labels), Mixture.from_samples(X, labels)):
        stored.save(tmp_path / "saved")
        assert type(stored).load(tmp_path / "saved").classes.tolist() == ["oak", "érable"]


def test_no_flipped_bit_of_the_directory_hides_an_array(saved):
    sound = saved.read_bytes()
    for place in range(zipfile.ZipFile(saved).start_dir, len(sound)):
        for bit in (1, 64):
            saved.write_bytes(sound[:place] + bytes([sound[place] ^ bit]) + sound[place + 1 :])
            try:
                assert load_archive(saved, "mixture", 2)[1].keys() == ARRAYS.keys()
            except ValueError as error:
                assert str(error).startswith(str(saved))
