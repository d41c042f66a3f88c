"""What the benchmarks share. `SideBySide.__call__` documents how to write one."""

from .baseline import Baseline, agree, fastest, optional_peer
from .side_by_side import SideBySide

__all__ = ["Baseline", "SideBySide", "agree", "fastest", "optional_peer"]
