"""The core's iterative solver drives, and each of its passes is a map over chunks and a sum."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import dask
import distributed
import numpy as np
from numpy.typing import NDArray

from .. import _core, losses
from .._runtime import ProgressCallback
from .._sample.robust_problem import MAX_ITERATIONS, core_loss
from .._targets import require_labels, require_shared_labels
from .._validation import Floats, encode_labels
from . import _rows
from ._chunks import Batch, merged
from ._rows import Census, Chunk, Columns, Deal, Rows
from ._tasks import ClusterTasks, LocalTasks

# So many rows stand for all in the constant fit, in Huber's threshold and in a calibration.
_SAMPLED_ROWS = 2**14
_MOST_COPIED_BYTES = 2**20


@dataclass(frozen=True)
class Job:
    """The graph of the rows, and what to fit to them."""

    batches: list[Batch]
    loss: losses.Loss
    classify: bool
    fit_intercept: bool

    def rows(self) -> list[Any]:
        task = dask.delayed(Rows)
        return [task(b.first, b.X, b.Y, b.sample_weight, self.classify) for b in self.batches]

    @contextmanager
    def placed(
        self, client: distributed.Client | None, listener: ProgressCallback | None = None
    ) -> Iterator["PlacedRows"]:
        with closing(ClusterTasks(client) if client else LocalTasks()) as tasks:
            yield PlacedRows(self, tasks, listener or (lambda stage, done, total: None))


class PlacedRows:
    """The rows on their workers, and what the client knows of them."""

    def __init__(self, job: Job, tasks: LocalTasks, tell: ProgressCallback) -> None:
        self.job, self.tasks = job, tasks
        tell("Summarising the data", 0, 2)
        rows = tasks.start(job.rows())
        counts: list[Census] = tasks.gather([tasks.submit(Rows.census, part) for part in rows])
        tasks.locate(rows)
        tell("Summarising the data", 1, 2)
        self._deal(counts)
        weighed = [k for k, census in enumerate(counts) if len(census.labels)]
        self.parts = [(rows[k], self.deals[k]) for k in weighed]
        self.single_precision = all(census.single_precision for census in counts)
        self.entries = sum(census.entries for census in counts)
        self._find_moments()
        self._weigh_folds()
        tell("Summarising the data", 2, 2)

    def _deal(self, counts: list[Census]) -> None:
        named = np.concatenate([census.labels for census in counts])
        if not len(named):
            raise ValueError("sample_weight must hold a positive value, but all are 0")
        labels, places = encode_labels("y", named, len(named))
        by_chunk = np.split(places, np.cumsum([len(census.labels) for census in counts])[:-1])
        sizes = np.zeros(len(labels), np.intp)
        np.add.at(sizes, places, np.concatenate([census.sizes for census in counts]))
        self.count = int(sizes.sum())
        self.classes: NDArray[Any] | None = labels if self.job.classify else None
        if self.job.classify:
            require_labels(labels)
            require_shared_labels(labels, self.count)
        starts, earlier = np.cumsum(sizes) - sizes, np.zeros_like(sizes)
        self.deals = []
        for census, own in zip(counts, by_chunk, strict=True):
            self.deals.append(Deal(own, starts[own], earlier[own], -(-self.count // _SAMPLED_ROWS)))
            earlier[own] += census.sizes

    def _weigh_folds(self) -> None:
        self.fold_shares = np.empty((_core.CHUNK_FOLDS, 0))
        if self.classes is not None:
            k = len(self.classes)
            parts = [self.tasks.submit(Rows.fold_weights, *part, k) for part in self.parts]
            self.fold_shares = self.tasks.reduce(_rows.added, parts) / self.weight

    def _find_moments(self) -> None:
        columns = self.tasks.reduce(Columns.merged, self.map(Rows.columns))
        self.weight, p = columns.weight, len(columns.mean)
        self.mean = columns.mean * self.job.fit_intercept
        offset = columns.mean - self.mean
        self.variances, self.covariance = columns.variances + offset**2, np.empty((0, 0))
        if _core.covariance_pays(self.count, p, self.entries):
            moments = self.tasks.reduce(merged, self.map(Rows.moments))
            self.covariance = moments.covariance + np.outer(offset, offset)

    def map(self, function: Any) -> list[Any]:
        return [self.tasks.submit(function, rows) for rows, _ in self.parts]

    def sample(self, fits: Floats | None = None) -> Floats:
        """See `Rows.sample`."""
        shared = self.tasks.share(fits)
        tasks = [self.tasks.submit(Rows.sample, rows, deal, shared) for rows, deal in self.parts]
        return np.vstack(self.tasks.gather(tasks))

    def _solver(self, passes: "Passes") -> _core.ChunkedRobust:
        targets = np.empty((0, 2)) if self.job.classify else self.sample()
        summary = _core.RowSummary(
            core_loss(passes.loss),
            self.job.fit_intercept,
            self.count,
            self.entries,
            len(self.parts),
            self.single_precision,
            self.mean,
            self.variances,
            self.covariance,
            self.fold_shares.sum(axis=0),
            self.fold_shares,
            *targets.T,
        )
        return _core.ChunkedRobust(summary, passes, MAX_ITERATIONS)

    def last_solver(self, loss: losses.Loss) -> tuple[_core.ChunkedRobust, "Passes"]:
        """Lets go of the rows, which its chunks hold: a worker would count them twice."""
        passes = Passes(self, loss)
        solver, self.parts = self._solver(passes), []
        return solver, passes

    def huber_threshold(self) -> float:
        """As on one machine, from the held-out residuals of the sampled rows."""
        y, weights = self.sample().T
        passes = Passes(self, losses.Huber(_core.HUBER_THRESHOLD * _core.robust_scale(y, weights)))
        solver = self._solver(passes)

        def held_out(z: float, threshold: float) -> tuple[Floats, Floats] | None:
            passes.set_loss(losses.Huber(threshold))
            if not solver.hold_out_roughly(z).converged:
                return None
            return self.sample(passes.fold_fits)[:, 2] - y, weights

        return _core.HUBER_THRESHOLD * _core.least_huber_scale(y, weights, solver.grid(), held_out)


class Passes:
    """The core's `RowPasses`. Each chunk's curvature stays with its worker."""

    def __init__(self, placed: PlacedRows, loss: losses.Loss) -> None:
        self._placed, self._tasks = placed, placed.tasks
        self._slopes: list[Any] = []
        self._in_float = False
        self.set_loss(loss)
        # B above b without each fold, at the last z at which they were refitted.
        self.fold_fits: Floats = np.empty(0)

    def set_loss(self, loss: losses.Loss) -> None:
        placed, self.loss = self._placed, loss
        self._tasks.locate([rows for rows, _ in placed.parts])
        of_all_rows = loss, placed.weight, placed.mean, placed.fold_shares, placed.job.fit_intercept
        common = [self._tasks.share(value) for value in of_all_rows]
        self._chunks = [self._tasks.submit(Chunk, *part, *common) for part in placed.parts]
        self._tasks.gather([self._tasks.submit(id, chunk) for chunk in self._chunks])
        self._tasks.locate(self._chunks)

    def slopes(self, request: tuple[Any, Any, int, bool], fits: Floats) -> Floats:
        tasks, self._in_float = self._tasks, request[-1]
        self._slopes = []  # Freed before the next are made.
        shared = self._sent(fits)
        self._slopes = [
            tasks.submit(Chunk.slopes, chunk, request, shared) for chunk in self._chunks
        ]
        return tasks.reduce(_rows.added, [tasks.submit(_rows.sums_of, s) for s in self._slopes])

    def hessian_times(self, directions: Floats) -> Floats:
        return self._sum_at_slopes(Chunk.hessian_times, self._sent(directions))

    def sampled_grams(self, thresholds: Floats) -> Floats:
        return self._sum_at_slopes(Chunk.sampled_grams, thresholds)

    def _sum_at_slopes(self, method: Any, argument: Any) -> Floats:
        tasks, pairs = self._tasks, zip(self._chunks, self._slopes, strict=True)
        return tasks.reduce(_rows.added, [tasks.submit(method, *p, argument) for p in pairs])

    def _sent(self, fits: Floats) -> Any:
        """A copy in each task saves a hop between workers, but all pass through the scheduler."""
        packed = _rows.packed(fits, self._in_float)
        small = packed[0].nbytes * len(self._chunks) <= _MOST_COPIED_BYTES
        return packed if small else self._tasks.share(packed)

    def hold_out(self, z: float, fold: int, coefficients: Floats) -> None:
        if fold == 0:
            dtype = np.float32 if self._placed.single_precision else np.float64
            self.fold_fits = np.zeros((_core.CHUNK_FOLDS + 1, *coefficients.shape), dtype)
        self.fold_fits[fold] = coefficients

    def all_fits(self, whole: _core.RobustFit) -> Floats:
        """`fold_fits`, and last the fit to all rows."""
        self.fold_fits[-1] = np.vstack([whole.coef, whole.intercept])
        return self.fold_fits
