"""What earlier releases stored still opens, whole. Fixtures are never rewritten."""

import io
import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

import rmtfast
from rmtfast import estimators
from rmtfast._storage.pickles import VersionedPickle

FIXTURES = Path(__file__).parents[1] / "fixtures"

X = np.sin(np.arange(120.0) ** 2).reshape(30, 4)
LABELS = np.where(X[:, 0] + np.cos(np.arange(30)) > 0, "yes", "no")
TARGETS = X @ [1, -1, 0.5, 0] + np.cos(np.arange(30.0) ** 2)
CLASSES = (X[:, :3] + np.cos(np.arange(90.0) ** 2).reshape(30, 3)).argmax(axis=1)
MIXTURE = rmtfast.Mixture(np.eye(2, 4) * 3, [1.0, 2.0], [20, 30])
LINEAR = rmtfast.LinearTargets([1, 0, 2, 0], rmtfast.ContaminatedNoise(0.1, 5))
Z = [0.01, 1]


def fitted(estimator, y):
    return lambda: estimator.fit(X, y)


def bent_probabilities(model):
    """The stored answers are of two classes, and were held near ½ where `predict` disagreed."""
    odds = np.diff(model.predict_log_proba(X))[:, 0]
    scores, slope = model.decision_function(X), model._calibrations[0].slope
    odds = np.where(odds * scores < 2e-3 * slope * scores**2, 2e-3 * slope * scores, odds)
    return expit(np.c_[-odds, odds])


