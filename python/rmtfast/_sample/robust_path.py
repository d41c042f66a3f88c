"""The regularisation path of a convex loss, with approximate leave-one-out (ALO) scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, losses
from .._fingerprint import Fingerprint
from .._result import checked_report, per_z
from .._runtime import Progress, reporting
from .._validation import as_grid
from .batched_path import solve_batched_path
from .robust_problem import MAX_ITERATIONS, Fit, Problem, make_problem, require_room
from .robust_result import RobustPath

__all__ = ["RobustPath", "robust_path", "solve_path"]


def robust_path(
    X: Any,
    y: ArrayLike,
    z: ArrayLike | None = None,
    *,
    loss: str | losses.Loss = "logistic",
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    gap: int = 0,
    classify: bool = False,
    max_iterations: int = MAX_ITERATIONS,
    mixed_precision: bool = True,
    strict: bool = True,
    progress: Progress = None,
) -> RobustPath:
    """Minimise mean(loss(y, Xβ + b)) + z‖β‖² along a path, and choose z without folds.

    scikit-learn's C is 1/(2nz).

    Parameters
    ----------
    X : array of shape (n, p)
        In any real type and order; sparse, memory-mapped or a table.
    y : array of shape (n,)
        Labels for the softmax or a margin loss, else real targets. A margin loss fits more than two
        classes one against the rest, at one shared z.
    z : float, array or None
        None is a grid that fits the data and extends itself.
    loss : str or Loss
        "softmax", or any differentiable loss of `rmtfast.losses`, or its name.
    fit_intercept : bool
        The intercept is not penalised.
    sample_weight : array of shape (n,) or None
        With weights, n is their sum.
    groups : array of shape (n,) or None
        A label for each row. Rows with one label are left out together.
    gap : int
        For rows in time order: those within this distance of a left-out row are left out too.
    classify : bool
        Take y as labels, coded ±1, under a regression loss too.
    max_iterations : int
        Newton steps allowed at each z.
    mixed_precision : bool
        Let a large, well-conditioned problem use float32 where that is twice as fast, and good to
        about 1e-5. The coefficients keep the accuracy of X's type.
    strict : bool
        If False, a fit that does not converge warns instead of raising ConvergenceError.
    progress : bool, callable or None
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    RobustPath
    """
    problem = make_problem(
        X,
        y,
        loss,
        fit_intercept=fit_intercept,
        sample_weight=sample_weight,
        max_iterations=max_iterations,
        mixed_precision=mixed_precision,
        classify=classify,
        groups=groups,
        gap=gap,
    )
    with reporting(progress):
        return solve_path(problem, z, strict)


def solve_path(problem: Problem, z: ArrayLike | None, strict: bool = True) -> RobustPath:
    require_room(problem.X, problem.fit_intercept, problem.weights, default_grid=z is None)
    if problem.is_batched:
        return solve_batched_path(problem, z, strict)
    grid, scalar = as_grid(z)
    problem = problem.with_threshold()
    trace = _core.frugal_robust_path if problem.is_frugal else _core.robust_path
    path = trace(problem.X.core(), problem.targets, problem.loss.core(), grid, problem.options())
    report = checked_report(path.report, strict)
    fits, best = path.fits, path.best
    whole, bare = ([], fits) if problem.is_frugal else (fits, [])
    edge: Any = path.edge
    has_classes = not np.isnan(best.alo_error_rate)

    def curve(name: str) -> Any:
        return per_z(np.array([getattr(fit, name) for fit in fits]), scalar)

    return RobustPath(
        z=curve("z"),
        alo_loss=curve("alo_loss"),
        train_loss=curve("train_loss"),
        alo_error_rate=curve("alo_error_rate") if has_classes else None,
        doubtful=curve("doubtful"),
        best_z=best.z,
        best_alo_loss=best.alo_loss,
        best_alo_error_rate=best.alo_error_rate if has_classes else None,
        best_z_at_edge=edge,
        report=report,
        _problem=problem,
        _fits={fit.z: Fit.of(fit) for fit in [*whole, best]},
        _coefs={fit.z: np.vstack([fit.coef, fit.intercept]) for fit in bare if fit.z != best.z},
        # The report has already warned of the best z.
        _doubts={fit.z: tuple(fit.report.warnings) for fit in fits if fit.z != best.z},
        _strict=strict,
        _fingerprint=Fingerprint(problem.X),
    )
