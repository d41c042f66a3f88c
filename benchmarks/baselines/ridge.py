"""Leave-one-out for ridge by scikit-learn and by tuned NumPy."""

from functools import partial

import numpy as np
from scipy import linalg
from sklearn.linear_model import RidgeCV

# NumPy's works in float64 whatever it is given, and SciPy's in the type of the data.
EIGENSOLVERS = {
    "NumPy's eigh": np.linalg.eigh,
    "SciPy's eigh": partial(linalg.eigh, driver="evd", overwrite_a=True, check_finite=False),
}


def by_scikit_learn(X, Y, z):
    """The least leave-one-out MSE on the grid, and the coefficients and intercepts there."""
    model = RidgeCV(X.shape[0] * z).fit(X, Y)
    return -model.best_score_ * Y.shape[1], model.coef_.T, model.intercept_


def by_eigh(X, Y, z, eigh):
    """The leave-one-out MSE at each z, and the coefficients and intercepts at the best.

    One `eigh` of the smaller Gram matrix, then a product for the leverages and one for the fits,
    all in the type of X.
    """
    (n, p), d = X.shape, Y.shape[1]
    x_mean, y_mean = X.mean(axis=0), Y.mean(axis=0)
    A, B = X - x_mean, (Y - y_mean).astype(X.dtype)
    if n > p:
        values, vectors = eigh((A.T @ A).T)
        U = A @ vectors
    else:  # The constant vector comes first, and belongs to the intercept.
        values, U = (part[..., 1:] for part in eigh((A @ A.T).T))
    inverse = 1 / (values[:, None] + (n * z).astype(X.dtype))
    weights = inverse[:, :, None] * (U.T @ B)[:, None, :]
    residuals = (U @ weights.reshape(len(values), -1)).reshape(n, len(z), d)
    if n > p:
        residuals -= B[:, None, :]
        slack = 1 - 1 / n - np.square(U, out=U) @ inverse
    else:
        slack = np.square(U, out=U) @ inverse
    mse = (np.einsum("nzd,nzd->nz", residuals, residuals) / slack**2).mean(axis=0, dtype=float)
    best = mse.argmin()
    coef = vectors @ weights[:, best] if n > p else A.T @ residuals[:, best]
    return mse, coef, y_mean - x_mean @ coef


def tuned_numpy(X, Y, z):
    """Contenders for `fastest`."""
    return {name: partial(by_eigh, X, Y, z, eigh) for name, eigh in EIGENSOLVERS.items()}


def loo_forms_by_inverse(X, z):
    n, p = X.shape
    h = np.einsum("ij,ij->i", X @ np.linalg.inv(X.T @ X / n + z * np.eye(p)), X) / n
    return h / (1 - h)
