"""Fitting a head under a convex loss, and choosing its regulariser."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import warn_accuracy
from .._sample.robust_problem import Problem, make_problem
from .._validation import Floats, as_count
from ..losses import Loss
from ._base import LinearHead
from ._selection.convex import AloScores, RefittedScores, default_alphas, fit_columns
from ._selection.criterion import Criterion, Link
from ._selection.folds import Folds, make_folds
from ._selection.search import Choice, Rater, choose, on_default_grid, on_given_grid


class RobustHead(LinearHead):
    fit_intercept: bool
    scoring: Any
    cv: Any
    max_iter: int
    random_state: Any

    def _problem(self, X: Any, y: NDArray[Any], loss: Loss, weights: Floats | None) -> Problem:
        self._require_flags("fit_intercept")
        return make_problem(
            X,
            y,
            loss,
            fit_intercept=self.fit_intercept,
            sample_weight=1.0 if weights is None else weights,
            max_iterations=as_count("max_iter", self.max_iter),
        )

    def _folds(self, X: Any, y: NDArray[Any], groups: ArrayLike | None) -> Folds | None:
        if self.cv is not None:
            return make_folds(self.cv, X, y, groups, hasattr(self, "classes_"), self.random_state)
        if groups is not None:
            raise ValueError("groups need folds: pass cv, as leave-one-out holds out single rows")
        return None

    def _fit_path(
        self,
        problem: Problem,
        X: Any,
        y: NDArray[Any],
        alphas: Floats | None,
        folds: Folds | None,
        votes: Floats,
        link: Link | None = None,
    ) -> Choice:
        """Choose from `alphas`, or from the default grid, and fit all rows there.

        `votes` are the rows' weights in the score.
        """
        targets, classes = problem.targets, problem.classes
        criterion = Criterion(self.scoring, y, targets, votes, classes, False, problem.loss, link)
        if callable(self.scoring):
            criterion.show_fits(self._stand_in, X)
        if folds is None:
            choice = self._fit_by_leave_one_out(problem, alphas, criterion)
        else:
            rate = Rater(RefittedScores(problem, folds), criterion)
            if alphas is None:
                choice = on_default_grid(rate, default_alphas(problem))
            else:
                choice = on_given_grid(rate, alphas)
            coef, intercept, _, self.n_iter_ = fit_columns(problem, choice.alpha)
            self._set_fit(coef[0], intercept[0])
        assert choice.by_fold is not None
        self.scores_, self.best_score_ = choice.by_fold[:, 0].T, float(choice.score[0])
        return choice

    def _fit_by_leave_one_out(
        self, problem: Problem, alphas: Floats | None, criterion: Criterion
    ) -> Choice:
        held_out = AloScores(problem, alphas)
        scores, losses = Rater(held_out, criterion)(held_out.alphas)
        choice = choose(held_out.alphas, scores, losses if alphas is None else None)
        path, fit = held_out.path, held_out.fits[choice.alpha[0]]
        if alphas is None and self.scoring is None:  # The path has refined this very score.
            fit = path.best
            alpha, score = np.array([fit.z * problem.weights.sum()]), np.array([-fit.alo_loss])
            choice = replace(choice, alpha=alpha, score=score, edge=[path.edge])
        warn_accuracy(fit.report.warnings)
        self.n_iter_ = path.report.iterations
        self._set_fit(np.array(fit.coef), np.array(fit.intercept))
        return choice


def warn_of_edge(name: str, value: float, edge: str | None) -> None:
    if edge is not None:
        warn_accuracy(
            f"the best {name}, {value:.3g}, is at the {edge} end of the grid, and the score still "
            f"improves there: widen {name}s"
        )