# For each kind of object: how it is made, and a query that needs all of its state.
OBJECTS = {
    "Resolvent": (lambda: rmtfast.Resolvent(X, 0.1).without(2), lambda Q: Q.loo_vectors()),
    "RidgePath": (
        lambda: rmtfast.ridge_path(X, TARGETS, Z, fit_intercept=True, groups=np.arange(30) // 3),
        lambda path: [*path.loo_scores(0.3), *path.loo_mse],
    ),
    "RidgeCurve": (lambda: rmtfast.Moments().add(X, TARGETS).ridge_path(Z), lambda c: c.coef(0.3)),
    "Moments": (lambda: rmtfast.Moments().add(X, labels=LABELS), lambda m: m.mixture().covariances),
    "RobustPath": (lambda: rmtfast.robust_path(X, LABELS, 0.1), lambda path: path.loo_scores(0.3)),
    "Forecast": (
        lambda: rmtfast.forecast(X, TARGETS, [60]),
        lambda curve: [*curve.mse, curve.size_for(mse=curve.mse[0] * 1.01).size],
    ),
    "Analysis": (
        lambda: rmtfast.analyze(X, LABELS, features=5, z=0.1),
        lambda found: [found.loo_mse, *found.path.coef(0.3).ravel()],
    ),
    "Mixture": (lambda: MIXTURE, lambda mixture: mixture.covariance(1)),
    "DeterministicEquivalent": (
        lambda: rmtfast.deterministic_equivalent(MIXTURE, Z),
        lambda equivalent: equivalent.matrix(0.3),
    ),
    "RidgeTheory": (lambda: rmtfast.ridge_theory(MIXTURE, Z), lambda theory: theory.confusion),
    "RobustTheory": (
        lambda: rmtfast.robust_theory(MIXTURE, Z),
        lambda theory: theory.coef_cov(0.3),
    ),
    "Spectrum": (lambda: rmtfast.spectrum(MIXTURE), lambda law: law.density([1, 1.5])),
    "Simulation": (lambda: rmtfast.simulate(MIXTURE, Z, trials=3), lambda runs: runs.test_mse),
    "TailBound": (
        lambda: rmtfast.concentration.gaussian().lipschitz(2),
        lambda bound: bound.radius(0.99),
    ),
    "RandomFeatures": (
        fitted(rmtfast.RandomFeatures(3, random_state=0, bias=1), None),
        lambda layer: layer.transform(X),
    ),
    "RidgeCV": (fitted(estimators.RidgeCV(Z), TARGETS), lambda model: model.predict_interval(X)),
    "RidgeClassifierCV": (
        fitted(estimators.RidgeClassifierCV(Z), LABELS),
        lambda model: model.predict_proba(X),
    ),
    "ELMRegressor": (
        fitted(estimators.ELMRegressor(5, random_state=0), TARGETS),
        lambda model: model.predict_interval(X),
    ),
    "ELMClassifier": (
        fitted(estimators.ELMClassifier(5, random_state=0), LABELS),
        bent_probabilities,
    ),
    "LogisticRegressionCV": (
        fitted(estimators.LogisticRegressionCV(), LABELS),
        lambda model: model.predict_proba(X),
    ),
    "HuberRegressorCV": (fitted(estimators.HuberRegressorCV(), TARGETS), lambda m: m.predict(X)),
    "sparse X": (
        lambda: rmtfast.ridge_path(sparse.csr_array(X * (X > 0)), TARGETS, Z),
        lambda path: path.loo_scores(0.3),
    ),
    "lazy features": (
        lambda: rmtfast.RandomFeatures(6, random_state=0).lazy(X),
        lambda features: np.asarray(features.select_rows(np.arange(5))),
    ),
    "selected lazy features": (
        lambda: rmtfast.Resolvent(
            rmtfast.RandomFeatures(6, random_state=0).lazy(X).select_rows(np.arange(20)), 0.1
        ),
        lambda Q: Q.loo_forms(),
    ),
    "standardised X": (
        lambda: rmtfast.analyze(X, TARGETS, z=0.1, loss="huber", standardize=True),
        lambda found: [found.loo_mse, *found.path.coef(0.3), *found.path.loo_coef(rows=[1])[0]],
    ),
    "LinearTargets": (
        lambda: rmtfast.LinearTargets([1, 0, 2, 0], rmtfast.StudentNoise(4), 0.5),
        lambda targets: rmtfast.robust_theory(MIXTURE, Z, loss="huber", targets=targets).coef_error,
    ),
    "theory of linear targets": (
        lambda: rmtfast.robust_theory(MIXTURE, Z, loss="squared", targets=LINEAR),
        lambda theory: theory.coef_mean(0.3),
    ),
    "simulation of linear targets": (
        lambda: rmtfast.simulate(MIXTURE, Z, loss="squared", targets=LINEAR, trials=3),
        lambda runs: runs.excess_mse,
    ),
    "one against the rest": (
        lambda: rmtfast.robust_path(X, X[:, :3].argmax(axis=1), Z, fit_intercept=True),
        lambda path: [path.loo_scores(1.0), path.kappa(1.0), path.train_scores(0.3)],
    ),
    "partial_fit": (
        lambda: estimators.RidgeCV(Z).partial_fit(X[:20], TARGETS[:20]),
        lambda model: model.partial_fit(X[20:], TARGETS[20:]).predict(X),
    ),
    "SizeNeeded": (
        lambda: rmtfast.forecast(X, TARGETS, [60]).size_for(mse=0.6),
        lambda needed: needed.interval[0],
    ),
    "Diagnosis": (
        lambda: rmtfast.concentration.diagnose(np.sin(np.arange(9000.0) ** 2).reshape(300, 30)),
        lambda diagnosis: len(json.dumps(diagnosis.to_dict()["reasons"])),
    ),
    "Dataset": (lambda: rmtfast.Dataset(X, TARGETS, None, ("a note",)), lambda data: data.X),
    "GaussianNoise": (lambda: rmtfast.GaussianNoise(2), lambda noise: noise.sample(3)),
    # From here on, the fixtures were written by 828ff17.
    "softmax path": (
        lambda: rmtfast.robust_path(X, CLASSES, Z, loss="softmax", fit_intercept=True),
        lambda path: [
            *path.loo_scores().ravel(),
            *path.loo_scores(0.3).ravel(),
            *path.coef(1.0).ravel(),
            *path.loo_error_rate,
            path.best_loss,
        ],
    ),
    "path with groups": (
        lambda: rmtfast.robust_path(X, TARGETS, Z, loss="huber", groups=np.arange(30) // 3),
        lambda path: [*path.loo_scores(), *path.loo_scores(0.3), *path.predict(X), path.best_loss],
    ),
    "ridge path of classes": (
        lambda: rmtfast.ridge_path(X, CLASSES, Z, classify=True, penalty_factors=[0, 1, 2, 1]),
        lambda path: [*path.loo_scores(0.3).ravel(), *path.loo_error_rate, *path.best_z_by_output],
    ),
    "KernelRidgeCV": (
        fitted(estimators.KernelRidgeCV(Z), TARGETS),
        lambda model: [model.predict(X), *model.predict_interval(X), model.dual_coef_],
    ),
    "multinomial LogisticRegressionCV": (
        fitted(estimators.LogisticRegressionCV(multi_class="multinomial"), CLASSES),
        lambda model: model.predict_proba(X),
    ),
    "one-against-the-rest LogisticRegressionCV": (
        fitted(estimators.LogisticRegressionCV(multi_class="ovr"), CLASSES),
        lambda model: model.predict_proba(X),
    ),
    "Comparison": (
        lambda: rmtfast.compare({"all": X, "two": X[:, :2]}, CLASSES, z=Z),
        lambda ranked: [
            *(entry.error for entry in ranked.ranking),
            *ranked.analyses["two"].head.predict(X[:, :2]),
            ranked.to_dict()["ranking"][1]["gain"],
        ],
    ),
    "WidthForecast": (
        lambda: rmtfast.forecast_width(
            rmtfast.RandomFeatures(20, random_state=0).lazy(X), TARGETS, [10, 40]
        ),
        lambda widths: [*widths.mse, *widths.z],
    ),
    "Head": (
        lambda: rmtfast.analyze(X, CLASSES, features=5, z=0.1, loss="squared").head,
        lambda head: [*head.decision_function(X).ravel(), *head.predict(X)],
    ),
    "Analysis of a softmax": (
        lambda: rmtfast.analyze(X, CLASSES, loss="softmax", z=Z, test=(X[:9], CLASSES[:9])),
        lambda found: [
            found.error,
            found.test.error,
            *found.head.predict_proba(X).ravel(),
            *found.to_dict()["path"]["loo_loss"],
            *found.path.coef(0.3).ravel(),
        ],
    ),
    "Forecast by subsamples": (
        lambda: rmtfast.forecast(X, TARGETS, [60], loss="huber"),
        lambda curve: [*curve.mse, *curve.size_for(mse=curve.mse[0] * 1.01).interval],
    ),
}


OBJECTS |= {
    "ridge path without rows": (
        lambda: rmtfast.ridge_path(X, CLASSES, Z, classify=True),
        lambda path: [*path.predict(X).ravel(), *path.loo_probabilities()[0], *path.loo_error_rate],
    ),
    "softmax path without rows": (
        lambda: rmtfast.robust_path(X, CLASSES, Z, loss="softmax"),
        lambda path: [*path.predict(X).ravel(), *path.loo_probabilities()[0], *path.loo_loss],
    ),
    "Comparison without rows": (
        lambda: rmtfast.compare({"all": X, "two": X[:, :2]}, TARGETS, z=Z),
        lambda ranked: [
            *ranked.ranking[1].gain_interval,
            *ranked.analyses["all"].importances.values(),
            *ranked.analyses["all"].head.predict_interval(X)[0],
        ],
    ),
    "Forecast without rows": (
        lambda: rmtfast.forecast(X, TARGETS, [60]),
        lambda curve: [*curve.value, *curve.interval.ravel()],
    ),
    "ELMClassifier with learnt scales": (
        fitted(estimators.ELMClassifier(5, random_state=0, learn_scales=True), CLASSES),
        lambda model: model.predict_proba(X),
    ),
}


@pytest.fixture(scope="module")
def pickles():
    """By name: an object's pickle, and its answer to its query before it was stored."""
    files = FIXTURES.glob("pickles_*.xz")
    parts = [pickle.loads(lzma.decompress(file.read_bytes())) for file in files]
    return {name: entry for part in parts for name, entry in part.items()}


@pytest.mark.filterwarnings("ignore:the best z")
@pytest.mark.parametrize("name", OBJECTS)
def test_pickles_of_earlier_releases(pickles, name):
    stored, answer = pickles[name]
    (make, query), loaded = OBJECTS[name], pickle.loads(stored)
    assert type(loaded) is type(make()) and repr(loaded)
    assert_allclose(query(loaded), answer, rtol=1e-6, atol=1e-9)


def test_a_pickle_from_a_later_release_is_refused():
    path = rmtfast.ridge_path(X, TARGETS)
    with pytest.raises(ValueError, match="upgrade rmtfast"):
        path.__setstate__({**path.__getstate__(), "format_version": 99})


def test_moments_of_version_1():
    loaded = rmtfast.Moments.load(FIXTURES / "moments_v1.npz")
    fresh = rmtfast.Moments().add(X[3:], TARGETS[3:], labels=LABELS[3:])
    assert loaded.classes.tolist() == ["no", "yes"] and loaded.count == 27
    assert_allclose(loaded.mixture().covariances, fresh.mixture().covariances, atol=1e-12)
    assert_allclose(loaded.ridge_path(Z).gcv, fresh.ridge_path(Z).gcv)


def test_analysis_json_keeps_the_keys_of_version_1():
    def keys(value, prefix=""):
        if isinstance(value, list):
            return {key for item in value for key in keys(item, prefix)}
        items = value.items() if isinstance(value, dict) else ()
        return {prefix} | {key for name, item in items for key in keys(item, f"{prefix}.{name}")}

    old = json.loads((FIXTURES / "analysis_v1.json").read_text())
    new = rmtfast.analyze(X, LABELS, z=Z).to_dict()
    assert keys(old) <= keys(new)
    for name in ("best_z", "loo_mse", "loo_error_rate"):
        assert new[name] == pytest.approx(old[name], rel=1e-4)


def test_a_new_pickle_names_public_classes_by_their_public_modules():
    stored = pickle.dumps([rmtfast.ridge_path(X, TARGETS), estimators.ELMRegressor(5)], 0)
    assert b"crmtfast\nRidgePath\n" in stored and b"crmtfast.estimators\nELMRegressor\n" in stored


@pytest.mark.parametrize("name", OBJECTS)
def test_every_class_in_a_pickle_has_a_format_version(pickles, name):
    class Inspector(pickle.Unpickler):
        def find_class(self, module, name):
            found = super().find_class(module, name)
            assert not module.startswith("rmtfast") or hasattr(found, "__setstate__"), name
            return found

    Inspector(io.BytesIO(pickles[name][0])).load()


@pytest.mark.parametrize(
    "state",
    [
        {"a": 2},
        {"format_version": 1, "attributes": {"a": 2}},
        {"format_version": 2, "attributes": {"b": 2}},
        {"format_version": 3, "attributes": {"b": [2]}},
    ],
)
def test_migrations_run_in_order_from_the_stored_version(state):
    class Changed(VersionedPickle):
        _migrations = (lambda old: old.update(b=old.pop("a")), lambda old: old.update(b=[old["b"]]))

    loaded = Changed()
    loaded.__setstate__(state)
    assert loaded.__getstate__() == {"format_version": 3, "attributes": {"b": [2]}}
