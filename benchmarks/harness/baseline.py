"""Describing what a benchmark is measured against."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pytest

Work = Callable[[], Any]
Check = Callable[[Any, Any], object]


@dataclass(frozen=True)
class Baseline:
    """Work to compare with. The ratio is `scale` × its time / ours.

    run: takes no argument and returns the answer; or several such, by name (see `fastest`).
    target: the ratio to reach. A miss is reported, and does not fail the run.
    slow: run it only once, for both the answer and the time.
    check: replaces the benchmark's check for this baseline.
    scale: for "at most twelve of these calls" (12), or our own code on a tenth of the size (10).
    """

    run: Work | Mapping[str, Work]
    target: float | None = None
    slow: bool = False
    check: Check | None = None
    scale: float = 1.0


def fastest(contenders: Mapping[str, Work], **options: Any) -> Baseline:
    """One baseline from several: each is checked and timed, and the fastest sets the ratio."""
    return Baseline(contenders, **options)


def agree(rtol: float, atol: float = 0.0) -> Check:
    """The check that two array-like answers are finite and close."""

    def check(ours: Any, theirs: Any) -> None:
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol, equal_nan=False)

    return check


def optional_peer(module: str) -> ModuleType:
    """Import a peer library, or skip the benchmark if it is absent or does not load here."""
    return pytest.importorskip(module, exc_type=ImportError)
