"""Logistic regression that chooses its own C."""

import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._calibration import linked_log_probabilities
from .._errors import warn_accuracy
from .._storage.pickles import added
from .._targets import classes_of
from .._validation import Floats, as_count, as_weights
from ._base import LinearClassifier
from ._inputs import checked_labels, checked_samples, checked_weights
from ._robust_head import RobustHead, warn_of_edge
from ._selection.criterion import make_scorer
from ._selection.folds import LoneRows
from ._selection.search import given_grid


class LogisticRegressionCV(LinearClassifier, RobustHead):
    """Minimises C·Σ w·ln(1 + exp(-ys)) + ‖β‖²/2, with C chosen by approximate leave-one-out.

    Parameters
    ----------
    Cs : array of positive numbers, int or None
        An int is that many values from 1e-4 to 1e4. None is a grid that is fitted to the data and
        extends until it holds the best C.
    fit_intercept : bool
    cv : int, splitter, list of splits or None
        None is approximate leave-one-out, which needs no refits.
    scoring : str, callable or None
        None is minus the mean of the loss that is fitted.
    class_weight : dict, "balanced" or None
        Multiplies `sample_weight` in the fit and in the default score, but not in `scoring`.
    max_iter : int
        Newton steps allowed at each C.
    random_state : int, RandomState, Generator or None
        If given, shuffles the rows when `cv` is a number of folds. Nothing else is random.
    multi_class : {"multinomial", "ovr"}
        For more than two classes: a softmax, which is scikit-learn's model, or each against the
        rest at one shared C.

    Attributes
    ----------
    classes_ : array of shape (k,)
    coef_ : array of shape (k, p), or (1, p) for two classes
    intercept_ : array of shape (k,), or (1,) for two classes
    C_, best_score_ : float
    Cs_ : array
        The grid that was searched.
    scores_ : array of shape (folds, len(Cs_)), with one row for leave-one-out
    C_at_edge_ : "lower", "upper" or None
        The end of the grid at which the score still improves.
    loo_scores_, loo_proba_ : arrays
        Held-out decisions and probabilities at `C_`: by leave-one-out, or out of fold. Not pickled.
    n_iter_ : int
        Newton steps of the fits to all rows.
    """

    _migrations = (added(multi_class="ovr", _softmax=False),)

    def __init__(
        self,
        Cs: ArrayLike | None = None,
        *,
        fit_intercept: bool = True,
        cv: Any = None,
        scoring: Any = None,
        class_weight: Any = None,
        max_iter: int = 1000,
        random_state: Any = None,
        multi_class: str = "multinomial",
    ) -> None:
        self.Cs = Cs
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.scoring = scoring
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.random_state = random_state
        self.multi_class = multi_class

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose C and fit.

        Parameters
        ----------
        X : (n, p) array
        y : (n,) array
        sample_weight : (n,) array, optional
        groups : (n,) array, optional
            Rows with one label here are held out together.
        """
        self._forget()
        X = checked_samples(self, X, reset=True)
        y = checked_labels(y, X.shape[0], multilabel=False)
        weights = checked_weights(sample_weight, y, self.class_weight, balance_weights=True)
        count = isinstance(self.Cs, numbers.Integral)
        Cs = np.logspace(-4, 4, as_count("Cs", self.Cs)) if count else given_grid("Cs", self.Cs)
        if not isinstance(self.multi_class, str) or self.multi_class not in ("ovr", "multinomial"):
            raise ValueError(
                f"multi_class must be 'ovr' or 'multinomial', but is {self.multi_class!r}"
            )
        many = len(classes_of(y, len(y), weights)) > 2
        self._softmax = many and self.multi_class == "multinomial"
        problem = self._problem(X, y, "softmax" if self._softmax else "logistic", weights, groups)
        self.classes_ = np.array(problem.classes)

        alphas, folds = None if Cs is None else 0.5 / Cs, self._folds(X, y, groups)
        scored = problem.weights
        if self.scoring is not None:  # As in scikit-learn, a scorer sees no class weights.
            scored = (scored > 0) * as_weights(
                1 if sample_weight is None else sample_weight, len(y)
            )
        lone = LoneRows.of(problem.labels(), problem.weights)
        if folds is not None:  # A path warns for itself.
            warn_accuracy(lone.doubts)
        choice = self._fit_path(
            problem, X, y, alphas, folds, lone.scored(scored), self._log_probabilities
        )
        if Cs is None:
            self.Cs_, self.scores_ = 0.5 / choice.alphas[::-1], self.scores_[:, ::-1]
            self.C_ = float(0.5 / choice.alpha[0])
        else:
            self.Cs_, self.C_ = Cs, float(Cs[choice.alphas == choice.alpha][0])
        self.C_at_edge_ = {"lower": "upper", "upper": "lower", None: None}[choice.edge[0]]
        warn_of_edge("C", self.C_, self.C_at_edge_)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, (n, k). Those of one class against the rest are scaled to sum to 1."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`."""
        return self._log_probabilities(self.decision_function(X))

    @property
    def loo_proba_(self) -> Floats:
        """The training rows' probabilities, (n, k), each from the fit without the row."""
        scores = self.loo_scores_ if self._decisions is None else self._decisions
        return np.exp(self._log_probabilities(scores))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """`scoring` on these rows, or their accuracy if that is None.

        Parameters
        ----------
        X : (n, p) array
        y : (n,) array
        sample_weight : (n,) array, optional
        """
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        labels = np.asarray(y)
        weights = None if sample_weight is None else as_weights(sample_weight, len(labels))
        return make_scorer(self.scoring)(self, X, labels, weights)

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        self.coef_, self.intercept_ = np.ascontiguousarray(coef.T), intercept

    def _log_probabilities(self, scores: Floats) -> Floats:
        return linked_log_probabilities(scores, self._softmax)
