"""What a practitioner would run in place of `robust_path(loss="softmax")`."""

import time
import warnings
from functools import partial

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV


def log_loss(X, y, coef, intercept):
    scores = X.astype(np.float64) @ coef + intercept
    return -log_softmax(scores, axis=1)[np.arange(len(y)), y].mean()


def objective(X, y, z, coef, intercept):
    return log_loss(X, y, coef, intercept) + z * (coef.astype(np.float64) ** 2).sum()


def cross_validated(X, y, Cs, solver, n_jobs=None, folds=5):
    """The coefficients and intercepts at the C with the least log loss over the folds."""
    model = LogisticRegressionCV(
        Cs=Cs, cv=folds, scoring="neg_log_loss", solver=solver, max_iter=10_000, n_jobs=n_jobs
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        model.fit(X, y)
    return model.coef_.T, model.intercept_


def by_scikit_learn(X, y, z, tol, solver):
    model = LogisticRegression(C=1 / (2 * len(X) * z), solver=solver, tol=tol, max_iter=10_000)
    model.fit(X, y)
    return model.coef_.T, model.intercept_


def by_cyanure(X, y, z, tol):
    """`tol` is a relative duality gap, which bounds the objective's excess from far above."""
    from cyanure.estimators import Classifier

    model = Classifier(
        loss="multiclass-logistic",
        penalty="l2",
        lambda_1=2 * z,
        tol=1e3 * tol,
        max_iter=300,
        duality_gap_interval=5,
        verbose=False,
    )
    model.fit(X, y)
    return model.coef_, model.intercept_


def at_loosest_tolerances(fits, is_good):
    """Each `fit(tol)` at the largest tolerance that gives a good answer.

    A smaller tolerance takes longer, so a fit that is slower than a good one, and not yet good
    itself, is dropped.
    """
    tuned, to_beat = {}, np.inf
    for name, fit in fits.items():
        for tol in 10.0 ** np.arange(-5, -8.5, -0.5):
            start = time.perf_counter()
            answer = fit(tol)
            seconds = time.perf_counter() - start
            if is_good(answer):
                tuned[name], to_beat = partial(fit, tol), min(to_beat, seconds)
            if name in tuned or seconds > to_beat:
                break
    return tuned
