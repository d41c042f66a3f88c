"""How well a linear head will do, and with which regulariser, without cross-validation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _runtime, concentration, losses  # noqa: F401  (_runtime connects the core to BLAS)
from ._analysis import (
    Analysis,
    ClassReport,
    Comparison,
    Head,
    Performance,
    Suspect,
    analyze,
    compare,
)
from ._core import __version__
from ._datasets import Dataset, load_dataset
from ._errors import AccuracyWarning, ConvergenceError
from ._result import Report
from ._sample.forecast import Forecast, ForecastErrors, SizeNeeded, forecast
from ._sample.moments import Moments
from ._sample.resolvent import Resolvent
from ._sample.ridge_path import RidgeCurve, RidgePath, ridge_path
from ._sample.robust_path import RobustPath, robust_path
from ._sample.width import WidthErrors, WidthForecast, forecast_width
from ._simulate import Simulation, simulate
from ._storage.pickles import publish, serve_moved_modules
from ._theory.equivalent import DeterministicEquivalent, deterministic_equivalent
from ._theory.mixture import Mixture
from ._theory.ridge import RidgeTheory, ridge_theory
from ._theory.robust import RobustTheory, robust_theory
from ._theory.spectrum import Spectrum, Spike, spectrum
from ._theory.targets import ContaminatedNoise, GaussianNoise, LinearTargets, StudentNoise
from .losses import xi

if TYPE_CHECKING:
    from . import dask, estimators, plot  # noqa: F401
    from ._features import RandomFeatures

__all__ = [
    "AccuracyWarning",
    "Analysis",
    "ClassReport",
    "Comparison",
    "ContaminatedNoise",
    "ConvergenceError",
    "Dataset",
    "DeterministicEquivalent",
    "Forecast",
    "ForecastErrors",
    "GaussianNoise",
    "Head",
    "LinearTargets",
    "Mixture",
    "Moments",
    "Performance",
    "RandomFeatures",
    "Report",
    "Resolvent",
    "RidgeCurve",
    "RidgePath",
    "RidgeTheory",
    "RobustPath",
    "RobustTheory",
    "Simulation",
    "SizeNeeded",
    "Spectrum",
    "Spike",
    "StudentNoise",
    "Suspect",
    "WidthErrors",
    "WidthForecast",
    "__version__",
    "analyze",
    "compare",
    "concentration",
    "deterministic_equivalent",
    "forecast",
    "forecast_width",
    "load_dataset",
    "losses",
    "ridge_path",
    "ridge_theory",
    "robust_path",
    "robust_theory",
    "simulate",
    "spectrum",
    "xi",
]
publish(__name__)
serve_moved_modules()

# These need scikit-learn or an extra, so they are imported on first use.
_LAZY_SUBMODULES = ("dask", "estimators", "plot")


def __getattr__(name: str) -> Any:
    if name in _LAZY_SUBMODULES:
        return import_module(f".{name}", __name__)
    if name == "RandomFeatures":
        return import_module("._features", __name__).RandomFeatures
    raise AttributeError(f"module 'rmtfast' has no attribute {name!r}")
