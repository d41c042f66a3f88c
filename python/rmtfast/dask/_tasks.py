"""Many short rounds of tasks on the same chunks, which stay where they are."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

import dask
import distributed

FAN_IN = 4


class LocalTasks:
    """On Dask's local scheduler. It keeps nothing, so each round reads its chunks again."""

    def start(self, delayed: Sequence[Any]) -> list[Any]:
        return list(delayed)

    def locate(self, chunks: Sequence[Any]) -> None:
        """Have `submit` find the workers that hold these."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A task, beside its first argument if that has been located."""
        whole = [a if dask.is_dask_collection(a) else _whole(a) for a in arguments]
        return dask.delayed(function)(*whole)

    def share(self, value: Any) -> Any:
        """A node of the graph, which unlike scattered data outlives the workers that hold it."""
        return _whole(value)

    def gather(self, tasks: Sequence[Any]) -> list[Any]:
        return list(dask.compute(*tasks))

    def reduce(self, function: Callable[..., Any], tasks: Sequence[Any]) -> Any:
        """In a tree that depends on nothing but the number of tasks, and whose root is here."""
        while len(tasks) > FAN_IN:
            starts = range(0, len(tasks), FAN_IN)
            tasks = [self.submit(function, *tasks[i : i + FAN_IN]) for i in starts]
        return function(*self.gather(tasks))

    def close(self) -> None:
        """Cancel what is running, and free what is held."""


class ClusterTasks(LocalTasks):
    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._holders: dict[Any, list[str]] = {}
        self._live: WeakSet[distributed.Future] = WeakSet()

    def start(self, delayed: Sequence[Any]) -> list[Any]:
        futures = self._client.compute(list(delayed))
        self._live.update(futures)
        return list(futures)

    def locate(self, chunks: Sequence[Any]) -> None:
        self._holders = self._client.who_has(chunks)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        holders = self._holders.get(getattr(arguments[0], "key", None))
        # If the holder dies, another worker computes the chunk again and takes the task.
        place = {"workers": holders, "allow_other_workers": True} if holders else {}
        future = self._client.submit(function, *arguments, pure=False, **place)
        self._live.add(future)
        return future

    def share(self, value: Any) -> Any:
        # The graph holds the fits on purpose.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self.submit(_same, value)

    def gather(self, tasks: Sequence[Any]) -> list[Any]:
        return list(self._client.gather(list(tasks)))

    def close(self) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._live))


def _whole(value: Any) -> Any:
    return dask.delayed(value, traverse=False)


def _same(value: Any) -> Any:
    return value
