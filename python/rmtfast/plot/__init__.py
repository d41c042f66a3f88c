"""Pictures of results. Each function draws on `ax`, or on a new pyplot figure, and returns it.

They need matplotlib, the `plot` extra. Lines are theory or estimates; markers are measurements.
"""

from ._comparison import comparison
from ._curves import errors, learning_curve, path, scores
from ._laws import histogram, spectrum, tails
from ._report import report
from ._width import width_curve

__all__ = [
    "comparison",
    "errors",
    "histogram",
    "learning_curve",
    "path",
    "report",
    "scores",
    "spectrum",
    "tails",
    "width_curve",
]
