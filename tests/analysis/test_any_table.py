"""What `analyze` makes of a table with no options: each claim beside new rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import metrics
from sklearn.linear_model import PoissonRegressor

from rmtfast import Head, analyze, losses
from rmtfast._analysis import intervals, network
from rmtfast.estimators import ELMRegressor

pandas = pytest.importorskip("pandas")
QUICK = {"loss": "squared", "forecast": False}


def halves(X, y, n):
    return {"X": X[:n], "y": y[:n], "test": (X[n:], y[n:])}


def covers(found):
    """Whether the intervals of the claim and of the test rows meet."""
    claim, test = found.error_interval, found.test.error_interval
    return claim[0] < test[1] and test[0] < claim[1]


@pytest.fixture
def curved(rng):
    X = rng.standard_normal((3000, 12))
    return X, X[:, 0] * X[:, 1] + rng.standard_normal(3000) / 3


def test_the_network_wins_on_an_interaction(curved, tmp_path):
    found = analyze(**halves(*curved, 300), forecast=False)
    assert found.chosen == "network" and covers(found) and "network is clearly" in repr(found)
    assert found.test.error < 0.25 * found.heads["ridge"].error
    assert set(list(found.importances)[:2]) == {0, 1}
    found.head.save(tmp_path / "head.npz")
    X, y = curved[0][300:], curved[1][300:]
    assert_allclose(
        np.mean((Head.load(tmp_path / "head.npz").predict(X) - y) ** 2), found.test.error
    )
    assert "network" not in analyze(**halves(*curved, 300), features=0, forecast=False).heads


def test_the_networks_claim_is_not_flattered_by_its_scales(rng, monkeypatch):
    """Among many columns of noise, scales from the scored rows pick those that fit by chance."""
    monkeypatch.setattr(network, "_WIDTH", 256)
    gains = []
    for _ in range(8):
        X, y = rng.standard_normal((80, 100)), rng.standard_normal(80)
        found = analyze(X, y, z=0.3, forecast=False)
        gains.append(found.heads["network"].error / y.var())
    assert np.mean(gains) > 1


@pytest.mark.parametrize(("bent", "width"), [(0, 256), (1, 300)])
def test_with_many_rows_a_narrow_layer_goes_first(curved, monkeypatch, bent, width):
    monkeypatch.setattr(network, "_MANY_ROWS", 500)
    monkeypatch.setattr(network, "_WIDTH", 300)
    widths, finished = [], network.Fitter.finished

    def watched(self, *arguments):
        widths.append(self.features.shape[1])
        return finished(self, *arguments)

    monkeypatch.setattr(network.Fitter, "finished", watched)
    X, y = curved
    y = y - (1 - bent) * X[:, 0] * X[:, 1] + X.sum(axis=1)
    found = analyze(X[:800], y[:800], forecast=False)
    assert widths[-1] == width and (found.chosen == "network") == bent


def test_an_elm_gains_from_learnt_scales(curved):
    X, y = curved
    plain, scaled = (
        ELMRegressor(300, learn_scales=learn, random_state=0).fit(X[:400], y[:400])
        for learn in (False, True)
    )
    assert set(np.argsort(scaled.learnt_scales_)[-2:]) == {0, 1} and not hasattr(scaled, "coef_")
    assert 1 - scaled.score(X[400:], y[400:]) < 0.6 * (1 - plain.score(X[400:], y[400:]))


@pytest.mark.parametrize("form", [np.array, pandas.DataFrame, sparse.csr_array])
def test_a_wild_cell_is_clipped_and_named(rng, form):
    X = rng.standard_normal((2300, 5))
    y = X.sum(axis=1) + rng.standard_normal(2300)
    X[7, 1], X[400, 2] = 9999, -9999
    found = analyze(form(X[:300]), y[:300], test=(form(X[300:]), y[300:]), **QUICK)
    assert found.test.error < 1.3 and found.notes[0].startswith("row 7, column ")
    assert "holds 9999" in found.notes[0]


def test_a_long_tail_that_is_truly_linear_is_not_clipped(rng):
    X = rng.standard_normal((300, 2))
    X[:3, 0] = [200, 300, 500]
    found = analyze(X, X[:, 0] + rng.standard_normal(300), **QUICK)
    assert found.error < 1.5 and "better unclipped" in found.notes[0]


def test_each_block_gets_its_own_penalty(rng):
    n = 2300
    numbers, embedding = rng.standard_normal((n, 4)), rng.standard_normal((n, 384))
    y = numbers.sum(axis=1) + embedding.sum(axis=1) / 60 + 0.7 * rng.standard_normal(n)
    X = pandas.DataFrame(numbers, columns=list("abcd")).assign(embedding=list(embedding))
    X = X.join(pandas.DataFrame(rng.standard_normal((n, 100))).add_prefix("noise"))
    found = analyze(**halves(X, y, 300), **QUICK)
    even = analyze(**halves(X, y, 300), standardize=False, **QUICK)
    assert found.test.error < 0.65 < 1.5 < even.test.error and covers(found)
    assert set(found.penalties) == {"other columns", "embedding", "noise…"}
    assert found.penalties["embedding"] > 100 and "×1 on other columns" in repr(found)


def test_text_beside_numbers_stays_sparse(rng):
    words = np.array([f"word{a}{b}" for a in "abcdefghij" for b in "klmnopqrst"])
    drawn, price = rng.integers(100, size=(900, 6)), 2000 + rng.standard_normal(900)
    X = pandas.DataFrame({"review": [" ".join(row) for row in words[drawn]], "price": price})
    y = (drawn < 10).sum(axis=1) + price + rng.standard_normal(900) / 3
    found = analyze(**halves(X, y, 500), forecast=False)
    assert found.test.error < 0.2 and covers(found) and "network" not in found.heads
    assert set(found.penalties) == {"review", "other columns"} and "Words" in repr(found)


@pytest.fixture
def rare(rng):
    X = rng.standard_normal((6000, 3))
    return X, rng.random(6000) < 1 / (1 + np.exp(3.5 - 1.5 * X[:, 0]))


def test_a_rare_class_leads_with_auc_and_thresholds(rare):
    found = analyze(**halves(*rare, 3000), **QUICK)
    result, test = (line for line in repr(found).splitlines() if "AUC" in line)
    assert found.metric == "log_loss" and result.startswith("Result") and test.startswith("Test")
    P, y = found.head.predict_proba(rare[0][3000:])[:, 1], rare[1][3000:]
    for level in found.test.metrics["thresholds"]:
        assert_allclose(level["precision"], metrics.precision_score(y, level["probability"] <= P))
        assert_allclose(level["recall"], metrics.recall_score(y, level["probability"] <= P))
    assert (found.head.predict(rare[0][3000:]) == (P > 0.5)).all() and P.max() > 0.7
    assert len(found.suspects) < 0.03 * y.sum()


@pytest.mark.parametrize("metric", ["error_rate", "balanced_error", "log_loss", "auc"])
def test_the_metric_judges_the_heads(rare, metric):
    found = analyze(**halves(*rare, 1000), metric=metric, features=0, forecast=False)
    ridge, softmax = found.heads.values()
    sign = -1 if metric == "auc" else 1
    assert_allclose(softmax.gain, sign * (ridge.metrics[metric] - softmax.value), atol=1e-12)
    assert (found.chosen == "softmax") == (softmax.gain_interval[0] > 0)
    assert ridge.interval[0] < found.test.interval[1] and found.test.interval[0] < ridge.interval[1]


def test_suspects_are_not_cut_short(rng):
    X = rng.standard_normal((3000, 2))
    y = X[:, 0] + 100 * (np.arange(3000) % 20 == 0) * rng.choice([-1, 1], 3000)
    found = analyze(X, y + rng.standard_normal(3000) / 2, **QUICK)
    assert {entry.row for entry in found.suspects} == set(range(0, 3000, 20))


def test_counts_over_an_exposure_are_scikit_learns(rng):
    X = pandas.DataFrame(rng.standard_normal((1500, 2)), columns=["a", "b"])
    years = rng.uniform(0.1, 2, 1500)
    y = rng.poisson(years * np.exp(X["a"] / 2 - 1))
    found = analyze(**halves(X.assign(years=years), y, 1000), exposure="years", standardize=False)
    theirs = PoissonRegressor(alpha=found.best_z, tol=1e-10)
    rates = theirs.fit(X[:1000], (y / years)[:1000], years[:1000]).predict(X[1000:])
    assert_allclose(found.head.predict(X[1000:]), rates, rtol=1e-5)
    new = (y / years)[1000:], rates
    deviance = metrics.mean_poisson_deviance(*new, sample_weight=years[1000:])
    assert_allclose(found.test.error, deviance, rtol=1e-6)
    assert_allclose(found.error, found.path.best_loss)
    with pytest.raises(ValueError, match="test rows must have an exposure"):
        analyze(**halves(X, y, 1000), exposure=years[:1000])


def test_a_custom_loss_off_the_scale_of_y_is_its_own_judge(rng):
    parts = lambda y, s: np.exp(s) - y * s, lambda y, s: np.exp(s) - y, lambda y, s: np.exp(s)
    X = rng.standard_normal((500, 2))
    y = rng.poisson(np.exp(X[:, 0] / 2 - 1))
    found = analyze(X, y, loss=losses.Custom(*parts, label="poisson"), task="regression")
    assert list(found.metrics) == ["loss"] and "R²" not in repr(found)
    assert_allclose(found.error, found.path.best_loss)
    assert_allclose(found.baseline.error, y.mean() * (1 - np.log(y.mean())))


def test_a_weighted_claim_meets_only_a_weighted_test(rng):
    X, w = rng.standard_normal((2000, 1)), rng.choice([0.02, 1], 2000)
    y = X[:, 0] + rng.standard_normal(2000) / np.sqrt(w)
    given = {"X": X[:1000], "y": y[:1000], "sample_weight": w[:1000], **QUICK}
    assert covers(analyze(**given, test=(X[1000:], y[1000:], {"sample_weight": w[1000:]})))
    text = repr(analyze(**given, test=(X[1000:], y[1000:])))
    assert "lack weights" in text and "clearly worse" not in text


@pytest.mark.parametrize("kind", ["ages", "few shots", "codes", "declared", "no signal"])
def test_whole_numbers_are_what_the_rows_say(rng, kind):
    places = np.arange(308) % 77
    X = rng.standard_normal((77, 30))[places] + rng.standard_normal((308, 30))
    y, task = {
        "ages": (np.round(20 + 6 * X[:, 0]).clip(0, 40).astype(int), "regression"),
        "few shots": (places, "classification"),
        "codes": (100 + 10 * places, "classification"),
        "declared": (pandas.Series(np.round(4 * X[:, 0]), dtype="category"), "classification"),
        "no signal": (rng.integers(25, 65, 308), "regression"),
    }[kind]
    with pytest.warns() if kind == "declared" else np.errstate():  # Some classes have one row.
        found = analyze(X, y, z=1, **QUICK)
    assert found.task == task and ("--task" in repr(found)) == (kind != "declared")


def test_the_interval_of_a_rate_is_wilsons():
    found = intervals.of_rate(0.1, (0.09 / 50) ** 0.5, 50, 50)
    level = 2 * stats.norm.cdf(intervals.reach(50)) - 1
    assert_allclose(found, stats.binomtest(5, 50).proportion_ci(level, "wilson"))
    assert intervals.of_rate(0, 0, 50, 50)[1] > 0.05


@pytest.mark.filterwarnings("ignore::rmtfast.AccuracyWarning")
def test_the_interval_covers_with_five_groups(rng):
    def draw(n):
        groups = np.arange(n) // 30
        X = rng.standard_normal((n, 4))[groups] + rng.standard_normal((n, 4))
        return X, X[:, 0] + rng.standard_normal(n)[groups] + rng.standard_normal(n) / 2, groups

    new, samples = draw(6000)[:2], [draw(150) for _ in range(50)]
    found = [analyze(X, y, groups=groups, test=new, **QUICK) for X, y, groups in samples]
    assert sum(a.error_interval[0] < a.test.error < a.error_interval[1] for a in found) >= 40


@pytest.mark.parametrize("keep_data", [False, True])
@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_pickle_holds_x_only_if_asked(rng, loss, keep_data):
    X = rng.standard_normal((60, 3))
    found = analyze(X, X[:, 0] + rng.standard_normal(60), loss=loss, keep_data=keep_data)
    stored = pickle.dumps(found)
    assert any(cell.tobytes() in stored for cell in X.ravel()) == keep_data
    assert repr(pickle.loads(stored)) == repr(found)


def test_the_path_refuses_a_changed_x(rng):
    X = rng.standard_normal((60, 3))
    path = analyze(X, rng.standard_normal(60), **QUICK).path
    X[5] += 1
    with pytest.raises(ValueError, match="X has changed"):
        path.loo_scores(0.3)
