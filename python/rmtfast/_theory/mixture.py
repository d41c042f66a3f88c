"""A mixture of classes, described by their means, covariances and numbers of samples."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import as_samples
from .._result import format_table
from .._runtime import Progress, reporting
from .._storage.pickles import require_known_format
from .._validation import Floats, as_count, as_floats, as_real, as_scalar, encode_labels

_ARCHIVE_KIND = "Mixture"
_FORMAT_VERSION = 1
_SINGLE_ROUND_OFF = 1e-5


class Mixture:
    """k classes in p dimensions: what the theory needs to know of a data set.

    A mixture is immutable and keeps its own copy of the arrays.

    Parameters
    ----------
    means : array-like of shape (k, p)
        Each class's mean.
    covariances : array-like of shape (k, p, p), (k, p) or (k,)
        Whole matrices, their diagonals, or multiples of the identity. The last two, and
        `Mixture.shared`, make the theory linear in p.
    counts : array-like of shape (k,)
        The training samples of each class. They need not be whole, and a class with none is still
        scored.
    classes : array-like of shape (k,), optional
        Distinct labels, by default 0, …, k − 1.
    estimated_from : float, optional
        The number of samples behind the moments, if they are estimates. The theory then refuses
        a fit for which that is too few.
    """

    _handle: _core.Mixture
    _classes: NDArray[Any]

    def __init__(
        self,
        means: ArrayLike,
        covariances: ArrayLike,
        counts: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        estimated_from: float | None = None,
    ) -> None:
        centres, sizes = as_floats("means", means, 2), as_floats("counts", counts, 1)
        spreads, round_off = _with_round_off("covariances", covariances, 1, 2, 3)
        if spreads.ndim == 3:
            handle = _core.Mixture.dense(centres, spreads, sizes, round_off)
        elif spreads.ndim == 2:
            handle = _core.Mixture.diagonal(centres, spreads, sizes)
        else:
            handle = _core.Mixture.isotropic(centres, spreads, sizes)
        self._adopt(handle, classes, estimated_from)

    @classmethod
    def shared(
        cls,
        means: ArrayLike,
        covariance: ArrayLike,
        counts: ArrayLike,
        scales: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
        estimated_from: float | None = None,
    ) -> "Mixture":
        """Class a has covariance `scales[a] * covariance`, for one (p, p) matrix.

        Parameters
        ----------
        means, counts, classes, estimated_from
            As for `Mixture`.
        covariance : (p, p) array
        scales : (k,) array, optional
            By default, all 1.
        """
        matrix, round_off = _with_round_off("covariance", covariance, 2)
        handle = _core.Mixture.shared(
            as_floats("means", means, 2),
            matrix,
            as_floats("counts", counts, 1),
            _optional_vector("scales", scales),
            round_off,
        )
        return cls.__new__(cls)._adopt(handle, classes, estimated_from)

    @classmethod
    def from_samples(
        cls, X: Any, y: ArrayLike, counts: ArrayLike | None = None, *, progress: Progress = None
    ) -> "Mixture":
        """The mean and covariance (divided by the class's size) of each class, in label order.

        Estimated moments make the theory optimistic unless the samples far outnumber the effective
        dimension, and it refuses them when they do not. See `as_population`.

        Parameters
        ----------
        X : (n, p) array
        y : (n,) array
            The labels.
        counts : (k,) array, optional
            The training samples of each class. By default, its size in `y`.
        progress : bool or callable, optional
            True for a bar, or a function of the stage, the steps done and their total.
        """
        data = as_samples(X).core()
        classes, labels = encode_labels("y", y, data.rows)
        with reporting(progress):
            handle = _core.Mixture.from_samples(data, labels, _optional_vector("counts", counts))
        return cls.__new__(cls)._adopt(handle, classes)

    def _adopt(
        self, handle: _core.Mixture, classes: ArrayLike | None, estimated_from: float | None = None
    ) -> "Mixture":
        if estimated_from is not None:
            handle = handle.with_estimated_from(as_scalar("estimated_from", estimated_from))
        k = len(handle.counts)
        labels = np.arange(k) if classes is None else np.array(classes)
        if labels.shape != (k,) or len(set(labels.tolist())) != k:
            raise ValueError(f"classes must be {k} distinct labels, but is {labels}")
        labels.flags.writeable = False
        self._handle, self._classes = handle, labels
        return self

    def core(self) -> _core.Mixture:
        """The C++ object, for the package's own use."""
        return self._handle

    @property
    def structure(self) -> str:
        """One of "dense", "diagonal", "isotropic" and "shared"."""
        return self._handle.kind

    @property
    def means(self) -> Floats:
        """(k, p)"""
        return self._handle.means

    @property
    def covariances(self) -> Floats:
        """As given: (k, p, p), (k, p), (k,), or (p, p) if shared. See also `covariance`."""
        stored, (k, p) = self._handle.stored_covariances.T, self.means.shape
        shapes = {"dense": (k, p, p), "diagonal": (k, p), "isotropic": (k,), "shared": (p, p)}
        return stored.reshape(shapes[self.structure])

    @property
    def scales(self) -> Floats | None:
        """(k,), each class's multiple of a shared covariance; otherwise None."""
        return self._handle.scales if self.structure == "shared" else None

    @property
    def counts(self) -> Floats:
        """(k,)"""
        return self._handle.counts

    @property
    def classes(self) -> NDArray[Any]:
        """(k,), the labels."""
        return self._classes

    @property
    def estimated_from(self) -> float | None:
        """The number of samples behind the moments, or None for population moments."""
        return self._handle.estimated_from or None

    def covariance(self, index: int) -> Floats:
        """The (p, p) covariance of the class in that position, whatever the structure."""
        return self._handle.covariance(as_count("index", index, 0))

    def with_counts(self, counts: ArrayLike) -> "Mixture":
        """The same classes with other counts. Nothing is copied or factorised again."""
        handle = self._handle.with_counts(as_floats("counts", counts, 1))
        return Mixture.__new__(type(self))._adopt(handle, self._classes)

    def as_population(self) -> "Mixture":
        """The same moments, taken as exact.

        The theory then speaks of rows drawn from them, and not of new rows like those that they
        were estimated from, on which a fit does worse.
        """
        return Mixture.__new__(type(self))._adopt(self._handle, self._classes, 0)

    def sample(self, seed: int = 0) -> tuple[Floats, NDArray[Any]]:
        """Gaussian samples X (n, p) and their labels (n,), class after class.

        Each count is rounded to a whole number.
        """
        X, labels = self._handle.sample(as_count("seed", seed, 0))
        return X, self._classes[labels]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned .npz file, with no pickle in it, atomically."""
        from .._storage.archive import save_archive

        arrays = self._arrays()
        if self._classes.dtype.kind == "O":
            arrays["classes"] = np.array(self._classes.tolist())
        save_archive(path, _ARCHIVE_KIND, _FORMAT_VERSION, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Mixture":
        """Read a file written by `save`."""
        from .._storage.archive import load_archive
        from .._storage.refusal import naming

        _, arrays = load_archive(path, _ARCHIVE_KIND, _FORMAT_VERSION)
        with naming(path):
            return cls._from_arrays(arrays)

    def _arrays(self) -> dict[str, Any]:
        arrays = {
            "means": self.means,
            "covariances": self.covariances,
            "counts": self.counts,
            "classes": self.classes,
            "estimated_from": self._handle.estimated_from,
        }
        return arrays if self.scales is None else {**arrays, "scales": self.scales}

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, Any]) -> "Mixture":
        required = ("means", "covariances", "counts")
        if missing := [name for name in required if name not in arrays]:
            raise ValueError(f"is damaged: it lacks {', '.join(missing)}")
        means, covariances, counts = (arrays[name] for name in required)
        notes = {name: arrays.get(name) for name in ("classes", "estimated_from")}
        if "scales" in arrays:
            return cls.shared(means, covariances, counts, arrays["scales"], **notes)
        return cls(means, covariances, counts, **notes)

    def __getstate__(self) -> dict[str, Any]:
        return {"format_version": _FORMAT_VERSION, **self._arrays()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_known_format("Mixture", state["format_version"], _FORMAT_VERSION)
        vars(self).update(vars(self._from_arrays(state)))

    def __repr__(self) -> str:
        k, p = self.means.shape
        title = (
            f"Mixture: k = {k}, p = {p}, n = {self.counts.sum():g}, {self.structure} covariances"
        )
        if self.estimated_from:
            title += f", estimated from {self.estimated_from:g} samples"
        norms = np.linalg.norm(self.means, axis=1)
        table = format_table({"class": self.classes, "count": self.counts, "mean's norm": norms})
        return f"{title}\n{table}"


def as_mixture(mixture: Any) -> Mixture:
    """Refuse anything but a Mixture, by name."""
    if not isinstance(mixture, Mixture):
        raise ValueError(
            f"mixture must be a Mixture, but is a {type(mixture).__name__}; "
            "Mixture.from_samples(X, y) makes one from data"
        )
    return mixture


def _with_round_off(name: str, value: ArrayLike, *ranks: int) -> tuple[Floats, float]:
    """The aligned float64 array, and the round-off to forgive in the precision that it came in."""
    array = as_real(name, value)
    single = array.dtype.kind == "f" and array.dtype.itemsize < 8
    round_off = _SINGLE_ROUND_OFF if single else _core.Mixture.ROUND_OFF
    return np.require(as_floats(name, array, *ranks), requirements="A"), round_off


def _optional_vector(name: str, value: ArrayLike | None) -> Floats:
    if value is None:
        return np.empty(0)
    vector = as_floats(name, value, 1)
    if vector.size == 0:
        raise ValueError(f"{name} must have one value for each class, but is empty")
    return vector
