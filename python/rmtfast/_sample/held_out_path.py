"""What every path says of its own rows, whatever its loss."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._calibration import Calibration
from .._result import per_z
from .._targets import class_indices
from .._validation import Floats, as_grid

Method = Literal["direct", "iterative"]


class HeldOutPath:
    """Labels and probabilities, from the held-out decisions that a subclass gives."""

    best_z: float
    classes: NDArray[Any] | None

    def loo_scores(self, z: ArrayLike | None = None) -> Floats:
        raise NotImplementedError

    def loo_predictions(self, z: ArrayLike | None = None) -> NDArray[Any]:
        """Each row's label from the fit without it, as labels were given; or its number.

        These are what the error rate counts. They allow for the row's absence from its own class,
        so a few differ from the labels of the greatest `loo_scores`.
        """
        if self.classes is None:
            return self._numbers(self.loo_scores(z))
        grid, scalar = self._grid(z)
        chosen = [class_indices(self._decisions(value)) for value in grid]
        return self.classes[per_z(np.stack(chosen), scalar)]

    def loo_probabilities(self, z: ArrayLike | None = None) -> Floats:
        """Each row's held-out probability of each of `classes`, (n, k).

        The softmax and the logistic loss have their own. Other scores are calibrated.
        """
        if self.classes is None:
            raise ValueError("loo_probabilities needs classes: pass labels with classify=True")
        grid, scalar = self._grid(z)
        logs = [self._log_probabilities(self._decisions(value)) for value in grid]
        return np.exp(logs[0] if scalar else logs)

    def _grid(self, z: ArrayLike | None) -> tuple[Floats, bool]:
        return as_grid(self.best_z if z is None else z)

    def _numbers(self, scores: Floats) -> Floats:
        """What a regression predicts from its scores."""
        return scores

    def _decisions(self, z: float) -> Floats:
        """(n, d): the held-out scores as new rows would get them."""
        raise NotImplementedError

    def _labels_and_weights(self) -> tuple[NDArray[np.intp], Floats]:
        raise NotImplementedError

    def _log_probabilities(self, decisions: Floats) -> Floats:
        return Calibration.fit(decisions, *self._labels_and_weights()).log_probabilities(decisions)
