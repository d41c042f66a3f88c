"""Connects the core to SciPy's BLAS, its thread count, progress displays and Python's exit."""

import atexit
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from . import _core

try:
    from . import _blas
except TypeError as mismatch:  # Cython has compared the routines' signatures.
    raise ImportError(
        "rmtfast needs a SciPy whose BLAS takes 32-bit integers, with the signatures that it was "
        f"built for: install SciPy from PyPI or conda-forge, or rebuild rmtfast ({mismatch})"
    ) from mismatch

ProgressCallback = Callable[[str, int, int], object]
Progress = bool | ProgressCallback | None

# These limit a BLAS that threadpoolctl cannot see, such as Accelerate. The first one set counts.
_THREAD_VARIABLES = ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")
_LONGEST_WAIT_AT_EXIT = 60  # Seconds.

_listener: ContextVar[ProgressCallback | None] = ContextVar("rmtfast_progress", default=None)


@cache
def blas_pools() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _thread_count() -> int:
    """As many as BLAS may use, and no more than the process has cores."""
    cores = _core.usable_cores()
    if pools := blas_pools():
        return min(cores, *(pool.num_threads or 1 for pool in pools))
    for name in _THREAD_VARIABLES:
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            return min(cores, int(outermost))
    return cores


def _settings() -> tuple[int, ProgressCallback | None]:
    return _thread_count(), _listener.get()


def _wait_for_daemon_threads() -> None:
    """Each leaves the core at its next checkpoint. Those from before a fork no longer exist."""
    deadline = time.monotonic() + _LONGEST_WAIT_AT_EXIT
    while _core.close_to_other_threads() & sys._current_frames().keys():
        if time.monotonic() > deadline:
            return
        time.sleep(0.01)


def _unheard(callback: ProgressCallback) -> ProgressCallback:
    """The callback, with no listener for the calls that it makes itself."""

    def listener(stage: str, done: int, total: int) -> object:
        token = _listener.set(None)
        try:
            return callback(stage, done, total)
        finally:
            _listener.reset(token)

    return listener


class _Bars:
    """A tqdm bar for each stage that lasts long enough to need one."""

    def __init__(self) -> None:
        self._bar: Any = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        from tqdm.auto import tqdm

        if done == 0 or self._bar is None:
            self.close()
            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            self._bar = tqdm(desc=stage, total=total, leave=False, delay=0.3, bar_format=layout)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def reporting(progress: Progress) -> Iterator[ProgressCallback | None]:
    """Send the progress of core calls to `progress(stage, done, total)`, or to bars if True.

    None and False leave an enclosing listener in place. Yields the listener in force.
    """
    if progress is None or progress is False:
        yield _listener.get()
        return
    if progress is not True and not callable(progress):
        raise ValueError(f"progress must be True, False or a callable, but is {progress!r}")
    bars = _Bars()
    token = _listener.set(bars if progress is True else _unheard(progress))
    try:
        yield _listener.get()
    finally:
        _listener.reset(token)
        bars.close()


_core.connect(_blas.routines, _settings)
atexit.register(_wait_for_daemon_threads)
