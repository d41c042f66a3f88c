"""The asymptotic law of a head fitted to a mixture with any convex loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, losses
from .._result import Report, Result, checked_report, edge_note, format_table, per_z
from .._runtime import Progress, reporting
from .._storage.pickles import added, renamed
from .._validation import Floats, as_count, as_floats, as_grid
from .mixture import Mixture, as_mixture
from .targets import LinearTargets, core_targets

_MAX_ITERATIONS = 2000
_ALONG_Z = (
    "z kappa score_mean score_std train_score_mean train_score_std intercept train_loss test_loss "
    "error_rate train_error_rate excess_mse coef_error"
)


@dataclass(frozen=True, eq=False, repr=False)
class RobustTheory(Result):
    """What `robust_theory` predicts. For an array z, each quantity has a leading axis along it.

    A query at a z off the grid solves there, under the same `max_iterations` and `strict`.

    Attributes
    ----------
    kappa : ndarray of shape (k,)
        A sample whose held-out score is u has the training score `xi(u, kappa)`.
    score_mean : ndarray of shape (k,)
        The mean of the Gaussian score x @ β + b of a fresh sample of each class.
    score_std : ndarray of shape (k,)
        Its standard deviation.
    train_score_mean : ndarray of shape (k,)
        The mean of a training sample's score, which is not Gaussian.
    train_score_std : ndarray of shape (k,)
        Its standard deviation.
    intercept : float or ndarray
        b.
    train_loss : float or ndarray
        The mean loss on the training samples, without the penalty.
    test_loss : float or ndarray
        The mean loss on fresh samples.
    error_rate : float, ndarray or None
        How often another target is nearer to a fresh sample's score; None for linear targets.
    train_error_rate : float, ndarray or None
        The same for the training samples.
    excess_mse : float, ndarray or None
        E(score − noiseless target)²; None for class targets.
    coef_error : float, ndarray or None
        E‖β − β*‖²; None for class targets.
    best_z : float
        Minimises `test_loss`, or `excess_mse` for linear targets, between grid points.
    best_z_at_edge : {"lower", "upper"} or None
        The end of the grid at which that still falls, if there is one.
    """

    mixture: Mixture
    loss: losses.Loss
    targets: Floats | LinearTargets
    fit_intercept: bool
    z: Floats | float
    kappa: Floats
    score_mean: Floats
    score_std: Floats
    train_score_mean: Floats
    train_score_std: Floats
    intercept: Floats | float
    train_loss: Floats | float
    test_loss: Floats | float
    error_rate: Floats | float | None
    train_error_rate: Floats | float | None
    excess_mse: Floats | float | None
    coef_error: Floats | float | None
    best_z: float
    best_z_at_edge: Literal["lower", "upper"] | None
    report: Report
    _slope_moments: Floats  # (z, 3, k): η, θ and ρ.
    _max_iterations: int = _MAX_ITERATIONS
    _strict: bool = True

    _migrations = (
        renamed("_pulls", "_slope_moments"),
        added(_max_iterations=_MAX_ITERATIONS, _strict=True),
    )

    @property
    def delta(self) -> Floats:
        """(k,), 2zκ. It is not `ridge_theory`'s δ, which for the squared loss is 2κ."""
        return 2 * np.asarray(self.z)[..., np.newaxis] * self.kappa

    def coef_mean(self, z: ArrayLike | None = None) -> Floats:
        """(p,), the mean of β at any z; by default at `best_z`."""
        mixture, targets = self.mixture.core(), core_targets(self.targets)
        return self._at(
            z,
            lambda z, eta, theta, _: _core.robust_coef_mean(
                mixture, targets, z, eta, theta, self.fit_intercept
            ),
        )

    def coef_cov(self, z: ArrayLike | None = None) -> Floats:
        """(p, p), the covariance of β at any z; by default at `best_z`.

        It holds in traces and in generic directions. Along the class means it can be several
        times too large.
        """
        mixture = self.mixture.core()
        return self._at(z, lambda z, _, theta, rho: _core.robust_coef_cov(mixture, z, theta, rho))

    def train_score_quantile(self, q: ArrayLike) -> Floats:
        """(k, *q.shape), the quantiles of each class's training scores, for class targets."""
        from scipy.special import ndtri

        if isinstance(self.targets, LinearTargets):
            raise ValueError("train_score_quantile needs a target for each class, not linear ones")
        levels = as_floats("q", q)
        if not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"q must lie strictly between 0 and 1, but is {levels}")
        along = (..., *[np.newaxis] * levels.ndim)
        held_out = self.score_mean[along] + self.score_std[along] * ndtri(levels)
        return np.asarray(losses.xi(held_out, self.kappa[along], self.loss, self.targets[along]))

    def _at(self, z: ArrayLike | None, function: Callable[..., NDArray[Any]]) -> Floats:
        """function(z, η, θ, ρ) at each z, from the stored solution where there is one."""
        grid, scalar = as_grid(self.best_z if z is None else z)
        known = dict(zip(np.atleast_1d(self.z).tolist(), self._slope_moments, strict=True))
        if missing := [value for value in grid.tolist() if value not in known]:
            more = robust_theory(
                self.mixture,
                missing[0] if len(missing) == 1 else missing,
                loss=self.loss,
                targets=self.targets,
                fit_intercept=self.fit_intercept,
                max_iterations=self._max_iterations,
                strict=self._strict,
            )
            known.update(zip(missing, more._slope_moments, strict=True))
        return per_z(np.array([function(value, *known[value]) for value in grid.tolist()]), scalar)

    def __repr__(self) -> str:
        k, p = self.mixture.means.shape
        lines = [
            f"RobustTheory: {self.loss.name} loss, k = {k}, p = {p}, "
            f"n = {self.mixture.counts.sum():g}" + ", with an intercept" * self.fit_intercept
        ]
        names = ("z", "train_loss", "test_loss", "train_error_rate", "error_rate", "excess_mse")
        columns = {name: getattr(self, name) for name in (*names, "coef_error")}
        lines.append(format_table({name: c for name, c in columns.items() if c is not None}))
        if np.size(self.z) > 1:
            lines.append(f"best z: {self.best_z:.4g}")
        return "\n".join([*lines, *edge_note(self.best_z_at_edge)])


