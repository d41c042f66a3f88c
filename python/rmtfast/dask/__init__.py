"""Paths, moments and simulations on a Dask cluster, or on Dask's local scheduler."""

try:
    import dask.array  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        'rmtfast.dask needs Dask: pip install "dask[array,distributed]", which is the `dask` extra'
    ) from error

from ._ridge import moments, ridge_path
from ._robust import ClusterPath, robust_path
from ._simulate import simulate

__all__ = ["ClusterPath", "moments", "ridge_path", "robust_path", "simulate"]
