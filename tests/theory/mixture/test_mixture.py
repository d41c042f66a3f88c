import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from oracles.mixtures import STRUCTURES, dense_covariances, random_mixture
from rmtfast import Mixture
from rmtfast._storage.archive import save_archive

MEANS = np.array([[0.0, 1.0], [2.0, 3.0]])
EYES = np.array([np.eye(2)] * 2)


def assert_same(ours, theirs):
    assert (ours.structure, ours.estimated_from) == (theirs.structure, theirs.estimated_from)
    for name in ("means", "covariances", "scales", "counts", "classes"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize(
    ("covariances", "structure", "second"),
    [
        ([[[1, 0], [0, 1]], [[2, 1], [1, 3]]], "dense", [[2, 1], [1, 3]]),
        ([[1, 1], [2, 3]], "diagonal", [[2, 0], [0, 3]]),
        ([1, 2], "isotropic", [[2, 0], [0, 2]]),
    ],
)
def test_the_shape_sets_the_structure(covariances, structure, second):
    mixture = Mixture(MEANS, covariances, [3, 4.5])
    assert mixture.structure == structure
    np.testing.assert_array_equal(mixture.covariances, covariances)
    np.testing.assert_array_equal(mixture.covariance(1), second)
    assert structure in repr(mixture)


def test_is_immutable_and_keeps_its_own_copy():
    means = MEANS.copy()
    mixture = Mixture(means, EYES, [3, 4])
    means[:] = 0
    arrays = [mixture.means, mixture.covariances, mixture.counts, mixture.classes]
    with pytest.raises(AttributeError):
        mixture.counts = [1, 2]
    del mixture
    np.testing.assert_array_equal(arrays[0], MEANS)
    assert not any(array.flags.writeable for array in arrays)


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, lambda A: A.astype(">f8"), lambda A: A.repeat(2, -1)[..., ::2]]
)
def test_any_layout_gives_the_same_mixture(convert):
    mixture = random_mixture("dense", 5, [3, 4])
    assert_same(Mixture(convert(mixture.means), convert(mixture.covariances), [3, 4]), mixture)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_samples_have_the_moments(structure):
    mixture = random_mixture(structure, 4, [20_000, 0, 30_000.4])
    X, y = mixture.sample(1)
    np.testing.assert_array_equal(np.bincount(y), [20_000, 0, 30_000])
    for a in (0, 2):
        np.testing.assert_allclose(X[y == a].mean(0), mixture.means[a], atol=0.04)
        np.testing.assert_allclose(np.cov(X[y == a].T), mixture.covariance(a), atol=0.08)
    np.testing.assert_array_equal(mixture.sample(1)[0], X)
    assert not np.array_equal(mixture.sample(2)[0], X)


def test_samples_of_a_singular_covariance_stay_in_its_range(rng):
    basis = np.linalg.qr(rng.standard_normal((9, 9)))[0]
    covariance = basis[:, :3] @ basis[:, :3].T
    means = np.zeros((1, 9))
    for mixture in (Mixture(means, [covariance], [50]), Mixture.shared(means, covariance, [50])):
        assert np.abs(mixture.sample(0)[0] @ basis[:, 3:]).max() < 1e-12


@pytest.mark.parametrize(
    "convert", [np.asarray, np.asfortranarray, sparse.csr_array, np.float32, np.int32]
)
def test_from_samples(convert, rng):
    X = 10_000.0 + rng.integers(-5, 5, (41, 3))
    y = np.array(["pear"] * 15 + ["fig"] + ["apple"] * 25)[rng.permutation(41)]
    mixture = Mixture.from_samples(convert(X), y)
    assert mixture.classes.tolist() == ["apple", "fig", "pear"]
    assert (mixture.counts.tolist(), mixture.estimated_from) == ([25, 1, 15], 41)
    groups = [X[y == label] for label in mixture.classes]
    np.testing.assert_allclose(mixture.means, [rows.mean(0) for rows in groups], rtol=1e-14)
    np.testing.assert_allclose(
        mixture.covariances, [np.cov(rows.T, ddof=0) for rows in groups], atol=1e-11
    )
    assert set(mixture.sample()[1]) == set(y)


