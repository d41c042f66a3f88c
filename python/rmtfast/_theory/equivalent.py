"""The deterministic equivalent of the resolvent of samples from a mixture."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._result import Report, Result, checked_report, format_table, per_z
from .._runtime import Progress, reporting
from .._validation import as_grid
from .mixture import Mixture, as_mixture


@dataclass(frozen=True, eq=False, repr=False)
class DeterministicEquivalent(Result):
    """Q̄ = (Σ c_a C_a/(1 + δ_a) + zI)⁻¹, which stands in for (XᵀX/n + zI)⁻¹ in traces and forms.

    For an array z, each field has a leading axis of its length. They are complex if z is.

    Attributes
    ----------
    delta : ndarray of shape (k,)
        δ_a = tr(C_a Q̄)/n, where C_a is the second moment of class a.
    stieltjes : float, complex or ndarray
        tr Q̄/p. At z = −x − iη its imaginary part tends to π times the density at x.
    report : Report
        Its iterations are factorisations, over all z.
    """

    mixture: Mixture
    z: NDArray[np.inexact[Any]] | complex
    delta: NDArray[np.inexact[Any]]
    stieltjes: NDArray[np.inexact[Any]] | complex
    report: Report

    def matrix(self, z: ArrayLike | None = None, *, strict: bool = True) -> NDArray[Any]:
        """Q̄ as a (p, p) array at any z, by default this result's own."""
        grid, scalar = _as_complex_or_real_grid(self.z if z is None else z)
        solve: Any = (
            _core.complex_equivalent_matrix if grid.dtype.kind == "c" else _core.equivalent_matrix
        )
        matrices = []
        for value in grid:
            matrix, report = solve(self.mixture.core(), value)
            checked_report(report, strict)
            matrices.append(matrix)
        return np.asarray(per_z(matrices, scalar))

    def __repr__(self) -> str:
        k, p = self.mixture.means.shape
        deltas = zip(self.mixture.classes[:4], np.atleast_2d(self.delta).T, strict=False)
        columns = {f"delta[{label}]": delta for label, delta in deltas}
        table = format_table({"z": self.z, "stieltjes": self.stieltjes, **columns})
        return (
            f"DeterministicEquivalent: k = {k}, p = {p}, n = {self.mixture.counts.sum():g}\n{table}"
        )


def deterministic_equivalent(
    mixture: Mixture,
    z: ArrayLike | None = None,
    *,
    interpolate: bool = True,
    strict: bool = True,
    progress: Progress = None,
) -> DeterministicEquivalent:
    """Solve for δ, and with it the limit of the resolvent, by Newton's method.

    Parameters
    ----------
    mixture : Mixture
        The classes that the samples come from.
    z : float, complex or array-like, optional
        Positive, or complex and off the negative real axis, in any order. By default a grid fitted
        to the mixture's scale.
    interpolate : bool
        Lets a long real grid be interpolated from some of its points, verified to 1e-9.
    strict : bool
        If False, a failure to converge is an `AccuracyWarning`, not a `ConvergenceError`.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    DeterministicEquivalent
        δ and the Stieltjes transform at each z.
    """
    core = as_mixture(mixture).core()
    grid, scalar = _as_complex_or_real_grid(z)
    fields: Any
    with reporting(progress):
        if grid.dtype.kind == "c":
            fields = _core.complex_deterministic_equivalent(core, grid)
        else:
            fields = _core.deterministic_equivalent(core, grid, interpolate)
    grid, delta, stieltjes, report = fields
    return DeterministicEquivalent(
        mixture,
        per_z(grid, scalar),
        per_z(delta, scalar),
        per_z(stieltjes, scalar),
        checked_report(report, strict),
    )


def _as_complex_or_real_grid(z: Any) -> tuple[NDArray[Any], bool]:
    if z is None or isinstance(z, float) or not np.iscomplexobj(z):
        return as_grid(z)
    real, scalar = as_grid(np.real(z))
    grid = real.astype(np.complex128)
    grid.imag = np.imag(z)
    return grid, scalar
