"""One set of rules for every head, on every form of X, each checked against refits.

A new solver joins by an entry in `HEADS`, and a new form of X by one in `FORMS`.
"""

import copy
import pickle
import warnings
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from oracles import robust, softmax
from rmtfast import AccuracyWarning, losses, ridge_path, robust_path
from rmtfast._data import Standardised, as_samples

Z = 0.05


@dataclass(frozen=True)
class Head:
    """`loss` is None for ridge. `classes` is 0 for a regression.

    `slack` is how far, as a share of their spread, leave-one-out scores may lie from refits'.
    """

    loss: object
    classes: int
    slack: float
    options: dict = field(default_factory=dict)

    def path(self, X, y, z=Z, **options):
        options = {"classify": self.classes > 0, **self.options, **options}
        if self.loss is None:
            return ridge_path(X, y, z, **options)
        return robust_path(X, y, z, loss=self.loss, **options)

    def targets(self, X, rng):
        signal = X @ rng.standard_normal((X.shape[1], max(self.classes, 1)))
        noisy = signal / signal.std() + rng.standard_normal(signal.shape)
        if self.classes == 0:
            return noisy[:, 0] + 3
        y = noisy.argmax(axis=1)
        y[: 4 * self.classes] = np.arange(4 * self.classes) % self.classes
        return y

    def refit(self, X, y, shares, factors=None):
        """B above b, by the textbook, for weights that need not sum to 1."""
        roots = np.ones(X.shape[1]) if factors is None else np.sqrt(np.maximum(factors, 1e-9))
        if self.loss == "softmax":
            B = softmax.fit(X / roots, y, Z, shares)
        else:
            Y = y[:, None] if self.classes == 0 else np.eye(self.classes)[y]
            if self.classes and self.loss is not None:
                Y = 2 * Y[:, self.classes == 2 :] - 1
            loss = self.loss or losses.Squared()
            B = np.column_stack([robust.fit(X / roots, t, Z, loss, True, shares) for t in Y.T])
        return B / np.r_[roots, 1][:, None]

    def refitted_scores(self, X, y, weights, groups, gap=0, factors=None):
        shares, rows, scores = weights / weights.sum(), np.arange(len(X)), {}
        for group in np.unique(groups[weights > 0]):
            own = np.flatnonzero((groups == group) & (weights > 0))
            B = self.refit(X, y, shares * (abs(rows[:, None] - own).min(axis=1) > gap), factors)
            scores |= {i: X[i] @ B[:-1] + B[-1] for i in own}
        B = self.refit(X, y, shares, factors)
        return np.array([scores.get(i, X[i] @ B[:-1] + B[-1]) for i in rows])


HEADS = {
    "ridge": Head(None, 0, 1e-6),
    "ridge of classes": Head(None, 3, 1e-6),
    "huber": Head(losses.Huber(2.0), 0, 0.08),
    "logistic": Head(losses.Logistic(), 2, 0.05),
    "logistic, against the rest": Head(losses.Logistic(), 3, 0.05),
    "squared hinge": Head(losses.SquaredHinge(), 2, 0.08),
    "softmax": Head("softmax", 3, 0.05),
    "iterative ridge": Head(None, 0, 1e-5, {"method": "iterative"}),
    "iterative ridge of classes": Head(None, 3, 1e-5, {"method": "iterative"}),
    "iterative huber": Head(losses.Huber(2.0), 0, 1e-3, {"method": "iterative"}),
    "iterative logistic": Head(losses.Logistic(), 2, 1e-3, {"method": "iterative"}),
    "iterative, against the rest": Head(losses.SquaredHinge(), 3, 1e-3, {"method": "iterative"}),
    "iterative softmax": Head("softmax", 3, 1e-3, {"method": "iterative"}),
}
CLASSIFIERS = [name for name, head in HEADS.items() if head.classes]


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def wrapped_sparse(X, _):
    """Rows selected from a sparse matrix that is centred and scaled as it is read."""
    scale = 2.0 ** (np.arange(X.shape[1]) % 3)
    doubled = as_samples(sparse.csr_array(np.vstack([X, X]) * scale))
    return Standardised(doubled, 0 * scale, scale).select_rows(len(X) + np.arange(len(X)))


FORMS = {
    "dense": lambda X, _: X,
    "by columns": lambda X, _: np.asfortranarray(X),
    "float32": lambda X, _: X.astype(np.float32),
    "mapped": mapped,
    "sparse": lambda X, _: sparse.csr_array(X),
    "wrapped sparse": wrapped_sparse,
}
SHAPES = {"tall": (72, 24), "wide": (36, 60)}

every_head = pytest.mark.parametrize("head", HEADS.values(), ids=HEADS)
every_classifier = pytest.mark.parametrize("head", [HEADS[n] for n in CLASSIFIERS], ids=CLASSIFIERS)
every_shape = pytest.mark.parametrize("shape", SHAPES)


