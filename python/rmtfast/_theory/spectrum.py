"""The law of the eigenvalues of XᵀX/n, for samples from a mixture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._result import Report, Result, checked_report, format_table
from .._runtime import Progress, reporting
from .._validation import Floats, as_floats
from .mixture import Mixture, as_mixture


@dataclass(frozen=True, eq=False, repr=False)
class Spike(Result):
    """An eigenvalue that the class means place outside the bulk.

    Attributes
    ----------
    location : float
        The eigenvalue.
    vector : ndarray of shape (p,)
        The part of its unit eigenvector that is not noise, up to sign. It is the best direction to
        align with, and its squared norm is that alignment.
    """

    location: float
    vector: Floats

    def alignment(self, direction: ArrayLike) -> Floats | float:
        """The squared cosine between the eigenvector and a (p,) direction, or each of (m, p)."""
        given = as_floats("direction", direction, 1, 2)
        if given.shape[-1] != len(self.vector):
            raise ValueError(
                f"direction must have {len(self.vector)} entries, but has shape {given.shape}"
            )
        largest = np.abs(given).max(axis=-1, keepdims=True)
        if not np.all(np.isfinite(largest) & (largest > 0)):
            raise ValueError("direction must be finite and not zero")
        scaled = given / largest
        return (scaled @ self.vector) ** 2 / np.sum(scaled**2, axis=-1)

    def __repr__(self) -> str:
        return f"Spike(location={self.location:.6g})"


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Result):
    """The result of `spectrum`. Its methods take a number or an array of any shape.

    Attributes
    ----------
    support : ndarray of shape (m, 2)
        The ends of the bulk's intervals, ascending.
    atom : float
        The share of eigenvalues that are zero.
    spikes : tuple of Spike
        Ascending, and repeated by multiplicity.
    """

    mixture: Mixture
    support: Floats
    atom: float
    spikes: tuple[Spike, ...]
    report: Report
    _strict: bool

    _transient = ("_handle",)

    @cached_property
    def _handle(self) -> _core.Spectrum:
        return _core.Spectrum(self.mixture.core())

    def density(self, x: ArrayLike, *, progress: Progress = None) -> Floats | float:
        """The density of the bulk, whose mass is 1 − atom."""
        return self._evaluate("density", as_floats("x", x), progress)

    def cdf(self, x: ArrayLike, *, progress: Progress = None) -> Floats | float:
        """The share of eigenvalues at or below x, the atom included.

        It is `atom` plus the integral of `density`, so spikes carry no mass, and with k classes it
        can exceed a sample's share by k/p. Where that matters, give `spectrum` zero means and the
        second moments as covariances: each spike then becomes a narrow interval of mass 1/p.
        """
        return self._evaluate("cdf", as_floats("x", x), progress)

    def quantile(self, q: ArrayLike, *, progress: Progress = None) -> Floats | float:
        """The least x with cdf(x) ≥ q. For q = 0 it is the start of the law."""
        return self._evaluate("quantile", as_floats("q", q), progress)

    def _evaluate(self, method: str, points: Floats, progress: Progress) -> Floats | float:
        with reporting(progress):
            values, report = getattr(self._handle, method)(points.ravel())
        checked_report(report, self._strict)
        return values.reshape(points.shape)[()]

    def __repr__(self) -> str:
        p, n = self.mixture.means.shape[1], self.mixture.counts.sum()
        lines = [f"Spectrum: p = {p}, n = {n:g}, atom at zero {self.atom:.4g}"]
        if len(self.support):
            lines.append(format_table({"from": self.support[:, 0], "to": self.support[:, 1]}))
        locations = ", ".join(f"{spike.location:.4g}" for spike in self.spikes)
        return "\n".join([*lines, f"spikes: {locations or 'none'}"])


def spectrum(mixture: Mixture, *, strict: bool = True, progress: Progress = None) -> Spectrum:
    """The eigenvalues of XᵀX/n for X drawn from the mixture, and not centred.

    Parameters
    ----------
    mixture : Mixture
        The classes that the samples come from.
    strict : bool
        If False, a failure to converge is an `AccuracyWarning`, not a `ConvergenceError`.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    Spectrum
        The bulk, the atom at zero and the spikes.
    """
    with reporting(progress):
        handle = _core.Spectrum(as_mixture(mixture).core())
    report = checked_report(handle.report, strict)
    spikes = tuple(Spike(spike.location, spike.vector.copy()) for spike in handle.spikes)
    result = Spectrum(mixture, handle.support, handle.atom, spikes, report, strict)
    vars(result)["_handle"] = handle
    return result
