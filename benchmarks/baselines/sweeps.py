"""Searches over C that would take too long in full, of which one fold is timed."""

import warnings
from functools import partial

import numpy as np
from joblib import cpu_count
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from harness import fastest, on_threads

FOLDS = 5


def sweep_one_fold(data, Cs, solver):
    """What `LogisticRegressionCV` does in one fold. Gives its fit at its best C."""
    train, held = next(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(data.X, data.y))
    X, y, X_held, y_held = data.X[train], data.y[train], data.X[held], data.y[held]
    model, best = LogisticRegression(solver=solver, warm_start=True), (np.inf, None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its default of 100 steps is what a user would get.
        for C in Cs:
            model.set_params(C=C).fit(X, y)
            loss = log_loss(y_held, model.predict_proba(X_held), labels=model.classes_)
            best = min(
                best, (loss, (model.coef_.T.copy(), model.intercept_.copy())), key=lambda b: b[0]
            )
    return best[1]


def logistic_regression_cv(data, Cs, solvers, target):
    """One fold on one thread, scaled as if all five shared the cores perfectly, with no refit."""
    sweeps = {name: on_threads(1, partial(sweep_one_fold, data, Cs, name)) for name in solvers}
    return fastest(sweeps, target=target, slow=True, scale=max(1, FOLDS / cpu_count()))
