"""The heads that a forecast refits on subsamples, without leave-one-out."""

import numpy as np
from numpy.typing import NDArray

from .. import losses
from .._data import multiply
from .._targets import signs
from .._validation import Floats
from .forecast_pilot import Pilot
from .ridge_model import RidgeModel
from .ridge_path import RidgePath
from .robust_fits import fit_without_leave_one_out
from .robust_path import RobustPath
from .robust_problem import MAX_ITERATIONS, Problem, Softmax

Rows = NDArray[np.intp]


class Head:
    """Ridge, and the base of the others. Scores are (n, d), for all the pilot's rows."""

    name = "squared"

    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.Y = pilot, pilot.Y.reshape(len(pilot.Y), -1)

    def scores(self, rows: Rows, z: Floats) -> list[Floats]:
        """Those of the fit to `rows`, at each z."""
        coef, intercept = self._fit(rows, z)
        scores = multiply(self.pilot.X, np.moveaxis(coef, 0, 1)) + intercept
        return list(np.moveaxis(scores, 1, 0))

    def row_losses(self, scores: Floats) -> Floats:
        """Each row's loss, by which z is chosen."""
        return np.square(scores - self.Y).sum(axis=1)

    def predictions(self, scores: Floats) -> Floats:
        """The scores on the scale of the pilot's Y."""
        return scores

    def errors(self, scores: Floats) -> Floats:
        """Each row's squared error and, for classification, whether it is misclassified."""
        columns = [np.square(self.predictions(scores) - self.Y).sum(axis=1)]
        if self.pilot.classification:
            chosen = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
            columns.append(chosen != self.Y.argmax(axis=1))
        return np.column_stack(columns)

    def _fit(self, rows: Rows, z: Floats) -> tuple[Floats, Floats]:
        """Coefficients (len(z), p, d) and intercepts (len(z), d)."""
        pilot = self.pilot
        return RidgeModel(
            pilot.X.select_rows(rows),
            self.Y[rows],
            fit_intercept=pilot.fit_intercept,
            sample_weight=pilot.weights[rows],
        ).fit(z)


class _ConvexHead(Head):
    """A loss of one score: for regression, for two classes, or for each class against the rest."""

    def __init__(self, pilot: Pilot, loss: losses.Loss) -> None:
        super().__init__(pilot)
        if pilot.classification:  # A path has scores only for the classes that have weight.
            self.Y = self.Y[:, self.Y[pilot.weights > 0].any(axis=0)]
        self.loss, self.name = loss, loss.name
        self.targets = signs(self.Y) if pilot.classification else self.Y

    def row_losses(self, scores: Floats) -> Floats:
        return np.sum(self.loss.value(self.targets, scores), axis=1)

    def predictions(self, scores: Floats) -> Floats:
        if not self.pilot.classification:
            return scores
        if scores.shape[1] == 1:
            scores = np.hstack([-scores, scores])
        if isinstance(self.loss, losses.Logistic):
            return np.exp(_log_softmax(-np.logaddexp(0, -scores)))
        return (1 + np.clip(scores, -1, 1)) / 2

    def _fit(self, rows: Rows, z: Floats) -> tuple[Floats, Floats]:
        problem = Problem(
            X=self.pilot.X.select_rows(rows),
            targets=self.targets[rows],
            classes=None,
            loss=self.loss,
            fit_intercept=self.pilot.fit_intercept,
            weights=self.pilot.weights[rows],
            max_iterations=MAX_ITERATIONS,
            mixed_precision=True,
        )
        return fit_without_leave_one_out(problem, z)[:2]


class _SoftmaxHead(_ConvexHead):
    def __init__(self, pilot: Pilot) -> None:
        super().__init__(pilot, Softmax())
        self.targets = self.Y

    def row_losses(self, scores: Floats) -> Floats:
        return -(self.Y * _log_softmax(scores)).sum(axis=1)

    def predictions(self, scores: Floats) -> Floats:
        return np.exp(_log_softmax(scores))


def _log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def head_of(path: RidgePath | RobustPath, pilot: Pilot) -> Head:
    if isinstance(path, RidgePath):
        return Head(pilot)
    return _SoftmaxHead(pilot) if isinstance(path.loss, Softmax) else _ConvexHead(pilot, path.loss)
