"""The ridge estimators against scikit-learn's classes of the same name, on the same grid."""

import numpy as np
from sklearn import linear_model

from harness import Baseline, agree
from rmtfast import estimators, ridge_path


def regression(n, p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) / np.sqrt(1 + np.arange(p))
    return X, X @ rng.standard_normal(p) + rng.standard_normal(n)


def fit(kind, X, y, alphas, **options):
    """The work of a fit, whose answer is all that it chose and found."""

    def work():
        model = kind(alphas, **options).fit(X, y)
        fields = model.alpha_, model.best_score_, model.coef_, model.intercept_
        return np.concatenate([np.ravel(field) for field in fields])

    return work


def test_ridge_cv_five_folds(side_by_side, sized):
    n, p = sized(tiny=(60, 8), standard=(4096, 1024))
    problem = *regression(n, p), np.geomspace(1e-2, 1e3, sized(tiny=3, standard=20))
    theirs = Baseline(fit(linear_model.RidgeCV, *problem, cv=5), target=10, slow=True)
    side_by_side(
        fit(estimators.RidgeCV, *problem, cv=5),
        {"RidgeCV": theirs},
        check=agree(rtol=1e-8, atol=1e-10),
        n=n,
        p=p,
        # The Gram matrix and the folds' parts of it; then six reductions with their bases.
        flops=2 * n * p**2 + 6 * 8 / 3 * p**3,
    )


def test_ridge_cv_small(side_by_side):
    """Input checks and other overheads count here."""
    n, p = 200, 50
    problem = *regression(n, p), np.geomspace(1e-2, 1e3, 10)
    side_by_side(
        fit(estimators.RidgeCV, *problem),
        {"RidgeCV": Baseline(fit(linear_model.RidgeCV, *problem), target=1)},
        check=agree(rtol=1e-8, atol=1e-10),
        n=n,
        p=p,
    )


def test_ridge_classifier_against_its_path(side_by_side, sized):
    """The fit adds input checks, held-out scores and their calibration."""
    n, p = sized(tiny=(1200, 100), standard=(8192, 2048))
    X, y = regression(n, p)
    labels = np.digitize(y, np.quantile(y, np.arange(1, 10) / 10))

    def path():
        return n * ridge_path(X, labels, classify=True, fit_intercept=True).best_z

    side_by_side(
        lambda: estimators.RidgeClassifierCV().fit(X, labels).alpha_,
        {"1.2 of ridge_path": Baseline(path, target=1, scale=1.2)},
        check=agree(rtol=1e-4),
        n=n,
        p=p,
    )


def test_ridge_classifier_on_wide_features(side_by_side, sized):
    """The shape of a ROCKET head. Our time includes the calibration of `predict_proba`."""
    n, p = sized(tiny=(40, 100), standard=(2000, 10_000))
    X, y = regression(n, p)
    problem = X, np.digitize(y, [-1, 1]), np.logspace(-3, 3, 10)
    theirs = Baseline(fit(linear_model.RidgeClassifierCV, *problem), target=1)
    side_by_side(
        fit(estimators.RidgeClassifierCV, *problem),
        {"RidgeClassifierCV": theirs},
        check=agree(rtol=1e-8, atol=1e-10),
        n=n,
        p=p,
        flops=n**2 * p + 8 / 3 * n**3,
    )
