"""Convex losses of a target y and a score s, and their proximal map `xi`.

Wherever a loss is wanted, pass one of these objects or a name from `NAMES`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._storage.pickles import VersionedPickle
from ._validation import Floats, as_floats, as_scalar

__all__ = [
    "NAMES",
    "Absolute",
    "Custom",
    "Exponential",
    "Hinge",
    "Huber",
    "Logistic",
    "Loss",
    "Poisson",
    "Squared",
    "SquaredHinge",
    "resolve",
    "xi",
]

# A custom loss is checked at this many scores, within this distance of zero.
_PROBES, _PROBE_REACH = 32, 3.0


class Loss(VersionedPickle):
    """Base of the losses. Its methods broadcast their arguments. For a new loss, see `Custom`."""

    def core(self) -> _core.Loss:
        """The loss as the compiled core takes it."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        """What messages call this loss."""
        return self.core().name

    @property
    def is_margin(self) -> bool:
        """True for a function of y·s with y = ±1, False for a regression loss."""
        return self.core().is_margin

    @property
    def differentiable(self) -> bool:
        """Whether its slope has no jump."""
        return self.core().differentiable

    def value(self, y: ArrayLike, score: ArrayLike) -> Floats | float:
        """The loss. `y` and `score` broadcast as in a ufunc."""
        return self._evaluate(0, y, score)

    def derivative(self, y: ArrayLike, score: ArrayLike) -> Floats | float:
        """The derivative in the score."""
        return self._evaluate(1, y, score)

    def second_derivative(self, y: ArrayLike, score: ArrayLike) -> Floats | float:
        """The second derivative in the score."""
        return self._evaluate(2, y, score)

    def prediction(self, score: ArrayLike) -> Floats:
        """The number that a score predicts: itself, or for `Poisson` its exponential."""
        return as_floats("score", score)

    def kinks(self, y: float = 1.0) -> Floats:
        """The ascending scores at which the first or the second derivative jumps."""
        return np.array(self.core().kinks(as_scalar("y", y)), dtype=np.float64)

    def _evaluate(self, order: int, y: ArrayLike, score: ArrayLike) -> Any:
        y, score = np.broadcast_arrays(as_floats("y", y), as_floats("score", score))
        return self.core().evaluate(order, y.ravel(), score.ravel()).reshape(y.shape)[()]


@dataclass(frozen=True)
class Logistic(Loss):
    """ln(1 + exp(-ys))"""

    def core(self) -> _core.Loss:
        return _core.Loss.logistic()


@dataclass(frozen=True)
class Exponential(Loss):
    """exp(-ys)"""

    def core(self) -> _core.Loss:
        return _core.Loss.exponential()


@dataclass(frozen=True)
class Hinge(Loss):
    """max(0, 1 - ys)"""

    def core(self) -> _core.Loss:
        return _core.Loss.hinge()


@dataclass(frozen=True)
class SquaredHinge(Loss):
    """max(0, 1 - ys)²"""

    def core(self) -> _core.Loss:
        return _core.Loss.squared_hinge()


@dataclass(frozen=True)
class Squared(Loss):
    """(s - y)², with no ½, so that it is ridge regression at the same z."""

    def core(self) -> _core.Loss:
        return _core.Loss.squared()


@dataclass(frozen=True)
class Absolute(Loss):
    """|s - y|"""

    def core(self) -> _core.Loss:
        return _core.Loss.absolute()


@dataclass(frozen=True)
class Huber(Loss):
    """r²/2 for |r| ≤ threshold and linear beyond, with r = s - y.

    Parameters
    ----------
    threshold : float, optional
        By default, `robust_path` takes 1.345 robust standard deviations of the residuals. Where
        there are no residuals to measure, it is 1.345.
    """

    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None:
            object.__setattr__(self, "threshold", as_scalar("threshold", self.threshold))
            self.core()

    def core(self) -> _core.Loss:
        return _core.Loss.huber(_core.HUBER_THRESHOLD if self.threshold is None else self.threshold)


@dataclass(frozen=True)
class Poisson(Loss):
    """2(y·ln(y/μ) - y + μ), the deviance of a count or rate y ≥ 0 from its mean μ = exp(s).

    z is then the `alpha` of scikit-learn's `PoissonRegressor`, and of glum.
    """

    def core(self) -> _core.Loss:
        return _core.Loss.poisson()

    def prediction(self, score: ArrayLike) -> Floats:
        return np.exp(as_floats("score", score))


@dataclass(frozen=True)
class Custom(Loss):
    """Your own convex loss, from three vectorised functions of (y, score).

    A fit, a theory or a simulation first compares them by finite differences, and raises
    ValueError if they disagree.

    Parameters
    ----------
    function, first, second : callable
        The loss and its two derivatives in the score. Each gets two vectors, and runs with the
        GIL held. Results pickle if these do.
    margin : bool
        True for a function of y·s with y = ±1, False for a regression loss.
    breakpoints : sequence of float
        The margins y·s, or residuals s - y, at which a derivative jumps.
    smooth : bool
        False if the first derivative jumps.
    label : str
        The name in summaries and messages.
    """

    function: Callable[[Floats, Floats], ArrayLike]
    first: Callable[[Floats, Floats], ArrayLike]
    second: Callable[[Floats, Floats], ArrayLike]
    _: KW_ONLY
    margin: bool = False
    breakpoints: Sequence[float] = ()
    smooth: bool = True
    label: str = "custom"

    def __post_init__(self) -> None:
        for name in ("function", "first", "second"):
            if not callable(getattr(self, name)):
                raise ValueError(f"{name} must be callable, but is {getattr(self, name)!r}")
        points = tuple(as_floats("breakpoints", self.breakpoints, 1).tolist())
        if not all(map(math.isfinite, points)):
            raise ValueError(f"breakpoints must be finite, but are {points}")
        object.__setattr__(self, "breakpoints", points)

    def core(self) -> _core.Loss:
        return _core.Loss.custom(self.label, self.margin, self.smooth, self.breakpoints, self._call)

    def _require_consistent(self) -> None:
        """At y = 1, which nearly every loss admits. A fit checks again at its own targets."""
        y = np.resize([1.0, -1.0] if self.margin else [1.0], _PROBES)
        try:
            with np.errstate(all="ignore"):
                mismatch = self.core().derivative_mismatch(y, 0.0, _PROBE_REACH)
        except Exception:  # The functions may take only the targets that they were written for.
            return
        if mismatch:
            raise ValueError(mismatch)

    def _call(self, order: int, y: Floats, score: Floats) -> Floats:
        name = ("function", "first", "second")[order]
        # Solvers try scores far from the answer, and cope with an overflow there.
        with np.errstate(over="ignore", under="ignore"):
            values = as_floats(f"the result of {name}", getattr(self, name)(y, score))
        if values.shape not in ((), score.shape):
            raise ValueError(
                f"{name} must return one value for each of {len(score)} scores, "
                f"but returned shape {values.shape}"
            )
        if order == 2 and (values < 0).any():
            raise ValueError(
                f"the {self.label} loss must be convex, but its second derivative "
                f"reaches {np.nanmin(values):g}"
            )
        return np.broadcast_to(values, score.shape)


_BY_NAME: dict[str, Loss] = {
    "logistic": Logistic(),
    "exponential": Exponential(),
    "squared": Squared(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
    "huber": Huber(),
    "absolute": Absolute(),
    "poisson": Poisson(),
}
NAMES = tuple(_BY_NAME)


def resolve(loss: str | Loss) -> Loss:
    """The loss of that name, or the loss itself. A `Custom` one must agree with its derivatives."""
    if isinstance(loss, Custom):
        loss._require_consistent()
    return _named(loss)


def _named(loss: str | Loss) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and (key := loss.lower().replace("-", "_")) in _BY_NAME:
        return _BY_NAME[key]
    raise ValueError(
        f"loss must be one of {', '.join(NAMES)}, or an object such as losses.Huber(1.0) "
        f"or losses.Custom(...), but is {loss!r}"
    )


def xi(
    u: ArrayLike,
    kappa: ArrayLike,
    loss: str | Loss = "logistic",
    y: ArrayLike = 1.0,
    *,
    derivative: bool = False,
) -> Floats | float | tuple[Floats | float, Floats | float]:
    """The root of ξ = u - κ·loss'(y, ξ): the training score of a sample whose held-out score is u.

    Parameters
    ----------
    u, kappa : float or array
        These and `y` broadcast as in a ufunc, and NaN in gives NaN out.
    loss : str or Loss
    y : float or array
        The target: ±1 for a margin loss.
    derivative : bool
        Whether to return the pair (ξ, ∂ξ/∂u).
    """
    arrays = as_floats("u", u), as_floats("kappa", kappa), as_floats("y", y)
    try:
        shape = np.broadcast(*arrays).shape
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ValueError(f"u, kappa and y must broadcast, but have shapes {shapes}") from None
    u, kappa, y = (a.ravel() if a.size == 1 else np.broadcast_to(a, shape).ravel() for a in arrays)
    roots, slopes = _named(loss).core().xi(u, kappa, y, bool(derivative))
    if derivative:
        return roots.reshape(shape)[()], slopes.reshape(shape)[()]
    return roots.reshape(shape)[()]
