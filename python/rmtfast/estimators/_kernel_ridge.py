"""Kernel ridge regression that chooses its own alpha."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS, pairwise_kernels
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._validation import Floats
from ._ridge_regressor import RidgeRegressorHead


def _name_dual_coefficients(attributes: dict[str, Any]) -> None:
    if "coef_" in attributes:
        attributes["_dual_coef_"] = attributes.pop("coef_")


class KernelRidgeCV(RidgeRegressorHead):
    """Kernel ridge regression, with alpha chosen by exact leave-one-out from one factorisation.

    With `fit_intercept=False` it equals scikit-learn's `KernelRidge` at the chosen alpha. It
    predicts from its training rows, `X_fit_`, so a pickle always holds them.

    Parameters
    ----------
    alphas : array of positive numbers, or None
        None is a grid that is fitted to the kernel and extends until it holds the best alpha.
    kernel : str or callable
        As for `sklearn.metrics.pairwise.pairwise_kernels`. With "precomputed", `fit` takes
        K(train, train) and `predict` takes K(new, train). It must be positive semidefinite.
    gamma, degree, coef0 : float
        The parameters of the named kernels. A gamma of None is the kernel's own default.
    kernel_params : dict or None
        The parameters of a callable kernel.
    fit_intercept : bool
        Add an unpenalised constant, which `KernelRidge` has not.
    scoring, cv, store_cv_results, alpha_per_target, keep_data, random_state
        As for `RidgeCV`.

    Attributes
    ----------
    dual_coef_ : array of shape (n,) or (n, d)
    X_fit_ : array or sparse matrix of shape (n, p), or None for a precomputed kernel
    intercept_, alpha_, alphas_, best_score_, alpha_at_edge_, cv_results_, loo_scores_
        As for `RidgeCV`.
    """

    _model_options: Mapping[str, Any] = {"kernel": "precomputed"}
    _coef_name = "_dual_coef_"
    _migrations = (_name_dual_coefficients,)

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        kernel: str | Callable[..., float] = "rbf",
        gamma: float | None = None,
        *,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        keep_data: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.keep_data = keep_data
        self.random_state = random_state

    # A kernel has no sums of fixed size to add a batch to.
    partial_fit = available_if(lambda _: False)(RidgeRegressorHead.partial_fit)

    @property
    def dual_coef_(self) -> Floats:
        """The weight of each training row's kernel in a prediction."""
        check_is_fitted(self)
        return self._coef.T

    def _fit_ridge(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._fit_ridge(*arguments, **options)
        except ValueError as error:
            raise ValueError(f"with kernel={self.kernel!r}, {error}") from None

    def _set_fit(self, coef: Floats, intercept: Floats) -> None:
        super()._set_fit(coef, intercept)
        if not self._vector_y:  # A single column stays one, as in `KernelRidge`.
            self._dual_coef_ = np.ascontiguousarray(coef.T)

    def _without_rows(self) -> dict[str, Any]:
        return super()._without_rows() if self.kernel == "precomputed" else {}

    def _fit_features(self, X: Any, Y: Floats, weights: Floats | None, groups: Any = None) -> None:
        names = ["precomputed", *sorted(PAIRWISE_KERNEL_FUNCTIONS)]
        if not (callable(self.kernel) or (isinstance(self.kernel, str) and self.kernel in names)):
            raise ValueError(f"kernel must be a callable or one of {names}, but is {self.kernel!r}")
        self.X_fit_ = None if self.kernel == "precomputed" else _in_doubles(X).copy()

    def _feature_shape(self, X: Any) -> tuple[int, int]:
        return X.shape[0], X.shape[0]

    def _features(self, X: Any) -> Any:
        if self.X_fit_ is None:
            return X
        options = self.kernel_params or {}
        if not callable(self.kernel):
            options = {"degree": self.degree, "coef0": self.coef0}
            options |= {} if self.gamma is None else {"gamma": self.gamma}
        return pairwise_kernels(
            _in_doubles(X), self.X_fit_, metric=self.kernel, filter_params=True, **options
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _in_doubles(X: Any) -> Any:
    if not sparse.issparse(X):
        return np.asarray(X, np.float64)
    X = X.astype(
        np.float64
    )  # A copy. scikit-learn's kernels would square a repeated entry's parts.
    X.sum_duplicates()
    return X
