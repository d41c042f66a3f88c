"""What the benchmarks share. `SideBySide.__call__` documents how to write one."""

from .baseline import Baseline, agree, fastest, optional_peer
from .peers import at_its_best, on_threads
from .side_by_side import SideBySide

__all__ = [
    "Baseline",
    "SideBySide",
    "agree",
    "at_its_best",
    "fastest",
    "on_threads",
    "optional_peer",
]
