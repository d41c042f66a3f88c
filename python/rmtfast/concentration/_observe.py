"""Observations of centred rows, and the statistics that describe their spread and tails."""

import math
from functools import cache

import numpy as np

from .._sample.resolvent import Resolvent
from .._validation import Floats

_RANDOM_DIRECTIONS = 4
_PAIRS = 4096


def linear_observations(rows: Floats, mean: Floats, rng: np.random.Generator) -> Floats:
    """Projections on the principal direction, on the mean and on random unit vectors, as columns.

    Each half of the rows is projected on directions learned from the other: on its own principal
    direction, even white noise looks wide.
    """
    directions = rng.standard_normal((rows.shape[1], 2 + _RANDOM_DIRECTIONS))
    directions[:, 0] = _principal_direction(rows, directions[:, 0])
    start = directions[:, 0].copy()
    observed = np.empty((len(rows), directions.shape[1]))
    for half in (0, 1):
        other = rows[1 - half :: 2]
        directions[:, 0] = _principal_direction(other, start)
        directions[:, 1] = mean + other.mean(axis=0)
        observed[half::2] = rows[half::2] @ _unit(directions)
    return observed


def leave_one_out_forms(rows: Floats, groups: list[slice], z: float) -> tuple[Floats, list[float]]:
    """x_iᵀQ_{-i}x_i/n for each row, and for each group the forms' degrees of freedom.

    In a Gaussian class of covariance Σ a form is nearly a χ² of d = (tr ΣQ)²/tr(ΣQΣQ) degrees.
    1/d is the mean squared cosine of two rows in the metric Q, which their lengths do not affect.
    """
    resolvent = Resolvent(rows, z)
    forms, vectors = np.maximum(resolvent.loo_forms(), 1e-150), resolvent.loo_vectors()
    dimensions = []
    for group in groups:
        x, v, form = rows[group], vectors[group], forms[group]
        squared_cosines = []
        for shift in range(1, min(len(x) // 2, 1 + math.ceil(_PAIRS / len(rows))) + 1):
            other = np.roll(form, shift)
            # x_jᵀQ_{-ij}x_i ≈ (1 + form_j)·x_jᵀQ_{-i}x_i.
            product = (1 + other) * np.einsum("ij,ij->i", v, np.roll(x, shift, axis=0)) / len(rows)
            squared_cosines.append(np.minimum(product**2 / (form * other), 1))
        dimensions.append(1 / max(float(np.mean(squared_cosines)), 1 / rows.shape[1]))
    return forms, dimensions


def radial_spread(forms: Floats, dimension: float) -> float:
    """The standard deviation of log r, were each row a Gaussian vector times a random r > 0.

    It is 0 for Gaussian rows, and 0.48, 0.35 and 0.24 for Student rows of 3, 5 and 10 degrees.
    """
    from scipy.special import polygamma

    # The floor keeps rows that lie near the centre, which harm nothing, from deciding it.
    logarithms = np.log(np.maximum(forms, np.quantile(forms, 0.75) / 20))
    return math.sqrt(max(logarithms.var() - polygamma(1, dimension / 2), 0)) / 2


def diameter(values: Floats) -> Floats:
    """The width of the central 90% of each column: 3.29 standard deviations for a Gaussian."""
    return np.diff(np.quantile(values, [0.05, 0.95], axis=0), axis=0)[0]


def tail_exponent(values: Floats) -> float:
    """The q in [0.25, 4] for which the density exp(−|t|^q) has the values' ratio E|t|/√E t²."""
    deviations = np.abs(values - np.median(values))
    if deviations.max() <= 1e-12 * np.abs(values).max():
        return math.nan
    deviations /= deviations.max()
    return float(np.interp(deviations.mean() / math.sqrt(np.mean(deviations**2)), *_ratio_table()))


def gaussian_gap(values: Floats) -> float:
    """The Kolmogorov distance to the Gaussian law of the same mean and variance."""
    from scipy.special import ndtr

    if values.std() <= 1e-9 * np.abs(values).max():
        return math.nan
    law = ndtr(np.sort(values - values.mean()) / values.std())
    midpoints = (np.arange(len(values)) + 0.5) / len(values)
    return float(np.abs(law - midpoints).max() + 0.5 / len(values))


@cache
def _ratio_table() -> tuple[list[float], Floats]:
    exponents = np.geomspace(0.25, 4, 65)
    gamma = math.gamma
    return [gamma(2 / q) / math.sqrt(gamma(1 / q) * gamma(3 / q)) for q in exponents], exponents


def _unit(vectors: Floats) -> Floats:
    scaled = vectors / np.maximum(np.abs(vectors).max(axis=0), 1e-300)
    return scaled / np.maximum(np.linalg.norm(scaled, axis=0), 1)


def _principal_direction(rows: Floats, direction: Floats) -> Floats:
    """A few power steps: a direction that they miss is not much wider than the one they find."""
    for _ in range(6):
        direction = _unit((rows @ direction) @ rows)
    return direction
