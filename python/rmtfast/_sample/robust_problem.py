"""A data set and a loss as the robust solvers take them, and one fit as they return it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, losses
from .._data import Samples, as_samples
from .._result import Result
from .._storage.pickles import added
from .._targets import as_column, classes_of, indicators, require_labels, signs
from .._validation import Floats, as_count, as_floats, as_weights, encode_labels

MAX_ITERATIONS = 1000

# One against the rest shares its passes over X once fitting each class by itself would take this
# many operations for each z, or this many scores.
_BATCHED_OPERATIONS = 5e9
_BATCHED_SCORES = 250_000
_BATCHED_CLASSES = 5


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


def _no_groups() -> NDArray[np.intp]:
    return np.empty(0, dtype=np.intp)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The arrays of one z, each with a last axis for the columns of the targets."""

    coef: Floats
    intercept: Floats
    scores: Floats
    alo_scores: Floats
    kappa: Floats
    leverage: Floats
    doubtful_samples: NDArray[np.bool_]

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
    groups: NDArray[np.intp] = field(default_factory=_no_groups)
    gap: int = 0

    _migrations = (added(groups=_no_groups(), gap=0),)

    @property
    def is_softmax(self) -> bool:
        return isinstance(self.loss, Softmax)

    @property
    def is_batched(self) -> bool:
        """Whether all classes are fitted together, by the core's `softmax_path`."""
        (n, p), k = self.X.shape, self.targets.shape[1]
        large = n * k >= _BATCHED_SCORES or k * n * p * min(n, p) >= _BATCHED_OPERATIONS
        # With p > n, the classes' blocks would be k times the size of the one that they share now.
        many = k >= _BATCHED_CLASSES and p < n and large
        return self.is_softmax or (many and self.loss == losses.Logistic())

    @property
    def is_frugal(self) -> bool:
        """Whether a path of classes that are fitted in turn keeps n×k arrays at its best z only."""
        return self.targets.shape[1] >= _BATCHED_CLASSES and self.targets.size >= _BATCHED_SCORES

    def labels(self) -> NDArray[np.intp]:
        """Each row's column of the targets, where there is one for each class."""
        return self.targets.argmax(axis=1)

    def options(self) -> _core.RobustOptions:
        return _core.RobustOptions(
            self.fit_intercept,
            self.weights,
            self.max_iterations,
            self.mixed_precision,
            self.groups,
            self.gap,
        )

    def with_threshold(self) -> "Problem":
        """The same, with a threshold from the data for a Huber regression that has none."""
        if self.loss != losses.Huber():
            return self
        threshold = _core.HUBER_THRESHOLD
        if self.classes is None:
            threshold = _core.huber_threshold(self.X.core(), self.targets[:, 0], self.options())
        return replace(self, loss=losses.Huber(threshold))


def require_room(
    X: Samples, fit_intercept: bool, weights: Floats | None, default_grid: bool
) -> None:
    """Refuses a path that memory cannot hold, with no pass over X."""
    options = _core.RobustOptions(
        fit_intercept, np.empty(0) if weights is None else weights, MAX_ITERATIONS
    )
    _core.require_room_for_path(X.core(), options, default_grid)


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
) -> Problem:
    """With the softmax or a margin loss, or with `classify`, y holds labels."""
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
        _no_groups() if groups is None else encode_labels("groups", groups, n)[1],
        as_count("gap", gap, 0),
    )
