"""An accumulator of means and centred products, for data that come in batches."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import Columns, as_samples, column_order
from .._errors import Doubt, warn_accuracy
from .._runtime import Progress, reporting
from .._storage.pickles import require_known_format
from .._theory.mixture import Mixture
from .._validation import Floats, as_floats, as_grid, as_weights, encode_labels
from .ridge_model import RidgeFits
from .ridge_path import RidgeCurve, curve_fields

_FORMAT_VERSION = 1
# What is stored of each class, with the classes on a first axis: its name and its dimensions.
_STORED = {
    "count": 1,
    "weight": 1,
    "x_mean": 3,
    "y_mean": 3,
    "gram": 3,
    "cross": 3,
    "squares": 2,
    "cancelled": 1,
    "cancelled_squares": 1,
}


@dataclass(frozen=True, eq=False)
class _Contents:
    """The core's class a has the label `classes[a]`; without labels there is only class 0."""

    core: _core.Moments = field(default_factory=_core.Moments)
    classes: NDArray[Any] | None = None
    one_output: bool = False
    columns: Columns = None

    def combined(self, other: "_Contents", remove: bool) -> "_Contents":
        if not other.core.count:
            return self
        if not self.core.count and not remove:
            return other
        if (order := column_order(other.columns, self.columns, "X")) is not None:
            other = other._with_columns(np.argsort(order))
        return replace(
            self._combined_by_class(other, remove), columns=self.columns or other.columns
        )

    def _with_columns(self, picked: NDArray[np.intp]) -> "_Contents":
        core = _core.Moments()
        for label in self.core.labels:
            held = self.core.of_class(label)
            sums = {name: getattr(held, name) for name in _STORED}
            sums |= {name: sums[name][picked] for name in ("x_mean", "cross")}
            sums["gram"] = held.gram[np.ix_(picked, picked)]
            core = core.combined(_core.Moments(label, _core.Sums(**sums)), remove=False)
        return replace(self, core=core)

    def _combined_by_class(self, other: "_Contents", remove: bool) -> "_Contents":
        if self.classes is None or other.classes is None:
            if self.core.count and self.classes is not other.classes:
                raise ValueError("labels must be given with every batch, or with none")
            return _Contents(self.core.combined(other.core, remove), None, self.one_output)
        texts = [labels.dtype.kind in "SUT" for labels in (self.classes, other.classes)]
        both = np.concatenate(
            [self.classes, other.classes], dtype=object if sum(texts) == 1 else None
        )
        classes, places = encode_labels("labels", both, len(both))
        held = self.core.relabelled(dict(enumerate(places[: len(self.classes)].tolist())))
        new = other.core.relabelled(dict(enumerate(places[len(self.classes) :].tolist())))
        return _Contents(held.combined(new, remove), classes, self.one_output)


