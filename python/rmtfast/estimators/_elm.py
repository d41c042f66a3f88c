"""Extreme learning machines: a random layer under a ridge head that chooses its own alpha."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._data import Standardised, as_samples, multiply
from .._layer import LazyFeatures, learn_input_scales, random_layer
from .._validation import Floats, encode_labels
from ._ridge_classifier import RidgeClassifierHead
from ._ridge_head import RidgeHead
from ._ridge_regressor import RidgeRegressorHead

_MOST_STORED_FEATURES = 2**25
_MOST_PROBED_ROWS = 256


def _name_output_weights(attributes: dict[str, Any]) -> None:
    attributes["learn_scales"] = False
    if "coef_" in attributes:
        attributes["output_weights_"] = attributes.pop("coef_")
        attributes["learnt_scales_"] = np.ones(len(attributes["input_scale_"]))


class _RandomLayerHead(RidgeHead):
    n_features: int
    activation: str
    weights: str | ArrayLike
    bias: ArrayLike
    scale: float
    standardize: str | None
    learn_scales: bool

    _coef_name = "output_weights_"

    def _fit_features(
        self, X: Any, Y: Floats, weights: Floats | None, groups: ArrayLike | None = None
    ) -> None:
        self._require_flags("learn_scales")
        if self.standardize not in ("columns", "overall", None):
            raise ValueError(
                f"standardize must be 'columns', 'overall' or None, but is {self.standardize!r}"
            )
        q = X.shape[1]
        self._layer = random_layer(
            q,
            self.n_features,
            self.activation,
            self.weights,
            self.random_state,
            bias=self.bias,
            scale=self.scale,
        )
        mean, variance = np.zeros(q), np.ones(q)
        if self.standardize:
            shares = np.empty(0) if weights is None else weights
            mean, variance = _core.column_moments(as_samples(X).core(), shares)
        if self.standardize == "overall":
            variance = np.full(q, variance.mean())
        self.input_mean_, self.input_scale_ = mean, np.sqrt(np.where(variance > 0, variance, 1))
        self.learnt_scales_ = np.ones(q)
        if self.learn_scales:
            inputs = Standardised(as_samples(X), self.input_mean_, self.input_scale_)
            units = None if groups is None else encode_labels("groups", groups, len(inputs))[1]
            learnt = learn_input_scales(self._layer, inputs, Y, weights, units, self.random_state)
            self.learnt_scales_ = learnt.scales
            self._layer = self._layer.with_input_scales(learnt.scales)

    @property
    def weights_(self) -> Floats:
        check_is_fitted(self)
        return self._layer.weights

    @property
    def bias_(self) -> Floats:
        check_is_fitted(self)
        return self._layer.bias

    @property
    def feature_importances_(self) -> Floats:
        """For each input, the RMS change in the scores of some training rows if it is shuffled."""
        check_is_fitted(self)
        if self._rows is None:
            raise AttributeError("feature_importances_ needs the rows, which a pickle lacks")
        X = self._rows.inputs()
        rng = np.random.default_rng(0)
        rows = np.sort(rng.permutation(X.shape[0])[:_MOST_PROBED_ROWS])
        S = multiply(as_samples(X).select_rows(rows), np.eye(X.shape[1]))
        scores, changes = multiply(self._features(S), self._coef.T), []
        for j, column in enumerate(S.T.copy()):
            S[:, j] = rng.permutation(column)
            changes.append(np.linalg.norm(multiply(self._features(S), self._coef.T) - scores))
            S[:, j] = column
        return np.array(changes) / np.sqrt(len(rows))

    def _features(self, X: Any) -> LazyFeatures:
        return self._layer.lazy(X, self.input_mean_, self.input_scale_)

    def _training_features(self, X: Any) -> Any:
        features = self._features(X)
        n, p = features.shape
        return features.to_array() if n * p <= _MOST_STORED_FEATURES else features


class ELMRegressor(_RandomLayerHead, RidgeRegressorHead):
    """`RidgeCV` on the features σ(Ws + b) of standardised inputs s, for a random W and b.

    Features that would take more than 256 MB are computed by panels and never stored. Parameters
    and attributes that are not listed are those of `RidgeCV`, but there is no `coef_`.

    Parameters
    ----------
    n_features, activation, weights, bias, scale
        The layer, as in `RandomFeatures`. Here the bias has a standard deviation of 1 by default.
    standardize : {"columns", "overall"} or None
        Centre the inputs, and give unit variance to each column, or to their average, which suits
        pixels. `partial_fit` takes the means and scales from its first batch.
    learn_scales : bool
        Weigh each input by how much a first fit uses it, which helps where many are irrelevant.
        The scales have seen every row, so `best_score_` is then a little optimistic.
    random_state : int, RandomState, Generator or None
        Draws the layer. If given, it also shuffles the rows when `cv` is a number of folds.

    Attributes
    ----------
    weights_ : array of shape (n_features, q), for q inputs
    bias_ : array of shape (n_features,)
    output_weights_ : array of shape (n_features,) or (d, n_features)
        The head's coefficients.
    learnt_scales_ : array of shape (q,)
        The factors that `weights_` has from `learn_scales`.
    input_mean_, input_scale_ : arrays of shape (q,)
    feature_importances_ : array of shape (q,)
        Computed on request. scikit-learn's selectors go by it.
    """

    _migrations = (*RidgeRegressorHead._migrations, _name_output_weights)

    def __init__(
        self,
        n_features: int = 1000,
        activation: str = "relu",
        *,
        weights: str | ArrayLike = "gaussian",
        bias: ArrayLike = 1.0,
        scale: float = 1.0,
        standardize: str | None = "columns",
        learn_scales: bool = False,
        alphas: ArrayLike | None = None,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        keep_data: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_features = n_features
        self.activation = activation
        self.weights = weights
        self.bias = bias
        self.scale = scale
        self.standardize = standardize
        self.learn_scales = learn_scales
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.keep_data = keep_data
        self.random_state = random_state


class ELMClassifier(_RandomLayerHead, RidgeClassifierHead):
    """`RidgeClassifierCV` on the features σ(Ws + b) of standardised inputs s.

    The layer's parameters and attributes are those of `ELMRegressor`, and the others those of
    `RidgeClassifierCV`.
    """

    _migrations = (*RidgeClassifierHead._migrations, _name_output_weights)

    def __init__(
        self,
        n_features: int = 1000,
        activation: str = "relu",
        *,
        weights: str | ArrayLike = "gaussian",
        bias: ArrayLike = 1.0,
        scale: float = 1.0,
        standardize: str | None = "columns",
        learn_scales: bool = False,
        alphas: ArrayLike | None = None,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
        keep_data: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_features = n_features
        self.activation = activation
        self.weights = weights
        self.bias = bias
        self.scale = scale
        self.standardize = standardize
        self.learn_scales = learn_scales
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.class_weight = class_weight
        self.store_cv_results = store_cv_results
        self.keep_data = keep_data
        self.random_state = random_state
