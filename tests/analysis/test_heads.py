"""The choice of a head, and what is said of it, against scikit-learn and refits."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

from rmtfast import ConvergenceError, analyze
from rmtfast._analysis import fits


def classes_in_a_row(rng, n=300):
    """Least squares masks the middle one of three classes on a line. Softmax does not."""
    y = np.arange(n) % 3
    return rng.standard_normal((n, 2)) + np.outer(y, [4, 0]), y


def test_softmax_wins_where_ridge_masks_a_class(rng):
    X, y = classes_in_a_row(rng)
    found, ridge = analyze(X, y, features=0), analyze(X, y, loss="squared")
    assert found.loss.name == "softmax" and list(found.heads) == ["ridge", "softmax"]
    assert found.heads["ridge"].error == ridge.error > found.error
    difference = ridge.loo_errors.astype(float) - found.loo_errors
    assert_allclose(found.heads["softmax"].gain, difference.mean())
    assert_allclose(found.heads["softmax"].gain_se, difference.std(ddof=1) / 300**0.5)
    assert_allclose(found.baseline.error, 2 / 3)
    assert_allclose(found.baseline.metrics["log_loss"], np.log(3))
    assert "Softmax is clearly better" in repr(found)


@pytest.mark.parametrize("k", [2, 3])
def test_the_printed_c_gives_the_same_model_in_scikit_learn(rng, k):
    y = np.arange(120) % k
    X = rng.standard_normal((120, 3)) + np.eye(3)[y]
    found = analyze(X, y, loss="softmax", z=0.05)
    C = float(repr(found).split("C = ")[1].split(")")[0])
    theirs = LogisticRegression(C=C, tol=1e-10).fit(X, y)
    assert_allclose(found.head.predict_proba(X), theirs.predict_proba(X), atol=2e-4)
    assert_allclose(found.metrics["log_loss"], metrics.log_loss(y, found.path.loo_probabilities()))


@pytest.mark.parametrize(("spoilt", "winner"), [(0, "squared"), (30, "huber")])
def test_huber_wins_only_with_outliers(rng, spoilt, winner):
    X = rng.standard_normal((300, 20))
    y = X.sum(axis=1) + rng.standard_normal(300)
    y[:spoilt] += 40 * rng.choice([-1, 1], spoilt)
    found = analyze(X, y, features=0)
    assert found.loss.name == found.head.loss == winner
    assert {entry.row for entry in found.suspects} == set(range(spoilt))
    assert_allclose(found.baseline.error, y.var())


def test_the_forecast_is_for_the_chosen_head(rng):
    X = rng.standard_normal((300, 2))
    y = X[:, 0] + rng.standard_normal(300) / 3
    found = analyze(X, np.digitize(y, [-0.8, -0.3, 0.3, 0.8]), features=0)
    assert found.chosen == found.forecast.loss == "softmax"


def test_ridge_answers_if_its_challenger_fails(rng, monkeypatch):
    def fail(*_, **__):
        raise ConvergenceError("too few steps")

    monkeypatch.setattr(fits, "solve_path", fail)
    found = analyze(*classes_in_a_row(rng), features=0)
    assert list(found.heads) == ["ridge"] and "too few steps" in repr(found)


@pytest.mark.parametrize("k", [2, 12])
@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_are_scikit_learns(rng, k, weighted):
    y = rng.integers(k, size=600)
    X = rng.standard_normal((600, 12)) + 1.5 * np.eye(12)[y]
    w = rng.integers(4, size=400) if weighted else None
    found = analyze(X[:400], y[:400], sample_weight=w, test=(X[400:], y[400:]), loss="squared")
    held_out = found.head._places(found.path._decisions(found.best_z))
    # The closest calls count the other way.
    logs = found.head._log_probabilities(found.path._decisions(found.best_z))
    runners_up, recounted = logs.argsort(axis=1)[:, -2], found.loo_errors != (held_out != y[:400])
    assert recounted.sum() <= 4
    held_out = np.where(recounted, runners_up, held_out)
    assert_allclose(found.confusion, metrics.confusion_matrix(y[:400], held_out, sample_weight=w))
    assert_allclose(found.error, metrics.zero_one_loss(y[:400], held_out, sample_weight=w))
    f1 = metrics.f1_score(y[:400], held_out, average="macro", sample_weight=w)
    assert_allclose(found.metrics["macro_f1"], f1)
    theirs = Ridge(found.alpha).fit(X[:400], np.eye(k)[y[:400]], sample_weight=w)
    assert_allclose(found.head._scores(X), theirs.predict(X), atol=1e-9)

    P, new = found.head.predict_proba(X[400:]), y[400:]
    expected = {
        "error_rate": metrics.zero_one_loss(new, found.head.predict(X[400:])),
        "balanced_error": 1 - metrics.balanced_accuracy_score(new, P.argmax(axis=1)),
        "log_loss": metrics.log_loss(new, P),
        "macro_f1": metrics.f1_score(new, P.argmax(axis=1), average="macro"),
    }
    if k == 2:
        expected["auc"] = metrics.roc_auc_score(new, P[:, 1])
    else:
        expected["top5_error_rate"] = 1 - metrics.top_k_accuracy_score(new, P, k=5)
    assert found.test.metrics == pytest.approx(expected)


def test_each_output_has_its_r2(rng):
    X = rng.standard_normal((100, 4))
    Y = X[:, :3] * [3, 1, 0] + rng.standard_normal((100, 3))
    found = analyze(X, Y, loss="auto")
    expected = metrics.r2_score(Y, found.loo_scores, multioutput="raw_values")
    assert_allclose(found.metrics["r2_by_output"], expected)
    assert repr(found).split("R²\n")[1].split()[:2] == ["2", f"{expected[2]:.4f}"]
    assert "only ridge" in repr(found)


def test_the_report_leads_with_what_is_worst(rng):
    y = np.arange(1200) % 40
    X = rng.standard_normal((1200, 40)) + 8 * np.eye(40)[np.where(y == 17, 5, y)]
    y[[100, 700]] = 3
    found = analyze(X, np.char.add("c", y.astype(str)), loss="squared")
    assert {entry.row for entry in found.suspects[:2]} == {100, 700}
    text = repr(found)
    worst = text.split("Worst classes\n")[1].splitlines()[1:3]
    assert {line.split()[0] for line in worst} == {"c5", "c17"}
    asked = ["against", "Best z", "Worst classes", "confusions", "mislabelled", "More data"]
    assert sorted(asked, key=text.index) == asked and text.count("\n") < 40
    assert "δ" not in text and "Gaussian" not in text and "  -" not in text
    assert "Gaussian error" in found.to_text(theory=True)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["suspects"][0]["label"] == "c3"


def test_outlying_inputs_are_named_when_they_cost(rng):
    X = rng.standard_normal((200, 20))
    y = X.sum(axis=1) + rng.standard_normal(200)
    X[42] = 12
    assert "check rows 42 " in repr(analyze(X, y, loss="squared"))


def test_labels_are_escaped_in_text_and_html(rng):
    y = np.array(["\x1b[2J", "<script>", "a\nb"])[np.arange(60) % 3]
    found = analyze(rng.standard_normal((60, 3)), y)
    assert "\x1b" not in found.to_text(theory=True) + repr(found.diagnosis)
    assert r"a\nb" in repr(found)
    assert "&lt;script&gt;" in found._repr_html_() and "<script>" not in found._repr_html_()


def test_a_test_label_that_training_lacks_is_an_error(rng):
    X, y = classes_in_a_row(rng, 90)
    found = analyze(X[y < 2], y[y < 2], test=(X, y.astype(str)))
    assert found.test.error == np.mean(found.head.predict(X) != y)
    assert "30 test rows have labels" in repr(found) and "clearly worse" in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": np.zeros((2, 2))}, "test must be a tuple"),
        ({"test": (np.zeros((2, 3)), [0, 1])}, "test's X must have the 2 columns"),
        ({"test": (np.zeros((2, 2)), [0])}, "test's y must have one entry"),
        ({"test": (np.zeros((2, 2)), ["a", "b"])}, "must share labels"),
        ({"groups": [1] * 6}, "at least two groups"),
        ({"groups": range(6), "ordered": True}, "exclude each other"),
        ({"widths": [0]}, "widths must be"),
        ({"widths": [9], "ordered": True}, "independent rows"),
        ({"sample_weight": [1, 1, -1, 1, 1, 1]}, r"sample_weight\[2\] is -1"),
    ],
)
def test_refusals(rng, options, message):
    with pytest.raises(ValueError, match=message):
        analyze(rng.standard_normal((6, 2)), [0, 1] * 3, **options)


@pytest.mark.parametrize("features", [None, 60])
def test_the_forecast_at_a_width_is_what_that_width_gives(rng, features):
    X = 3 * rng.standard_normal((400, 6)) + 10
    y = np.abs(X[:, 0] - 10) + rng.standard_normal(400) / 2
    ridge = {"loss": "squared", "forecast": False}
    pilots = [analyze(X, y, features=features, widths=[120], seed=s, **ridge) for s in range(4)]
    found = pilots[0]
    real = [analyze(X, y, features=120, seed=seed, **ridge).error for seed in range(4)]
    assert_allclose(np.mean([a.width_forecast.mse for a in pilots]), np.mean(real), rtol=0.2)
    assert "width" in repr(found) and found.to_dict()["width_forecast"]["widths"] == [120]
