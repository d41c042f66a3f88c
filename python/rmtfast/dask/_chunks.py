"""Dask arrays as batches of whole rows, and the core's work on one batch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import dask.array as da
import distributed
import numpy as np

from .. import _core
from .._data import as_samples
from .._errors import AccuracyWarning
from .._sample.moments import Moments
from .._sample.ridge_model import unstack
from .._validation import Floats, as_floats, as_weights, require_unmasked
from ._cluster import one_blas_thread


@dataclass(frozen=True)
class Batch:
    """The delayed chunks that hold `count` rows from `first` on. Those not given are None."""

    first: int
    count: int
    X: Any
    Y: Any
    sample_weight: Any
    labels: Any


def batches_of(
    X: Any,
    Y: Any,
    sample_weight: Any,
    labels: Any,
    client: distributed.Client | None,
    targets: str = "Y",
) -> list[Batch]:
    """Cut the other arrays at the rows where X is cut. Empty chunks are left out."""
    X, Y, sample_weight, labels = (
        _with_known_chunks(array, client) for array in (X, Y, sample_weight, labels)
    )
    if not isinstance(X, da.Array):
        raise ValueError(f"X must be a Dask array, but is a {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, a row for each sample, but has {X.ndim}")
    X = X.rechunk({1: -1})
    if X.size == 0:
        raise ValueError(f"X must have at least one row and one column, but has shape {X.shape}")
    counts = X.chunks[0]
    if sample_weight is not None and np.ndim(sample_weight) == 0:
        sample_weight = da.full(len(X), sample_weight, chunks=(counts,))
    columns = [
        X.to_delayed().ravel(),
        _cut_like(targets, Y, counts, (1, 2)),
        _cut_like("sample_weight", sample_weight, counts, (1,)),
        _cut_like("labels", labels, counts, (1,)),
    ]
    firsts = np.cumsum([0, *counts[:-1]]).tolist()
    return [Batch(*row) for row in zip(firsts, counts, *columns, strict=True) if row[1]]


def _with_known_chunks(array: Any, client: distributed.Client | None) -> Any:
    if not isinstance(array, da.Array) or not np.isnan(array.size):
        return array
    with client.as_current() if client else nullcontext():
        return array.copy().compute_chunk_sizes()


def _cut_like(name: str, values: Any, counts: tuple[int, ...], ranks: tuple[int, ...]) -> Any:
    if values is None:
        return [None] * len(counts)
    require_unmasked(name, values)
    array = values if isinstance(values, da.Array) else np.asarray(values)
    if array.ndim not in ranks or len(array) != sum(counts):
        raise ValueError(
            f"{name} must have one entry for each of the {sum(counts)} rows of X, "
            f"but has shape {array.shape}"
        )
    chunks = (counts, *((size,) for size in array.shape[1:]))
    cut = array.rechunk(chunks) if isinstance(array, da.Array) else da.from_array(array, chunks)
    return cut.to_delayed().ravel()


@contextmanager
def on_chunk(first: int) -> Iterator[None]:
    """Use one thread, and give positions in a refusal as they are in the whole array."""
    try:
        with one_blas_thread():
            yield
    except ValueError as error:
        shifted = re.sub(r"(?<=\w\[)\d+", lambda row: str(first + int(row[0])), str(error))
        raise ValueError(shifted) from None


def moments_of(first: int, X: Any, Y: Any, sample_weight: Any, labels: Any) -> Moments:
    with on_chunk(first):
        return Moments().add(X, Y, labels=labels, sample_weight=sample_weight)


def merged(*parts: Moments) -> Moments:
    total = Moments()
    for part in parts:
        total.merge(part)
    return total


def _as_arguments(X: Any, Y: Any, sample_weight: Any) -> tuple[_core.Data, Floats, Floats]:
    data = as_samples(X).core()
    return data, as_floats("Y", Y, 1, 2), as_weights(sample_weight, data.rows)


def sums_of(packed: Any, z: Floats, first: int, X: Any, Y: Any, sample_weight: Any) -> Floats:
    with on_chunk(first):
        ridge = _core.MomentRidge.unpack(packed)
        return ridge.batch_sums(*_as_arguments(X, Y, sample_weight), z)


def scores_of(
    packed: Any, z: Floats, first: int, X: Any, Y: Any, sample_weight: Any
) -> tuple[Floats, Floats]:
    """The scores (m, rows, d) and the leverages (m, rows)."""
    with on_chunk(first):
        ridge = _core.MomentRidge.unpack(packed)
        held = ridge.leave_one_out(*_as_arguments(X, Y, sample_weight), z)
    for found in held.report.warnings:
        distributed.warn(
            AccuracyWarning(found.text, found.code, found.z)
        )  # Reaches the client too.
    return unstack(held.scores, len(z), False, False), held.leverages.T.copy()
