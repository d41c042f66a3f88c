"""What the head sees: the data as they are, standardised, or through a random layer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._data import Samples, Standardised, as_samples
from .._layer import Layer, random_layer
from .._validation import as_count

# Features that would take more than this are computed afresh in every pass.
_MOST_STORED_BYTES = 2**27


@dataclass(frozen=True)
class Inputs:
    samples: Samples
    layer: Layer | None
    scaling: str | None  # "columns", "overall" or None


def prepare(X: Samples, features: Any, activation: str, standardize: bool, seed: int) -> Inputs:
    layer = None if features is None else _draw(features, X.shape[1], activation, seed)
    if layer is None and not standardize:
        return Inputs(X, None, None)
    centre, variance = _core.column_moments(X.core(), np.empty(0))
    if not standardize:  # One scale for all, which keeps faint pixels faint.
        variance = np.full_like(variance, variance.mean())
    scale = np.sqrt(np.where(variance > 0, variance, 1))
    scaling = "columns" if standardize else "overall"
    if layer is None:
        return Inputs(Standardised(X, centre, scale), None, scaling)
    lazy = layer.lazy(X, centre, scale)
    small = 8 * len(X) * len(layer.weights) <= _MOST_STORED_BYTES
    return Inputs(as_samples(lazy.to_array()) if small else lazy, layer, scaling)


def _draw(features: Any, n_inputs: int, activation: str, seed: int) -> Layer:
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
