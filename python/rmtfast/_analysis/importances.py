"""How much the held-out loss would rise without each of a table's columns."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import _core, losses
from .._data import Samples
from .._fingerprint import Fingerprint
from .._sample.robust_problem import Softmax
from .._storage.pickles import VersionedPickle
from .._targets import signs
from .._validation import Floats
from .head import Head
from .rows import Rows
from .targets import Targets

# More columns than this are an embedding or pixels, whose importances few users want.
_MOST_COLUMNS_AT_ONCE = 100

_Rises = dict[str | int, float]


class Importances(VersionedPickle, Mapping[str | int, float]):
    """Each column's name, or index, and the rise without it, the greatest first.

    Until `is_known`, the first read computes them from X, which a pickle does not hold.
    """

    _transient = ("_compute",)
    _compute: Callable[[], _Rises] | None = None

    def __init__(self, compute: Callable[[], _Rises] | None = None) -> None:
        self._compute = compute
        self._known: _Rises = {}

    @property
    def is_known(self) -> bool:
        return bool(self._known)

    def __getitem__(self, column: str | int) -> float:
        return self._rises()[column]

    def __iter__(self) -> Iterator[str | int]:
        return iter(self._rises())

    def __len__(self) -> int:
        return len(self._rises())

    def __repr__(self) -> str:
        if not self.is_known:
            return "Importances(not computed yet: dict() of this computes them)"
        return "{" + ", ".join(f"{name!r}: {rise:.4g}" for name, rise in self.items()) + "}"

    def _rises(self) -> _Rises:
        if not self.is_known:
            if (compute := self._compute) is None:
                raise ValueError(
                    "importances were not computed before this analysis was pickled, and need its "
                    "rows: analyze again, and read them first"
                )
            self._known, self._compute = compute(), None
        return self._known


def importances(
    path: Any, head: Head, samples: Samples, scores: Floats, targets: Targets, rows: Rows, seed: int
) -> Importances:
    """`samples` is X after its encoding, and `scores` are `path`'s held-out ones at its best z."""
    steps = head._preparation
    blocks = () if steps.encoding is None else steps.encoding.blocks
    names: Any = range(steps.n_inputs) if steps.encoding is None else steps.encoding.feature_names
    bounds = np.arange(steps.n_inputs + 1)
    if blocks:
        names = [block.name for block in blocks]
        bounds = np.array([0, *(block.features.stop for block in blocks)])
    loss, refitted = getattr(path, "loss", None), getattr(path, "refitted", False)

    def compute() -> _Rises:
        if fingerprint is not None:
            fingerprint.require_unchanged(samples)
        rises = _core.importances(
            steps.stored_features(samples).core(),
            _coded(targets, loss),
            None if loss is None else _core.Loss.softmax() if loss == Softmax() else loss.core(),
            head.z,
            head.coef,
            head.intercept.ravel(),
            scores,
            refitted,
            np.empty(0) if rows.weights is None else rows.weights,
            np.empty(0, np.intp) if rows.groups is None else rows.groups,
            rows.gap,
            bounds,
            seed,
            None if steps.layer is None else (steps.layer.handle, steps.scaled(samples).core()),
        )
        return {names[g]: float(rises[g]) for g in np.argsort(-rises, kind="stable")}

    at_once = 1 < len(names) <= _MOST_COLUMNS_AT_ONCE
    fingerprint = None if at_once else Fingerprint(samples)
    found = Importances(compute)
    if at_once:
        found._rises()
    return found


def _coded(targets: Targets, loss: losses.Loss | None) -> Floats:
    """As the path took them. Ridge has no loss."""
    one_against_the_rest = targets.classes is not None and loss not in (None, Softmax())
    return signs(targets.matrix()) if one_against_the_rest else targets.matrix()
