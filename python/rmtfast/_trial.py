"""One trial of a simulation: draw a sample from a mixture, fit it, and measure the fit.

In shapes, m counts the z, k the classes and d the outputs.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, losses
from ._data import as_samples
from ._errors import ConvergenceError
from ._result import Result
from ._sample.ridge_model import RidgeModel
from ._theory.confusion import confusion_of, error_rate_of
from ._theory.mixture import Mixture
from ._theory.targets import LinearTargets
from ._validation import Floats

Measures = dict[str, Floats]
Labels = NDArray[np.intp]

_MAX_ITERATIONS = 1000


class _Fits(NamedTuple):
    coef: Floats  # (m, p, d)
    intercept: Floats  # (m, d)
    scores: Floats  # (m, n, d)
    kappa: Floats  # (m, n, d), or (m, n, 1) where the outputs share it


@dataclass(frozen=True, eq=False, repr=False)
class Experiment(Result):
    """What all the trials share. `z` is a vector, and class `targets` are (k, d)."""

    mixture: Mixture
    z: Floats
    loss: losses.Loss
    targets: Floats | LinearTargets
    fit_intercept: bool
    seed: int

    @property
    def is_ridge(self) -> bool:
        return isinstance(self.loss, losses.Squared)

    def run(self, trial: int) -> Measures:
        """The measures of one trial, which depend only on the seed and its number."""
        X, labels = self.mixture.core().sample(self.seed, trial)
        if isinstance(self.targets, LinearTargets):
            noise = self.targets.noise.sample(len(X), [self.seed, trial])
            y = np.einsum("np,p->n", X, self.targets.coef) + self.targets.intercept + noise
            Y = y[:, np.newaxis]
        else:
            Y = self.targets[labels]
        fits = self._ridge_fits(X, Y) if self.is_ridge else self._robust_fits(X, Y, trial)
        return self._on_training_set(fits, Y, labels) | self._on_fresh_samples(fits)

    def _ridge_fits(self, X: Floats, Y: Floats) -> _Fits:
        model = RidgeModel(X, Y, fit_intercept=self.fit_intercept)
        held_out, leverages = model.leave_one_out(self.z)
        h = leverages[..., np.newaxis]
        kappa = h / np.maximum(1 - h, np.finfo(float).eps) / 2
        return _Fits(*model.fit(self.z), held_out + h * (Y - held_out), kappa)

    def _robust_fits(self, X: Floats, Y: Floats, trial: int) -> _Fits:
        rows = np.empty(0, np.intp), 0, np.empty(0)
        options = _core.RobustOptions(
            self.fit_intercept, np.empty(0), _MAX_ITERATIONS, True, *rows, "direct", 0.0
        )
        problem = _core.Robust.regressor(as_samples(X).core(), Y, self.loss.core(), options)
        fits = {z: problem.influence(z) for z in np.unique(self.z)[::-1]}
        for fit in fits.values():
            if not fit.report.converged:
                raise ConvergenceError(f"in trial {trial}, {fit.report.message}")
        return _Fits(*(np.array([getattr(fits[z], f) for z in self.z]) for f in _Fits._fields))

    def _on_training_set(self, fits: _Fits, Y: Floats, labels: Labels) -> Measures:
        def by_class(values: Floats) -> Floats:
            """(m, n, d) to (m, k, d). A class with no samples gets NaN."""
            means = np.full((len(values), len(self.mixture.counts), values.shape[2]), np.nan)
            for a in np.unique(labels):
                means[:, a] = values[:, labels == a].mean(axis=1)
            return means

        mean = by_class(fits.scores)
        measures = {
            "kappa": by_class(fits.kappa),
            "intercept": fits.intercept,
            "train_score_mean": mean,
            "train_score_variance": by_class((fits.scores - mean[:, labels]) ** 2),
            "train_loss": np.sum(self.loss.value(Y, fits.scores), axis=2).mean(axis=1),
        }
        if not isinstance(self.targets, LinearTargets):
            choices = self._choices(self.targets)
            closeness = np.einsum("mnd,cd->mnc", fits.scores, choices) - (choices**2).sum(1) / 2
            wrong = (choices[closeness.argmax(axis=2)] != Y).any(axis=2)
            measures["train_error_rate"] = wrong.mean(axis=1)
        return measures

    def _choices(self, targets: Floats) -> Floats:
        """The targets that a score can be assigned to."""
        one_margin = self.loss.is_margin and targets.shape[1] == 1
        return np.array([[-1.0], [1.0]]) if one_margin else targets

    def _on_fresh_samples(self, fits: _Fits) -> Measures:
        """Exact, since a given head's score is Gaussian in each class."""
        mixture, loss, targets = self.mixture.core(), self.loss.core(), self.targets
        (m, _, d), k = fits.coef.shape, len(mixture.counts)
        columns: Any = [targets.core()] if isinstance(targets, LinearTargets) else targets.T
        heads = [
            _core.head_quality(mixture, loss, column, fits.coef[..., j].T, fits.intercept[:, j])
            for j, column in enumerate(columns)
        ]
        means = np.stack([head.score_mean for head in heads], axis=2)
        covariances = np.array([_core.score_covariances(mixture, coef) for coef in fits.coef])
        measures = {
            "score_mean": means,
            "score_cov": covariances.reshape(m, k, d, d),
            "test_loss": np.sum([head.test_loss for head in heads], axis=0),
        }
        if isinstance(targets, LinearTargets):
            only = heads[0]
            return measures | {"excess_mse": only.excess_mse, "coef_error": only.coef_error}
        confusion = confusion_of(means, covariances, targets)
        errors = (
            heads[0].error_rate if d == 1 else error_rate_of(confusion, targets, mixture.counts)
        )
        return measures | {"confusion": confusion, "error_rate": errors}
