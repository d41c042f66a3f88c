"""The two passes: moments by a tree reduction, then leave-one-out against their factorisation."""

from functools import cached_property
from typing import Any

import dask
import dask.array as da
import distributed
from numpy.typing import ArrayLike

from .._result import checked_report, per_z
from .._runtime import Progress, ProgressCallback, reporting
from .._sample.moments import MomentModel, Moments
from .._sample.ridge_model import HeldOutFits, query_grid
from .._sample.ridge_path import RidgePath, curve_fields
from .._validation import Floats, as_grid
from . import _chunks
from ._chunks import Batch, batches_of
from ._cluster import compute, current_client

_FAN_IN = 4


def moments(
    X: da.Array,
    Y: Any = None,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    client: distributed.Client | None = None,
    progress: Progress = None,
) -> Moments:
    """The `rmtfast.Moments` of a Dask array, per class if `labels` are given.

    Parameters
    ----------
    X : dask.array.Array of shape (n, p)
    Y, labels, sample_weight : Dask or NumPy arrays of n rows, optional
        As in `Moments.add`. They may be chunked in any way.
    client : distributed.Client, optional
        By default the current one; without any, Dask's local scheduler does the work.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    Moments
    """
    client = current_client(client)
    batches = batches_of(X, Y, sample_weight, labels, client)
    with reporting(progress) as listener:
        return _reduce(batches, client, listener)


def ridge_path(
    X: da.Array,
    Y: Any,
    z: ArrayLike | None = None,
    *,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    keep_data: bool = False,
    client: distributed.Client | None = None,
    progress: Progress = None,
) -> RidgePath:
    """`rmtfast.ridge_path` over a Dask array, whose rows stay on the workers.

    Parameters
    ----------
    X : dask.array.Array of shape (n, p)
        It is read twice, so persist it if it is costly to make.
    Y, z, fit_intercept, sample_weight, progress
        As in `rmtfast.ridge_path`. Y and the weights may be Dask arrays, chunked in any way.
    keep_data : bool
        Let a pickle of the path hold X's graph, so that it answers at any z, and for each row.
    client : distributed.Client, optional
        By default the current one; without any, Dask's local scheduler does the work.

    Returns
    -------
    RidgePath
        Its `loo_scores` and `leverages` are lazy Dask arrays.
    """
    if Y is None:
        raise ValueError("Y must be an array of targets, but is None")
    (grid, scalar), client = as_grid(z), current_client(client)
    if not (valid := (grid > 0) & (grid < float("inf"))).all():
        raise ValueError(f"z must be finite and positive, but holds {grid[~valid][0]}")
    batches = batches_of(X, Y, sample_weight, None, client)
    with reporting(progress) as listener:
        model = _ClusterModel(_reduce(batches, client, listener), fit_intercept, batches)
        model.keep_data = bool(keep_data)
        curve = model.core.path_by_batches(
            grid,
            lambda z: compute(
                model.tasks(_chunks.sums_of, z.copy()), client, "Holding out each row", listener
            ),
        )
        return RidgePath(**curve_fields(curve, scalar), _model=model)


def _reduce(
    batches: list[Batch], client: distributed.Client | None, listener: ProgressCallback | None
) -> Moments:
    task = dask.delayed(_chunks.moments_of)
    level = leaves = [task(b.first, b.X, b.Y, b.sample_weight, b.labels) for b in batches]
    while len(level) > 1:
        starts = range(0, len(level), _FAN_IN)
        level = [dask.delayed(_chunks.merged)(*level[i : i + _FAN_IN]) for i in starts]
    return compute(level, client, "Summarising the data", listener, watched=leaves)[0]


class _ClusterModel(MomentModel, HeldOutFits):
    """The factorisation, and the graph of the rows.

    The factorisation is a node of the graph, not scattered data, which die with their holders.
    So the scheduler can send it again, and a lazy result runs on any cluster or on none.
    """

    _transient = ("core", "_shared")

    def __init__(self, moments: Moments, fit_intercept: bool, batches: list[Batch]) -> None:
        super().__init__(moments, fit_intercept)
        self.batches = batches

    @cached_property
    def _shared(self) -> Any:
        # Older versions of Dask would take a tuple for a task.
        return dask.delayed(list(self.core.pack()), traverse=False)

    def tasks(self, function: Any, z: Floats) -> list[Any]:
        task = dask.delayed(function)
        return [task(self._shared, z, b.first, b.X, b.Y, b.sample_weight) for b in self.batches]

    def leave_one_out(self, z: ArrayLike) -> tuple[da.Array, da.Array]:
        grid, scalar = query_grid(z)
        fit = self.core.fit(grid)  # Refuses a bad z now, not when the scores are computed.
        checked_report(fit.report)
        m, d = len(grid), len(fit.intercept) // len(grid)
        parts = list(zip(self.tasks(_chunks.scores_of, grid), self.batches, strict=True))
        scores = da.concatenate(
            [da.from_delayed(t[0], (m, b.count, d), float) for t, b in parts], 1
        )
        leverages = da.concatenate(
            [da.from_delayed(t[1], (m, b.count), float) for t, b in parts], 1
        )
        return per_z(scores[..., 0] if self.one_output else scores, scalar), per_z(
            leverages, scalar
        )
