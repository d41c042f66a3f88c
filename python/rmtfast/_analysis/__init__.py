"""The main job: how well a linear head does on a data set."""

from .job import analyze
from .result import Analysis, ClassReport

__all__ = ["Analysis", "ClassReport", "analyze"]
