"""Codes are not numbers, and labels come back as they were written."""

import pytest

from rmtfast._datasets import ColumnEncoding, iter_inputs, load_dataset

pytest.importorskip("pandas")
pytest.importorskip("pyarrow")


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *map(",".join, list(rows) * 3)])


@pytest.mark.parametrize(
    "labels, options",
    [
        (["01", "1", "007"], {}),
        (["007.1", "008.45", "038.11"], {}),
        ([str(2**64 + step) for step in range(3)], {}),
        (["1.1", "1.10", "2"], {"task": "classification"}),
        (["1", "2", "3"], {"categories": "y"}),
        (["oak", "Oak", "ash"], {"categories": "y"}),
    ],
)
def test_labels_come_back_as_written(write, labels, options):
    path = write(table(a="123", y=labels), "table")
    dataset = load_dataset(path, target="y", **options)
    assert dataset.y.tolist() == labels * 3 and dataset.task == "classification"
    assert load_dataset(path, encoding=dataset.encoding).y.tolist() == labels * 3
    apart = load_dataset(write(table(a="123")), path, "y", **options)
    assert apart.y.tolist() == labels * 3


def test_a_padded_target_is_numbers_if_the_task_says_so(write):
    dataset = load_dataset(write(table(a="12", y=["007", "010"])), target="y", task="regression")
    assert dataset.y.tolist() == [7, 10] * 3


def test_leading_zeros_or_a_declaration_make_categories(write, refusal):
    path = write(table(post=["00501", "10001"], grade="12", y="01"))
    assert load_dataset(path, target="y").feature_names == ("post=00501", "post=10001", "grade")
    assert load_dataset(path, target="y", categories=["Grade"]).feature_names[2:] == (
        "grade=1",
        "grade=2",
    )
    assert "no column 'x' for --categories" in refusal(path, target="y", categories="x")


def test_padded_measurements_are_numbers(write):
    sizes = [f"{size / 4:05.2f}" for size in range(60)]
    dataset = load_dataset(write(table(a=sizes, y=sizes)), target="y")
    assert dataset.X[:3, 0].tolist() == dataset.y[:3].tolist() == [0, 0.25, 0.5]


def test_a_code_is_found_in_another_spelling_of_its_number(write):
    encoding = ColumnEncoding.fit({"code": ["2", "007", "01", "1"] * 3})
    X, notes = next(iter_inputs(write("code\n2.0\n7\n01\n1\n1.0\n"), encoding))
    assert encoding.feature_names == ("code=007", "code=01", "code=1", "code=2")
    assert X.tolist() == [[0, 0, 0, 1], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]
    assert "'1.0'" in notes[0]


def test_test_labels_are_matched_to_the_training_classes(write):
    encoding = load_dataset(write("1, <=9K\n2, >9K\n"), target="2").encoding
    test = load_dataset(write("|a remark\n3, >9K.\n4, <=9K.\n5, other\n"), encoding=encoding)
    assert test.y.tolist() == [">9K", "<=9K", "other"] and "'>9K.' to '>9K'" in test.notes[-1]
