"""One loss's path at its best z: its head, its held-out scores, and how well they do."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import losses
from .._data import Samples
from .._runtime import stage
from .._sample.ridge_model import RidgeModel
from .._sample.ridge_path import RidgePath, path_of
from .._sample.robust_path import RobustPath, solve_path
from .._sample.robust_problem import Problem, Softmax, make_problem
from .._validation import Floats
from .head import Head
from .inputs import Preparation
from .intake import Sample
from .performance import Judge, Outcome

# A calibration has one number for each class, and a sample of this many scores fixes them.
_MOST_CALIBRATION_ENTRIES = 2**18
_LEAST_CALIBRATION_ROWS_PER_CLASS = 50
# The last digits of an iterative fit would take a third of its time.
_SPARSE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class HeldOut:
    """`scores`, (n, d), and for classes the same as new rows would get them.

    `deltas` is (n,) or (n, d), and None where the path has no leverages. `of_path` holds the
    path's own scores, where `scores` are from other fits.
    """

    scores: Floats
    decisions: Floats
    deltas: Floats | None
    of_path: Floats | None = None


@dataclass(frozen=True)
class Fit:
    """A candidate. `features` is its path's X."""

    name: str
    loss: losses.Loss
    features: Samples
    path: RidgePath | RobustPath
    head: Head
    held_out: HeldOut
    outcome: Outcome


@dataclass(frozen=True)
class Fitter:
    """What the fits of all losses share. `clips` is whether `steps` clip any training cell."""

    sample: Sample
    steps: Preparation
    clips: bool
    judge: Judge
    z: ArrayLike | None
    seed: int
    keep_data: bool

    @cached_property
    def features(self) -> Samples:
        steps = self.steps if self.clips else replace(self.steps, low=None, high=None)
        return steps.stored_features(self.sample.samples)

    def require_memory(self, loss: losses.Loss) -> None:
        """Refuses a job that memory cannot hold, with no pass over X."""
        X = self.steps.features(self.sample.samples)
        _ = (self._model(X) if isinstance(loss, losses.Squared) else self._problem(X, loss)).core

    def fit(self, loss: losses.Loss) -> Fit:
        with stage(f"Fitting {head_name(loss)}"):
            found = self.ridge_path() if isinstance(loss, losses.Squared) else self._convex(loss)
            return self.finished(head_name(loss), *found)

    def ridge_path(self) -> tuple[RidgePath, HeldOut]:
        """The path, the held-out scores and later the forecast share one pass for leverages."""
        model = self._model(self.features)
        model.keeps_leverages = True
        path = path_of(model, self.z, self.sample.targets.classes)
        scores, leverages = model.scores_after_path(path.best_z)
        model.watch()
        deltas = None
        if leverages is not None:
            deltas = leverages / np.maximum(1 - leverages, np.finfo(float).eps)
        decisions = model.core.decisions(scores) if model.classify else scores
        return path, HeldOut(_columns(scores), _columns(decisions), deltas)

    def finished(self, name: str, path: Any, held_out: HeldOut) -> Fit:
        targets, loss = self.sample.targets, getattr(path, "loss", losses.Squared())
        is_ridge = isinstance(path, RidgePath)  # Whose two queries would each be a pass over X.
        both = path._fit(None, False) if is_ridge else (path.coef(), path.intercept())
        coef, intercept = (np.array(part, order="C") for part in both)
        head = Head(loss.name, path.best_z, coef, intercept, targets.classes, self.steps)
        if head.classes is None and isinstance(loss, losses.Custom):  # Whatever its label is.
            head = replace(head, _predicts="score")
        if head.classes is not None and not isinstance(loss, Softmax):
            head = self._calibrated(head, held_out.decisions, len(head.classes))
        outcome = self.judge.outcome(head, held_out.decisions, targets, self.sample.rows, True)
        outcome = replace(outcome, mse_noise=path.best_loss_noise if is_ridge else 0.0)
        return Fit(name, loss, self.features, path, head, held_out, outcome)

    def _convex(self, loss: losses.Loss) -> tuple[RobustPath, HeldOut]:
        path = solve_path(self._problem(self.features, loss), self.z)
        has_kappa = self.sample.rows.groups is None and not isinstance(loss, Softmax)
        deltas = 2 * path.best_z * path.kappa() if has_kappa and path.method == "direct" else None
        scores = path.loo_scores()
        decisions = scores if path.classes is None else path._decisions(path.best_z)
        return path, HeldOut(_columns(scores), _columns(decisions), deltas)

    def _options(self) -> dict[str, Any]:
        classify = self.sample.targets.classes is not None
        shared = {"fit_intercept": True, "classify": classify, "keep_data": self.keep_data}
        return {"sample_weight": None, **shared, **self.sample.rows.options()}

    def _model(self, X: Samples) -> RidgeModel:
        targets = self.sample.targets
        Y = targets.values if targets.classes is None else targets.matrix()
        return RidgeModel(X, Y, **self._options())

    def _problem(self, X: Samples, loss: losses.Loss) -> Problem:
        tolerance = _SPARSE_TOLERANCE if hasattr(self.sample.samples, "matrix") else 0.0
        y = self.sample.targets.values
        return make_problem(X, y, loss, tolerance=tolerance, **self._options())

    def _calibrated(self, head: Head, scores: Floats, k: int) -> Head:
        rows = self.sample.rows
        used = np.flatnonzero(rows.kept)
        most = max(_MOST_CALIBRATION_ENTRIES // k, _LEAST_CALIBRATION_ROWS_PER_CLASS * k)
        weights = np.ones(len(used)) if rows.weights is None else rows.weights[used]
        places = self.sample.targets.places[used]
        if len(used) > most:
            # Each class is thinned to its part of `most`, and its rows weigh more for it.
            chances = np.minimum(1, most / k / np.bincount(places))[places]
            drawn = np.random.default_rng(self.seed).random(len(used)) < chances
            used, places, weights = used[drawn], places[drawn], (weights / chances)[drawn]
        return head._calibrated(scores[used], places, weights)


def _columns(scores: Floats) -> Floats:
    return scores.reshape(len(scores), -1)


def head_name(loss: losses.Loss) -> str:
    return "ridge" if isinstance(loss, losses.Squared) else loss.name