def sample(head, shape, rng):
    """Mostly zeros, so that sparse products serve, in values that float32 holds exactly."""
    n, p = SHAPES[shape]
    X = (rng.random((n, p)) < 0.07) * rng.integers(4, 16, (n, p)) / 8
    X[:, 0] = rng.integers(-8, 8, n) / 8 + 5
    return X, head.targets(X - X.mean(axis=0), rng)


def coefficients(path):
    return np.vstack([path.coef().reshape(len(path.coef()), -1), np.ravel(path.intercept())])


def assert_scores_near(path, expected, slack):
    found = path.loo_scores().reshape(expected.shape)
    spread = (expected - expected.mean(axis=0)).std()
    assert np.sqrt(np.mean((found - expected) ** 2)) <= slack * spread


@every_head
@every_shape
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_gives_the_refit(rng, tmp_path, head, shape, form):
    X, y = sample(head, shape, rng)
    weights, groups = rng.uniform(0.5, 2, len(X)), np.arange(len(X)) // 2 % 4
    weights[[20, 31]] = 0
    path = head.path(FORMS[form](X, tmp_path), y, sample_weight=weights, groups=groups)
    assert_allclose(coefficients(path), head.refit(X, y, weights / weights.sum()), atol=1e-4)
    assert_scores_near(path, head.refitted_scores(X, y, weights, groups), min(head.slack, 1e-2))


@every_head
@every_shape
@pytest.mark.parametrize("form", ["dense", "wrapped sparse"])
def test_leaving_one_out_follows_refits(rng, head, shape, form):
    X, y = sample(head, shape, rng)
    weights = rng.uniform(0.5, 2, len(X)) * (np.arange(len(X)) != 25)
    path = head.path(FORMS[form](X, None), y, sample_weight=weights)
    assert_scores_near(path, head.refitted_scores(X, y, weights, np.arange(len(X))), head.slack)


@every_head
@every_shape
def test_a_gap_leaves_neighbours_out(rng, head, shape):
    X, y = sample(head, shape, rng)
    y = y if head.classes == 0 else np.arange(len(X)) % head.classes
    groups = np.arange(len(X)) * 4 // len(X)
    expected = head.refitted_scores(X, y, np.ones(len(X)), groups, gap=2)
    assert_scores_near(head.path(X, y, groups=groups, gap=2), expected, min(head.slack, 1e-2))


@every_head
@every_shape
@pytest.mark.parametrize("form", ["dense", "sparse"])
@pytest.mark.parametrize("first", [0, 0.25])
def test_penalty_factors_scale_the_penalty(rng, head, shape, form, first):
    X, y = sample(head, shape, rng)
    factors, n = np.r_[first, rng.uniform(0.5, 4, X.shape[1] - 1)], len(X)
    path = head.path(FORMS[form](X, None), y, penalty_factors=factors)
    assert_allclose(coefficients(path), head.refit(X, y, np.full(n, 1 / n), factors), atol=1e-4)
    expected = head.refitted_scores(X, y, np.ones(n), np.arange(n), factors=factors)
    assert_scores_near(path, expected, head.slack)


@every_head
def test_rows_of_no_weight_change_nothing(rng, head):
    X, y = sample(head, "tall", rng)
    X[-5:], weights = 1e3, np.arange(len(X)) < len(X) - 5
    with_them, without = head.path(X, y, sample_weight=weights), head.path(X[:-5], y[:-5])
    assert with_them.best_loss == pytest.approx(without.best_loss, rel=1e-6)
    assert with_them.best_error_rate == pytest.approx(without.best_error_rate)
    assert_allclose(with_them.loo_scores()[-5:], with_them.predict(X[-5:]), rtol=1e-6)


