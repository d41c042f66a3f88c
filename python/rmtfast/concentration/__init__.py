"""Tail bounds that compose, and a check of whether data behave as the theory assumes."""

from ._bounds import TailBound, gaussian, talagrand

__all__ = ["TailBound", "gaussian", "talagrand"]
