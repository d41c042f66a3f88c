"""The law of the ridge score on a mixture, and the errors that follow from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._result import Report, Result, checked_report, edge_note, format_table, per_z
from .._runtime import Progress, reporting
from .._validation import Floats, as_count, as_floats, as_grid
from .confusion import confusion_of, error_rate_of
from .mixture import Mixture, as_mixture


@dataclass(frozen=True, eq=False, repr=False)
class RidgeTheory(Result):
    """The score βᵀx + b of a fresh sample of class l is N(score_mean[l], score_cov[l]).

    For an array z, each field that depends on z has a leading axis of its length. `confusion`,
    `error_rate` and `best_z` are computed when first read.

    Attributes
    ----------
    targets : ndarray of shape (k, d)
        Each class's target.
    delta : ndarray of shape (k,)
        A training sample's leverage is δ/(1 + δ).
    score_mean : ndarray of shape (k, d)
        The mean score of each class.
    score_cov : ndarray of shape (k, d, d)
        The covariance of each class's scores.
    train_mse : float or ndarray
        The mean squared norm of the error over the d outputs, on the training samples.
    test_mse : float or ndarray
        The same on fresh samples.
    dof : float or ndarray
        The effective degrees of freedom, the trace of the hat matrix.
    report : Report
        Its iterations are factorisations, over all z.
    """

    mixture: Mixture
    fit_intercept: bool
    fixed_counts: bool
    seed: int
    z: Floats | float
    targets: Floats
    delta: Floats
    score_mean: Floats
    score_cov: Floats
    train_mse: Floats | float
    test_mse: Floats | float
    dof: Floats | float
    report: Report

    _transient = ("confusion", "_best")

    @cached_property
    def confusion(self) -> Floats:
        """(k, k): the chance that a sample of the row's class scores nearest the column's target.

        Exact for two classes or one output, and otherwise by quasi-Monte-Carlo to about 1e-3.
        """
        confusion = self._confusion(self.score_mean, self.score_cov)
        confusion.flags.writeable = False
        return confusion

    @property
    def error_rate(self) -> Floats | float:
        """The chance that a score is nearest to a wrong target, with classes weighted by count."""
        return self._error_rate(self.confusion)

    @property
    def best_z(self) -> float:
        """The z of least test MSE, refined between the grid's points."""
        return self._best[0]

    @property
    def best_z_at_edge(self) -> Literal["lower", "upper"] | None:
        """The end of the grid at which the test MSE still falls, if there is one."""
        return self._best[1]

    @cached_property
    def _best(self) -> tuple[float, Any]:
        z, _, edge, report = _core.best_ridge(
            self.mixture.core(),
            np.atleast_1d(self.z),
            np.atleast_1d(self.test_mse),
            self.targets,
            self.fit_intercept,
            self.fixed_counts,
        )
        if self.report.converged and not self.report.warnings:
            checked_report(report, strict=False)
        return z, edge

    def _confusion(self, means: Floats, covariances: Floats) -> Floats:
        return confusion_of(means, covariances, self.targets, self.seed)

    def _error_rate(self, confusion: Floats) -> Floats | float:
        return error_rate_of(confusion, self.targets, self.mixture.counts)

    def __repr__(self) -> str:
        k, p = self.mixture.means.shape
        title = f"RidgeTheory: k = {k}, p = {p}, n = {self.mixture.counts.sum():g}"
        if not self.report.converged:
            return f"{title}\n{self.report.message}"
        count = np.size(self.z)
        shown = np.linspace(0, count - 1, min(count, 12)).round().astype(int)
        rows: Any = shown if np.ndim(self.z) else ...
        confusion = self._confusion(self.score_mean[rows], self.score_cov[rows])
        columns = {"z": self.z, "train MSE": self.train_mse, "test MSE": self.test_mse}
        columns = {name: np.asarray(values)[rows] for name, values in columns.items()}
        lines = [title, format_table({**columns, "error rate": self._error_rate(confusion)})]
        if len(shown) < count:
            lines.append(f"({len(shown)} of {count} rows)")
        if count > 1:
            lines.append(f"best z = {self.best_z:.4g}")
        return "\n".join([*lines, *edge_note(self.best_z_at_edge)])


def ridge_theory(
    mixture: Mixture,
    z: ArrayLike | None = None,
    *,
    targets: ArrayLike | None = None,
    fit_intercept: bool = False,
    fixed_counts: bool = False,
    interpolate: bool = True,
    seed: int = 0,
    strict: bool = True,
    progress: Progress = None,
) -> RidgeTheory:
    """Predict ridge regression on samples from `mixture`, without drawing any.

    The fit minimises the mean squared error plus z‖β‖², so scikit-learn's alpha is n·z.

    Parameters
    ----------
    mixture : Mixture
        The classes that the samples come from.
    z : float or array-like, optional
        Positive, in any order. By default a grid fitted to the mixture's scale.
    targets : array-like of shape (k, d) or (k,), optional
        By default one-hot.
    fit_intercept : bool
        Whether to fit an unpenalised intercept b.
    fixed_counts : bool
        Whether each class has exactly its count, as in `Mixture.sample` and `simulate`. Otherwise
        classes are drawn at random in those proportions, which adds a variance of order 1/n. It
        shows only where z is so large that the scores hardly vary otherwise.
    interpolate : bool
        Lets a long grid be interpolated from some of its points, verified to 1e-9.
    seed : int
        Of the quasi-Monte-Carlo behind `confusion`.
    strict : bool
        If False, a failure to converge is an `AccuracyWarning`, not a `ConvergenceError`.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    RidgeTheory
        The law of the scores, and the errors, at each z.

    Raises
    ------
    ValueError
        If the moments were estimated from too few samples: see `Mixture.as_population`.
    """
    core, seed = as_mixture(mixture).core(), as_count("seed", seed, 0)
    grid, scalar = as_grid(z)
    with reporting(progress):
        grid, Y, delta, means, covariances, train, test, freedom, report = _core.ridge_theory(
            core,
            grid,
            _as_targets(targets),
            bool(fit_intercept),
            bool(fixed_counts),
            bool(interpolate),
        )
    k, d = Y.shape
    return RidgeTheory(
        mixture=mixture,
        fit_intercept=bool(fit_intercept),
        fixed_counts=bool(fixed_counts),
        seed=seed,
        z=per_z(grid, scalar),
        targets=Y,
        delta=per_z(delta, scalar),
        score_mean=per_z(means.reshape(-1, k, d), scalar),
        score_cov=per_z(covariances.reshape(-1, k, d, d), scalar),
        train_mse=per_z(train, scalar),
        test_mse=per_z(test, scalar),
        dof=per_z(freedom, scalar),
        report=checked_report(report, strict),
    )


def _as_targets(targets: ArrayLike | None) -> Floats:
    if targets is None:
        return np.empty((0, 0))
    Y = as_floats("targets", targets, 1, 2)
    if Y.size == 0:
        raise ValueError(f"targets must have a row for each class, but has shape {Y.shape}")
    return Y.reshape(len(Y), -1)
