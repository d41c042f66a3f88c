"""Connects the core to SciPy's BLAS, its thread count, progress displays and Python's exit."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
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
_BAR_DELAY = 0.3  # Seconds.

_listener: ContextVar[ProgressCallback | None] = ContextVar("rmtfast_progress", default=None)


@cache
def blas_pools() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _thread_count() -> int:
    """As many as the BLAS that we call may use, and no more than the process has cores."""
    cores = _core.usable_cores()
    if threads := _core.blas_threads():
        return min(cores, threads)
    if pools := blas_pools():  # Ours is among them, and another may be a serial one.
        return min(cores, max(pool.num_threads or 1 for pool in pools))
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


class _Bar:
    """One tqdm bar, drawn by a thread of its own, so that it shows during a long step too."""

    def __init__(self) -> None:
        self._latest = ("Starting", 0, 1)
        self._closed = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)
        self._painter.start()

    def __call__(self, stage: str, done: int, total: int) -> None:
        self._latest = stage, done, total

    def _paint(self) -> None:
        if self._closed.wait(_BAR_DELAY):
            return
        from tqdm.auto import tqdm

        with tqdm(total=1, leave=False, bar_format="{l_bar}{bar}| {elapsed}") as bar:
            while not self._closed.is_set():
                stage, done, total = self._latest
                bar.n = done / max(total, 1)
                bar.set_description(stage)
                self._closed.wait(_BAR_DELAY / 2)

    def close(self) -> None:
        self._closed.set()
        self._painter.join()


@contextmanager
def reporting(progress: Progress) -> Iterator[ProgressCallback | None]:
    """Send the progress of core calls to `progress(stage, done, total)`, or to a bar if True.

    None and False leave an enclosing listener in place. Yields the listener in force.
    """
    if progress is None or progress is False:
        yield _listener.get()
        return
    if progress is not True and not callable(progress):
        raise ValueError(f"progress must be True, False or a callable, but is {progress!r}")
    with ExitStack() as stack:
        listener = stack.enter_context(closing(_Bar())) if progress is True else _unheard(progress)
        stack.callback(_listener.reset, _listener.set(listener))
        yield listener


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Announce a step of a job at once, and put its name before those of the stages within it."""
    if (outer := _listener.get()) is None:
        yield
        return
    outer(name, 0, 1)
    token = _listener.set(lambda part, done, total: outer(f"{name}: {part}", done, total))
    try:
        yield
    finally:
        _listener.reset(token)
    outer(name, 1, 1)


_core.connect(_blas.routines, _settings)
atexit.register(_wait_for_daemon_threads)
