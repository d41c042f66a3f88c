"""The heads that a forecast refits on subsamples, without leave-one-out."""

import numpy as np
from numpy.typing import NDArray

from .. import _core, losses
from .._data import multiply
from .._result import checked_report
from .._targets import signs
from .._validation import Floats
from .forecast_pilot import Pilot
from .ridge_model import RidgeModel
from .ridge_path import RidgePath
from .robust_path import RobustPath
from .robust_problem import make_problem

Rows = NDArray[np.intp]
# The score of a class that a subsample lacks. Its probability is then 1e-13.
_ABSENT = -30.0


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

    def losses(self, scores: Floats) -> Floats:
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


class _ScalarHead(Head):
    """A loss of one score: for regression, for two classes, or for each class against the rest."""

    def __init__(self, pilot: Pilot, loss: losses.Loss) -> None:
        super().__init__(pilot)
        self.loss, self.name = loss, loss.name
        self.targets = signs(self.Y) if pilot.classification else self.Y

    def losses(self, scores: Floats) -> Floats:
        return self.loss.value(self.targets, scores).sum(axis=1)

    def predictions(self, scores: Floats) -> Floats:
        if not self.pilot.classification:
            return scores
        logistic = isinstance(self.loss, losses.Logistic)
        shares = (1 + (np.tanh(scores / 2) if logistic else np.clip(scores, -1, 1))) / 2
        return np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares

    def _fit(self, rows: Rows, z: Floats) -> tuple[Floats, Floats]:
        pilot, d = self.pilot, self.targets.shape[1]
        X = pilot.X.select_rows(rows)
        options = make_problem(
            X,
            self.targets[rows, 0],
            "squared",
            fit_intercept=pilot.fit_intercept,
            sample_weight=pilot.weights[rows],
        ).options()
        coef, intercept = np.zeros((len(z), X.shape[1], d)), np.zeros((len(z), d))
        for j, y in enumerate(self.targets[rows].T):
            if self.loss.is_margin and y.min() == y.max():
                intercept[:, j] = -_ABSENT * y[0]
                continue
            fits = _core.robust_fits(X.core(), y, self.loss.core(), z, options)
            checked_report(fits.report)
            coef[..., j], intercept[:, j] = fits.coef.T, fits.intercept
        return coef, intercept


def head_of(path: RidgePath | RobustPath, pilot: Pilot) -> Head:
    return Head(pilot) if isinstance(path, RidgePath) else _ScalarHead(pilot, path.loss)
