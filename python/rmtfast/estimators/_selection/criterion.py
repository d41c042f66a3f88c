"""How good a block of held-out scores is. Greater is better, as in scikit-learn."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from ..._calibration import linked_log_probabilities
from ..._sample.robust_problem import Softmax
from ..._targets import class_indices
from ..._validation import Floats
from ...losses import Loss
from .._base import LinearClassifier, LinearRegressor
from .folds import Block

# The estimator as it would be with this alpha, these (p, d) coefficients and this intercept.
StandIn = Callable[[float, Floats, Floats], Any]
# Log-probabilities from decisions.
Link = Callable[[Floats], Floats]


def _told_of(classes: NDArray[Any], scorer: Any) -> Any:
    """A test fold may lack a class, so a metric that takes `labels` is given them all. Of two
    classes the second is positive, as in scikit-learn's `LogisticRegressionCV`."""
    if not hasattr(scorer, "_score_func"):
        return scorer
    takes = inspect.signature(scorer._score_func).parameters
    told = {"labels": classes} if "labels" in takes else {}
    if len(classes) == 2 and "pos_label" in takes and (told or 1 not in classes.tolist()):
        told["pos_label"] = classes[1]
    scorer = copy.copy(scorer)
    scorer._kwargs = told | scorer._kwargs
    return scorer


def make_scorer(
    scoring: Any, classes: NDArray[Any] | None = None
) -> Callable[[Any, Any, NDArray[Any], Floats | None], float]:
    """`scoring`, a name or a callable, as a function of (estimator, X, y, weights or None)."""
    if not isinstance(scoring, str) and not callable(scoring):
        raise ValueError(f"scoring must be a scorer's name, a callable or None, but is {scoring!r}")
    scorer = get_scorer(scoring) if classes is None else _told_of(classes, get_scorer(scoring))
    parameters = inspect.signature(scorer).parameters.values()
    takes_weights = any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)

    def score(estimator: Any, X: Any, y: NDArray[Any], weights: Floats | None) -> float:
        if weights is None or weights.min() == weights.max():
            return float(scorer(estimator, X, y))
        if not takes_weights:
            raise ValueError("scoring must accept sample_weight, because the rows have weights")
        return float(scorer(estimator, X, y, sample_weight=weights))

    return score


class _GivenPredictions(LinearRegressor):
    """Stands in for a fitted regressor before a scorer: its X is the predictions themselves."""

    def predict(self, X: Floats) -> Floats:
        return X


class _GivenDecisions(LinearClassifier):
    """The same for a classifier, whose X is the (n, d) scores."""

    def __init__(self, classes: NDArray[Any], multilabel: bool, link: Link | None) -> None:
        self.classes = self.classes_ = classes
        self.multilabel, self.link = multilabel, link

    def _scores(self, X: Floats) -> Floats:
        return X

    def predict(self, X: Floats) -> NDArray[Any]:
        return (X > 0).astype(int) if self.multilabel else super().predict(X)

    def predict_proba(self, X: Floats) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Floats) -> Floats:
        if self.link is None:
            raise ValueError(
                "scoring needs probabilities, which are calibrated only once alpha is chosen: use "
                "a score of the labels or the decisions, such as 'accuracy' or 'roc_auc'"
            )
        return self.link(self.decision_function(X))


