"""What the head sees: the data as they are, encoded, standardised, or through a random layer."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._data import Samples, Standardised, as_samples
from .._datasets.encoding import ColumnEncoding
from .._datasets.tables.features import TELLING_ROWS, Numbers, counts_rows
from .._datasets.tables.frame import frame_table
from .._layer import Layer, random_layer
from .._result import Result
from .._storage.pickles import added
from .._storage.refusal import quote
from .._validation import Floats, as_count
from .rows import Rows

# Features that would take more than this are computed afresh in every pass.
_MOST_STORED_BYTES = 2**27


class Clipped(Samples):
    """X with each column held within its bounds."""

    def __init__(self, samples: Samples, low: Floats, high: Floats) -> None:
        self.samples, self.low, self.high = samples, low, high

    def core(self) -> _core.Data:
        return _core.clipped(self.samples.core(), self.low, self.high)

    @property
    def shape(self) -> tuple[int, int]:
        return self.samples.shape


@dataclass(frozen=True, eq=False, repr=False)
class Preparation(Result):
    """The steps from X to the head's features: encoding, clipping, scaling and a layer.

    Each may be absent. `low` and `high` may hold infinities.
    """

    n_inputs: int
    encoding: ColumnEncoding | None = None
    centre: Floats | None = None
    scale: Floats | None = None
    layer: Layer | None = None
    low: Floats | None = None
    high: Floats | None = None

    _migrations = (added(low=None, high=None),)

    def encoded(self, X: Any, name: str = "X") -> tuple[Samples, tuple[str, ...]]:
        """New rows as numbers, and what is new about them. A table's columns are found by name."""
        notes: Any = ()
        if self.encoding is not None and hasattr(X, "columns"):
            X, notes = self.encoding.transform(X)
            notes = [note for note in notes if note not in self.encoding.notes]
        samples = as_samples(X, name)
        if samples.shape[1] != self.n_inputs:
            raise ValueError(
                f"{name} must have the {self.n_inputs} columns that the head was fitted on, "
                f"but has {samples.shape[1]}"
            )
        return samples, tuple(notes)

    def scaled(self, samples: Samples) -> Samples:
        if self.low is not None and self.high is not None:
            samples = Clipped(samples, self.low, self.high)
        if self.centre is None or self.scale is None:
            return samples
        return Standardised(samples, self.centre, self.scale)

    def features(self, samples: Samples) -> Samples:
        inputs = self.scaled(samples)
        return inputs if self.layer is None else self.layer.lazy(inputs)

    def stored_features(self, samples: Samples) -> Samples:
        """`features`, for reading many times."""
        if self.layer is None or 8 * len(samples) * len(self.layer.weights) > _MOST_STORED_BYTES:
            return self.features(samples)
        return as_samples(self.layer.lazy(self.scaled(samples)).to_array())


def encode(X: Any) -> tuple[Samples, ColumnEncoding | None]:
    """X as numbers, and for a DataFrame the encoding that gives them."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(X, pandas.DataFrame) or X.empty:
        return as_samples(X), None
    if all(dtype.kind in "biuf" for dtype in X.dtypes):
        means = X.mean(skipna=False).to_numpy(float, na_value=np.nan)
        if np.isfinite(means).all():
            return as_samples(X), _column_for_column(X, means.tolist())
    encoding = ColumnEncoding.fit(X)
    return as_samples(encoding.transform(X)[0]), encoding


def _column_for_column(X: Any, means: list[float]) -> ColumnEncoding:
    """A frame of finite numbers is a matrix already: each column keeps its coefficient."""
    names, notes = frame_table(X.iloc[:1]).names, []
    for name, (_, column) in zip(names, X.items(), strict=True):
        if column.dtype.kind in "iu" and len(X) >= TELLING_ROWS and counts_rows(column.to_numpy()):
            notes.append(f"column {quote(name)} counts the rows; if it is an id, leave it out")
    features = tuple(Numbers(name, mean, False) for name, mean in zip(names, means, strict=True))
    encoding = ColumnEncoding(features, (), tuple(names))
    return replace(encoding, notes=(*encoding.transform(X.iloc[:1])[1], *notes))


def centre_and_scale(X: Samples, rows: Rows, by_column: bool) -> tuple[Floats, Floats]:
    weights = np.empty(0) if rows.weights is None else rows.weights
    centre, variance = _core.column_moments(X.core(), weights)
    if not by_column:  # One scale for all, which keeps faint pixels faint.
        variance = np.full_like(variance, variance.mean())
    return centre, np.sqrt(np.where(variance > 0, variance, 1))


def draw_layer(features: Any, n_inputs: int, activation: str, seed: int) -> Layer | None:
    if features is None:
        return None
    if not hasattr(features, "get_params"):
        return random_layer(n_inputs, as_count("features", features), activation, random_state=seed)
    from .._features import RandomFeatures

    if not isinstance(features, RandomFeatures):
        raise ValueError(f"features must be a number or a RandomFeatures, but is {features!r}")
    if features.__sklearn_is_fitted__():
        return Layer(features.weights_, features.bias_, features.activation)
    settings = features.get_params()
    if settings["random_state"] is None:
        settings["random_state"] = seed
    return random_layer(n_inputs, **settings)
