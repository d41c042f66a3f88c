"""The learning curve a + b·n⁻ᶜ through the pilot's own error, fitted to its subsamples' errors.

For each c the fit is linear. One pilot barely tells c, so the fits are averaged, each by its
likelihood, and their spread enters the intervals.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from .. import _core
from .._errors import warn_accuracy
from .._result import Report, Result
from .._validation import Floats
from .forecast_result import NO_ESTIMATE, Estimate, Point, SizeNeeded, as_estimate
from .subsamples import PARTS, Measured

_EXPONENTS = np.linspace(0.3, 1.0, 15)
# The law's own error: at each level as a share of the excess there, and as a share of a gain.
_MISFIT, _DOUBT = 0.1, 0.25
_LEAST_FACTOR, _MOST_FACTOR = 1 / PARTS[-1], 16
_LEAST_LEVELS = 2
_SIZES_SEARCHED = 113  # 16 for each doubling.
_MSE, _ERROR_RATE = 0, 1


class _Law:
    """One metric."""

    def __init__(self, shares: Floats, own: float, excess: Floats, covariance: Floats) -> None:
        self.own, self.excess = own, excess
        misfit = np.square(_MISFIT * np.r_[0, excess])
        self.covariance = covariance + np.diag(misfit)
        noise = self.covariance[1:, 1:]
        precision = np.linalg.inv(noise + (1e-9 * noise.trace() + 1e-100) * np.eye(len(excess)))
        # Generalised least squares of excess = b·(share⁻ᶜ − 1), with a row for each c.
        shapes = shares ** -_EXPONENTS[:, None] - 1
        weighted = shapes @ precision
        self.solvers = weighted / (weighted * shapes).sum(axis=1, keepdims=True)
        self.b = self.solvers @ excess
        residuals = excess - self.b[:, None] * shapes
        misses = (residuals @ precision * residuals).sum(axis=1)
        likelihoods = np.exp((misses.min() - misses) / 2)
        self.weights = likelihoods / likelihoods.sum()

    def at(self, factor: float, tuned: bool) -> tuple[float, float, float]:
        """The gain at `factor` times the pilot, its variance, and that of the error there."""
        shapes = 1 - factor**-_EXPONENTS
        # Tuned, more data never hurt; and no error falls below 0.
        gains = np.clip(self.b, 0 if tuned else -np.inf, None) * shapes
        gains = np.minimum(gains, self.own)
        gain = self.weights @ gains
        doubt = self.weights @ np.square(gains - gain) + (_DOUBT * gain) ** 2
        gradient = (self.weights * shapes) @ self.solvers
        of_gain, of_error = np.r_[0, gradient], np.r_[1, -gradient]
        return (
            gain,
            of_gain @ self.covariance @ of_gain + doubt,
            of_error @ self.covariance @ of_error + doubt,
        )


@dataclass(frozen=True, eq=False, repr=False)
class SubsampleCurve(Result):
    measured: Measured
    level: float

    _transient = ("_laws",)

    def at(self, sizes: Floats) -> tuple[list[Point], Point, Report]:
        points = [self._point(size) for size in sizes]
        warnings = [
            f"no forecast at size {size:g}: {point.reason}"
            for size, point in zip(sizes, points, strict=True)
            if not point.in_reach
        ]
        warn_accuracy(warnings)
        return points, self._point(np.inf), Report(True, 0, 0.0, "", tuple(warnings))

    def size_for(self, metric: Literal["mse", "error_rate"], target: float) -> SizeNeeded:
        if metric == "error_rate" and len(self.measured.own) == 1:
            raise ValueError("error_rate is a target only for classification")
        if not 0 < target < (1 if metric == "error_rate" else np.inf):
            rule = "a fraction below 1" if metric == "error_rate" else "finite"
            raise ValueError(f"{metric} must be positive and {rule}, but is {target:g}")
        report = Report(True, 0, 0.0)
        sizes = self.measured.rows * np.geomspace(_LEAST_FACTOR, _MOST_FACTOR, _SIZES_SEARCHED)
        points = [self._point(size) for size in sizes]
        if not points[0].in_reach:
            return SizeNeeded(None, (np.nan, np.nan), None, points[0].reason, report)
        estimates = np.array([getattr(point, metric) for point in points])
        size, low, high = (_crossing(sizes, errors, target) for errors in estimates.T)
        if np.isinf(size):
            reason = (
                f"the target is not met at {_MOST_FACTOR} times the pilot, where subsamples end"
            )
            return SizeNeeded(None, (low, high), None, reason, report)
        least = estimates[0, 0] <= target
        reason = "the target is met at the least size that can be forecast" if least else ""
        return SizeNeeded(int(size), (low, high), True, reason, report)

    @cached_property
    def _laws(self) -> list[_Law]:
        m = self.measured
        return [_Law(m.shares, *parts) for parts in zip(m.own, m.excess, m.covariance, strict=True)]

    def _point(self, size: float) -> Point:
        m = self.measured
        factor = size / m.rows
        if len(m.shares) < _LEAST_LEVELS:
            reason = "the pilot has too few rows or groups to draw subsamples from"
            return Point(in_reach=False, reason=reason)
        if not _LEAST_FACTOR * (1 - 1e-9) <= factor <= _MOST_FACTOR * (1 + 1e-9):
            reason = f"subsamples tell only from 1/{PARTS[-1]} to {_MOST_FACTOR} times the pilot"
            return Point(in_reach=False, reason=reason)
        mse, mse_gain = self._estimates(_MSE, factor)
        rates = self._estimates(_ERROR_RATE, factor) if len(m.own) > 1 else (NO_ESTIMATE,) * 2
        return Point(m.z * factor ** (m.z_power or 0), mse, mse_gain, *rates)

    def _estimates(self, metric: int, factor: float) -> tuple[Estimate, Estimate]:
        """The error and the gain."""
        from scipy.special import stdtrit

        m, tuned = self.measured, self.measured.z_power is not None
        quantile = float(stdtrit(m.units - 1, (1 + self.level) / 2))
        gain, gain_variance, variance = self._laws[metric].at(factor, tuned)
        value = max(m.own[metric] - gain, 0.0)
        if metric == _MSE:
            unit, regression = m.unit, len(m.own) == 1
            allowance = _core.tail_allowance(m.rows, m.squared_variation) if regression else 0.0
            relative = variance / max(value**2, variance, 1e-300)
            error = _core.mse_interval(value, relative, allowance, quantile)
        else:
            unit, allowance = 1.0, 0.0
            gain_variance += (factor != 1) / m.rows**2  # Where no row changed sides, one might.
            value = min(value, 1.0)
            error = _core.rate_interval(value, variance, m.rows, quantile)
        gains = np.array(as_estimate(_core.gain_interval(gain, gain_variance, allowance, quantile)))
        if tuned:
            gains = np.maximum(gains, 0) if factor > 1 else np.minimum(gains, 0)
        return tuple(unit * np.array(as_estimate(error))), tuple(unit * gains)


def _crossing(sizes: Floats, errors: Floats, target: float) -> float:
    """The least size at which the errors meet the target; infinite if they never do."""
    met = np.flatnonzero(errors <= target)
    if met.size == 0:
        return np.inf
    around = [met[0], max(met[0] - 1, 0)]
    return float(np.ceil(np.interp(target, errors[around], sizes[around])))
