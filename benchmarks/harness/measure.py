"""Time and peak memory of one piece of work."""

import ctypes
import gc
import math
import signal
import statistics
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .baseline import Work

# OpenBLAS's idle threads spin for about 0.1 s, and NumPy and SciPy each have a pool.
_PAUSE_SECONDS = 0.3
_SECONDS_PER_SIDE = 3.0
_SHORTEST_ROUND = 0.02
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 25


@dataclass(frozen=True)
class FirstRun:
    """The call that gives the answer and the peak memory, and warms the caches."""

    answer: Any
    seconds: float
    peak_bytes: int | None

    def plan(self) -> tuple[int, int]:
        """How many timed rounds to run, and how many calls in each."""
        calls = math.ceil(_SHORTEST_ROUND / max(self.seconds, 1e-6))
        rounds = int(_SECONDS_PER_SIDE / max(self.seconds, _SHORTEST_ROUND))
        return min(max(rounds, _FEWEST_ROUNDS), _MOST_ROUNDS), calls


def pause() -> None:
    """Let the other side's threads go to sleep."""
    time.sleep(_PAUSE_SECONDS)


def first_run(work: Work) -> FirstRun:
    """Call `work` once. Its peak is the growth of the process's resident memory, so C++ counts.

    Pages of mapped files are left out. Only Linux can reset the high-water mark; elsewhere the
    peak is None.
    """
    before = reset_high_water_mark()
    start = time.perf_counter()
    answer = work()
    seconds = time.perf_counter() - start
    if before is None:
        return FirstRun(answer, seconds, None)
    after = memory_status()
    mapped = max(after["RssFile"] - before["RssFile"], 0)
    return FirstRun(answer, seconds, max(after["VmHWM"] - before["VmRSS"] - mapped, 0))


class Overdue(BaseException):
    """Not an Exception, so that a peer's own handlers let it through."""


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raise `Overdue` in the block once that time has passed, where there are timer signals."""
    if seconds is None or not hasattr(signal, "setitimer"):
        yield
        return

    def expire(*details: Any) -> None:
        raise Overdue

    former = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, former)


def median_seconds(work: Work, first: FirstRun) -> float:
    """The median time of one call."""
    rounds, calls = first.plan()
    return statistics.median(timeit.repeat(work, gc.enable, repeat=rounds, number=calls)) / calls


def reset_high_water_mark() -> dict[str, int] | None:
    gc.collect()
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)  # freed but resident pages would hide their reuse
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    status = memory_status()
    return status if {"VmHWM", "VmRSS", "RssFile"} <= status.keys() else None


def memory_status() -> dict[str, int]:
    lines = [line.split() for line in Path("/proc/self/status").read_text().splitlines()]
    return {line[0].rstrip(":"): 1024 * int(line[1]) for line in lines if line[-1:] == ["kB"]}
