"""The estimators against scikit-learn's classes of the same name."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.metrics import log_loss

from harness import Baseline, agree, at_its_best, fastest, on_threads, real_data
from rmtfast import estimators, ridge_path

TEN_ALPHAS = np.logspace(-3, 3, 10)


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


def ridge_classifiers(side_by_side, data, target):
    """Our time includes the calibration of `predict_proba`. The test loss is the error rate."""

    def classifier(kind):
        return kind(TEN_ALPHAS).fit(data.X, data.y)

    def same_model(ours, theirs):
        tolerance = 1e-7 if data.X.dtype == np.float64 else 1e-3
        assert ours.alpha_ == pytest.approx(theirs.alpha_)
        assert np.linalg.norm(ours.coef_ - theirs.coef_) < tolerance * np.linalg.norm(ours.coef_)

    theirs = partial(classifier, linear_model.RidgeClassifierCV)
    contenders = {"default threads": theirs, "one thread": on_threads(1, theirs)}
    side_by_side(
        partial(classifier, estimators.RidgeClassifierCV),
        {"RidgeClassifierCV": fastest(contenders, target=target, slow=True)},
        check=same_model,
        data=data,
        test_loss=lambda model: 1 - model.score(data.X_test, data.y_test),
    )


@pytest.mark.headline
def test_ridge_classifier(side_by_side, size):
    ridge_classifiers(side_by_side, real_data.fashion_features(size), target=8)


def test_ridge_classifier_on_embeddings(side_by_side, size):
    ridge_classifiers(side_by_side, real_data.banking77(size), target=1)


def test_ridge_classifier_on_wide_features(side_by_side, size):
    """The shape of a ROCKET head."""
    data = real_data.fashion_features(size, rows=2000, width=10_000)
    ridge_classifiers(side_by_side, data, target=1)


@pytest.mark.headline
@pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)
def test_logistic_regression(side_by_side, size, sized):
    """Odd against even digits. The peer has its default ten Cs, five folds and tolerance."""
    n, p = sized(tiny=(300, 12), standard=(4096, 1024))
    digits = real_data.mnist(size).first(n).relu_features(p)
    data = replace(digits, y=digits.y % 2, y_test=digits.y_test % 2)

    def theirs(**options):
        model = linear_model.LogisticRegressionCV(scoring="neg_log_loss", **options)
        return model.fit(data.X, data.y)

    def test_loss(model):
        return log_loss(data.y_test, model.predict_proba(data.X_test))

    contenders = at_its_best(theirs, ["lbfgs", "newton-cg", "newton-cholesky"])
    side_by_side(
        lambda: estimators.LogisticRegressionCV().fit(data.X, data.y),
        {"LogisticRegressionCV": fastest(contenders, slow=True)},
        check=lambda ours, theirs: test_loss(ours) < 1.05 * test_loss(theirs),
        data=data,
        test_loss=test_loss,
    )


def test_ridge_cv_five_folds(side_by_side, size, sized):
    data = real_data.fashion_features(size, rows=4096, width=1024)
    n, p = data.X.shape
    problem = data.X, 1.0 * data.y, np.geomspace(1e-2, 1e3, sized(tiny=3, standard=20))
    theirs = Baseline(fit(linear_model.RidgeCV, *problem, cv=5), target=10, slow=True)
    side_by_side(
        fit(estimators.RidgeCV, *problem, cv=5),
        {"RidgeCV": theirs},
        check=agree(rtol=1e-8, atol=1e-10),
        data=data,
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


def test_ridge_classifier_against_its_path(side_by_side, size):
    """The fit adds input checks, held-out scores and their calibration."""
    data = real_data.fashion_features(size)
    X, labels = data.X, data.y

    def path():
        return len(X) * ridge_path(X, labels, classify=True).best_z

    side_by_side(
        lambda: estimators.RidgeClassifierCV().fit(X, labels).alpha_,
        {"1.2 of ridge_path": Baseline(path, target=1, scale=1.2)},
        check=agree(rtol=1e-4),
        data=data,
    )
