"""Running tasks: on the client's cluster, or on Dask's local scheduler without one."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import dask
import distributed

from .._runtime import ProgressCallback, blas_pools

_limit_lock = threading.Lock()
_running_tasks = 0
_shared_limits: list[tuple[Any, int]] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Dask runs a task on each core, so a task keeps to one thread.

    A limit that belongs to a thread is undone by its task. One that belongs to the process is
    made by the first task in, and undone by the last one out.
    """
    global _running_tasks
    own_limits: list[tuple[Any, int]] = []
    with _limit_lock:
        for pool in blas_pools():
            if (threads := pool.num_threads or 1) > 1 and _set_threads(pool, 1):
                shared = _threads_seen_elsewhere(pool) == 1
                (_shared_limits if shared else own_limits).append((pool, threads))
        _running_tasks += 1
    try:
        yield
    finally:
        with _limit_lock:
            _running_tasks -= 1
            while _running_tasks == 0 and _shared_limits:
                _set_threads(*_shared_limits.pop())
            for pool, threads in own_limits:
                _set_threads(pool, threads)


def _set_threads(pool: Any, threads: int) -> bool:
    """Set a limit, and tell whether it took effect."""
    pool.set_num_threads(threads)
    # In threadpoolctl 3.8, no other thread can change OpenBLAS's limit until this one lets go.
    if hasattr(pool, "clear_controlling_thread"):
        pool.clear_controlling_thread()
    return bool(pool.num_threads == threads)


def _threads_seen_elsewhere(pool: Any) -> int:
    with ThreadPoolExecutor(1) as other:
        return other.submit(lambda: pool.num_threads).result()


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
    # The graph holds the factorisation on purpose: see `_ClusterModel`.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        futures = client.compute(steps)
    for done, future in enumerate(distributed.as_completed(futures, loop=client.loop), 1):
        if future.status != "finished":
            future.result()  # Raises, unless a lost result is being computed again.
        tell(stage, done, len(steps))
    return list(client.gather(futures[: len(tasks)]))
