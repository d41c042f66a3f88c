"""Tail bounds that compose, and a check of whether data behave as the theory assumes."""

from .._storage.pickles import publish
from ._bounds import TailBound, gaussian, talagrand
from ._diagnose import diagnose
from ._diagnosis import ClassDiagnosis, Diagnosis, Observation

__all__ = [
    "ClassDiagnosis",
    "Diagnosis",
    "Observation",
    "TailBound",
    "diagnose",
    "gaussian",
    "talagrand",
]
publish(__name__)
