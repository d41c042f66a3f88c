"""Running tasks: on the client's cluster, or on Dask's local scheduler without one."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dask
import distributed

from .._runtime import ProgressCallback, blas_pools

_limit_lock = threading.Lock()
_running_tasks = 0
_former_threads: list[int] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Dask runs a task on each core, so a task keeps to one thread.

    The setting belongs to the process: the first task in makes it, and the last one out undoes it.
    """
    global _running_tasks, _former_threads
    with _limit_lock:
        if _running_tasks == 0:
            _former_threads = [pool.num_threads for pool in blas_pools()]
            for pool in blas_pools():
                pool.set_num_threads(1)
        _running_tasks += 1
    try:
        yield
    finally:
        with _limit_lock:
            _running_tasks -= 1
            if _running_tasks == 0:
                for pool, threads in zip(blas_pools(), _former_threads, strict=True):
                    pool.set_num_threads(threads)


def current_client(client: distributed.Client | None) -> distributed.Client | None:
    try:
        return client or distributed.get_client()
    except ValueError:
        return None


def compute(
    tasks: Sequence[Any],
    client: distributed.Client | None,
    stage: str,
    listener: ProgressCallback | None,
    watched: Sequence[Any] = (),
) -> list[Any]:
    """The results of `tasks`. Progress counts them and the `watched` tasks that they depend on."""
    steps = [*tasks, *(dask.delayed(id)(task) for task in watched)] if listener else list(tasks)
    tell = listener or (lambda stage, done, total: None)
    tell(stage, 0, len(steps))
    if client is None:
        results = list(dask.compute(*tasks))
        tell(stage, len(steps), len(steps))
        return results
    futures = client.compute(steps)
    for done, future in enumerate(distributed.as_completed(futures), 1):
        if future.status != "finished":
            future.result()  # Raises, unless a lost result is being computed again.
        tell(stage, done, len(steps))
    return list(client.gather(futures[: len(tasks)]))
