import pytest

from rmtfast._datasets import load_dataset


@pytest.fixture
def write(tmp_path):
    """`write(contents, name)` makes a file of bytes or of UTF-8 text, and gives its path."""

    def make(contents, name="data"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return make


@pytest.fixture
def refusal(tmp_path):
    """The message with which `load_dataset` refuses; it must be one line that names a file."""

    def message(*arguments, **options):
        with pytest.raises(ValueError) as caught:
            load_dataset(*arguments, **options)
        text = str(caught.value)
        assert text.startswith(str(tmp_path)) and text.isprintable()
        return text.partition(": ")[2]

    return message
