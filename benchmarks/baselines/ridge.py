"""Leave-one-out for ridge by scikit-learn and by tuned NumPy."""

import numpy as np
from sklearn.linear_model import RidgeCV


def by_scikit_learn(X, Y, z):
    """The least leave-one-out MSE on the grid."""
    model = RidgeCV(X.shape[0] * z, fit_intercept=False).fit(X, Y)
    return -model.best_score_ * Y.shape[1]


def by_eigh(X, Y, z):
    """One `eigh` of the smaller Gram matrix, then a product for the leverages and one for fits."""
    (n, p), d = X.shape, Y.shape[1]
    if n > p:
        values, vectors = np.linalg.eigh(X.T @ X)
        U = X @ vectors
    else:
        values, U = np.linalg.eigh(X @ X.T)
    inverse = 1 / (values[:, None] + n * z)
    weights = (inverse[:, :, None] * (U.T @ Y)[:, None, :]).reshape(len(values), -1)
    residuals = (U @ weights).reshape(n, len(z), d)
    U *= U
    slack = U @ inverse
    if n > p:
        residuals -= Y[:, None, :]
        slack = 1 - slack
    return (np.einsum("nzd,nzd->nz", residuals, residuals) / slack**2).mean(axis=0)


def loo_forms_by_inverse(X, z):
    n, p = X.shape
    h = np.einsum("ij,ij->i", X @ np.linalg.inv(X.T @ X / n + z * np.eye(p)), X) / n
    return h / (1 - h)
