"""A data frame's way to features, which is that of a file's table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .dataset import Matrix
from .encoding import ColumnEncoding
from .samples import table_samples
from .tables.frame import frame_table


class EncodedFrame(NamedTuple):
    X: Matrix
    encoding: ColumnEncoding
    aside: dict[str, np.ndarray]
    notes: tuple[str, ...]


def encode_frame(
    frame: Any,
    encoding: ColumnEncoding | None = None,
    *,
    set_aside: Sequence[str] = (),
    categories: Sequence[str] = (),
    text: Sequence[str] = (),
) -> EncodedFrame:
    """Every row of a frame, by `encoding` or else by one fitted to it. See `load_dataset`."""
    notes: list[str] = []
    found = table_samples(frame_table(frame), None, False, (), set_aside, None, encoding, notes)
    assert found.encoding is not None
    return EncodedFrame(found.X, found.encoding, found.aside or {}, tuple(dict.fromkeys(notes)))
