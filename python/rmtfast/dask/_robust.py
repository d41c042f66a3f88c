"""The path of a convex loss over a Dask array, and its lazy held-out scores."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, losses
from .._calibration import Calibration, linked_log_probabilities
from .._data import linear_scores, rows_not_kept
from .._result import checked_report
from .._runtime import Progress, reporting
from .._sample.robust_problem import Softmax, core_loss, resolve_loss
from .._sample.robust_result import ConvexPath, curves_of, starts_of
from .._targets import class_indices
from .._validation import Floats, as_grid
from ._chunks import batches_of
from ._cluster import current_client
from ._passes import Job, Passes
from ._rows import Deal, Rows


def robust_path(
    X: da.Array,
    y: Any,
    z: ArrayLike | None = None,
    *,
    loss: str | losses.Loss = "logistic",
    fit_intercept: bool = True,
    sample_weight: Any = None,
    keep_data: bool = False,
    client: distributed.Client | None = None,
    progress: Progress = None,
) -> "ClusterPath":
    """`rmtfast.robust_path` by its iterative method, over rows that stay on the workers.

    Parameters
    ----------
    X : dask.array.Array of shape (n, p)
        Its chunks may be dense or sparse. The workers hold them for the length of the call.
    y, z, loss, fit_intercept, sample_weight, progress
        As in `rmtfast.robust_path`. y and the weights may be Dask arrays, chunked in any way.
    keep_data : bool
        Let a pickle of the path hold X's graph, so that it answers at any z, and for each row.
    client : distributed.Client, optional
        By default the current one. Without any, Dask's local scheduler does the work, and reads X
        again for each of some hundreds of passes.

    Returns
    -------
    ClusterPath
    """
    if y is None:
        raise ValueError("y must be an array of targets, but is None")
    (grid, scalar), client, loss = as_grid(z), current_client(client), resolve_loss(loss)
    if not (valid := (grid > 0) & (grid < float("inf"))).all():
        raise ValueError(f"z must be finite and positive, but holds {grid[~valid][0]}")
    batches = batches_of(X, y, sample_weight, None, client, targets="y")
    job = Job(batches, loss, isinstance(loss, Softmax) or loss.is_margin, bool(fit_intercept))
    with reporting(progress) as listener, job.placed(client, listener) as placed:
        if loss == losses.Huber():
            job = replace(job, loss=losses.Huber(placed.huber_threshold()))
        solver, passes = placed.last_solver(job.loss)
        found = solver.path(grid)
    path = ClusterPath(
        **curves_of(found, job.classify, scalar, strict=True),
        method="iterative",
        _loss=job.loss,
        _classes=placed.classes,
        _size=(sum(batch.count for batch in batches), X.shape[1]),
        _best=np.vstack([found.best.coef, found.best.intercept]),
        _starts=starts_of(found),
        _job=job,
        _deals=placed.deals,
        _fold_shifts=_core.fold_shifts(core_loss(job.loss), placed.fold_shares) * job.fit_intercept,
        _fold_fits={found.best.z: passes.all_fits(found.best)},
        _keep_data=bool(keep_data),
    )
    vars(path)["_client"] = client
    return path


@dataclass(frozen=True, eq=False, repr=False)
class ClusterPath(ConvexPath):
    """What `rmtfast.dask.robust_path` returns: the attributes and fits of a `RobustPath`.

    At `best_z`, `coef`, `intercept` and `predict` need no cluster, and another z is fitted on
    demand. Whatever has a value for each row is a lazy Dask array.
    """

    _loss: losses.Loss
    _classes: NDArray[Any] | None
    _size: tuple[int, int]
    _best: Floats
    _starts: dict[float, Floats]
    _job: Job | None  # None without the rows.
    _deals: list[Deal]
    _fold_shifts: Floats
    # At `best_z`, and at the last other z: see `Rows.held_out_scores`.
    _fold_fits: dict[float, Floats]
    _keep_data: bool

    _transient = ("_client", "_polished")

    @property
    def loss(self) -> losses.Loss:
        """The loss, with the threshold that was used if it is Huber's."""
        return self._loss

    @property
    def classes(self) -> NDArray[Any] | None:  # type: ignore[override]
        """The sorted labels, as given; of two, the second is +1. None for a regression."""
        return self._classes

    def predict(self, X_new: Any, z: float | None = None) -> Any:
        """The scores of new rows. Those of a Dask array are lazy."""
        if not isinstance(X_new, da.Array):
            return super().predict(X_new, z)
        coef, intercept = self.coef(z), self.intercept(z)
        shared, task = dask.delayed(coef, traverse=False), dask.delayed(linear_scores)
        batches = batches_of(X_new, None, None, None, current_client(self._client))
        parts = [(task(b.X, shared, intercept), b.count) for b in batches]
        scores = [da.from_delayed(t, (n, *coef.shape[1:]), float) for t, n in parts]
        return da.concatenate(scores).map_blocks(
            _numbers, self.loss if self.classes is None else None, dtype=float
        )

    def loo_scores(self, z: ArrayLike | None = None) -> da.Array:  # type: ignore[override]
        """Each row's score from the fit without its fold."""
        scores = self._by_z(z, lambda z: self._scores(self._fits_without_folds(z)))
        return scores[..., 0] if scores.shape[-1] == 1 else scores

    def loo_predictions(self, z: ArrayLike | None = None) -> da.Array:  # type: ignore[override]
        """Each row's label from the fit without its fold; for numbers, its score."""
        if (classes := self.classes) is None:
            return self.loo_scores(z).map_blocks(_numbers, self.loss, dtype=float)
        options = {"drop_axis": 1, "meta": classes[:0]}
        return self._by_z(
            z,
            lambda z: self._scores(self._deciding_fits(z)).map_blocks(
                _labels, classes=classes, **options
            ),
        )

    def loo_probabilities(self, z: ArrayLike | None = None) -> da.Array:  # type: ignore[override]
        """Each row's held-out probability of each of `classes`, (n, k)."""
        if self.classes is None:
            raise ValueError("loo_probabilities needs classes: use the softmax or a margin loss")
        return self._by_z(z, self._probabilities)

    def _shape(self) -> tuple[int, int]:
        return self._size

    def _without_rows(self) -> dict[str, Any]:
        return {} if self._keep_data else {"_job": None, "_starts": {}, "_fold_fits": {}}

    @cached_property
    def _client(self) -> distributed.Client | None:
        return None

    @cached_property
    def _polished(self) -> dict[float, Floats]:
        return {self.best_z: self._best}

    def _rows(self) -> Job:
        if self._job is None:
            raise rows_not_kept()
        return self._job

    def _running_client(self) -> distributed.Client | None:
        own = self._client
        return current_client(own if own and own.status == "running" else None)

    @contextmanager
    def _solver(self) -> Iterator[tuple[_core.ChunkedRobust, Passes]]:
        with self._rows().placed(self._running_client()) as placed:
            yield placed.last_solver(self.loss)

    def _coefficients(self, z: float) -> Floats:
        if z not in self._polished:
            with self._solver() as (solver, _):
                fits = solver.fit(z, self._starts.get(z, np.empty(0)))
            checked_report(fits.report)
            self._polished[z] = fits.coefficients[0]
        return self._polished[z]

    def _fits_without_folds(self, z: float) -> Floats:
        if z not in self._fold_fits:
            with self._solver() as (solver, passes):
                fit = solver.leave_one_out(z)
            checked_report(fit.report)
            for other in set(self._fold_fits) - {self.best_z}:
                del self._fold_fits[other]
            self._fold_fits[z] = passes.all_fits(fit)
        return self._fold_fits[z]

    def _deciding_fits(self, z: float) -> Floats:
        """Less what each fold's absence does to the classes' shares: equation (C1)."""
        fits = self._fits_without_folds(z).copy()
        fits[:-1, -1] -= self._fold_shifts
        return fits

    def _by_z(self, z: ArrayLike | None, read: Callable[[float], da.Array]) -> da.Array:
        grid, scalar = self._grid(z)
        return read(grid[0]) if scalar else da.stack([read(value) for value in grid])

    def _scores(self, fits: Floats) -> da.Array:
        job = self._rows()
        shared, task = dask.delayed(fits, traverse=False), dask.delayed(Rows.held_out_scores)
        return da.concatenate(
            [
                da.from_delayed(
                    task(rows, dask.delayed(deal, traverse=False), shared),
                    (batch.count, fits.shape[-1]),
                    float,
                )
                for rows, deal, batch in zip(job.rows(), self._deals, job.batches, strict=True)
            ]
        )

    def _probabilities(self, z: float) -> da.Array:
        fits = self._deciding_fits(z)
        scores, calibration, softmax = self._scores(fits), None, isinstance(self.loss, Softmax)
        if not softmax and self.loss != losses.Logistic():
            with self._rows().placed(self._running_client()) as placed:
                sample = placed.sample(fits)
            calibration = Calibration.fit(sample[:, 2:], sample[:, 0].astype(np.intp), sample[:, 1])
        chunks = scores.chunks[0], (max(2, scores.shape[1]),)
        return scores.map_blocks(
            _probabilities, calibration, softmax, chunks=chunks, meta=np.empty((0, 0))
        )


def _numbers(scores: Floats, regression: losses.Loss | None) -> Floats:
    return scores if regression is None else regression.prediction(scores)


def _labels(scores: Floats, classes: NDArray[Any]) -> NDArray[Any]:
    return classes[class_indices(scores)]


def _probabilities(scores: Floats, calibration: Calibration | None, softmax: bool) -> Floats:
    if calibration is None:
        return np.exp(linked_log_probabilities(scores, softmax))
    return np.exp(calibration.log_probabilities(scores))
