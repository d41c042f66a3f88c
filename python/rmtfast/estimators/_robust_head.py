"""Fitting a head under a convex loss, and choosing its regulariser."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._data import multiply
from .._errors import Doubt, warn_accuracy, without_accuracy_warnings
from .._sample.robust_problem import Problem, make_problem
from .._validation import Floats, as_count
from ..losses import Loss
from ._base import LinearHead
from ._selection.convex import PathScores, RefittedScores, default_alphas
from ._selection.criterion import Criterion, Link
from ._selection.folds import Folds, make_folds
from ._selection.search import Choice, Rater, choose, on_default_grid, on_given_grid


class RobustHead(LinearHead):
    fit_intercept: bool
    scoring: Any
    cv: Any
    max_iter: int
    random_state: Any

    # No prediction needs them, and they tell of the training rows.
    _transient = ("_held_out", "_decisions")
    _held_out: Floats | None = None
    _decisions: Floats | None = (
        None  # Under leave-one-out, those scores as new rows would get them.
    )

    @property
    def loo_scores_(self) -> Floats:
        """The training rows' held-out scores at the chosen regulariser, shaped as predictions."""
        if self._held_out is None:
            raise AttributeError(
                "loo_scores_ needs a fit in which cv tests each row once, and a copy or pickle "
                "leaves it out"
            )
        return self._held_out

    def _forget(self) -> None:
        super()._forget()
        self._held_out = self._decisions = None

    def _problem(
        self,
        X: Any,
        y: NDArray[Any],
        loss: str | Loss,
        weights: Floats | None,
        groups: ArrayLike | None,
    ) -> Problem:
        self._require_flags("fit_intercept")
        return make_problem(
            X,
            y,
            loss,
            fit_intercept=self.fit_intercept,
            sample_weight=1.0 if weights is None else weights,
            max_iterations=as_count("max_iter", self.max_iter),
            groups=groups if self.cv is None else None,
        )

    def _folds(self, X: Any, y: NDArray[Any], groups: ArrayLike | None) -> Folds | None:
        if self.cv is None:
            return None
        return make_folds(self.cv, X, y, groups, hasattr(self, "classes_"), self.random_state)

    def _fit_path(
        self,
        problem: Problem,
        X: Any,
        y: NDArray[Any],
        alphas: Floats | None,
        folds: Folds | None,
        scored: Floats,
        link: Link | None = None,
    ) -> Choice:
        """Choose from `alphas`, or from the default grid, and fit all rows there.

        `scored` are the rows' weights in the score.
        """
        targets, classes = problem.targets, problem.classes
        criterion = Criterion(self.scoring, y, targets, scored, classes, False, problem.loss, link)
        if callable(self.scoring):
            criterion.show_fits(self._stand_in, X)
        if folds is None:
            choice = self._fit_by_leave_one_out(problem, alphas, criterion)
        else:
            choice = self._fit_by_folds(problem, alphas, criterion, folds)
        assert choice.by_fold is not None
        self.scores_, self.best_score_ = choice.by_fold[:, 0].T, float(choice.score[0])
        return choice

    def _fit_by_folds(
        self, problem: Problem, alphas: Floats | None, criterion: Criterion, folds: Folds
    ) -> Choice:
        rate = Rater(RefittedScores(problem, folds, criterion.weights), criterion, keep=True)
        if alphas is None:
            choice = on_default_grid(rate, default_alphas(problem))
        else:
            choice = on_given_grid(rate, alphas)
        coef, intercept, self.n_iter_ = problem.fits(choice.alpha / problem.weights.sum())
        scores = multiply(problem.X, coef[0]) + intercept[0]
        self._set_fit(coef[0], intercept[0])
        tested = np.bincount(np.concatenate(rate.held_out.tests), minlength=len(scores))
        if np.array_equal(tested, criterion.weights > 0):
            for rows, held_out in rate.scores_at(choice.alpha[0]):
                scores[rows] = held_out
            self._held_out = scores[:, 0] if scores.shape[1] == 1 else scores
        return choice

    def _fit_by_leave_one_out(
        self, problem: Problem, alphas: Floats | None, criterion: Criterion
    ) -> Choice:
        held_out = PathScores(problem, alphas, criterion.weights)
        path, losses = held_out.path, held_out.path.loo_loss[:, None]
        scores = -losses[..., None]
        if self.scoring is not None:
            scores, losses = Rater(held_out, criterion)(held_out.alphas)
        choice = choose(held_out.alphas, scores, losses if alphas is None else None)
        z = held_out.z[choice.alpha[0]]
        if alphas is None and self.scoring is None:  # The path has refined this very score.
            z, score = path.best_z, np.array([-path.best_loss])
            alpha = np.array([z * problem.weights.sum()])
            choice = replace(choice, alpha=alpha, score=score, edge=[path.best_z_at_edge])
        elif path.best_error_rate is not None and np.isnan(path.best_error_rate):
            nearest = abs(np.log(path.z / path.best_z)).argmin()  # To the path's guess.
            z, choice = path.z[nearest], choose(held_out.alphas[[nearest]], scores[[nearest]])
            choice = replace(choice, alphas=held_out.alphas, by_fold=scores)
        self._held_out, self.n_iter_ = held_out.chosen_scores(z), path.report.iterations
        with without_accuracy_warnings():
            self._decisions = held_out.decisions(z)
        coef = np.array(path.coef(z))
        self._set_fit(coef.reshape(len(coef), -1), np.array(path.intercept(z), ndmin=1))
        return choice


def warn_of_edge(name: str, value: float, edge: str | None) -> None:
    if edge is not None:
        warn_accuracy(
            Doubt(
                "grid_edge",
                f"the best {name}, {value:.3g}, is at the {edge} end of the grid, and the "
                f"score still improves there: widen {name}s",
            )
        )
