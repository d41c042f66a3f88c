"""A ridge problem with so many outputs that they pass one reduction in blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import as_samples
from .._fingerprint import Fingerprint
from .._result import checked_report
from .._validation import Floats, as_real
from .ridge_model import RidgeModel, query_grid

_MOST_COPIED_OUTPUTS, _GUIDING_OUTPUTS = 256, 32
_NUMBERS_PER_BLOCK = 2**22


def has_many_outputs(X_shape: tuple[int, int], Y: NDArray[Any]) -> bool:
    """Whether copies of Y would outweigh the rotated rows, which streaming holds."""
    return Y.ndim == 2 and Y.shape[1] > max(_MOST_COPIED_OUTPUTS, min(X_shape) // 2)


def model_for(X: Any, Y: ArrayLike, **options: Any) -> RidgeModel:
    """The model that suits the number of outputs. The options are `RidgeModel`'s."""
    samples, targets = as_samples(X), as_real("Y", Y)
    may_stream = not options.get("classify") and options.get("method") != "iterative"
    streams = may_stream and has_many_outputs(samples.shape, targets)
    kind = StreamedModel if streams else RidgeModel
    return kind(samples, targets, **options)


class StreamedModel(RidgeModel):
    """Refers to Y if that is mapped from a file or is not float64. `core` holds a few outputs."""

    Y_fingerprint: Fingerprint | None = None

    def __init__(self, X: Any, Y: ArrayLike, *, method: str = "auto", **options: Any) -> None:
        """The outputs share a reduction, so the solver is the direct one."""
        super().__init__(X, Y, method="direct" if method == "auto" else method, **options)

    def _own_targets(self, Y: Any) -> NDArray[Any]:
        _core.require_finite_data(as_samples(Y, "Y").core(), "Y")
        owner = Y
        while isinstance(owner, np.ndarray) and not isinstance(owner, np.memmap):
            owner = owner.base
        if Y.dtype == np.float64 and not isinstance(owner, np.memmap):
            return Y.copy()
        self.Y_fingerprint = Fingerprint(Y)
        return Y

    def _core_targets(self) -> NDArray[Any]:
        return self.Y[:, :: self.Y.shape[1] // _GUIDING_OUTPUTS]

    def require_unchanged(self) -> None:
        super().require_unchanged()
        if self.Y_fingerprint is not None:
            self.Y_fingerprint.require_unchanged(self.Y, "Y")

    def curve(self, z: Floats) -> _core.RidgeCurve:
        return self.core.streamed_path(self._streamed(), z)

    def errors_by_output(self, z: Floats) -> Floats:
        errors = self.core.held_out_errors(self._streamed(), z)
        checked_report(errors.report)
        return errors.mse

    def test_errors(self, rows: NDArray[np.intp], weights: Floats, z: Floats) -> Floats:
        """The weighted MSE, (z, d), at rows that the fit is without."""
        errors = self.core.test_errors(self._streamed(), rows, weights, z)
        checked_report(errors.report)
        return errors.mse

    def minima(self) -> _core.OutputMinima:
        """Each output's least leave-one-out error."""
        minima = self.core.output_minima(self._streamed())
        checked_report(minima.report)
        return minima

    def fit(self, z: ArrayLike) -> tuple[Floats, Floats]:
        grid, scalar = query_grid(z)
        fits = [self.fit_each(np.full(self.Y.shape[1], value)) for value in grid]
        coef, intercept = zip(*fits, strict=True)
        return fits[0] if scalar else (np.stack(coef), np.stack(intercept))

    def fit_each(self, z: ArrayLike) -> tuple[Floats, Floats]:
        each, d = self.z_by_output(z, self.Y.shape[1]), self.Y.shape[1]
        coef, intercept = np.empty((self.X.shape[1], d), order="F"), np.empty(d)
        for outputs, part in self._blocks():
            coef[:, outputs], intercept[outputs] = part.fit_each(each[outputs])
        return coef, intercept

    def leave_one_out(self, z: ArrayLike) -> tuple[Floats, Any]:
        grid, scalar = query_grid(z)
        scores = np.empty(self.Y.shape if scalar else (len(grid), *self.Y.shape))
        for outputs, part in self._blocks():
            scores[..., outputs], leverages = part.leave_one_out(z)
        return scores, leverages

    def _streamed(self) -> _core.Data:
        return as_samples(self.Y, "Y").core()

    def _blocks(self) -> Iterator[tuple[slice, RidgeModel]]:
        self.require_unchanged()
        width = min(1024, max(64, _NUMBERS_PER_BLOCK // max(self.X.shape)))
        part: RidgeModel = self  # Each block passes on any better reduction that it needed.
        for first in range(0, self.Y.shape[1], width):
            outputs = slice(first, first + width)
            part = part.with_targets(self.Y[:, outputs])
            yield outputs, part
