"""The regularisation path of a convex loss, with leave-one-out scores."""

from typing import Any

from numpy.typing import ArrayLike

from .. import losses
from .._exposure import as_rates
from .._runtime import Progress, reporting
from .._validation import as_grid
from .robust_problem import MAX_ITERATIONS, Problem, make_problem, resolve_loss
from .robust_result import RobustPath, path_from

__all__ = ["RobustPath", "robust_path", "solve_path"]


def robust_path(
    X: Any,
    y: ArrayLike,
    z: ArrayLike | None = None,
    *,
    loss: str | losses.Loss = "logistic",
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    gap: int = 0,
    penalty_factors: ArrayLike | None = None,
    classify: bool = False,
    method: str = "auto",
    max_iterations: int = MAX_ITERATIONS,
    mixed_precision: bool = True,
    strict: bool = True,
    keep_data: bool = False,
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
    exposure : array of shape (n,) or None
        For the Poisson loss: the time or size over which each row's count arose. The path is that
        of the rates y/exposure, with the weights times the exposure.
    groups : array of shape (n,) or None
        A label for each row. Rows with one label are left out together.
    gap : int
        For rows in time order: those within this distance of a left-out row are left out too.
    penalty_factors : array of shape (p,) or None
        The penalty is z Σ f_j β_j². A column of factor 0 is not penalised.
    classify : bool
        Take y as labels, coded ±1, under a regression loss too.
    method : {"auto", "direct", "iterative"}
        "direct" factorises matrices of order min(n, p), and leaves out single rows. "iterative"
        needs only products with X, and refits 20 folds, of which a few choose z. "auto" is direct
        wherever that is affordable.
    max_iterations : int
        Newton steps allowed at each z.
    mixed_precision : bool
        Let a large, well-conditioned problem use float32 where that is twice as fast, and good to
        about 1e-5. The coefficients keep the accuracy of X's type.
    strict : bool
        If False, a fit that does not converge warns instead of raising ConvergenceError.
    keep_data : bool
        Let a pickle of the path hold X, so that it answers at any z.
    progress : bool, callable or None
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    RobustPath
    """
    if exposure is not None:
        y, sample_weight = as_rates(y, exposure, sample_weight, resolve_loss(loss))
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
        penalty_factors=penalty_factors,
        keep_data=keep_data,
        method=method,
    )
    with reporting(progress):
        return solve_path(problem, z, strict)


def solve_path(problem: Problem, z: ArrayLike | None, strict: bool = True) -> RobustPath:
    grid, scalar = as_grid(z)
    problem = problem.with_threshold()
    return path_from(problem, problem.core.path(grid), scalar, strict)
