"""Tail bounds of the form P(|Z − centre| > Σ_k a_k u^(k/2)) ≤ C exp(−u), for all u ≥ 0.

Sums, products and maxima of such variables obey a bound of the same form, by a union bound and
the arithmetic of polynomials in √u, so the constants stay explicit however rules are chained.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.polynomial.polynomial import polyadd, polyder, polymul, polyval
from numpy.typing import ArrayLike

from .._result import Result
from .._validation import Floats, as_count, as_floats, as_scalar

Scope = Literal["lipschitz", "convex", "scalar"]

_SUBJECTS = {
    "lipschitz": "Z any 1-Lipschitz function of the vector",
    "convex": "Z any convex 1-Lipschitz function of the vector",
    "scalar": "Z one random variable",
}
# The largest slope of s ↦ 1/(s² + 1), reached at s² = 1/3.
_RESOLVENT_SLOPE = 3 * math.sqrt(3) / 8


@dataclass(frozen=True, repr=False)
class TailBound(Result):
    """P(|Z − centre| > Σ_k scales[k]·u^(k/2)) ≤ constant·exp(−u), for every u ≥ 0.

    Start from `gaussian` or `talagrand`. Each rule returns a new bound, and `a + b` bounds a sum.

    Attributes
    ----------
    constant : float
        At least 1.
    scales : tuple of float
        `scales[0]` is an offset, `scales[1]` the σ of a Gaussian tail exp(−(t/σ)²), `scales[2]`
        the σ of an exponential tail exp(−t/σ), and so on.
    scope : {"lipschitz", "convex", "scalar"}
        What Z is: any 1-Lipschitz function of a random vector, any convex one, or one scalar.
    """

    constant: float
    scales: tuple[float, ...]
    scope: Scope = "scalar"

    def __post_init__(self) -> None:
        scales = as_floats("scales", self.scales, 1)
        if not (scales.size and np.isfinite(scales).all() and (scales >= 0).all()):
            raise ValueError(f"scales must be finite and at least 0, but are {scales.tolist()}")
        if self.scope not in _SUBJECTS:
            raise ValueError(f"scope must be one of {list(_SUBJECTS)}, but is {self.scope!r}")
        degree = np.flatnonzero(scales).max(initial=0)
        vars(self)["constant"] = _at_least("constant", self.constant, 1)
        vars(self)["scales"] = tuple(scales[: degree + 1].tolist())

    def probability(self, t: ArrayLike) -> Floats | float:
        """A bound on P(|Z − centre| ≥ t), of t's shape."""
        excess = as_floats("t", t) - self.scales[0]
        if np.isnan(excess).any():
            raise ValueError("t must not be NaN")
        bound = np.where(excess > 0, 0.0, 1.0)
        if len(self.scales) > 1:
            bound[excess > 0] = self.constant * np.exp(-self._exponent(excess[excess > 0]))
        return np.minimum(bound, 1.0)[()]

    def radius(self, confidence: ArrayLike = 0.95) -> Floats | float:
        """A distance from the centre within which Z lies with at least this probability."""
        level = as_floats("confidence", confidence)
        if not ((level > 0) & (level < 1)).all():
            raise ValueError(f"confidence must lie strictly between 0 and 1, but is {level}")
        exponent = math.log(self.constant) - np.log1p(-level)
        return np.asarray(polyval(np.sqrt(exponent), self.scales), np.float64)[()]

    def moment(self, order: float) -> float:
        """A bound on E|Z − centre|^order: the moment of a variable whose tail is the bound."""
        from scipy.integrate import quad

        order = _positive("order", order)
        if len(self.scales) == 1:
            return self.scales[0] ** order

        # That variable is the radius at u = log C + v, with v standard exponential.
        def log_integrand(v: Any) -> Any:
            return order * np.log(polyval(np.sqrt(math.log(self.constant) + v), self.scales)) - v

        grid = np.linspace(0, order * len(self.scales) / 2, 65)[1:]
        peak = grid[log_integrand(grid).argmax()]
        height = log_integrand(peak)
        area = sum(
            quad(lambda v: math.exp(log_integrand(v) - height), *ends)[0]
            for ends in [(0, peak), (peak, np.inf)]
        )
        with np.errstate(over="ignore"):
            return float(area * np.exp(height))

    def lipschitz(self, constant: float) -> "TailBound":
        """The image under a map with this Lipschitz constant.

        Of a vector with convex scope, the map must be affine, or convex with scalar values.
        """
        factor = _at_least("constant", constant, 0)
        return replace(self, scales=tuple(factor * scale for scale in self.scales))

    def layers(self, weights: Iterable[ArrayLike], slope: float = 1.0) -> "TailBound":
        """The output of a network that applies x ↦ σ(Wx + b) for each W in `weights`.

        Parameters
        ----------
        weights : iterable of array-like
            For each layer, its matrix or that matrix's spectral norm.
        slope : float
            σ's Lipschitz constant: 1 for ReLU, tanh, abs and cos, 2/√π for erf, 1/4 for the
            sigmoid.

        Returns
        -------
        TailBound
            For any 1-Lipschitz function of the output.
        """
        self._require_every_observation("layers")
        slope = _at_least("slope", slope, 0)
        if getattr(weights, "ndim", None) == 2:
            raise ValueError("weights must be a list of layers, but is one matrix: pass [W]")
        bound = self
        for index, layer in enumerate(weights):
            name = f"weights[{index}]"
            W = as_floats(name, layer, 0, 2)
            if not np.isfinite(W).all():
                raise ValueError(f"{name} must be finite, but holds NaN or infinity")
            norm = np.linalg.norm(W, 2) if W.ndim else _at_least(name, W, 0)
            bound = bound.lipschitz(slope * float(norm))
        return bound

    def __add__(self, other: "TailBound") -> "TailBound":
        """Z₁ + Z₂, or Z₁ − Z₂, about that of the centres, however the two depend on each other."""
        if not isinstance(other, TailBound):
            return NotImplemented
        return TailBound(self.constant + other.constant, tuple(polyadd(self.scales, other.scales)))

    def product(self, other: "TailBound", centres: ArrayLike) -> "TailBound":
        """Z₁Z₂ about the product of their two `centres`, however the two depend on each other."""
        pair = as_floats("centres", centres, 1)
        if pair.shape != (2,) or not np.isfinite(pair).all():
            raise ValueError(f"centres must be two finite numbers, but is {centres!r}")
        # Z₁Z₂ − m₁m₂ = m₂D₁ + m₁D₂ + D₁D₂, with D = Z − m.
        linear = self.lipschitz(abs(pair[1])) + other.lipschitz(abs(pair[0]))
        scales = polyadd(linear.scales, polymul(self.scales, other.scales))
        return TailBound(linear.constant, tuple(scales))

    def square(self, centre: float) -> "TailBound":
        """Z² about centre², where `centre` is that of Z."""
        size = _at_least("|centre|", abs(as_scalar("centre", centre)), 0)
        # Both factors stray on the same event, which is counted once.
        return replace(self.product(self, (size, size)), constant=self.constant)

    def maximum(self, count: int) -> "TailBound":
        """The largest deviation among `count` such variables, as in ‖x − E x‖∞."""
        return TailBound(self.constant * as_count("count", count), self.scales)

    def about_mean(self) -> "TailBound":
        """The same variable about its mean, which is within E|Z − centre| of the centre."""
        return replace(self, scales=tuple(polyadd(self.scales, [self.moment(1)])))

    def resolvent_trace(self, n: int, p: int, z: float) -> "TailBound":
        """tr Q/p, for Q = (XᵀX/n + zI)⁻¹, when this bound is that of the whole n×p matrix X.

        Parameters
        ----------
        n, p : int
            The shape of X.
        z : float
            The regulariser.
        """
        n, p = as_count("n", n), as_count("p", p)
        # tr Q is a sum of 1/(s² + z) over the min(n, p) singular values s of X/√n.
        return self.resolvent_form(n, z).lipschitz(math.sqrt(min(n, p)) / p)

    def resolvent_form(self, n: int, z: float) -> "TailBound":
        """uᵀQu for a fixed unit vector u, when this bound is that of the whole matrix X."""
        self._require_every_observation("the resolvent's rules")
        n, z = as_count("n", n), _positive("z", z)
        # The gradient in X has norm 2‖XQu‖‖Qu‖/n, largest when u has eigenvalue z/3.
        return replace(self.lipschitz(_RESOLVENT_SLOPE / z / math.sqrt(n * z)), scope="scalar")

    def __repr__(self) -> str:
        powers = ["", "·√u", "·u", *(f"·u^{k / 2:g}" for k in range(3, len(self.scales)))]
        terms = [f"{a:.4g}{power}" for a, power in zip(self.scales, powers, strict=False) if a]
        return (
            f"TailBound: P(|Z − centre| > {' + '.join(terms) or 0}) ≤ {self.constant:.4g}·exp(−u)"
            f" for {_SUBJECTS[self.scope]}; 95% radius {self.radius():.4g}"
        )

    def _exponent(self, excess: Floats) -> Floats:
        """The u at which the radius exceeds the offset by `excess`."""
        growth = np.array([0.0, *self.scales[1:]])
        # Beyond √u = 40 the probability underflows, whatever the constant.
        excess = np.minimum(excess, polyval(40.0, growth))
        # Each term alone gives a root from above, and Newton descends a convex curve from there.
        with np.errstate(over="ignore"):
            root = np.min([(excess / a) ** (1 / k) for k, a in enumerate(growth) if a], axis=0)
        root = np.maximum(root, 1e-9)
        for _ in range(8 + len(growth)):
            step = (polyval(root, growth) - excess) / polyval(root, polyder(growth))
            root = np.maximum(root - step, 1e-9)
        return root**2

    def _require_every_observation(self, rule: str) -> None:
        if self.scope != "lipschitz":
            raise ValueError(
                f"{rule} need a bound on every Lipschitz function of a vector, such as "
                f"gaussian(), but this one is for {_SUBJECTS[self.scope]}"
            )


