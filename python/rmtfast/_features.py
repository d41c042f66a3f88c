"""The random layer as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core
from ._data import Samples, as_samples
from ._layer import InfiniteLayer, LazyFeatures, random_layer
from ._runtime import Progress, reporting
from ._storage.pickles import VersionedPickle
from ._theory.mixture import Mixture
from ._validation import Floats


class RandomFeatures(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, VersionedPickle, BaseEstimator
):
    """The features x = σ(Ws + b) of a layer whose weights are drawn and never trained.

    Parameters
    ----------
    n_features : int
        The width of the layer.
    activation : {"relu", "erf", "tanh", "sigmoid", "abs", "cos", "identity"}
    weights : {"gaussian", "orthogonal"} or array of shape (n_features, q), for q inputs
        Gaussian entries have variance 1/q. Orthogonal rows are orthonormal in runs of q. Either
        way, inputs of unit variance give pre-activations of about unit variance.
    random_state : int, RandomState, Generator or None
        With one integer, a narrow layer is the first units of a wide one.
    bias : float or array of shape (n_features,)
        The standard deviation of a Gaussian b, or b itself.
    scale : float
        Multiplies W.

    Attributes
    ----------
    weights_ : array of shape (n_features, q)
    bias_ : array of shape (n_features,)
    lipschitz_constant_ : float
        ‖W‖₂ times the largest slope of σ.
    """

    __module__ = "rmtfast"

    def __init__(
        self,
        n_features: int,
        activation: str = "relu",
        weights: str | ArrayLike = "gaussian",
        random_state: Any = None,
        *,
        bias: ArrayLike = 0.0,
        scale: float = 1.0,
    ) -> None:
        self.n_features = n_features
        self.activation = activation
        self.weights = weights
        self.random_state = random_state
        self.bias = bias
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the layer. Of X it uses only the number and the names of the columns."""
        self._draw(self._validated(X, reset=True).shape[1])
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        """The (n, n_features) features: float32 for float32 X, else float64."""
        check_is_fitted(self)
        return self.lazy(X).to_array()

    def lazy(self, X: Any) -> LazyFeatures:
        """The features as a matrix that is never stored, to pass as X to rmtfast's functions.

        It refers to X, which may be a memory map larger than memory. An unfitted transformer is
        fitted first.
        """
        fitted = self.__sklearn_is_fitted__()
        inputs = self._validated(X, reset=not fitted, check_values=False)
        if not fitted:
            self._draw(inputs.shape[1])
        return self._layer.lazy(inputs)

    def mixture(self, inputs: Mixture, *, progress: Progress = None) -> Mixture:
        """The means and covariances of the features of Gaussian `inputs`, without sampling.

        The result is dense, and has the counts and classes of `inputs`. An unfitted transformer
        is fitted first, so that `transform` then applies the same layer.
        """
        if not isinstance(inputs, Mixture):
            raise ValueError(f"inputs must be a Mixture, but is a {type(inputs).__name__}")
        if not self.__sklearn_is_fitted__():
            self._draw(inputs.means.shape[1])
        return self._layer.mixture(inputs, progress)

    def kernel(self, S: Any, S2: Any = None, *, progress: Progress = None) -> Floats:
        """E σ(wᵀs + b)σ(wᵀs′ + b) over the draw of one unit: the limit of XXᵀ/p as the width grows.

        It needs Gaussian weights and a number for `bias`. No layer is drawn, so the transformer
        need not be fitted.

        Parameters
        ----------
        S : array of shape (n, q)
        S2 : array of shape (m, q), optional
            By default, S.

        Returns
        -------
        ndarray of shape (n, m), in float64
        """
        layer, inputs = InfiniteLayer.of(self).core(), as_samples(S, "S").core()
        others = None if S2 is None else as_samples(S2, "S2").core()
        with reporting(progress):
            return _core.layer_kernel(layer, inputs, others)

    @property
    def weights_(self) -> Floats:
        """W, with a row for each unit."""
        check_is_fitted(self)
        return self._layer.weights

    @property
    def bias_(self) -> Floats:
        """b, with an entry for each unit."""
        check_is_fitted(self)
        return self._layer.bias

    @property
    def lipschitz_constant_(self) -> float:
        """A bound on how far the features move for each unit that an input moves."""
        check_is_fitted(self)
        return self._layer.lipschitz_constant

    def _draw(self, n_inputs: int) -> None:
        self._layer = random_layer(n_inputs, **self.get_params(deep=False))
        self.n_features_in_ = n_inputs
        self._n_features_out = len(self._layer.bias)

    def _validated(self, X: Any, reset: bool, check_values: bool = True) -> Samples:
        if isinstance(X, Samples):
            return X
        if np.ma.isMaskedArray(X):
            as_samples(X)  # Refuses masked values, which scikit-learn would unmask.
        X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=check_values)
        return as_samples(X)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_layer")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
