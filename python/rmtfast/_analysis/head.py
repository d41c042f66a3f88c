"""A fitted head, which predicts from X as `analyze` took it, and its file."""

import json
import os
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._calibration import Calibration, linked_log_probabilities
from .._data import linear_scores
from .._datasets.encoding import ColumnEncoding
from .._layer import ACTIVATIONS, Layer
from .._result import Result
from .._storage.archive import load_archive, save_archive
from .._storage.refusal import naming
from .._targets import class_indices
from .._validation import Floats
from .inputs import Preparation

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Head(Result):
    """The model that `analyze` chose, from the encoding of columns to the probabilities.

    It holds no training rows. Its methods take X as `analyze` did: an array with the same columns,
    or a DataFrame with the same column names, in any order.

    Attributes
    ----------
    loss : str
    z : float
    coef : ndarray of shape (p,) or (p, d)
        For the columns after their encoding, their scaling and the layer.
    intercept : ndarray of shape () or (d,)
    classes : ndarray or None
        The sorted labels; None for numbers.
    """

    loss: str
    z: float
    coef: Floats
    intercept: Floats
    classes: NDArray[Any] | None
    _preparation: Preparation
    # The slope, then each class's offset. Without it, probabilities are the scores' softmax.
    _calibration: Floats | None = None

    def decision_function(self, X: Any) -> Floats:
        """The scores, (m, d) or (m,). An unseen category or a filled gap gives a warning."""
        samples, notes = self._preparation.encoded(X)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return linear_scores(self._preparation.features(samples), self.coef, self.intercept)

    def predict(self, X: Any) -> NDArray[Any]:
        """The labels, as they were given, or the numbers."""
        return self._predictions(self.decision_function(X))

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, (m, k), in the order of `classes`. The greatest is `predict`'s."""
        if self.classes is None:
            raise ValueError("predict_proba needs classes, but this head predicts numbers")
        return np.exp(self._log_probabilities(self.decision_function(X)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz with no pickle, atomically, to exactly `path`."""
        steps = self._preparation
        arrays: dict[str, Any] = {
            "loss": self.loss,
            "z": self.z,
            "coef": self.coef,
            "intercept": self.intercept,
            "classes": None if self.classes is None else _storable(self.classes),
            "calibration": self._calibration,
            "encoding": None if steps.encoding is None else json.dumps(steps.encoding.to_json()),
            "centre": steps.centre,
            "scale": steps.scale,
        }
        if steps.layer is not None:
            layer = steps.layer
            arrays |= {"weights": layer.weights, "bias": layer.bias, "activation": layer.activation}
        present = {name: value for name, value in arrays.items() if value is not None}
        save_archive(path, "Head", FORMAT_VERSION, present)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Head":
        """Read what `save` wrote. Any other file raises a ValueError that names it."""
        stored = _Stored(load_archive(path, "Head", FORMAT_VERSION)[1])
        with naming(path):
            coef = stored.numbers("coef", (None,), (None, None))
            classes = stored.classes(coef)
            calibration = None
            if classes is not None and (coef.ndim == 1 or "calibration" in stored.arrays):
                calibration = stored.numbers("calibration", (1 + len(classes),))
            return cls(
                stored.text("loss"),
                float(stored.numbers("z", ())),
                coef,
                stored.numbers("intercept", coef.shape[1:]),
                classes,
                stored.preparation(len(coef)),
                calibration,
            )

    def _calibrated(self, decisions: Floats, labels: NDArray[np.intp], weights: Floats) -> "Head":
        fitted = Calibration.fit(decisions, labels, weights)
        return replace(self, _calibration=np.concatenate([[fitted.slope], fitted.offsets]))

    def _predictions(self, scores: Floats) -> NDArray[Any]:
        return scores if self.classes is None else self.classes[class_indices(scores)]

    def _log_probabilities(self, scores: Floats) -> Floats:
        if self._calibration is None:
            return linked_log_probabilities(scores, softmax=True)
        return Calibration(self._calibration[0], self._calibration[1:]).log_probabilities(scores)

    def __repr__(self) -> str:
        steps = self._preparation
        layer = f" → {len(self.coef):,} {steps.layer.activation} features" if steps.layer else ""
        outputs = f"{self.intercept.size} output(s)"
        if self.classes is not None:
            outputs = f"{len(self.classes)} classes"
        inputs = f"{steps.n_inputs:,} inputs{layer}"
        return f"Head({inputs} → {outputs}; {self.loss} loss, z = {self.z:.4g})"


def _storable(classes: NDArray[Any]) -> NDArray[Any]:
    """Labels as numbers if they are, else as text."""
    array = np.array(classes.tolist())
    is_plain = array.shape == classes.shape and array.dtype.kind in "biufSU"
    return array if is_plain else np.array([str(label) for label in classes])


@dataclass(frozen=True)
class _Stored:
    """The arrays of a file, each checked as it is taken."""

    arrays: dict[str, NDArray[Any]]

    def numbers(self, name: str, *shapes: tuple[int | None, ...]) -> Floats:
        """A finite array of one of these shapes, in which None is any positive length."""
        array = self._take(name)
        fits = any(
            len(shape) == array.ndim
            and all(n in (None, length) for n, length in zip(shape, array.shape, strict=True))
            for shape in shapes
        )
        if not fits or not array.size:
            raise ValueError(f"is damaged: {name!r} cannot have shape {array.shape}")
        if array.dtype.kind != "f" or not np.isfinite(array).all():
            raise ValueError(f"is damaged: {name!r} must hold finite floats")
        return array.astype(np.float64, copy=False)

    def text(self, name: str) -> str:
        array = self._take(name)
        if array.shape or array.dtype.kind != "U":
            raise ValueError(f"is damaged: {name!r} must be a string")
        return array.item()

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
            if (activation := self.text("activation")) not in ACTIVATIONS:
                raise ValueError(f"is damaged: 'activation' must be one of {ACTIVATIONS}")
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
        return Preparation(n_inputs, encoding, centre, scale, layer)

    def _take(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            raise ValueError(f"is damaged: it lacks {name!r}")
        return self.arrays[name]
