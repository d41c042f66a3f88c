"""A head's file, as docs/reference/formats.md describes it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._datasets import ColumnEncoding
from .._layer import ACTIVATIONS, Layer
from .._storage.archive import load_archive, save_archive
from .._storage.refusal import naming
from .._validation import Floats
from .inputs import Preparation
from .quantiles import Quantiles

if TYPE_CHECKING:
    from .head import Head

FORMAT_VERSION = 2


def write_head(head: Head, path: str | os.PathLike[str]) -> None:
    steps = head._preparation
    arrays: dict[str, Any] = {
        "loss": head.loss,
        "z": head.z,
        "encoding": None if steps.encoding is None else json.dumps(steps.encoding.to_json()),
        "low": steps.low,
        "high": steps.high,
        "centre": steps.centre,
        "scale": steps.scale,
        "coef": head.coef,
        "intercept": head.intercept,
        "calibration": head._calibration,
        "predicts": head._predicts,
    }
    if (layer := steps.layer) is not None:
        arrays |= {"weights": layer.weights, "bias": layer.bias, "activation": layer.activation}
    if head.classes is not None:
        arrays["classes"] = _storable(head.classes)
    if head._quantiles is not None:
        arrays |= {"coverages": head._quantiles.coverages, "misses": head._quantiles.misses}
    present = {name: value for name, value in arrays.items() if value is not None}
    save_archive(path, "Head", FORMAT_VERSION, present)


def read_head(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a `Head`."""
    version, arrays = load_archive(path, "Head", FORMAT_VERSION)
    stored = _Stored(arrays)
    with naming(path):
        coef = stored.numbers("coef", (None,), (None, None))
        classes, calibration = stored.classes(coef), None
        if classes is not None and (coef.ndim == 1 or "calibration" in arrays):
            calibration = stored.numbers("calibration", (1 + len(classes),))
        rules = ("score", "rate") if classes is None else ("score", "probability")
        return {
            "loss": stored.text("loss"),
            "z": float(stored.numbers("z", ())),
            "coef": coef,
            "intercept": stored.numbers("intercept", coef.shape[1:]),
            "classes": classes,
            "_preparation": stored.preparation(len(coef)),
            "_calibration": calibration,
            "_quantiles": stored.quantiles(coef.shape[1:] if classes is None else ()),
            "_predicts": "score" if version == 1 else stored.choice("predicts", rules),
        }


def _storable(classes: NDArray[Any]) -> NDArray[Any]:
    """Labels as numbers if they are, else as text."""
    array = np.array(classes.tolist())
    is_plain = array.shape == classes.shape and array.dtype.kind in "biufSU"
    return array if is_plain else np.array([str(label) for label in classes])


@dataclass(frozen=True)
class _Stored:
    """The arrays of a file, each checked as it is taken."""

    arrays: dict[str, NDArray[Any]]

    def numbers(self, name: str, *shapes: tuple[int | None, ...], finite: bool = True) -> Floats:
        """An array of one of these shapes, in which None is any positive length."""
        array = self._take(name)
        fits = any(
            len(shape) == array.ndim
            and all(n in (None, length) for n, length in zip(shape, array.shape, strict=True))
            for shape in shapes
        )
        if not fits or not array.size:
            raise ValueError(f"is damaged: {name!r} cannot have shape {array.shape}")
        if array.dtype.kind != "f" or not (np.isfinite(array) if finite else array == array).all():
            raise ValueError(f"is damaged: {name!r} must hold {'finite ' * finite}floats")
        return array.astype(np.float64, copy=False)

    def text(self, name: str) -> str:
        array = self._take(name)
        if array.shape or array.dtype.kind != "U":
            raise ValueError(f"is damaged: {name!r} must be a string")
        return array.item()

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        if (text := self.text(name)) not in choices:
            raise ValueError(f"is damaged: {name!r} must be one of {choices}")
        return text

    def document(self, name: str) -> Any:
        try:
            return json.loads(self.text(name))
        except (json.JSONDecodeError, RecursionError):
            raise ValueError(f"is damaged: {name!r} must hold JSON") from None

    def classes(self, coef: Floats) -> NDArray[Any] | None:
        classes = self.arrays.get("classes")
        count = max(2, coef.shape[1]) if coef.ndim == 2 else 2
        if classes is not None and (classes.shape != (count,) or coef.shape[1:] == (1,)):
            raise ValueError("is damaged: 'classes' must have a label for each column of 'coef'")
        return classes

    def preparation(self, n_features: int) -> Preparation:
        n_inputs, encoding, centre, scale, layer = n_features, None, None, None, None
        if self.arrays.keys() & {"weights", "bias", "activation"}:
            activation = self.choice("activation", ACTIVATIONS)
            weights = self.numbers("weights", (n_features, None))
            layer = Layer(weights, self.numbers("bias", (n_features,)), activation)
            n_inputs = weights.shape[1]
        if layer is not None or self.arrays.keys() & {"centre", "scale"}:
            centre, scale = self.numbers("centre", (n_inputs,)), self.numbers("scale", (n_inputs,))
            if (scale <= 0).any():
                raise ValueError("is damaged: 'scale' must be positive")
        if "encoding" in self.arrays:
            encoding = ColumnEncoding.from_json(self.document("encoding"))
            if len(encoding.feature_names) != n_inputs:
                raise ValueError(f"is damaged: 'encoding' must give {n_inputs} columns")
        return Preparation(n_inputs, encoding, centre, scale, layer, *self._range(n_inputs))

    def quantiles(self, outputs: tuple[int, ...]) -> Quantiles | None:
        if not self.arrays.keys() & {"coverages", "misses"}:
            return None
        coverages = self.numbers("coverages", (None,))
        if (np.diff(coverages, prepend=0, append=1) <= 0).any():
            raise ValueError("is damaged: 'coverages' must ascend between 0 and 1")
        misses = self.numbers("misses", (len(coverages), *outputs), finite=False)
        if (misses[0] < 0).any() or (misses[1:] < misses[:-1]).any():
            raise ValueError("is damaged: 'misses' must ascend from 0")
        return Quantiles(coverages, misses)

    def _range(self, n_inputs: int) -> tuple[Floats | None, Floats | None]:
        if not self.arrays.keys() & {"low", "high"}:
            return None, None
        low, high = (self.numbers(name, (n_inputs,), finite=False) for name in ("low", "high"))
        if ((low > high) | (low == np.inf) | (high == -np.inf)).any():
            raise ValueError("is damaged: 'low' and 'high' must have numbers between them")
        return low, high

    def _take(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            raise ValueError(f"is damaged: it lacks {name!r}")
        return self.arrays[name]
