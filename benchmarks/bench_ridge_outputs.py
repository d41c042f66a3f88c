"""Ridge with an alpha for each of many outputs, and with a kernel."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

from harness import Baseline, agree, optional_peer
from rmtfast import estimators

ALPHAS = np.geomspace(1, 1e6, 20)
MSE = "neg_mean_squared_error"


def inputs(n, p):
    return np.random.default_rng(0).standard_normal((n, p), np.float32)


def outputs(X, d, seed=1):
    """From a tenth of the noise to ten times it, so that the best alphas differ."""
    rng, (n, p) = np.random.default_rng(seed), X.shape
    strengths = (10 ** rng.uniform(-0.5, 0.5, d) / np.sqrt(p)).astype(np.float32)
    coef = rng.standard_normal((p, d), np.float32) * strengths
    return X @ coef + rng.standard_normal((n, d), np.float32)


@pytest.fixture
def problem(sized):
    n, p, d = sized(tiny=(60, 20, 270), standard=(3000, 1500, 10_000))
    X = inputs(n, p)
    return X, outputs(X, d)


def best_scores(kind, alphas, X, Y):
    return lambda: kind(alphas, alpha_per_target=True).fit(X, Y).best_score_


def test_many_outputs(side_by_side, problem):
    theirs = Baseline(best_scores(linear_model.RidgeCV, ALPHAS, *problem), target=3, slow=True)
    ours, (n, p) = best_scores(estimators.RidgeCV, ALPHAS, *problem), problem[0].shape
    side_by_side(ours, {"RidgeCV": theirs}, check=agree(rtol=1e-3), n=n, p=p, slow=True)


def test_many_outputs_with_no_grid(side_by_side, problem):
    def as_good(ours, theirs):
        """Our grid is finer, so it may find a slightly lower error."""
        assert (ours >= 1.01 * theirs).all() and np.median(ours / theirs) > 0.98

    theirs = Baseline(best_scores(linear_model.RidgeCV, ALPHAS, *problem), target=8, slow=True)
    ours, (n, p) = best_scores(estimators.RidgeCV, None, *problem), problem[0].shape
    side_by_side(ours, {"RidgeCV": theirs}, check=as_good, n=n, p=p, slow=True)


def test_many_outputs_five_folds(side_by_side, problem):
    peer, (X, Y) = optional_peer("himalaya.ridge"), problem

    def ours():
        options = {"fit_intercept": False, "cv": 5, "scoring": MSE, "alpha_per_target": True}
        return estimators.RidgeCV(ALPHAS, **options).fit(X, Y).best_score_

    def theirs():
        model = peer.RidgeCV(ALPHAS, cv=5, solver_params={"n_targets_batch": 2000}).fit(X, Y)
        return model.cv_scores_.ravel()

    baselines = {"himalaya": Baseline(theirs, target=2.5, slow=True)}
    side_by_side(ours, baselines, check=agree(rtol=1e-3), n=len(X), p=X.shape[1], slow=True)


def test_outputs_from_a_memory_map(side_by_side, sized, tmp_path):
    """The peak memory includes the coefficients, and the mapped pages that the system keeps."""
    n, p, d = sized(tiny=(40, 10, 270), standard=(3000, 1500, 10_000))
    X, Y = inputs(n, p), np.lib.format.open_memmap(tmp_path / "Y.npy", "w+", "f4", (n, 10 * d))
    for part in range(10):
        Y[:, part * d : (part + 1) * d] = outputs(X, d, part + 1)
    tenth = best_scores(estimators.RidgeCV, ALPHAS, X, Y[:, :d])
    side_by_side(
        best_scores(estimators.RidgeCV, ALPHAS, X, Y),
        {"a tenth of the outputs": Baseline(tenth, target=0.9, slow=True, scale=10)},
        check=lambda whole, part: agree(rtol=1e-4)(whole[:d], part),
        n=n,
        p=p,
        slow=True,
        coefficient_bytes=8 * p * 10 * d,
        mapped_bytes=Y.nbytes,
    )


@pytest.mark.parametrize("peer", ["GridSearchCV", "himalaya"])
def test_kernel_ridge(side_by_side, sized, peer):
    """Leave-one-out against five folds: their alphas may differ by a step, so fits are compared."""
    n, p, rng = sized(tiny=200, standard=4000), 10, np.random.default_rng(0)
    X, alphas = rng.standard_normal((n + 100, p)), np.geomspace(1e-3, 1e2, 20)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.5 * rng.standard_normal(len(X))
    if peer == "himalaya":
        kind = optional_peer("himalaya.kernel_ridge").KernelRidgeCV
        theirs, target = kind(alphas, kernel="rbf", kernel_params={"gamma": 1 / p}, cv=5), 3
    else:
        theirs, target = GridSearchCV(KernelRidge(kernel="rbf"), {"alpha": alphas}, scoring=MSE), 10

    def predictions(model):
        return lambda: model.fit(X[:n], y[:n]).predict(X[n:])

    side_by_side(
        predictions(estimators.KernelRidgeCV(alphas)),
        {peer: Baseline(predictions(theirs), target, slow=True)},
        check=lambda ours, theirs: np.std(ours - theirs) < 0.1 * y.std(),
        n=n,
        p=p,
        slow=True,
    )
