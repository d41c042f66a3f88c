import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import GroupKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from oracles import robust as oracle
from rmtfast import AccuracyWarning, ConvergenceError, RandomFeatures, losses, robust_path
from rmtfast.estimators import HuberRegressorCV, LogisticRegressionCV

CS = np.logspace(-3, 2, 11)


@pytest.fixture
def labelled(rng):
    X = rng.standard_normal((150, 12))
    return X, np.where(X[:, :3].sum(axis=1) + 1.5 * rng.standard_normal(150) > 0.8, "yes", "no")


@pytest.fixture
def contaminated(rng):
    X, coef = rng.standard_normal((300, 8)), np.linspace(-1, 1, 8)
    y = X @ coef + 2 + 0.5 * rng.standard_normal(300)
    y[::20] += 1e4
    return X, y, coef


# The checks fit a few random rows, where the approximation is rightly doubted.
@pytest.mark.filterwarnings("ignore::rmtfast.AccuracyWarning")
@parametrize_with_checks([LogisticRegressionCV(), HuberRegressorCV()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "roc_auc"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.recent_scikit_learn
def test_folds_equal_scikit_learn(rng, labelled, scoring, weighted):
    weights = rng.uniform(0.5, 2, 150) if weighted else None
    options = {"Cs": CS, "cv": 3, "scoring": scoring}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours = LogisticRegressionCV(**options).fit(*labelled, weights)
        theirs = linear_model.LogisticRegressionCV(
            **options, solver="newton-cholesky", tol=1e-12, use_legacy_attributes=False
        ).fit(*labelled, weights)
    assert_allclose(ours.scores_, theirs.scores_[:, 0], atol=1e-8)
    assert ours.C_ == theirs.C_
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.predict_proba(labelled[0]), theirs.predict_proba(labelled[0]), atol=1e-8)


def test_the_default_is_the_best_z_of_the_path(labelled):
    model, path = LogisticRegressionCV().fit(*labelled), robust_path(*labelled, fit_intercept=True)
    assert_allclose(model.C_, 1 / (2 * 150 * path.best_z))
    assert_allclose(model.coef_[0], path.coef())
    assert_allclose(model.best_score_, -path.best_loss)
    assert_allclose(model.scores_[0], -path.loo_loss[::-1])
    assert (np.diff(model.Cs_) > 0).all()
    assert_array_equal(LogisticRegressionCV(9).fit(*labelled).Cs_, np.logspace(-4, 4, 9))


def test_accuracy_is_that_of_held_out_rows(rng):
    X, y = rng.standard_normal((40, 80)), np.resize([1.0, -1], 40)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AccuracyWarning)
        model = LogisticRegressionCV([1.0], scoring="accuracy").fit(X, y)
    refits = oracle.refit_scores(X, y, 1 / 80, losses.Logistic(), intercept=True)
    assert model.score(X, y) == 1
    assert model.best_score_ == pytest.approx(np.mean(refits * y > 0), abs=0.03)


def test_class_weights_multiply_sample_weights(labelled):
    X, y = labelled
    by_class = LogisticRegressionCV(class_weight={"yes": 3}).fit(X, y)
    by_sample = LogisticRegressionCV().fit(X, y, np.where(y == "yes", 3, 1))
    assert_array_equal(by_class.coef_, by_sample.coef_)


@pytest.mark.parametrize(("load", "most"), [(load_breast_cancer, 0.15), (load_iris, 0.3)])
def test_probabilities_on_new_rows_of_a_table(load, most):
    pytest.importorskip("pandas")
    data = load(as_frame=True)
    names = data.target_names[data.target]
    X, X_new, y, y_new = train_test_split(data.data, names, random_state=0, stratify=names)
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), LogisticRegressionCV())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AccuracyWarning)
        model = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert metrics.log_loss(y_new, model.predict_proba(X_new)) < most
    assert_array_equal(model.classes_[model.predict_proba(X_new).argmax(1)], model.predict(X_new))


def test_a_callable_scorer_sees_each_fold_and_its_groups(labelled):
    X, y = labelled
    groups = np.arange(150) // 10

    def scorer(model, X_test, y_test):
        assert X_test.shape[1] == model.coef_.shape[1]
        return -metrics.log_loss(y_test, model.predict_proba(X_test))

    own = LogisticRegressionCV(CS, cv=GroupKFold(3), scoring=scorer).fit(X, y, groups=groups)
    plain = LogisticRegressionCV(CS, cv=list(GroupKFold(3).split(X, y, groups)))
    assert_allclose(own.scores_, plain.fit(sparse.csr_array(X), y).scores_)


@pytest.mark.filterwarnings("ignore:The least populated class", "ignore::rmtfast.AccuracyWarning")
@pytest.mark.parametrize("cv", [None, 3])
def test_a_class_of_one_sample(labelled, cv):
    X, y = labelled
    y[0] = "odd"
    model = LogisticRegressionCV(cv=cv).fit(X, y)
    assert_array_equal(model.classes_, ["no", "odd", "yes"])
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize("cv", [None, 3])
def test_the_end_of_a_grid_is_reported_or_passed(rng, labelled, cv):
    with pytest.warns(AccuracyWarning, match="upper end.*widen Cs"):
        assert LogisticRegressionCV([1e-4, 1e-3], cv=cv).fit(*labelled).C_at_edge_ == "upper"
    X = labelled[0]
    model = HuberRegressorCV(cv=cv).fit(X, X.sum(axis=1) + 1e-3 * rng.standard_normal(150))
    assert model.alpha_at_edge_ is None
    assert_allclose(model.coef_, 1, atol=5e-4)


@pytest.mark.parametrize("cv", [None, 4])
def test_huber_ignores_outliers(contaminated, cv):
    X, y, coef = contaminated
    model = HuberRegressorCV(cv=cv).fit(X, y)
    assert_allclose(model.coef_, coef, atol=0.12)
    assert model.scale_ == pytest.approx(0.5, rel=0.2)
    assert model.outliers_[::20].all() and model.outliers_.mean() < 0.3
    theta = oracle.fit(X, y, model.alpha_ / 300, losses.Huber(model.threshold_), intercept=True)
    assert_allclose(np.r_[model.coef_, model.intercept_], theta, atol=1e-9)


def test_huber_equals_scikit_learn_at_its_scale(contaminated):
    X, y, _ = contaminated
    y = np.minimum(y, 20)
    theirs = linear_model.HuberRegressor(alpha=10, tol=1e-10, max_iter=1000).fit(X, y)
    ours = HuberRegressorCV([10 * theirs.scale_ / 2], threshold=1.35 * theirs.scale_).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("estimator", [LogisticRegressionCV, HuberRegressorCV])
@pytest.mark.filterwarnings("ignore:Huber.s threshold may be too large")
def test_what_is_unsupported_is_refused(labelled, estimator):
    X, y = labelled[0], labelled[1] == "yes"
    with pytest.raises(TypeError, match="solver"):
        estimator(solver="saga")
    with pytest.raises(ValueError, match="must be positive and finite"):
        estimator([1, 0]).fit(X, y)
    with pytest.raises(ConvergenceError, match="max_iter"):
        estimator(max_iter=1).fit(X, y)


def test_lazy_features_equal_stored_ones(labelled):
    X, y = labelled
    layer = RandomFeatures(20, random_state=0).fit(X)
    model = LogisticRegressionCV(CS, cv=3, scoring=metrics.get_scorer("neg_log_loss"))
    stored = model.fit(layer.transform(X), y).scores_
    assert_allclose(model.fit(layer.lazy(X), y).scores_, stored)
