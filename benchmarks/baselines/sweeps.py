"""Searches over a regulariser that would take too long in full, of which one fold is timed."""

import warnings
from functools import partial

import numpy as np
from joblib import cpu_count
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from harness import fastest, on_threads

FOLDS = 5


def first_fold(data):
    train, held = next(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(data.X, data.y))
    return data.X[train], data.y[train], data.X[held], data.y[held]


def sweep_one_fold(data, Cs, solver):
    """What `LogisticRegressionCV` does in one fold. Gives its fit at its best C."""
    X, y, X_held, y_held = first_fold(data)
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


def search_one_fold(data, alphas, solver):
    """What `GridSearchCV(RidgeClassifier)` does in one fold. Gives its best head."""
    X, y, X_held, y_held = first_fold(data)
    heads = (RidgeClassifier(alpha, solver=solver).fit(X, y) for alpha in alphas)
    return max(heads, key=lambda head: head.score(X_held, y_held))


def from_one_fold(sweep, data, grid, solvers, target):
    """One fold on one thread, scaled as if all five shared the cores perfectly, with no refit."""
    sweeps = {name: on_threads(1, partial(sweep, data, grid, name)) for name in solvers}
    return fastest(sweeps, target=target, slow=True, scale=max(1, FOLDS / cpu_count()))


logistic_regression_cv = partial(from_one_fold, sweep_one_fold)
ridge_grid_search = partial(from_one_fold, search_one_fold)
