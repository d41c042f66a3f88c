"""What a pickle of a ridge path holds in place of its rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._data import Columns, rows_not_kept
from .._validation import Floats
from .ridge_model import HeldOutFits


class StoredFits(HeldOutFits):
    """A model's answers at the best z, and its fit at each output's own.

    Scores at many z, with their coefficients, would give the rows away.
    """

    def __init__(self, model: HeldOutFits, z: float, z_each: Floats, classifies: bool) -> None:
        self._columns = model.columns
        self._answers: dict[str, tuple[Any, Any]] = {"fit": (z, model.fit(z))}
        one_z = (z_each == z).all()
        self._answers["fit_each"] = z_each, self.fit(z) if one_z else model.fit_each(z_each)
        if model.has_few_scores:
            self._answers["leave_one_out"] = z, model.leave_one_out(z)
        if classifies:
            self._answers["decisions"] = z, model.decisions(z)
            self._labels_and_weights = model.labels_and_weights()

    @property
    def columns(self) -> Columns:
        return self._columns

    def _answer(self, query: str, z: ArrayLike) -> Any:
        known, answer = self._answers.get(query, (np.nan, None))
        if not np.array_equal(z, known):
            raise rows_not_kept()
        return tuple(map(_copied, answer)) if isinstance(answer, tuple) else _copied(answer)

    def fit(self, z: ArrayLike) -> tuple[Floats, Any]:
        return self._answer("fit", z)

    def fit_each(self, z: ArrayLike) -> tuple[Floats, Any]:
        return self._answer("fit_each", z)

    def leave_one_out(self, z: ArrayLike) -> tuple[Any, Any]:
        return self._answer("leave_one_out", z)

    def leave_each_out(self, z: ArrayLike) -> Floats:
        raise rows_not_kept()

    def decisions(self, z: float) -> Floats:
        return self._answer("decisions", z)

    def labels_and_weights(self) -> tuple[NDArray[np.intp], Floats]:
        return self._labels_and_weights


def _copied(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value
