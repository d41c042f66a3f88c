"""Continuous targets for the theory and for simulation: a linear model, and its noise."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._result import Result
from .._storage.pickles import VersionedPickle
from .._validation import Floats, as_floats, as_scalar


@dataclass(frozen=True)
class Noise(VersionedPickle):
    """Base of the noises."""

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, as_scalar(field.name, getattr(self, field.name)))
        self.core().validate()

    def core(self) -> _core.Noise:
        """The noise as the compiled core takes it."""
        raise NotImplementedError

    def sample(self, size: int, seed: Any = 0) -> Floats:
        """Draws of the noise. `seed` is anything that `numpy.random.default_rng` takes."""
        return self._draw(np.random.default_rng(seed), size)

    def _draw(self, rng: np.random.Generator, size: int) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True)
class GaussianNoise(Noise):
    """N(0, scale²)"""

    scale: float = 1.0

    def core(self) -> _core.Noise:
        return _core.Noise(self.scale)

    def _draw(self, rng: np.random.Generator, size: int) -> Floats:
        return self.scale * rng.standard_normal(size)


@dataclass(frozen=True)
class StudentNoise(Noise):
    """`scale` times Student's t with `df` ≥ 0.5 degrees of freedom. `df=1` is Cauchy's law."""

    df: float
    scale: float = 1.0

    def core(self) -> _core.Noise:
        return _core.Noise(self.scale, df=self.df)

    def _draw(self, rng: np.random.Generator, size: int) -> Floats:
        if np.isinf(self.df):
            return self.scale * rng.standard_normal(size)
        return self.scale * rng.standard_t(self.df, size)


@dataclass(frozen=True)
class ContaminatedNoise(Noise):
    """N(0, scale²), but N(outlier_mean, outlier_scale²) for a `fraction` of the samples."""

    fraction: float
    outlier_scale: float
    _: KW_ONLY
    scale: float = 1.0
    outlier_mean: float = 0.0

    def core(self) -> _core.Noise:
        return _core.Noise(
            self.scale,
            outlier_fraction=self.fraction,
            outlier_scale=self.outlier_scale,
            outlier_mean=self.outlier_mean,
        )

    def _draw(self, rng: np.random.Generator, size: int) -> Floats:
        normal, outlier = rng.standard_normal(size), rng.random(size) < self.fraction
        return np.where(
            outlier, self.outlier_mean + self.outlier_scale * normal, self.scale * normal
        )


@dataclass(frozen=True, eq=False, repr=False, init=False)
class LinearTargets(Result):
    """y = x @ coef + intercept + ε, with ε independent of x.

    Parameters
    ----------
    coef : array-like of shape (p,)
        The true coefficients.
    noise : GaussianNoise, StudentNoise, ContaminatedNoise or float
        The law of ε. A number is the scale of a Gaussian one.
    intercept : float
        The true intercept.
    """

    coef: Floats
    noise: Noise
    intercept: float

    def __init__(self, coef: ArrayLike, noise: Noise | float, intercept: float = 0.0) -> None:
        vars(self).update(
            coef=as_floats("coef", coef, 1).copy(),
            noise=noise if isinstance(noise, Noise) else GaussianNoise(as_scalar("noise", noise)),
            intercept=as_scalar("intercept", intercept),
        )
        self._lock_arrays()
        self.core().validate(len(self.coef))

    def core(self) -> _core.LinearTargets:
        """The targets as the compiled core takes them."""
        return _core.LinearTargets(self.coef, self.noise.core(), self.intercept)

    def __repr__(self) -> str:
        return (
            f"LinearTargets({len(self.coef)} coefficients of norm {np.linalg.norm(self.coef):.4g}, "
            f"{self.noise}, intercept={self.intercept:g})"
        )


def core_targets(targets: Floats | LinearTargets) -> Floats | _core.LinearTargets:
    return targets.core() if isinstance(targets, LinearTargets) else targets
