"""A random layer and its lazy features. Nothing here needs scikit-learn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._data import Samples, as_samples
from ._result import Result
from ._runtime import Progress, reporting
from ._theory.mixture import Mixture
from ._validation import Floats, as_count, as_floats, as_scalar

_MOST_LEARNING_ROWS = 2000
ACTIVATIONS = ("relu", "erf", "tanh", "sigmoid", "abs", "cos", "identity")


@dataclass(frozen=True, eq=False, repr=False)
class Layer(Result):
    """x = σ(Ws + b), for `weights` W of shape (features, inputs)."""

    weights: Floats
    bias: Floats
    activation: str

    _transient = ("handle",)

    @cached_property
    def handle(self) -> _core.Layer:
        return _core.Layer(self.weights, self.bias, self.activation)

    @cached_property
    def lipschitz_constant(self) -> float:
        return self.handle.lipschitz_constant()

    def lazy(
        self, X: Any, centre: ArrayLike | None = None, scale: ArrayLike | None = None
    ) -> "LazyFeatures":
        """The features of (X − centre)/scale; each of the two is a scalar or one per column."""
        features = LazyFeatures(
            self, as_samples(X), self._per_input("centre", centre), self._per_input("scale", scale)
        )
        features.core()  # Refuses wrong shapes now, not at the first read.
        return features

    def with_input_scales(self, scales: Floats) -> "Layer":
        return Layer(self.weights * scales, self.bias, self.activation)

    def first(self, width: int) -> "Layer":
        return Layer(self.weights[:width].copy(), self.bias[:width].copy(), self.activation)

    def mixture(self, inputs: Mixture, progress: Progress = None) -> Mixture:
        """The moments of the features of Gaussian inputs."""
        with reporting(progress):
            handle = _core.feature_mixture(self.handle, inputs.core())
        return Mixture.__new__(Mixture)._adopt(handle, inputs.classes)

    def _per_input(self, name: str, value: ArrayLike | None) -> Floats:
        if value is None:
            return np.empty(0)
        values = as_floats(name, value, 0, 1)
        return values.copy() if values.ndim else np.full(self.weights.shape[1], values)

    def __repr__(self) -> str:
        features, inputs = self.weights.shape
        return f"Layer({inputs} inputs, {features} {self.activation} features)"


class LazyFeatures(Samples):
    """A layer's features of a sample. Each block is computed when it is read, and none is kept."""

    def __init__(self, layer: Layer, inputs: Samples, centre: Floats, scale: Floats) -> None:
        self.layer, self.inputs, self.centre, self.scale = layer, inputs, centre, scale

    def core(self) -> _core.Data:
        return self.layer.handle.features(self.inputs.core(), self.centre, self.scale)

    def to_array(self) -> NDArray[Any]:
        """All the features, in C order: float32 for float32 inputs, else float64."""
        return _core.to_array(self.core())

    def __repr__(self) -> str:
        return f"LazyFeatures({len(self)} samples, {self.layer!r})"


@dataclass(frozen=True)
class InfiniteLayer:
    """The law of a random layer's units, with Gaussian weights and a bias of this deviation."""

    activation: str = "relu"
    scale: float = 1.0
    bias: float = 0.0

    @classmethod
    def of(cls, layer: Any) -> "InfiniteLayer":
        """That of a `RandomFeatures`, fitted or not."""
        if isinstance(layer, cls):
            return layer
        if not all(hasattr(layer, name) for name in ("activation", "weights", "bias", "scale")):
            raise ValueError(f"layer must be a RandomFeatures, but is a {type(layer).__name__}")
        if not isinstance(layer.weights, str) or layer.weights != "gaussian" or np.ndim(layer.bias):
            raise ValueError(
                "an infinite layer needs weights='gaussian' and a number for bias: "
                "for any other layer, use the features that it gives"
            )
        return cls(layer.activation, as_scalar("scale", layer.scale), as_scalar("bias", layer.bias))

    def core(self) -> _core.RandomLayerOptions:
        _require_activation(self.activation)
        return _core.RandomLayerOptions(self.activation, self.scale, self.bias)


