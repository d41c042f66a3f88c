"""95% intervals for held-out errors, and for their paired differences."""

import math

Interval = tuple[float, float]


def reach(units: float) -> float:
    """How many standard errors an interval spans on each side, with so many independent units.

    It is Student's t, widened because folds share their training rows: by 1.4 for a handful of
    units, where that matters most, and by 1.1 for a hundred.
    """
    from scipy.special import stdtrit

    return float(stdtrit(max(units - 1, 1), 0.975)) * (1 + min(0.4, units**-0.5))


def around(value: float, se: float, units: float) -> Interval:
    return value - reach(units) * se, value + reach(units) * se


def rate_variance(rate: float, units: float) -> float:
    """One row's, after Agresti and Coull. Two more errors and two more hits keep it from zero."""
    adjusted = (rate * units + 2) / (units + 4)
    return adjusted * (1 - adjusted)


def of_rate(
    rate: float, se: float, units: float, rows: int, variance: float | None = None
) -> Interval:
    """Wilson's, for as many independent rows of this `variance` as give this standard error."""
    rate = min(max(rate, 0), 1)
    variance = rate * (1 - rate) if variance is None else variance
    n = min(rows, variance / se**2) if se > 0 and variance > 0 else units
    prior = reach(units) ** 2 / n
    half = math.sqrt(prior * rate * (1 - rate) + prior**2 / 4)
    low, high = ((rate + prior / 2 + side * half) / (1 + prior) for side in (-1, 1))
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def of_loss(loss: float, se: float, units: float) -> Interval:
    """On the log scale, as a few large losses skew their mean. One unit more could differ."""
    if loss <= 0:
        return 0.0, math.ulp(0)
    factor = math.exp(reach(units) * max(se / loss, 0.5 / units))
    return loss / factor, loss * factor
