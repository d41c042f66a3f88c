"""What the head sees: the data as they are, encoded, standardised, or through a random layer."""

from dataclasses import dataclass
from typing import Any

from .. import _core
from .._data import Samples, Standardised, as_samples
from .._datasets import ColumnEncoding, is_frame
from .._layer import Layer, random_layer
from .._result import Result
from .._storage.pickles import added
from .._validation import Floats, as_count

BIAS = 1.0  # The standard deviation of b, in a layer that `analyze` draws.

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
        if self.encoding is not None and is_frame(X):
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


def draw_layer(features: Any, n_inputs: int, activation: str, seed: int) -> Layer | None:
    if features is None:
        return None
    if not hasattr(features, "get_params"):
        if not (width := as_count("features", features, 0)):
            return None
        return random_layer(n_inputs, width, activation, random_state=seed, bias=BIAS)
    from .._features import RandomFeatures

    if not isinstance(features, RandomFeatures):
        raise ValueError(f"features must be a number or a RandomFeatures, but is {features!r}")
    if features.__sklearn_is_fitted__():
        return Layer(features.weights_, features.bias_, features.activation)
    settings = features.get_params()
    if settings["random_state"] is None:
        settings["random_state"] = seed
    return random_layer(n_inputs, **settings)
