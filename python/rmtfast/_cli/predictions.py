"""A head's predictions, written batch by batch as CSV, JSON or .npy."""

import csv
import io
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._analysis import Head
from .._storage.json import plain
from .._storage.refusal import one_line
from .._validation import Floats
from .terminal import tell

FORMAT_VERSION = 1

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Predictions:
    """`only` is "predictions", "probabilities", or None for both.

    `coverage` adds a set of labels, or the ends of an interval.
    """

    head: Head
    scores: Iterable[Floats]
    only: str | None
    coverage: float | None = None

    def batches(self) -> Iterator[dict[str, NDArray[Any]]]:
        """The first is made at once, so that a file is refused before anything is written."""
        batches = map(self._batch, self.scores)
        return itertools.chain([next(batches)], batches)

    def _batch(self, scores: Floats) -> dict[str, NDArray[Any]]:
        batch = {}
        if self.only != "probabilities":
            batch["prediction"] = self.head._predictions(scores)
        if self.only != "predictions":
            batch["probabilities"] = np.exp(self.head._log_probabilities(scores))
        if self.coverage is not None and self.head.classes is None:
            batch["lower"], batch["upper"] = self.head._intervals(scores, self.coverage)
        elif self.coverage is not None and self.head.classes is not None:
            sets = self.head._sets(scores, self.coverage)
            batch["set"] = np.fromiter((self.head.classes[row].tolist() for row in sets), object)
        return batch


def write_csv(file: BinaryIO, predictions: Predictions) -> None:
    """UTF-8, with a header. Text is quoted, and numbers have all their digits."""
    head, batches = predictions.head, predictions.batches()
    labels = [] if head.classes is None else head.classes.tolist()
    cells = {label: _cell(label) for label in labels}
    if changed := [
        label for label, cell in cells.items() if isinstance(label, str) and cell != label
    ]:
        tell(
            "note",
            f"CSV holds the label {changed[0]} as {cells[changed[0]]}; JSON keeps it exactly",
        )
    for place, batch in enumerate(batches):
        header, columns = [], []
        for name, values in batch.items():
            if name == "probabilities":
                header += [f"p({one_line(str(label))})" for label in labels]
            else:
                header += (
                    [f"{name} {j}" for j in range(values.shape[1])] if values.ndim > 1 else [name]
                )
            if name == "set":
                columns.append([_cell("|".join(map(_member, members))) for members in values])
            elif name == "prediction" and cells:
                columns.append([cells[label] for label in values.tolist()])
            else:
                columns += np.atleast_2d(values.T).tolist()
        file.write(_csv_lines(itertools.chain([header] * (place == 0), zip(*columns, strict=True))))


def _member(label: Any) -> str:
    """A label in a set, whose members are parted by bars."""
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    return text.replace("|", "\\|")


def _cell(label: Any) -> Any:
    """A label that no spreadsheet takes for a formula, and no terminal for a command."""
    if isinstance(label, int | float):
        return label
    text = one_line(label.decode(errors="replace") if isinstance(label, bytes) else str(label))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def write_json(file: BinaryIO, predictions: Predictions) -> None:
    """One document, with a line for each of its `rows`."""
    batches, classes = predictions.batches(), json.dumps(plain(predictions.head.classes))
    file.write(f'{{"format_version": {FORMAT_VERSION}, "classes": {classes}, "rows": ['.encode())
    separator = "\n"
    for batch in batches:
        for values in zip(*map(plain, batch.values()), strict=True):
            file.write((separator + json.dumps(dict(zip(batch, values, strict=True)))).encode())
            separator = ",\n"
    file.write(b"\n]}\n")


def write_npy(file: BinaryIO, predictions: Predictions) -> None:
    """NumPy pads a header so that its count of rows can be written last."""
    if not file.seekable():
        raise ValueError("--format npy needs a file for --output, and not a pipe")
    count = 0
    for place, batch in enumerate(predictions.batches()):
        (values,) = batch.values()
        header = {"descr": np.lib.format.dtype_to_descr(values.dtype), "fortran_order": False}
        if place == 0:
            np.lib.format.write_array_header_1_0(file, {**header, "shape": values.shape})
        file.write(values.tobytes())
        count += len(values)
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, {**header, "shape": (count, *values.shape[1:])})


WRITERS: dict[str, Callable[[BinaryIO, Predictions], None]] = {
    "csv": write_csv,
    "json": write_json,
    "npy": write_npy,
}