def robust_theory(
    mixture: Mixture,
    z: ArrayLike | None = None,
    *,
    loss: str | losses.Loss = "logistic",
    targets: ArrayLike | LinearTargets = (-1, 1),
    fit_intercept: bool = False,
    max_iterations: int = _MAX_ITERATIONS,
    strict: bool = True,
    progress: Progress = None,
) -> RobustTheory:
    """Predict the head that minimises mean(loss(y, X @ β + b)) + z‖β‖², with no samples.

    Parameters
    ----------
    mixture : Mixture
        The classes, or groups, that the samples come from.
    z : float or array-like, optional
        Positive, in any order. By default a grid fitted to the mixture's scale.
    loss : str or Loss
        A name or an object from `rmtfast.losses`. Any convex loss will do.
    targets : array-like of shape (k,) or LinearTargets
        A number for each class is −1 or +1 for a margin loss.
    fit_intercept : bool
        Whether to fit an unpenalised intercept b.
    max_iterations : int
        The most Newton steps for one z, those that lead up to it included.
    strict : bool
        If False, a failure to converge is an `AccuracyWarning`, not a `ConvergenceError`.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    RobustTheory
        The law of the scores, and the errors, at each z.
    """
    mixture, loss = as_mixture(mixture), losses.resolve(loss)
    grid, scalar = as_grid(z)
    if not isinstance(targets, LinearTargets):
        targets = as_floats("targets", targets, 1).copy()
    with reporting(progress):
        solved = _core.robust_theory(
            mixture.core(),
            loss.core(),
            core_targets(targets),
            grid,
            bool(fit_intercept),
            as_count("max_iterations", max_iterations),
        )
    along_z = {name: np.array(getattr(solved, name)) for name in _ALONG_Z.split()}
    fields: dict[str, Any] = {
        name: per_z(values, scalar) if len(values) else None for name, values in along_z.items()
    }
    edge: Any = solved.edge
    return RobustTheory(
        mixture=mixture,
        loss=loss,
        targets=targets,
        fit_intercept=bool(fit_intercept),
        best_z=solved.best_z,
        best_z_at_edge=edge,
        report=checked_report(solved.report, strict),
        _slope_moments=np.stack([solved.eta, solved.theta, solved.rho], axis=1),
        _max_iterations=int(max_iterations),
        _strict=bool(strict),
        **fields,
    )
