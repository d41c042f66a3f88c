"""A data set and a loss as the robust solvers take them, and one fit as they return it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, losses
from .._data import Samples, as_samples
from .._errors import ConvergenceError, doubts_of, warn_accuracy
from .._result import Result, checked_report
from .._storage.pickles import added
from .._targets import as_column, class_indices, classes_of, indicators, require_labels, signs
from .._validation import Floats, as_count, as_factors, as_floats, as_groups, as_weights

MAX_ITERATIONS = 1000
_FLOAT_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Softmax(losses.Loss):
    """ln Σ exp(s) - s[y], of a score for each class. It has no form for a single score."""

    def core(self) -> _core.Loss:
        raise ValueError("loss must be a function of one score here, but is 'softmax'")

    @property
    def name(self) -> str:
        return "softmax"

    @property
    def is_margin(self) -> bool:
        return False

    @property
    def differentiable(self) -> bool:
        return True


def resolve_loss(loss: str | losses.Loss) -> losses.Loss:
    """As `losses.resolve`, with the softmax."""
    if isinstance(loss, str) and loss.lower() == "softmax":
        return Softmax()
    try:
        return losses.resolve(loss)
    except ValueError as error:
        raise ValueError(str(error).replace(", or an object", ", softmax, or an object")) from None


def core_loss(loss: losses.Loss) -> _core.Loss:
    return _core.Loss.softmax() if isinstance(loss, Softmax) else loss.core()


def _add_decisions(attributes: dict[str, Any]) -> None:
    attributes["loo_scores"] = attributes["loo_decisions"] = attributes.pop("alo_scores")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The arrays of the core's `RobustFit`, each with a last axis for the columns of scores."""

    coef: Floats
    intercept: Floats
    loo_scores: Floats
    loo_decisions: Floats
    scores: Floats
    kappa: Floats
    leverage: Floats
    doubtful_samples: NDArray[np.bool_]

    _migrations = (_add_decisions,)

    @classmethod
    def of(cls, fit: _core.RobustFit) -> "Fit":
        return cls(**{name: getattr(fit, name) for name in cls.__dataclass_fields__})


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Result):
    """`targets` is n×d: one column for regression or two classes, else one for each class.

    For the softmax they are always one-hot, 0 or 1, and take a byte each.
    """

    X: Samples
    targets: NDArray[Any]
    classes: NDArray[Any] | None
    loss: losses.Loss
    fit_intercept: bool
    weights: Floats
    max_iterations: int
    mixed_precision: bool
    groups: NDArray[np.intp]
    gap: int
    factors: Floats
    keep_data: bool
    method: str
    tolerance: float

    _migrations = (
        added(groups=np.empty(0, np.intp), gap=0),
        added(factors=np.empty(0), keep_data=True, method="direct", tolerance=0.0),
    )
    _transient = ("core",)

    @property
    def is_softmax(self) -> bool:
        return isinstance(self.loss, Softmax)

    def labels(self) -> NDArray[np.intp]:
        """Each row's place among the classes."""
        return class_indices(self.targets)

    def options(self) -> _core.RobustOptions:
        solver = self.max_iterations, self.mixed_precision
        return _core.RobustOptions(
            self.fit_intercept,
            self.weights,
            *solver,
            self.groups,
            self.gap,
            self.factors,
            self.method,
            self.tolerance,
        )

    def core_loss(self) -> _core.Loss:
        return core_loss(self.loss)

    @cached_property
    def core(self) -> _core.Robust:
        """Making it refuses a problem that memory cannot hold, with no pass over X."""
        if self.classes is None:
            return _core.Robust.regressor(
                self.X.core(), self.targets, self.core_loss(), self.options()
            )
        return _core.Robust.classifier(
            self.X.core(), self.labels(), self.core_loss(), self.options()
        )

    def fits(self, z: Floats) -> tuple[Floats, Floats, int]:
        """With no leave-one-out: coefficients (m, p, d), intercepts (m, d), and Newton's steps.

        Some classes may have no weight, as in a fold.
        """
        if self.classes is None:
            fits = self.core.fits(z, np.empty(0))
        else:
            labels = self.labels(), len(self.classes)
            fits = _core.class_fits(self.X.core(), *labels, self.core_loss(), z, self.options())
        if not fits.report.converged:
            raise ConvergenceError(f"{fits.report.message}, and a larger max_iter may help")
        both = np.array(fits.coefficients)
        return both[:, :-1], both[:, -1], checked_report(fits.report).iterations

    def huber_threshold(self) -> float:
        threshold, report = _core.huber_threshold(self.X.core(), self.targets[:, 0], self.options())
        warn_accuracy(doubts_of(report.warnings))
        return threshold

    def with_threshold(self) -> "Problem":
        """The same, with a threshold from the data for a Huber regression that has none."""
        if self.loss != losses.Huber():
            return self
        threshold = self.huber_threshold() if self.classes is None else _core.HUBER_THRESHOLD
        return replace(self, loss=losses.Huber(threshold))


def _holds_sparse_floats(X: Any) -> bool:
    """The core takes a sparse matrix in float64, so it cannot tell."""
    return hasattr(X, "nnz") and X.dtype == np.float32


def make_problem(
    X: Any,
    y: ArrayLike,
    loss: str | losses.Loss,
    *,
    fit_intercept: bool,
    sample_weight: ArrayLike | None,
    max_iterations: int = MAX_ITERATIONS,
    mixed_precision: bool = True,
    classify: bool = False,
    groups: ArrayLike | None = None,
    gap: int = 0,
    penalty_factors: ArrayLike | None = None,
    keep_data: bool = False,
    method: str = "auto",
    tolerance: float = 0.0,
) -> Problem:
    """With the softmax or a margin loss, or with `classify`, y holds labels.

    With a `tolerance`, fits may stop at that share of the objective from their minimum.
    """
    samples, loss = as_samples(X), resolve_loss(loss)
    n = len(samples)
    weights = as_weights(sample_weight, n)
    softmax = isinstance(loss, Softmax)
    targets: NDArray[Any]
    if classify or softmax or loss.is_margin:
        if n == 0:
            raise ValueError("X must have at least one row, but has none")
        classes = classes_of(y, n, weights)
        require_labels(classes)
        if softmax:
            targets = (as_column(y)[:, None] == classes).view(np.int8)
        else:
            targets = signs(indicators(y, classes))
    else:
        classes, targets = None, as_floats("y", y, 1)[:, None].copy()
    iterations = as_count("max_iterations", max_iterations)
    return Problem(
        samples,
        targets,
        classes,
        loss,
        bool(fit_intercept),
        weights,
        iterations,
        bool(mixed_precision),
        as_groups(groups, n),
        as_count("gap", gap, 0),
        as_factors(penalty_factors),
        bool(keep_data),
        method,
        max(tolerance, _FLOAT_TOLERANCE * _holds_sparse_floats(X)),
    )
