"""scikit-learn estimators that choose their own regulariser."""

from .._storage.pickles import publish
from ._elm import ELMClassifier, ELMRegressor
from ._huber import HuberRegressorCV
from ._kernel_ridge import KernelRidgeCV
from ._logistic import LogisticRegressionCV
from ._ridge_classifier import RidgeClassifierCV
from ._ridge_regressor import RidgeCV

__all__ = [
    "ELMClassifier",
    "ELMRegressor",
    "HuberRegressorCV",
    "KernelRidgeCV",
    "LogisticRegressionCV",
    "RidgeCV",
    "RidgeClassifierCV",
]
publish(__name__)