def test_with_counts_keeps_the_rest():
    mixture = Mixture(MEANS, EYES, [3, 4], classes=["a", "b"], estimated_from=70)
    assert_same(
        mixture.with_counts([5, 0]),
        Mixture(MEANS, EYES, [5, 0], classes=["a", "b"], estimated_from=70),
    )
    assert mixture.counts.tolist() == [3, 4]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_round_off_is_forgiven(dtype, rng):
    root = rng.standard_normal((30, 4))
    exact = root @ root.T
    given = (exact * (1 + 30 * np.finfo(dtype).eps * rng.uniform(-1, 1, (30, 30)))).astype(dtype)
    means = np.zeros((1, 30))
    for mixture in (Mixture(means, [given], [5]), Mixture.shared(means, given, [5])):
        (kept,) = dense_covariances(pickle.loads(pickle.dumps(mixture)))
        np.testing.assert_array_equal(kept, kept.T)
        np.testing.assert_allclose(kept, exact, atol=1e3 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Mixture([0, 1], [1], [1]), "means must have 2 dim"),
        (lambda: Mixture(np.empty((2, 0)), [1, 1], [1, 1]), "means must have at least"),
        (lambda: Mixture([[0, 1], [np.nan, 0]], EYES, [1, 1]), r"means\[1, 0\] is NaN"),
        (lambda: Mixture(MEANS, EYES[:1], [1, 1]), "covariances must have one matrix"),
        (lambda: Mixture(MEANS, np.ones((2, 3, 3)), [1, 1]), r"covariances\[0\] must be 2×2"),
        (lambda: Mixture(MEANS, np.ones((2, 3)), [1, 1]), "covariances must be 2×2"),
        (lambda: Mixture(MEANS, [1, 1, 1], [1, 1]), "covariances must have one value"),
        (lambda: Mixture(MEANS, [EYES[0], [[1, np.inf], [0, 1]]], [1, 1]), r"\[1\]\[0, 1\] is inf"),
        (
            lambda: Mixture(MEANS, [EYES[0], [[1, 1e-6], [0, 1]]], [1, 1]),
            r"\[1\] must be symmetric",
        ),
        (lambda: Mixture(MEANS, [EYES[0], [[1, 2], [2, 1]]], [1, 1]), "must be positive semi"),
        (lambda: Mixture(MEANS, [EYES[0], [[0, 1], [1, 0]]], [1, 1]), "must be positive semi"),
        (lambda: Mixture(MEANS, -EYES, [1, 1]), r"covariances\[0\] must be positive semi"),
        (lambda: Mixture(MEANS, [[1, 1], [1, -1]], [1, 1]), r"covariances\[1, 1\] is -1"),
        (lambda: Mixture(MEANS, EYES, [1]), "counts must have one value"),
        (lambda: Mixture(MEANS, EYES, [1, -1]), r"counts\[1\] is -1"),
        (lambda: Mixture(MEANS, EYES, [0, 0]), "sum of counts must be positive"),
        (lambda: Mixture(MEANS, EYES, [1, 1], classes=["a", "a"]), "classes must be 2 distinct"),
        (lambda: Mixture(MEANS, EYES, [1, 1], estimated_from=-1), "estimated_from must"),
        (
            lambda: Mixture.shared(MEANS, [[1, 0], [0, -1e-6]], [1, 1]),
            "covariance must be positive",
        ),
        (lambda: Mixture.shared(MEANS, EYES[0], [1, 1], [1, -2]), r"scales\[1\] is -2"),
        (lambda: Mixture.from_samples([[1, 2], [3, np.nan]], [1, 0]), r"X\[1, 1\] is NaN"),
        (lambda: Mixture.from_samples(MEANS, [0, 1, 1]), "y must have one label"),
        (lambda: Mixture.from_samples(np.empty((0, 2)), []), "X must"),
        (lambda: Mixture.from_samples(MEANS, [0, 1], [5]), "counts must have one value"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_what_cannot_fit_in_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="GB"):
        Mixture.from_samples(sparse.eye_array(4, 10**6), [0, 0, 1, 1])
    with pytest.raises(MemoryError, match="GB"):
        Mixture(MEANS, EYES, [1e15, 1]).sample()


@pytest.mark.parametrize("structure", STRUCTURES)
def test_survives_a_file_and_a_pickle(structure, tmp_path):
    mixture = random_mixture(structure, 3, [4, 5.5, 0])
    mixture.save(tmp_path / "mixture.npz")
    assert_same(Mixture.load(tmp_path / "mixture.npz"), mixture)
    assert_same(pickle.loads(pickle.dumps(mixture)), mixture)


def test_labels_held_as_objects_are_saved_as_text(tmp_path):
    Mixture.from_samples(MEANS, np.array(["b", "a"], dtype=object)).save(tmp_path / "m.npz")
    assert Mixture.load(tmp_path / "m.npz").classes.tolist() == ["a", "b"]


def test_reads_format_1():
    expected = Mixture.shared(
        MEANS, [[2, 1], [1, 3]], [30, 50.5], [1, 2], classes=["cat", "dog"], estimated_from=900
    )
    assert_same(Mixture.load(Path(__file__).parents[2] / "fixtures" / "mixture_v1.npz"), expected)


@pytest.mark.parametrize(
    ("version", "arrays", "message"),
    [
        (2, {}, "upgrade rmtfast"),
        (1, {"means": MEANS}, "lacks covariances, counts"),
        (1, {"means": MEANS, "covariances": -EYES, "counts": [1, 1]}, "positive semidefinite"),
    ],
)
def test_a_bad_file_is_refused_by_name(version, arrays, message, tmp_path):
    save_archive(tmp_path / "bad.npz", "Mixture", version, arrays)
    with pytest.raises(ValueError, match=rf"bad\.npz.*{message}"):
        Mixture.load(tmp_path / "bad.npz")
