"""One loss's path at its best z: its head, its held-out scores, and how well they do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import losses
from .._data import Samples
from .._sample.ridge_model import RidgeModel
from .._sample.ridge_path import RidgePath, path_of
from .._sample.robust_path import RobustPath, robust_path
from .._sample.robust_problem import Softmax
from .._validation import Floats
from .head import Head
from .inputs import Preparation
from .performance import Outcome, judge
from .rows import Rows
from .targets import Targets

# A calibration has one number for each class, and a sample of this many scores fixes them.
_MOST_CALIBRATION_ENTRIES = 2**20
_LEAST_CALIBRATION_ROWS_PER_CLASS = 50


@dataclass(frozen=True)
class Fit:
    """`scores` are held out, (n, d). `deltas` is (n,) or (n, d), and None for groups or softmax."""

    loss: losses.Loss
    path: RidgePath | RobustPath
    head: Head
    scores: Floats
    deltas: Floats | None
    outcome: Outcome

    @property
    def name(self) -> str:
        return self.outcome.performance.name


@dataclass(frozen=True)
class Fitter:
    """What the fits of all losses share."""

    features: Samples
    preparation: Preparation
    targets: Targets
    rows: Rows
    z: ArrayLike | None
    seed: int

    def ridge(self) -> Fit:
        """The path, the held-out scores and later the forecast share one pass for leverages."""
        model = ridge_model(self.features, self.targets, self.rows)
        model.keeps_leverages = True
        path = path_of(model, self.z, self.targets.classes)
        scores, leverages = model.scores_after_path(path.best_z)
        deltas = None
        if leverages is not None:
            deltas = leverages / np.maximum(1 - leverages, np.finfo(float).eps)
        decisions = model.core.decisions(scores) if model.classify else scores
        return self._finished(losses.Squared(), path, scores, decisions, deltas)

    def convex(self, loss: losses.Loss) -> Fit:
        path = robust_path(
            self.features,
            self.targets.values,
            self.z,
            loss=loss,
            fit_intercept=True,
            classify=self.targets.classes is not None,
            **self.rows.options(),
        )
        has_kappa = self.rows.groups is None and not isinstance(loss, Softmax)
        deltas = 2 * path.best_z * path.kappa() if has_kappa else None
        scores = path.loo_scores()
        decisions = scores if path.classes is None else path._decisions(path.best_z)
        return self._finished(path.loss, path, scores, decisions, deltas)

    def _finished(
        self, loss: losses.Loss, path: Any, scores: Floats, decisions: Floats, deltas: Floats | None
    ) -> Fit:
        scores, decisions = scores.reshape(len(scores), -1), decisions.reshape(len(scores), -1)
        coef, intercept = np.array(path.coef(), order="C"), np.array(path.intercept())
        head = Head(loss.name, path.best_z, coef, intercept, self.targets.classes, self.preparation)
        if head.classes is not None and not isinstance(loss, Softmax):
            head = self._calibrated(head, decisions, len(head.classes))
        outcome = judge(head_name(loss), head, decisions, self.targets, self.rows)
        return Fit(loss, path, head, scores, deltas, outcome)

    def _calibrated(self, head: Head, scores: Floats, k: int) -> Head:
        used = np.flatnonzero(self.rows.kept)
        most = max(_MOST_CALIBRATION_ENTRIES // k, _LEAST_CALIBRATION_ROWS_PER_CLASS * k)
        if len(used) > most:
            used = np.sort(np.random.default_rng(self.seed).choice(used, most, replace=False))
        weights = np.ones(len(used)) if self.rows.weights is None else self.rows.weights[used]
        return head._calibrated(scores[used], self.targets.places[used], weights)


def ridge_model(features: Samples, targets: Targets, rows: Rows) -> RidgeModel:
    Y = targets.values if targets.classes is None else targets.matrix()
    return RidgeModel(
        features, Y, fit_intercept=True, classify=targets.classes is not None, **rows.options()
    )


def head_name(loss: losses.Loss) -> str:
    return "ridge" if isinstance(loss, losses.Squared) else loss.name
