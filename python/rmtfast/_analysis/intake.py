"""What the user gave, checked and turned into numbers: the training rows, and any test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import losses
from .._data import Samples, as_samples
from .._datasets import ColumnEncoding, Dataset, encode_frame, is_frame
from .._exposure import as_rates
from .._validation import Floats, as_floats
from .inputs import Preparation
from .rows import Rows
from .targets import Targets

_TEST_OPTIONS = ("groups", "sample_weight", "exposure")


@dataclass(frozen=True)
class Inputs:
    """X as numbers, with what its table told. `file_rows` numbers the rows as a file does."""

    samples: Samples
    encoding: ColumnEncoding | None = None
    notes: tuple[str, ...] = ()
    aside: Mapping[str, Any] | None = None
    file_rows: NDArray[np.intp] | None = None

    @classmethod
    def of(cls, X: Any, exposure: Any, categories: Sequence[str], text: Sequence[str]) -> "Inputs":
        if isinstance(X, cls):
            return X
        if is_frame(X):
            aside = [exposure] if isinstance(exposure, str) else []
            found = encode_frame(X, set_aside=aside, categories=categories, text=text)
            return cls(as_samples(found.X), found.encoding, found.notes, found.aside)
        if len(categories) or len(text):
            raise ValueError("categories and text name the columns of a data frame, but X is none")
        if not isinstance(X, Dataset):
            return cls(as_samples(X))
        file_rows = None if X.encoding is None else X.rows  # Arrays count from 0.
        return cls(as_samples(X.X), X.encoding, X.notes, X.aside, file_rows)

    @property
    def is_table(self) -> bool:
        return self.encoding is not None and bool(self.encoding.blocks)

    def cell(self, row: int, column: int) -> str:
        """Its place, as the user would look for it."""
        name = repr(self.encoding.feature_names[column]) if self.encoding else column
        return f"row {row if self.file_rows is None else self.file_rows[row]}, column {name}"

    def exposure(self, given: ArrayLike | str | None) -> Floats | None:
        if isinstance(given, str):
            if given not in (self.aside or {}):
                raise ValueError(f"exposure names a column, {given!r}, but X has none of that name")
            given = np.asarray((self.aside or {})[given]).astype(float)
        return None if given is None else as_floats("exposure", given, 1)


@dataclass(frozen=True)
class Sample:
    """With an exposure, the targets are rates and the rows' weights include it."""

    samples: Samples
    targets: Targets
    rows: Rows
    exposure: Floats | None = None

    def over(self, exposure: Floats | None, loss: losses.Loss) -> "Sample":
        if exposure is None:
            return self
        rates, weights = as_rates(self.targets.values, exposure, self.rows.weights, loss)
        targets, rows = replace(self.targets, values=rates), replace(self.rows, weights=weights)
        return Sample(self.samples, targets, rows, exposure)


def sample_to_test(
    test: tuple[Any, ...],
    steps: Preparation,
    training: Sample,
    exposure: ArrayLike | str | None,
    notes: list[str],
) -> Sample:
    """`exposure` is as it was given for the training rows: a name serves for these too."""
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise ValueError("test must be a tuple: (X, y), (X, y, groups) or (X, y, options)")
    X, y, *more = test
    options = (
        dict(more[0]) if more and isinstance(more[0], Mapping) else {"groups": [*more, None][0]}
    )
    if unknown := [name for name in options if name not in _TEST_OPTIONS]:
        raise ValueError(f"the test's options may be {', '.join(_TEST_OPTIONS)}, not {unknown}")
    own_exposure, aside = options.get("exposure"), None
    if isinstance(exposure, str) and own_exposure is None and is_frame(X):
        own_exposure, aside = exposure, encode_frame(X, steps.encoding, set_aside=[exposure]).aside
    if (own_exposure is None) != (exposure is None):
        raise ValueError(
            "the test rows must have an exposure if the training rows do, and only then: "
            "give it as test=(X, y, {'exposure': values})"
        )
    samples, found = steps.encoded(X, "the test's X")
    if not len(samples):
        raise ValueError("the test's X must have at least one row, but has none")
    targets = training.targets.of_test(y, len(samples))
    notes += [f"in the test rows, {note}" for note in found]
    if unseen := int((targets.places < 0).sum()):
        notes.append(f"{unseen:,} test rows have labels that y lacks, and count as errors")
    rows = Rows.of(
        len(samples), options.get("groups"), training.rows.ordered, options.get("sample_weight")
    )
    own_exposure = Inputs(samples, aside=aside).exposure(own_exposure)
    return Sample(samples, targets, rows).over(own_exposure, losses.Poisson())
