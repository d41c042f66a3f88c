"""Fitting a ridge head and choosing its alpha, at once or batch by batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from .._errors import doubts_of, warn_accuracy
from .._sample.moments import Moments
from .._sample.ridge_model import RidgeModel
from .._sample.streamed_ridge import StreamedModel, model_for
from .._validation import Floats, encode_labels
from ._base import LinearHead
from ._selection.criterion import Criterion
from ._selection.folds import Folds, LoneRows, Rows, make_folds
from ._selection.outputs import StreamedRater, by_scouting
from ._selection.ridge import (
    Model,
    as_for_new_rows,
    by_folds,
    by_leave_one_out,
    choose_on_curve,
    held_out_scores,
)
from ._selection.search import Choice, Rater, given_grid
from ._training_rows import TrainingRows


class RidgeRows(TrainingRows):
    """Also the groups, and a check on a Y that is only referred to."""

    def __init__(
        self, X: Any, model: RidgeModel, weights: Floats | None, groups: ArrayLike | None
    ) -> None:
        super().__init__(X, model.Y, weights, model.fit_intercept, groups is not None)
        self.groups = None if groups is None else encode_labels("groups", groups, len(model.Y))[1]
        self.Y_fingerprint = getattr(model, "Y_fingerprint", None)

    def inputs(self) -> Any:
        if self.Y_fingerprint is not None:
            self.Y_fingerprint.require_unchanged(self.Y, "y")
        return super().inputs()


class RidgeHead(LinearHead):
    """Ridge on `_features(X)`. Subclasses check their targets and turn them into Y, (n, d)."""

    alphas: Any
    fit_intercept: bool
    scoring: Any
    cv: Any
    store_cv_results: bool
    keep_data: bool
    random_state: Any

    _model_options: Mapping[str, Any] = {}  # Further arguments of `RidgeModel`.
    _rows: TrainingRows | None = None  # What `fit` saw.
    _moments: Moments | None = None  # The sums of all rows, once `partial_fit` has been called.

    def _fit_features(
        self, X: Any, Y: Floats, weights: Floats | None, groups: ArrayLike | None = None
    ) -> None:
        """Learn whatever `_features` needs."""

    def _training_features(self, X: Any) -> Any:
        """`_features(X)`, in the form that is best to read several times."""
        return self._features(X)

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        setattr(
            self,
            self._coef_name,
            np.ascontiguousarray(coef[:, 0] if coef.shape[1] == 1 else coef.T),
        )
        self.intercept_ = intercept if self.fit_intercept else 0.0

    def _without_rows(self) -> dict[str, Any]:
        return {} if self.keep_data else {"_rows": None}

    def _forget(self) -> None:
        super()._forget()
        self._rows = self._moments = None

    @property
    def loo_scores_(self) -> Floats:
        """Each training row's score at `alpha_` from the fit without it, or without its group.

        It is computed on request, from the training rows.
        """
        return self._held_out()

    def _held_out(self, decides: bool = False, classify: bool = False) -> Floats:
        check_is_fitted(self)
        try:
            rows = self._kept_rows("loo_scores_")
        except ValueError as error:
            raise AttributeError(str(error)) from None
        if rows.grouped and self._groups is None:
            raise AttributeError("loo_scores_ needs the groups, which were not kept: fit again")
        model = self._kept_model(rows, self._groups, classify)
        scores = model.leave_each_out(
            np.broadcast_to(self.alpha_, rows.Y.shape[1]) / model.total_weight
        )
        scores = as_for_new_rows(model, scores[None])[0] if decides else scores
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def _groups(self) -> Rows | None:
        return getattr(self._rows, "groups", None)

    def _kept_model(
        self, rows: TrainingRows, groups: Rows | None = None, classify: bool = False
    ) -> RidgeModel:
        return model_for(
            self._training_features(rows.inputs()),
            rows.Y,
            fit_intercept=rows.fit_intercept,
            sample_weight=rows.weights,
            groups=groups,
            classify=classify,
            **self._model_options,
        )

    def _fit_ridge(
        self,
        X: Any,
        y: NDArray[Any],
        Y: Floats,
        weights: Floats | None,
        groups: ArrayLike | None,
        per_target: bool = False,
        lone: LoneRows | None = None,
    ) -> Rater:
        """`lone` is given if Y codes one class for each row."""
        grid, folds, scoring = self._selection(X, y, groups)
        classes = getattr(self, "classes_", None)
        model = self._training_model(RidgeModel, X, Y, weights, groups, lone is not None)
        criterion = Criterion(scoring, y, Y, weights, classes, per_target)
        need_fits = callable(scoring) and not per_target
        if need_fits:
            criterion.show_fits(self._stand_in, X)
        scored = criterion.weights if lone is None else lone.scored(criterion.weights)
        held_out = held_out_scores(model, folds, scored, need_fits, classes is not None)
        rate = Rater(held_out, criterion, keep=classes is not None)
        if folds is None:
            by_path = scoring is None
            model.keeps_leverages = by_path and classes is not None  # To calibrate on.
            choice = by_leave_one_out(model, None if by_path else rate, grid, per_target)
        else:
            choice = by_folds(model, rate, grid)
        self._adopt(choice, model, X, weights, groups)
        return rate

    def _fit_many_outputs(
        self,
        X: Any,
        Y: NDArray[Any],
        weights: Floats | None,
        groups: ArrayLike | None,
        per_target: bool,
    ) -> None:
        """`_fit_ridge` for a regression that is scored by its squared errors."""
        grid, folds, scoring = self._selection(X, Y, groups)
        model = self._training_model(StreamedModel, X, Y, weights, groups)
        rate = StreamedRater(model, folds, scoring, per_target)
        if folds is not None:
            choice = by_folds(model, rate, grid)
        elif per_target and grid is None and scoring is None and groups is None:
            choice = by_scouting(model)
        else:
            choice = by_leave_one_out(model, None if scoring is None else rate, grid, per_target)
        self._adopt(choice, model, X, weights, groups)

    def _selection(
        self, X: Any, y: NDArray[Any], groups: ArrayLike | None
    ) -> tuple[Floats | None, Folds | None, Any]:
        """The grid, the folds and the scoring."""
        self._require_flags("fit_intercept", "store_cv_results", "keep_data")
        grid, classify = given_grid("alphas", self.alphas), hasattr(self, "classes_")
        if self.cv is None:
            return grid, None, self.scoring
        self._refuse(("store_cv_results",), "needs leave-one-out: cv=None")
        folds = make_folds(self.cv, X, y, groups, classify, self.random_state)
        usual = "accuracy" if classify else "r2"
        return grid, folds, usual if self.scoring is None else self.scoring

    def _training_model(
        self,
        kind: type[Model],
        X: Any,
        Y: NDArray[Any],
        weights: Floats | None,
        groups: ArrayLike | None,
        classify: bool = False,
    ) -> Model:
        self._fit_features(X, Y, weights, groups)
        return kind(
            self._training_features(X),
            Y,
            fit_intercept=self.fit_intercept,
            sample_weight=weights,
            groups=groups if self.cv is None else None,
            classify=classify,
            **self._model_options,
        )

    def _adopt(
        self,
        choice: Choice,
        model: RidgeModel,
        X: Any,
        weights: Floats | None,
        groups: ArrayLike | None,
    ) -> None:
        if self.cv is not None:
            warn_accuracy(doubts_of(model.core.warnings))
        z = choice.alpha / model.total_weight
        fit = model.fit(z[0]) if len(z) == 1 else model.fit_each(z)
        if self.store_cv_results:
            self.cv_results_ = self._cv_results(model, choice.alphas)
        self._rows = RidgeRows(X, model, weights, groups)
        self._set_choice(choice)
        self._set_fit(*fit)

    def _add_batch(self, X: Any, Y: Floats, weights: Floats | None) -> None:
        self._require_flags("fit_intercept")
        self._refuse(
            ("scoring", "cv", "store_cv_results", "alpha_per_target"),
            "needs the rows, which partial_fit does not keep: call fit",
        )
        grid = given_grid("alphas", self.alphas)
        if not self.__sklearn_is_fitted__():
            self._fit_features(X, Y, weights)
        elif Y.shape[1] != (known := len(np.atleast_2d(self._coef))):
            raise ValueError(f"y must have {known} column(s) as before, but has {Y.shape[1]}")
        moments = self._moments_so_far()
        moments.add(self._training_features(X), Y, sample_weight=weights)

        if moments.count > self.fit_intercept:
            z = None if grid is None else grid / moments.weight
            curve = moments.ridge_path(z, fit_intercept=self.fit_intercept)
            unit = moments.weight / (moments.count * Y.shape[1])
            choice = choose_on_curve(curve, curve.gcv, grid, moments.weight, unit)
            best_z = choice.alpha[0] / moments.weight
            self._set_fit(curve.coef(best_z), np.asarray(curve.intercept(best_z)))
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
        else:
            reason = "a pickle holds them only with keep_data=True: fit again"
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