def gaussian(std: float = 1.0) -> TailBound:
    """The bound P(|f − E f| ≥ t) ≤ 2 exp(−t²/(2 std²)) for a Gaussian vector of any dimension.

    Parameters
    ----------
    std : float
        The vector's covariance has no eigenvalue above std².

    Returns
    -------
    TailBound
        For any 1-Lipschitz function f of the vector.
    """
    return TailBound(2, (0, math.sqrt(2) * _at_least("std", std, 0)), "lipschitz")


def talagrand(width: float = 1.0) -> TailBound:
    """The bound P(|f − median f| ≥ t) ≤ 4 exp(−t²/(4 width²)) for independent, bounded entries.

    Parameters
    ----------
    width : float
        Each entry of the vector lies within an interval of this width.

    Returns
    -------
    TailBound
        For any convex 1-Lipschitz function f of the vector. The centre is the median;
        `about_mean` moves it.
    """
    return TailBound(4, (0, 2 * _at_least("width", width, 0)), "convex")


def _at_least(name: str, value: Any, least: float) -> float:
    number = as_scalar(name, value)
    if not least <= number < math.inf:
        raise ValueError(f"{name} must be finite and at least {least}, but is {number}")
    return number


def _positive(name: str, value: Any) -> float:
    number = as_scalar(name, value)
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be finite and positive, but is {number}")
    return number