@every_classifier
@pytest.mark.parametrize("grouped", [False, True])
def test_lone_rows_are_errors_and_do_not_choose_z(rng, head, grouped):
    """Twenty rows take their class with them, beside two classes that are far apart."""
    y = np.r_[np.arange(60) % 2, 2 + np.arange(20) // (1 + grouped)]
    X = rng.standard_normal((80, 3)) + 6 * (y == 1)[:, None] - 6 * (y == 0)[:, None]
    with pytest.warns(AccuracyWarning, match="20 of 80 rows") as caught:
        path = head.path(X, y, 0.01, groups=np.arange(80) // 2 if grouped else None)
    assert [warning.message.code for warning in caught] == ["lone_rows"]
    assert path.best_error_rate == pytest.approx(0.25)
    scores, members = path.loo_scores()[:60], y[:60, None] == path.classes
    if head.loss is None:
        row_losses = ((scores - members) ** 2).sum(axis=1)
    elif head.loss == "softmax":
        row_losses = softmax.losses(scores, y[:60])
    else:
        row_losses = head.loss.value(2.0 * members - 1, scores).sum(axis=1)
    assert path.best_loss == pytest.approx(row_losses.mean())


@every_head
def test_the_leak_of_centred_rows_is_named(rng, head):
    X, y = sample(head, "wide", rng)
    with pytest.warns(AccuracyWarning, match="fit_intercept=True") as caught:
        head.path(X - X.mean(axis=0), y, fit_intercept=False)
    assert "centred_rows" in [warning.message.code for warning in caught]


@every_classifier
@pytest.mark.parametrize("subjects", [None, 12])
def test_labels_that_tell_nothing_are_not_claimed_to_tell_less(head, subjects):
    """Plain counting gives 100% here: a row that leaves makes its own class the rarest."""
    rates, k = [], head.classes
    groups = None if subjects is None else np.arange(120) % subjects
    for seed in range(8):
        X = np.random.default_rng(seed).standard_normal((120, 5))
        rates.append(head.path(X, np.arange(120) % k, 30.0, groups=groups).best_error_rate)
    assert np.mean(rates) == pytest.approx(1 - 1 / k, abs=0.06)


@every_classifier
def test_no_wild_row_decides_z(rng, head):
    y = np.arange(2300) % head.classes
    X = rng.standard_normal((2300, 5)) + 3 * np.eye(5)[y]
    X[0, 1] = 9999
    path = head.path(X[:300], y[:300], None)
    scores = path.predict(X[300:])
    guesses = scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)
    assert np.mean(guesses != y[300:]) < 0.12 and path.best_z < 1


@every_head
def test_every_path_has_one_surface(rng, head):
    X, y = sample(head, "tall", rng)
    y = np.array(list("abc"))[y] if head.classes else y
    path = head.path(X, y, None)
    assert path.method in ("direct", "iterative") and path.loo_loss.shape == path.z.shape
    assert path.z[0] <= path.best_z <= path.z[-1] and path.best_loss <= path.loo_loss.min()
    assert_allclose(path.predict(X), X @ path.coef() + path.intercept(), atol=1e-12)
    if head.classes == 0:
        assert path.best_error_rate is None and path.loo_error_rate is None
        assert_array_equal(path.loo_predictions(), path.loo_scores())
        with pytest.raises(ValueError, match="needs classes"):
            path.loo_probabilities()
        return
    assert path.loo_error_rate.shape == path.z.shape
    assert path.best_error_rate == pytest.approx(np.mean(path.loo_predictions() != y))
    assert path.loo_predictions(path.z[-2:]).shape == (2, len(y))
    probabilities = path.loo_probabilities()
    assert probabilities.shape == (len(y), head.classes)
    assert_allclose(probabilities.sum(axis=1), 1)


@every_head
def test_sorting_a_sparse_x_in_place_changes_nothing(rng, head):
    X, y = sample(head, "wide", rng)
    order = rng.permutation(X.shape[1])
    shuffled = sparse.csr_array(X)[:, order]
    path = head.path(shuffled, y, 1.0)
    shuffled.sum()
    assert_allclose(path.coef(Z), head.path(X[:, order], y).coef(), atol=1e-5)


@pytest.mark.parametrize("name", [name for name in HEADS if name not in CLASSIFIERS])
def test_a_regression_names_the_row_that_decides_z(rng, name):
    X = rng.standard_normal((300, 5))
    y = X.sum(axis=1) + 0.3 * rng.standard_normal(300)
    X[17, 1] = 9999
    with pytest.warns(AccuracyWarning, match="row 17 alone decides z") as caught:
        HEADS[name].path(X, y, None)
    assert "wild_rows" in [warning.message.code for warning in caught]


@every_head
def test_a_pickle_holds_no_rows_and_answers_at_the_best_z(rng, head):
    X = rng.standard_normal((72, 6))
    path = head.path(X, y := head.targets(X, rng), None)
    stored = pickle.dumps(path)
    loaded = pickle.loads(stored)
    assert X[7, 3].tobytes() not in stored and repr(loaded) == repr(path)
    for query in "coef", "intercept", "loo_scores", "loo_predictions":
        assert_array_equal(getattr(loaded, query)(), getattr(path, query)())
    assert_array_equal(pickle.loads(pickle.dumps(loaded)).predict(X), path.predict(X))
    with pytest.raises(ValueError, match="keep_data=True"):
        loaded.coef(0.123)
    kept = pickle.loads(pickle.dumps(head.path(X, y, keep_data=True)))
    for other in kept, copy.deepcopy(path):
        assert_allclose(other.coef(0.123), path.coef(0.123), atol=1e-6)


@every_head
def test_a_frames_columns_go_by_name(rng, head):
    X = pytest.importorskip("pandas").DataFrame(rng.standard_normal((72, 3)), columns=list("abc"))
    path = head.path(X, head.targets(X.to_numpy(), rng))
    for known in path, pickle.loads(pickle.dumps(path)):
        assert_allclose(known.predict(X[list("cab")]), path.predict(X.to_numpy()))
        with pytest.raises(ValueError, match=r"lacks \['c'\] and has \['d'\]"):
            known.predict(X.rename(columns={"c": "d"}))


def test_a_warning_keeps_its_code_through_a_pickle(rng):
    X, _ = sample(HEADS["logistic"], "tall", rng)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        path = robust_path(X, X[:, 0] > 5, [10, 100])
    warning, (text,) = pickle.loads(pickle.dumps((caught[0].message, path.report.warnings)))
    assert (warning.code, warning.z) == (text.code, text.z) == ("grid_edge", 10)
    assert str(warning) == text
