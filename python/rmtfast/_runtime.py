"""Connects the core to SciPy's BLAS, to its thread count and to progress displays."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from . import _blas, _core

ProgressCallback = Callable[[str, int, int], object]
Progress = bool | ProgressCallback | None

_listener: ContextVar[ProgressCallback | None] = ContextVar("rmtfast_progress", default=None)


@cache
def blas_pools() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _settings() -> tuple[int, ProgressCallback | None]:
    threads = min((pool.num_threads or 1 for pool in blas_pools()), default=os.cpu_count() or 1)
    return threads, _listener.get()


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
    token = _listener.set(bars if progress is True else progress)
    try:
        yield _listener.get()
    finally:
        _listener.reset(token)
        bars.close()


_core.connect(_blas.routines, _settings)
