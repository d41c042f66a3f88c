import numpy as np
import pytest

from datasets.file_bytes import npy
from rmtfast._datasets import load_dataset


@pytest.fixture
def samples(write):
    return write(npy(np.eye(4)), "samples")


@pytest.mark.parametrize(
    "text, labels",
    [
        ("1\n0\n1\n0", [1, 0, 1, 0]),
        ("1.0e+00\r\n0.0e+00\r\n1.0e+00\r\n0.0e+00\r\n", [1, 0, 1, 0]),
        ("# made today\n# label\n0.5\n-2\n3\n4\n", [0.5, -2, 3, 4]),
        ("price\n0,5\n-2\n3\n4\n", [0.5, -2, 3, 4]),
        ("species\ncat\n\ndog \ncat\ndog\n\n", ["cat", "dog", "cat", "dog"]),
        ("cat,\ndog,\ncat,\ndog,\n", ["cat", "dog", "cat", "dog"]),
        ('"a, b"\n"c, d"\n"a, b"\n"c, d"\n', ["a, b", "c, d", "a, b", "c, d"]),
        ("+\n-\n+\n-\n", ["+", "-", "+", "-"]),
        ("a\nA\nA+\nA-\n", ["a", "A", "A+", "A-"]),
    ],
)
def test_forms(samples, write, text, labels):
    np.testing.assert_array_equal(load_dataset(samples, write(text)).y, labels, strict=True)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("1\n\n1\n0\n", "line 2: the value is missing"),
        ("label\n1\n0\n1\n", "3 labels for 4 samples"),
        ("1.5\n2.5\n3.S\n4.5\n", "line 3: '3.S' is text"),
        ("id,label\n0,1\n1,0\n2,1\n3,0\n", "--target"),
        ("0,1\n1,0\n2,1\n3,0\n", "--decimal"),
        ("cat,ok\ndog,ok\ncat,ok\ndog,ok\n", "several columns"),
        ("1 0\n0 1\n1 0\n0 1\n", "several columns"),
    ],
)
def test_refusals(samples, write, refusal, text, cause):
    assert cause in refusal(samples, write(text))


def test_options_settle_what_a_comma_means(samples, write):
    path = write("0,1\n1,0\n2,1\n3,0\n")
    assert load_dataset(samples, path, decimal=",").y.tolist() == [0.1, 1, 2.1, 3]
    pytest.importorskip("pandas")
    assert load_dataset(samples, path, target="2").y.tolist() == [1, 0, 1, 0]
