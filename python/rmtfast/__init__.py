"""How well a linear head will do, and with which regulariser, without cross-validation."""

from importlib import import_module
from typing import Any

from . import _runtime  # noqa: F401  (connects the core to BLAS)
from ._errors import AccuracyWarning, ConvergenceError

_HOMES = {
    "_result": ["Report"],
    "_files": ["load_dataset"],
    "_sample.resolvent": ["Resolvent"],
    "_sample.ridge_path": ["ridge_path", "RidgePath", "RidgeCurve"],
    "_sample.moments": ["Moments"],
    "_sample.forecast": ["forecast", "Forecast", "ForecastErrors", "SizeNeeded"],
    "_sample.robust_path": ["robust_path", "RobustPath"],
    "_features": ["RandomFeatures"],
    "losses": ["xi"],
    "_theory.mixture": ["Mixture"],
    "_theory.equivalent": ["deterministic_equivalent", "DeterministicEquivalent"],
    "_theory.ridge": ["ridge_theory", "RidgeTheory"],
    "_theory.robust": ["robust_theory", "RobustTheory"],
    "_theory.targets": ["LinearTargets", "GaussianNoise", "StudentNoise", "ContaminatedNoise"],
    "_theory.spectrum": ["spectrum", "Spectrum", "Spike"],
    "_simulate": ["simulate", "Simulation"],
    "_analysis": ["analyze", "Analysis"],
}
_SUBMODULES = ("concentration", "dask", "estimators", "losses", "plot")

__all__ = ["AccuracyWarning", "ConvergenceError"]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module 'rmtfast' has no attribute {name!r}")