class Moments:
    """Counts, means, centred Gram and cross products of batches of rows, per class if labelled.

    Sums are float64 whatever the input, and take p² numbers for each class. `add`, `remove` and
    `merge` work in place and return the accumulator; one that fails changes nothing. The columns
    of frames are matched by name.
    """

    def __init__(self) -> None:
        self._contents = _Contents()
        self._lock = threading.Lock()

    def add(
        self,
        X: Any,
        Y: ArrayLike | None = None,
        *,
        labels: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        progress: Progress = None,
    ) -> "Moments":
        """Take in more rows, and return this object.

        Parameters
        ----------
        X : (n, p) array, sparse matrix or memory map
        Y : (n,) or (n, d) array, optional
            The targets.
        labels : (n,) array, optional
            The classes.
        sample_weight : (n,) array, optional
        progress : bool or callable, optional
            True for a bar, or a function of the stage, the steps done and their total.
        """
        with reporting(progress):
            return self._combine(_batch(X, Y, labels, sample_weight), remove=False)

    def remove(
        self,
        X: Any,
        Y: ArrayLike | None = None,
        *,
        labels: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        progress: Progress = None,
    ) -> "Moments":
        """Take out rows that were added, with the same targets, labels and weights.

        Parameters
        ----------
        X, Y, labels, sample_weight, progress
            As for `add`.
        """
        with reporting(progress):
            return self._combine(_batch(X, Y, labels, sample_weight), remove=True)

    def merge(self, other: "Moments") -> "Moments":
        """Take in all that `other` holds."""
        if not isinstance(other, Moments):
            raise ValueError(f"other must be a Moments, but is a {type(other).__name__}")
        return self._combine(other._contents, remove=False)

    def _combine(self, contents: _Contents, remove: bool) -> "Moments":
        with self._lock:
            self._contents = self._contents.combined(contents, remove)
        return self

    def copy(self) -> "Moments":
        """An independent accumulator. The sums are shared until one of the two changes."""
        return Moments().merge(self)

    @property
    def count(self) -> int:
        """The number of rows of positive weight."""
        return self._contents.core.count

    @property
    def weight(self) -> float:
        """Σw, so that scikit-learn's alpha is `weight * z`."""
        return self._contents.core.weight

    @property
    def classes(self) -> NDArray[Any] | None:
        """The sorted labels that have rows, or None without labels."""
        contents = self._contents
        return None if contents.classes is None else contents.classes[contents.core.labels]

    def _filled(self) -> _Contents:
        if not self.count:
            raise ValueError("the accumulator must hold at least one row: call add first")
        return self._contents

    @property
    def mean(self) -> Floats:
        """(p,), over all classes."""
        return self._filled().core.pooled().of_class(0).x_mean.sum(axis=1)

    @property
    def covariance(self) -> Floats:
        """(p, p), over all classes, divided by Σw."""
        return _covariance(self._filled().core.pooled().of_class(0))

    def mixture(self, counts: ArrayLike | None = None) -> Mixture:
        """The mixture of the classes, like `Mixture.from_samples`.

        `counts` defaults to the number of rows, shared out by the classes' weights.
        """
        core = self._filled().core
        sums = [core.of_class(label) for label in core.labels]
        return Mixture(
            [one.x_mean.sum(axis=1) for one in sums],
            [_covariance(one) for one in sums],
            [one.weight * (core.count / core.weight) for one in sums] if counts is None else counts,
            classes=self.classes,
            estimated_from=core.count,
        )

    def ridge_path(
        self, z: ArrayLike | None = None, *, fit_intercept: bool = True, progress: Progress = None
    ) -> RidgeCurve:
        """Training error, GCV and coefficients, with `best_z` by GCV: leave-one-out needs the rows.

        With labels and no Y, the targets are the classes' indicators.

        Parameters
        ----------
        z : float or array, optional
            By default, a grid that fits the data.
        fit_intercept : bool
        progress : bool or callable, optional
            True for a bar, or a function of the stage, the steps done and their total.
        """
        grid, scalar = as_grid(z)
        model = MomentModel(self, fit_intercept)
        with reporting(progress):
            return RidgeCurve(**curve_fields(model.core.path(grid), scalar), _model=model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned .npz file, with no pickle in it, atomically."""
        from .._storage.archive import save_archive

        arrays = self._arrays()
        if "classes" in arrays and arrays["classes"].dtype.kind == "O":
            arrays["classes"] = np.array(arrays["classes"].tolist())
        save_archive(path, "Moments", _FORMAT_VERSION, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Moments":
        """Read a file written by `save`."""
        from .._storage.archive import load_archive
        from .._storage.refusal import naming

        _, arrays = load_archive(path, "Moments", _FORMAT_VERSION)
        with naming(path):
            return cls()._combine(_from_arrays(arrays), remove=False)

    def _arrays(self) -> dict[str, Any]:
        contents = self._contents
        sums = [contents.core.of_class(label) for label in contents.core.labels]
        arrays = {name: np.array([getattr(one, name) for one in sums]) for name in _STORED}
        arrays["one_output"] = np.array(contents.one_output)
        if contents.classes is not None:
            arrays["classes"] = contents.classes[contents.core.labels]
        if contents.columns is not None:
            arrays["columns"] = np.array(contents.columns)
        return arrays

    def __getstate__(self) -> dict[str, Any]:
        return {"format_version": _FORMAT_VERSION, **self._arrays()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_known_format("Moments", state["format_version"], _FORMAT_VERSION)
        self._contents, self._lock = _from_arrays(state), threading.Lock()

    def __repr__(self) -> str:
        if not self.count:
            return "Moments(empty)"
        p, d = self._contents.core.shape
        labelled = "" if self.classes is None else f", {len(self.classes)} classes"
        return f"Moments({self.count} rows, p = {p}, {d} outputs{labelled})"


class MomentModel(RidgeFits):
    """The ridge problem of an accumulator as it was when this was made."""

    _transient: tuple[str, ...] = ("core",)

    def __init__(self, moments: Moments, fit_intercept: bool) -> None:
        self.one_output = moments._filled().one_output
        self.moments, self.fit_intercept = moments.copy(), bool(fit_intercept)

    @property
    def columns(self) -> Columns:
        return self.moments._contents.columns

    @cached_property
    def core(self) -> _core.MomentRidge:
        contents = self.moments._contents
        one_hot = contents.classes is not None and contents.core.shape[1] == 0
        sums = contents.core.with_one_hot_targets() if one_hot else contents.core
        return _core.MomentRidge(sums, self.fit_intercept)

    def _fit(self, z: Floats) -> _core.RidgeFit:
        return self.core.fit(z)


def _batch(
    X: Any, Y: ArrayLike | None, labels: ArrayLike | None, sample_weight: ArrayLike | None
) -> _Contents:
    samples = as_samples(X)
    data = samples.core()
    targets = np.empty((data.rows, 0)) if Y is None else as_floats("Y", Y, 1, 2)
    classes, places = (
        (None, np.empty(0, np.intp))
        if labels is None
        else encode_labels("labels", labels, data.rows)
    )
    core = _core.Moments.of(data, targets, as_weights(sample_weight, data.rows), places)
    return _Contents(core, classes, targets.ndim == 1, samples.columns)


def _covariance(sums: _core.Sums) -> Floats:
    if sums.count == 1:
        return np.zeros_like(sums.gram)
    if np.finfo(float).eps * sums.cancelled > 1e-7 * np.trace(sums.gram):
        warn_accuracy(
            Doubt(
                "rounding",
                "the rows that were removed were far larger than those that remain, so rounding "
                "may have spoiled the covariance: add the remaining rows to a new accumulator",
            )
        )
    return sums.gram / sums.weight


def _from_arrays(arrays: Mapping[str, Any]) -> _Contents:
    if missing := [name for name in (*_STORED, "one_output") if name not in arrays]:
        raise ValueError(f"is damaged: it lacks {', '.join(missing)}")
    counts, flag = arrays["count"], arrays["one_output"]
    if counts.shape == arrays["gram"].shape == (0,):
        return _Contents()
    stored = {name: as_floats(name, arrays[name], rank) for name, rank in _STORED.items()}
    k = len(counts)
    if counts.dtype.kind != "i" or any(len(array) != k for array in stored.values()):
        raise ValueError("is damaged: its arrays disagree on the classes")
    if flag.shape or flag.dtype.kind != "b" or (flag and stored["squares"].shape[1] != 1):
        raise ValueError("is damaged: one_output must be a flag that agrees with the targets")
    classes, places = None, np.zeros(1, np.intp)
    if "classes" in arrays:
        classes, places = encode_labels("classes", arrays["classes"], k)
    if len(set(places.tolist())) != k:
        raise ValueError("is damaged: each class must have a label of its own")
    core = _core.Moments()
    for a in range(k):
        values: dict[str, Any] = {name: array[a] for name, array in stored.items()}
        sums = _core.Sums(**{**values, "count": int(counts[a])})
        core = core.combined(_core.Moments(int(places[a]), sums), remove=False)
    return _Contents(core, classes, bool(flag), _stored_columns(arrays, core.shape[0]))


def _stored_columns(arrays: Mapping[str, Any], p: int) -> Columns:
    if (names := arrays.get("columns")) is None:
        return None
    if names.dtype.kind != "U" or names.shape != (p,) or len(set(names)) != p:
        raise ValueError("is damaged: each column must have a name of its own")
    return tuple(names.tolist())
