"""The resolvent of a sample, and its leave-one-out forms."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._data import Samples, as_samples
from .._fingerprint import Fingerprint
from .._result import Versioned, checked_report
from .._runtime import Progress, reporting
from .._validation import Floats, as_floats, as_scalar

T = TypeVar("T")

_GLANCED_ROWS = 16


def _checked(answer: tuple[T, _core.Report]) -> T:
    checked_report(answer[1])
    return answer[0]


class _Watch:
    """Refuses a changed X: by all of its rows, or by a few where a pass would outlast the query."""

    def __init__(self, samples: Samples) -> None:
        count = len(samples)
        spaced = np.linspace(0, count - 1, min(count, _GLANCED_ROWS)).astype(np.intp)
        self._all, self._few = ((X, Fingerprint(X)) for X in (samples, samples.select_rows(spaced)))

    def require_unchanged(self, all_rows: bool) -> None:
        X, fingerprint = self._all if all_rows else self._few
        fingerprint.require_unchanged(X)


class Resolvent(Versioned):
    """Q = (XᵀX/n + zI)⁻¹, held as a triangular factor of order min(n, p).

    It is immutable and refers to X, which must not change while it is in use; a pickle includes X.
    A query that notices a change raises ValueError. `solve(B)` is
    `scipy.linalg.solve(X.T @ X / n + z * np.eye(p), B)`.

    Parameters
    ----------
    X : array-like of shape (n, p)
        Anything that `ridge_path` takes.
    z : float
        Positive.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).
    """

    _transient = ("_handle", "_watch")
    _samples: Samples | None  # None after an update, when only the core knows the rows.
    _z: float
    _normaliser: float

    def __init__(self, X: Any, z: float, *, progress: Progress = None) -> None:
        samples = as_samples(X)
        with reporting(progress):
            self._adopt(_core.Resolvent(samples.core(), as_scalar("z", z), 0), samples)
        vars(self)["_watch"] = _Watch(samples)

    def _adopt(self, handle: _core.Resolvent, samples: Samples | None = None) -> "Resolvent":
        self._samples, self._z, self._normaliser = samples, handle.z, handle.normaliser
        vars(self)["_handle"] = handle
        return self

    @cached_property
    def _handle(self) -> _core.Resolvent:
        assert self._samples is not None
        return _core.Resolvent(self._samples.core(), self._z, self._normaliser)

    @cached_property
    def _watch(self) -> _Watch | None:
        """None for an unpickled resolvent that has no rows."""
        assert self._samples is not None
        return _Watch(self._samples) if len(self._samples) else None

    def _current(self, reads_all_rows: bool = False) -> _core.Resolvent:
        """The handle, for a query. Any query may have to read X again, for a better factor."""
        if self._watch is not None:
            self._watch.require_unchanged(reads_all_rows)
        return self._handle

    def _updated(self, handle: _core.Resolvent) -> "Resolvent":
        updated = object.__new__(Resolvent)._adopt(handle)
        vars(updated)["_watch"] = self._watch
        return updated

    @property
    def _is_wide(self) -> bool:
        return self.shape[1] > self.shape[0]

    def __getstate__(self) -> dict[str, Any]:
        if watch := vars(self).get("_watch"):
            watch.require_unchanged(all_rows=True)
        state = super().__getstate__()
        if self._samples is None:
            state["attributes"]["_samples"] = as_samples(self._handle.samples.to_matrix())
        return state

    @property
    def z(self) -> float:
        """The regulariser."""
        return self._z

    @property
    def n(self) -> int:
        """The normaliser: the number of rows that the first resolvent was made from."""
        return int(self._normaliser)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns of the sample, as it now is."""
        return self._handle.samples.rows, self._handle.samples.cols

    def matrix(self) -> Floats:
        """Q, (p, p)."""
        return _checked(self._current(self._is_wide).matrix())

    def solve(self, B: ArrayLike) -> Floats:
        """QB, for B of shape (p,) or (p, k)."""
        columns = as_floats("B", B, 1, 2)
        return _checked(self._current(self._is_wide).solve(columns)).reshape(columns.shape)

    def trace(self) -> float:
        """tr Q."""
        return _checked(self._current().trace())

    def logdet(self) -> float:
        """log det Q."""
        return _checked(self._current().logdet())

    def quadratic_forms(self, A: Any, *, progress: Progress = None) -> Floats | float:
        """aᵀQa for each row a of A; a number if A is one vector."""
        rows, single = _as_rows("A", A)
        handle = self._current(self._is_wide)
        with reporting(progress):
            forms = _checked(handle.quadratic_forms(rows))
        return forms[0] if single else forms

    def loo_forms(self, *, progress: Progress = None) -> Floats:
        """x_iᵀQ_{-i}x_i/n, (rows,), where Q_{-i} leaves row i out. Its class means estimate δ."""
        with reporting(progress):
            return _checked(self._current(reads_all_rows=True).loo_forms())

    def loo_vectors(self, *, progress: Progress = None) -> Floats:
        """Q_{-i}x_i, (rows, p)."""
        with reporting(progress):
            return _checked(self._current(reads_all_rows=True).loo_vectors()).T

    def without(self, rows: ArrayLike) -> "Resolvent":
        """The resolvent without these rows: an index, several, or a mask. n stays as it is.

        The remaining rows are numbered afresh, as by `numpy.delete`.
        """
        count, chosen = self.shape[0], np.atleast_1d(rows)
        if chosen.dtype.kind == "b" and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
            raise ValueError(f"rows must be integers, or a mask of length {count}, but is {rows!r}")
        if (outside := chosen[(chosen < -count) | (chosen >= count)]).size:
            raise ValueError(f"rows must lie in [{-count}, {count}), but holds {outside[0]}")
        places = chosen.astype(np.intp) % max(count, 1)
        return self._updated(self._current().without(places))

    def with_rows(self, X_new: Any) -> "Resolvent":
        """The resolvent with one more row, or several, which are copied. n stays as it is."""
        return self._updated(self._current().with_rows(_as_rows("X_new", X_new)[0]))

    def __repr__(self) -> str:
        rows, p = self.shape
        return f"Resolvent({rows} rows, p = {p}, z = {self.z:.4g}, normalised by n = {self.n})"


def _as_rows(name: str, value: Any) -> tuple[_core.Data, bool]:
    """A matrix, or a vector as one row, and whether it was a vector."""
    if not isinstance(value, Samples) and not hasattr(value, "shape"):
        value = as_floats(name, value)
    single = len(value.shape) == 1
    return as_samples(np.asarray(value)[None] if single else value, name).core(), single