def _require_activation(activation: str) -> None:
    if not isinstance(activation, str) or activation not in ACTIVATIONS:
        raise ValueError(
            f"activation must be one of {', '.join(ACTIVATIONS)}, but is {activation!r}"
        )


def random_layer(
    n_inputs: int,
    n_features: int,
    activation: str = "relu",
    weights: str | ArrayLike = "gaussian",
    random_state: Any = None,
    *,
    bias: ArrayLike = 0.0,
    scale: float = 1.0,
) -> Layer:
    """Draw a layer. The arguments are those of `RandomFeatures`."""
    shape = as_count("n_features", n_features), as_count("the number of inputs", n_inputs)
    _require_activation(activation)
    kind = weights if isinstance(weights, str) else None
    if kind not in (None, "gaussian", "orthogonal"):
        raise ValueError(f"weights must be 'gaussian', 'orthogonal' or a matrix, but is {kind!r}")
    offsets, scale = as_floats("bias", bias, 0, 1), as_scalar("scale", scale)
    if offsets.ndim and offsets.shape != shape[:1]:
        raise ValueError(
            f"bias must be a number or have one value for each of the {shape[0]} features, "
            f"but has {len(offsets)}"
        )
    # The bias has a random stream of its own, so with given weights one input is enough.
    drawn = _core.Layer.random(
        shape[1] if kind else 1,
        shape[0],
        orthogonal=kind == "orthogonal",
        scale=scale,
        bias_scale=0.0 if offsets.ndim else float(offsets),
        seed=_as_seed(random_state),
    )
    W = drawn.weights if kind else scale * as_floats("weights", weights, 2)
    if W.shape != shape:
        raise ValueError(
            f"weights must have shape {shape}, a row for each feature and a column for each "
            f"input, but has shape {W.shape}"
        )
    handle = _core.Layer(W, offsets if offsets.ndim else drawn.bias, activation)
    layer = Layer(handle.weights, handle.bias, activation)
    vars(layer)["handle"] = handle  # The arrays are views of its memory.
    return layer


class InputScales(NamedTuple):
    """`scales` joins those of two halves of the rows. `halves` is 0 or 1 for each row."""

    scales: Floats
    by_half: list[Floats]
    halves: NDArray[np.intp]


def learn_input_scales(
    layer: Layer,
    inputs: Samples,
    Y: Floats,
    weights: Floats | None,
    groups: NDArray[np.intp] | None,
    random_state: Any,
    most_rows: int = _MOST_LEARNING_ROWS,
) -> InputScales:
    """Factors for the layer's inputs, by how much a ridge head uses each. No group is parted."""
    rng, n = np.random.default_rng(_as_seed(random_state)), len(inputs)
    units = np.arange(n) if groups is None else groups
    halves = (rng.permutation(units.max() + 1) % 2)[units]
    kept = rng.permutation(n if weights is None else np.flatnonzero(weights))
    by_half = []
    for half in range(2):
        rows = np.sort(kept[halves[kept] == half][: min(most_rows, _MOST_LEARNING_ROWS) // 2])
        own_groups = units[rows] if 2 < len(np.unique(units[rows])) < len(rows) else units[:0]
        own_weights = np.empty(0) if weights is None else weights[rows]
        some = inputs.select_rows(rows).core()
        by_half.append(
            _core.input_scales(layer.handle, some, Y[rows], own_weights, own_groups)
            if len(rows) > 2
            else np.ones(inputs.shape[1])
        )
    return InputScales(np.sqrt(np.mean(np.square(by_half), axis=0)), by_half, halves)


def _as_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**63, dtype=np.uint64))
    if random_state is None:  # NumPy's global state, as in scikit-learn.
        return int(np.random.randint(2**63, dtype=np.uint64))  # noqa: NPY002
    return as_count("random_state", random_state, minimum=0)
