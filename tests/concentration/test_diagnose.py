import json
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats

from rmtfast import RandomFeatures
from rmtfast.concentration import diagnose

pytestmark = pytest.mark.filterwarnings("error")

SHAPES = [(40, 30), (60, 400), (300, 40), (200, 200)]


def gaussian_classes(rng, n, p, decay=0.0):
    """Two classes that differ in mean and in scale, with variances 1/j^decay."""
    y = np.arange(n) % 2
    X = rng.standard_normal((n, p)) / np.arange(1, p + 1) ** (decay / 2)
    return X * (1 + 0.4 * y[:, None]) + 2 * y[:, None] / np.sqrt(p), y


def student(rng, X, degrees):
    return X / np.sqrt(rng.chisquare(degrees, (len(X), 1)) / degrees)


def flagged_for(diagnosis, words):
    return diagnosis.verdict == "flagged" and any(words in reason for reason in diagnosis.reasons)


@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize("layer", [None, np.tanh, lambda t: np.maximum(t, 0)])
def test_gaussian_data_and_their_layers_pass(n, p, layer):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = gaussian_classes(rng, n, 50 if layer else p, decay=0 if layer else seed % 3)
        if layer:
            X = layer(X @ rng.standard_normal((50, p)) / np.sqrt(50))
        continuous = X[y == 0, 0] + rng.standard_cauchy(n // 2)
        for diagnosis in diagnose(X, y, seed=seed), diagnose(X[y == 0], continuous, seed=seed):
            assert diagnosis.passed and not diagnosis.reasons, diagnosis


@pytest.mark.parametrize(("n", "p"), [(100, 300), (400, 10), (300, 100)])
@pytest.mark.parametrize("degrees", [1, 3, 5])
def test_student_data_are_flagged(n, p, degrees):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((n, p)) / np.arange(1, p + 1) ** (seed % 2 / 2)
        assert diagnose(student(rng, X, degrees)).verdict == "flagged"


@pytest.mark.parametrize(("n", "p"), [*SHAPES[1:], (60, 5000), (9000, 20)])
@pytest.mark.parametrize("size", [10, 1e200])
def test_outliers_are_named_and_spoil_nothing_else(rng, n, p, size):
    X, y = gaussian_classes(rng, n, p)
    X[[3, 10, 41]] *= size
    diagnosis = diagnose(X, y)
    assert diagnosis.outliers == (3, 10, 41)
    assert flagged_for(diagnosis, "rows 3, 10, 41") and len(diagnosis.reasons) == 1


@pytest.mark.parametrize(("n", "p"), [*SHAPES, (60, 5000), (200, 4)])
def test_duplicates_are_named(rng, n, p):
    X, y = gaussian_classes(rng, n, p)
    X[[20, 31]] = X[[2, 5]]
    diagnosis = diagnose(X, y)
    assert diagnosis.duplicates == (2, 5, 20, 31) and flagged_for(diagnosis, "duplicated")


def test_jittered_copies_are_duplicates(rng):
    X = rng.standard_normal((100, 60))
    assert flagged_for(diagnose(np.vstack([X, X + rng.normal(0, 1e-3, X.shape)])), "duplicated")


def test_one_repeat_among_many_rows_is_only_noted(rng):
    X = rng.standard_normal((1000, 20))
    X[7] = X[8]
    diagnosis = diagnose(X)
    assert diagnosis.passed and "rows 7, 8" in diagnosis.notes[0]


def test_few_discrete_features_may_tie(rng):
    assert diagnose(rng.integers(0, 4, (500, 4))).duplicates == ()


def test_two_clusters_in_one_class_give_scores_that_are_not_gaussian(rng):
    X, y = gaussian_classes(rng, 600, 40)
    X[y == 1, 0] += np.where(np.arange(300) % 3, 30, 0)
    assert flagged_for(diagnose(X, y), "scores are far from a Gaussian law: in class 1")


def test_one_heavy_tailed_direction_is_flagged(rng):
    X = rng.standard_normal((1000, 100))
    X[:200, 0] *= 10
    assert flagged_for(diagnose(X), "a projection has heavy tails")


def test_measurements_equal_those_of_the_law(rng):
    X = rng.standard_normal((2000, 50))
    (white,) = diagnose(3 * X).classes
    chi = stats.chi(50)
    assert white.linear.diameter == pytest.approx(3 * 3.29, rel=0.1)
    assert white.linear.tail_exponent == pytest.approx(2, abs=0.4)
    assert white.norm.diameter == pytest.approx(3 * (chi.ppf(0.95) - chi.ppf(0.05)), rel=0.1)
    assert white.quadratic.diameter == pytest.approx(3.29 * np.sqrt(2 / 50), rel=0.1)
    assert white.dimension == pytest.approx(50, rel=0.1) and white.radial_spread < 0.05
    assert diagnose(student(rng, X, 10)).classes[0].radial_spread == pytest.approx(0.235, abs=0.03)
    X[:, 0] = rng.laplace(0, 10, 2000)
    (spiked,) = diagnose(X).classes
    assert spiked.linear.diameter == pytest.approx(20 * np.log(10), rel=0.1)
    assert spiked.linear.tail_exponent == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scale_and_constant_columns_change_nothing(rng, scale):
    X, y = gaussian_classes(rng, 100, 30)
    X[:, :5] = 7
    plain, scaled = diagnose(X, y), diagnose(scale * X, y)
    assert plain.passed and scaled.passed
    for before, after in zip(plain.classes, scaled.classes, strict=True):
        assert after.linear.diameter / scale == pytest.approx(before.linear.diameter)
        assert after.dimension == pytest.approx(before.dimension)
        assert after.score_gap == pytest.approx(before.score_gap)


def test_every_form_of_input_gives_the_same_answer(rng):
    S, y = gaussian_classes(rng, 80, 30)
    layer = RandomFeatures(60, random_state=0).fit(S)
    X = layer.transform(S)
    expected = repr(diagnose(X, y))
    for form in layer.lazy(S), sparse.csr_array(X), np.asfortranarray(X), X.astype(">f8"):
        assert repr(diagnose(form, y)) == expected
    np.testing.assert_array_equal(X, layer.transform(S))


@pytest.mark.parametrize("shape", [(10**6, 1000), (300, 400_000)])
def test_huge_inputs_are_read_in_part(rng, shape):
    noise = rng.standard_normal(sum(shape)).astype(np.float32)
    X = np.lib.stride_tricks.sliding_window_view(noise, shape[1])[: shape[0]]
    tracemalloc.start()
    diagnosis = diagnose(X, max_rows=128)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert diagnosis.passed and diagnosis.rows_screened <= 2048 and peak < 50e6
    assert f"of the {shape[0]:,} rows" in diagnosis.notes[0]


def test_tiny_and_constant_classes_are_named_and_left_out(rng):
    X = rng.standard_normal((131, 40))
    X[100:130] = 1
    diagnosis = diagnose(X, ["cat"] * 50 + ["dog"] * 50 + ["flat"] * 30 + ["yak"])
    assert [entry.label for entry in diagnosis.classes] == ["cat", "dog"]
    assert "class yak" in diagnosis.notes[0] and "class flat" in diagnosis.notes[1]
    together = diagnose(X[:100], np.arange(100) // 5, task="classification")
    assert together.passed and together.classes[0].label is None


@pytest.mark.parametrize("p", [1, 2, 3])
def test_few_features_pass(rng, p):
    assert diagnose(rng.standard_normal((300, p)), np.arange(300) % 2).passed


@pytest.mark.parametrize("X", [np.eye(5), np.ones((50, 3))])
def test_too_little_to_judge_is_inconclusive(X):
    diagnosis = diagnose(X)
    assert diagnosis.verdict == "inconclusive" and not diagnosis.passed and diagnosis.reasons


def test_the_result_prints_pickles_and_serialises(rng):
    X, y = gaussian_classes(rng, 100, 30)
    X[0] *= 50
    for diagnosis in diagnose(X), diagnose(X, y.astype("S1")), diagnose(X, X[:, :2]):
        stored = json.loads(json.dumps(diagnosis.to_dict(), allow_nan=False))
        assert stored["passed"] is False and stored["outliers"] == [0]
        assert pickle.loads(pickle.dumps(diagnosis)).to_dict() == stored
        assert "flagged (evidence, not proof)" in repr(diagnosis)


def test_handwritten_digits_pass(mnist):
    assert diagnose(*mnist).passed


def test_bad_input_is_refused_by_name(rng):
    X = rng.standard_normal((40, 5))
    for arguments, message in [
        ({"X": X[:0]}, "X must not be empty"),
        ({"X": np.where(np.eye(40, 5, -7), np.nan, X)}, r"X\[7, 0\] is nan"),
        ({"y": np.zeros(39)}, "y must have one"),
        ({"y": X[1:, 0]}, "y must have one"),
        ({"y": np.r_[X[1:, 0], np.inf]}, r"y\[39\]"),
        ({"task": "ranking"}, "task must"),
        ({"max_rows": 3}, "max_rows must"),
    ]:
        with pytest.raises(ValueError, match=message):
            diagnose(**{"X": X, **arguments})
