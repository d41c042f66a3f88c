"""The main job: the best linear head for a data set, and how well it does."""

from .comparison import Comparison, compare
from .head import Head
from .job import analyze
from .performance import Performance, Suspect
from .result import Analysis, ClassReport

__all__ = [
    "Analysis",
    "ClassReport",
    "Comparison",
    "Head",
    "Performance",
    "Suspect",
    "analyze",
    "compare",
]