class Criterion:
    """Rates blocks by `scoring`: (alphas, 1), or (alphas, d) with `per_target`.

    y holds the targets or labels as given, and Y, (n, d), what the head is fitted to. `classes` is
    None in a regression, and `loss` for ridge. No `scoring` is minus the loss.
    """

    def __init__(
        self,
        scoring: Any,
        y: NDArray[Any],
        Y: Floats,
        weights: Floats | None,
        classes: NDArray[Any] | None,
        per_target: bool = False,
        loss: Loss | None = None,
        link: Link | None = None,
    ) -> None:
        self.y, self.Y, self.classes, self.per_target = y, Y, classes, per_target
        self.weights = np.ones(len(Y)) if weights is None else weights
        self.name = scoring if isinstance(scoring, str) else None
        self.scorer = None if scoring is None else make_scorer(scoring, classes if link else None)
        self.loss, self.link = loss, link
        self.refitted: tuple[StandIn, Any] | None = None

    def show_fits(self, stand_in: StandIn, X: Any) -> None:
        """Give the scorer each fold's estimator and its rows of X, in place of their scores."""
        self.refitted = stand_in, X

    def squared_errors(self, block: Block) -> Floats:
        """The weighted mean for each alpha and output."""
        return self._mean(block, (block.scores - self.Y[block.rows]) ** 2)

    def losses(self, block: Block) -> Floats:
        """The weighted mean of the head's own loss. A convex one is summed over the outputs."""
        if self.loss is None:
            return self.pooled(self.squared_errors(block))
        if isinstance(self.loss, Softmax):
            logs = np.array([linked_log_probabilities(scores, True) for scores in block.scores])
            values = -logs * self.Y[block.rows]
        else:
            values = np.asarray(self.loss.value(self.Y[block.rows], block.scores))
        return self._mean(block, values).sum(axis=1, keepdims=True)

    def __call__(self, block: Block, alphas: Floats) -> Floats:
        if self.scorer is None:
            return -self.losses(block)
        # A call of a scorer costs more than a small fit, so the usual ones are done in bulk.
        if self.classes is None and self.name == "neg_mean_squared_error":
            return self.pooled(-self.squared_errors(block))
        if self.classes is None and self.name == "r2":
            return self.pooled(self._r2(block))
        if self.classes is not None and self.name == "accuracy":
            return self._mean(block, self._correct(block)[..., None])
        y, weights = self.y[block.rows], self.weights[block.rows]
        return np.array(
            [
                [self.scorer(estimator, X, y_part, weights) for estimator, X, y_part in calls]
                for calls in (self._calls(block, k, alpha, y) for k, alpha in enumerate(alphas))
            ]
        )

    def _calls(self, block: Block, k: int, alpha: float, y: NDArray[Any]) -> list[tuple[Any, ...]]:
        if self.refitted and block.fits:
            stand_in, X = self.refitted
            X_test = X.select_rows(block.rows) if hasattr(X, "select_rows") else X[block.rows]
            return [(stand_in(alpha, block.fits[0][k], block.fits[1][k]), X_test, y)]
        scores = block.scores[k]
        if self.classes is not None:
            return [(_GivenDecisions(self.classes, y.ndim == 2, self.link), scores, y)]
        estimator = _GivenPredictions()
        if self.per_target:
            return [(estimator, *pair) for pair in zip(scores.T, y.T, strict=True)]
        return [(estimator, scores.reshape(y.shape), y)]

    def _mean(self, block: Block, values: NDArray[Any]) -> Floats:
        weights = self.weights[block.rows]
        return np.einsum("i,...ij->...j", weights, values) / weights.sum()

    def pooled(self, by_output: Floats) -> Floats:
        return by_output if self.per_target else by_output.mean(axis=1, keepdims=True)

    def _r2(self, block: Block) -> Floats:
        if len(block.rows) < 2:
            raise ValueError(
                "R² needs two rows in each test fold, but one has a single row: pass "
                "scoring='neg_mean_squared_error', or cv=None for leave-one-out"
            )
        Y, errors = self.Y[block.rows], self.squared_errors(block)
        varies = (Y[0] != Y).any(axis=0)
        variance = np.where(varies, self._mean(block, (Y - self._mean(block, Y)) ** 2), 1)
        return np.where(varies, 1 - errors / variance, errors == 0)

    def _correct(self, block: Block) -> NDArray[np.bool_]:
        Y = self.Y[block.rows]
        if self.y.ndim == 2 or Y.shape[1] == 1:
            return ((block.scores > 0) == (Y > 0)).all(axis=2)
        return block.scores.argmax(axis=2) == class_indices(Y)
