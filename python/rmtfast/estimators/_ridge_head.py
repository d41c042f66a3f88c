"""Fitting a ridge head and choosing its alpha, at once or batch by batch."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import warn_accuracy
from .._sample.moments import Moments
from .._sample.ridge_model import RidgeModel
from .._validation import Floats
from ._base import LinearHead
from ._selection.criterion import Criterion
from ._selection.folds import make_folds
from ._selection.ridge import by_folds, by_leave_one_out, choose_on_curve, held_out_scores
from ._selection.search import Choice, Rater, given_grid
from ._training_rows import TrainingRows


class RidgeHead(LinearHead):
    """Ridge on `_features(X)`. Subclasses check their targets and turn them into Y, (n, d)."""

    alphas: Any
    fit_intercept: bool
    scoring: Any
    cv: Any
    store_cv_results: bool
    keep_data: bool
    random_state: Any

    _rows: TrainingRows | None = None  # What `fit` saw.
    _moments: Moments | None = None  # The sums of all rows, once `partial_fit` has been called.

    def _fit_features(self, X: Any, weights: Floats | None) -> None:
        """Learn whatever `_features` needs."""

    def _training_features(self, X: Any) -> Any:
        """`_features(X)`, in the form that is best to read several times."""
        return self._features(X)

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        self.coef_ = np.ascontiguousarray(coef[:, 0] if coef.shape[1] == 1 else coef.T)
        self.intercept_ = intercept if self.fit_intercept else 0.0

    def _forget(self) -> None:
        super()._forget()
        self._rows = self._moments = None

    def _fit_ridge(
        self,
        X: Any,
        y: NDArray[Any],
        Y: Floats,
        weights: Floats | None,
        groups: ArrayLike | None,
        per_target: bool = False,
    ) -> Rater:
        self._require_flags("fit_intercept", "store_cv_results", "keep_data")
        grid, classes = given_grid("alphas", self.alphas), getattr(self, "classes_", None)
        scoring, folds = self.scoring, None
        if self.cv is not None:
            self._refuse(("store_cv_results", "alpha_per_target"), "needs leave-one-out: cv=None")
            folds = make_folds(self.cv, X, y, groups, classes is not None, self.random_state)
            if scoring is None:
                scoring = "r2" if classes is None else "accuracy"

        self._fit_features(X, weights)
        model = RidgeModel(
            self._training_features(X),
            Y,
            fit_intercept=self.fit_intercept,
            sample_weight=weights,
            groups=groups if folds is None else None,
        )
        criterion = Criterion(scoring, y, Y, weights, classes, per_target)
        if callable(scoring):
            criterion.show_fits(self._stand_in, X)
        held_out = held_out_scores(model, folds, need_fits=callable(scoring))
        rate = Rater(held_out, criterion, keep=classes is not None)
        if folds is None:
            choice = by_leave_one_out(model, None if scoring is None else rate, grid, per_target)
        else:
            choice = by_folds(model, rate, grid)
            warn_accuracy(model.core.warnings)

        distinct, place = np.unique(np.broadcast_to(choice.alpha, Y.shape[1]), return_inverse=True)
        coef, intercept = model.fit(distinct / model.total_weight)
        if self.store_cv_results:
            self.cv_results_ = self._cv_results(model, choice.alphas)
        if self.keep_data:
            self._rows = TrainingRows(X, model.Y, weights, self.fit_intercept, groups is not None)
        outputs = np.arange(Y.shape[1])
        self._set_choice(choice)
        self._set_fit(coef[place, :, outputs].T, intercept[place, outputs])
        return rate

    def _add_batch(self, X: Any, Y: Floats, weights: Floats | None) -> None:
        self._require_flags("fit_intercept")
        self._refuse(
            ("scoring", "cv", "store_cv_results", "alpha_per_target"),
            "needs the rows, which partial_fit does not keep: call fit",
        )
        grid = given_grid("alphas", self.alphas)
        if not self.__sklearn_is_fitted__():
            self._fit_features(X, weights)
        elif Y.shape[1] != (known := len(np.atleast_2d(self.coef_))):
            raise ValueError(f"y must have {known} column(s) as before, but has {Y.shape[1]}")
        moments = self._moments_so_far()
        moments.add(self._training_features(X), Y, sample_weight=weights)

        if moments.count > self.fit_intercept:
            z = None if grid is None else grid / moments.weight
            curve = moments.ridge_path(z, fit_intercept=self.fit_intercept)
            unit = moments.weight / (moments.count * Y.shape[1])
            choice = choose_on_curve(curve, curve.gcv, grid, moments.weight, unit)
            best_z = choice.alpha[0] / moments.weight
            self._set_fit(curve.coef(best_z), curve.intercept(best_z))
            self._set_choice(choice)
        elif not self.__sklearn_is_fitted__():  # One row gives an intercept, and nothing more.
            self._set_choice(Choice(np.empty(0), np.array([np.inf]), np.array([-np.inf]), [None]))
            p = self._features(X).shape[1]
            self._set_fit(np.zeros((p, Y.shape[1])), np.average(Y, axis=0, weights=weights))
        self._moments, self._rows = moments, None
        self.__dict__.pop("cv_results_", None)

    def _moments_so_far(self) -> Moments:
        if self._moments is not None:
            return self._moments.copy()  # So that an interrupted call changes nothing.
        moments = Moments()
        if self.__sklearn_is_fitted__():
            rows = self._kept_rows("partial_fit after fit")
            moments.add(self._features(rows.inputs()), rows.Y, sample_weight=rows.weights)
        return moments

    def _kept_rows(self, purpose: str) -> TrainingRows:
        if self._rows is not None:
            return self._rows
        if self._moments is not None:
            reason = "partial_fit keeps only their sums: call fit"
        elif not self.keep_data:
            reason = "keep_data is False"
        else:
            reason = (
                "they were not kept, as a classifier's copy or pickle leaves them out: fit again, "
                "or use partial_fit from the first batch"
            )
        raise ValueError(f"{purpose} needs the training rows, but {reason}")

    def _set_choice(self, choice: Choice) -> None:
        single = len(choice.alpha) == 1
        self.alphas_ = choice.alphas
        self.alpha_: Any = float(choice.alpha[0]) if single else choice.alpha
        self.best_score_ = float(choice.score[0]) if single else choice.score
        self.alpha_at_edge_ = choice.edge[0] if single else choice.edge

    def _cv_results(self, model: RidgeModel, alphas: Floats) -> Floats:
        """(n, d, alphas): held-out scores, or with no `scoring` their weighted squared errors."""
        results, _ = model.leave_one_out(alphas / model.total_weight)
        if self.scoring is None:
            results = (results - model.Y) ** 2
            if model.weights.size:
                results *= model.weights[:, None]
        return np.moveaxis(results, 0, -1)

    def _refuse(self, names: tuple[str, ...], why: str) -> None:
        for name in names:
            value = getattr(self, name, None)
            if not (value is None or (isinstance(value, bool | np.bool_) and not value)):
                raise ValueError(f"{name}={value!r} {why}")
