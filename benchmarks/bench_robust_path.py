from functools import partial

import numpy as np
import psutil
import pytest
from sklearn.model_selection import GroupKFold

from baselines.robust_path import cross_validated_z, logistic_xi
from harness import Baseline, agree, at_its_best, fastest, optional_peer, real_data
from rmtfast import robust_path, xi

Z = np.geomspace(1e-6, 1, 20)
SOLVERS = ("newton-cholesky", "lbfgs")


@pytest.fixture(scope="module")
def features(size, sized):
    """ReLU features of digits, labelled odd or even."""
    n, p = sized(tiny=(200, 12), standard=(4096, 1024))
    data = real_data.mnist(size).first(n).relu_features(p)
    return data.X, data.y % 2


def path_flops(n, p):
    """Forming, factorising and inverting the Hessian, and the leverages, for each z."""
    return len(Z) * (2 * n * p**2 + 2 * p**3 / 3)


def same_model(X, y):
    """The peer chooses a z near ours, and has our coefficients at its z."""

    def check(path, theirs):
        z, coef = theirs
        assert abs(np.log(z / path.best_z)) < 2.5
        assert np.linalg.norm(coef - path.coef(z)) < 0.02 * np.linalg.norm(coef)

    return check


def test_xi(side_by_side, sized):
    n, rng = sized(tiny=1000, standard=10**6), np.random.default_rng(0)
    u, kappa = rng.normal(0, 5, n), 10 ** rng.uniform(-2, 3, n)
    side_by_side(
        lambda: xi(u, kappa),
        {"NumPy": Baseline(lambda: logistic_xi(u, kappa), target=10)},
        check=agree(rtol=1e-12, atol=1e-14),
        n=n,
    )


def test_logistic_path(side_by_side, features):
    (X, y), (n, p) = features, features[0].shape
    solvers = at_its_best(partial(cross_validated_z, X, y, Z), SOLVERS)
    side_by_side(
        lambda: robust_path(X, y, Z),
        {"LogisticRegressionCV": fastest(solvers, target=20, slow=True)},
        check=same_model(X, y),
        n=n,
        p=p,
        flops=path_flops(n, p),
    )


def test_logistic_path_in_float64(side_by_side, features):
    (X, y), (n, p) = features, features[0].shape
    side_by_side(
        lambda: robust_path(X, y, Z, mixed_precision=False),
        n=n,
        p=p,
        flops=path_flops(n, p),
        slow=True,
    )


def test_logistic_best_z(side_by_side, features):
    (X, y), (n, p) = features, features[0].shape
    glm = optional_peer("bbai.glm")

    def peer():
        model = glm.LogisticRegression().fit(X, y)
        # bbai works in a server process, which would keep a core busy for the rest of the run.
        for server in psutil.Process().children():
            if "bbai" in " ".join(server.cmdline()):
                server.kill()
        return 1 / (2 * n * model.C_), model.coef_[0]

    side_by_side(
        lambda: robust_path(X, y, Z),
        {"bbai": Baseline(peer, target=4, slow=True)},
        check=same_model(X, y),
        n=n,
        p=p,
        flops=path_flops(n, p),
    )


def test_logistic_path_with_groups(side_by_side, features):
    """Groups of eight rows, against five folds of whole groups."""
    (X, y), (n, p) = features, features[0].shape
    groups = np.arange(n) // 8
    folds = list(GroupKFold(5).split(X, y, groups))
    solvers = at_its_best(partial(cross_validated_z, X, y, Z, cv=folds), SOLVERS)
    side_by_side(
        lambda: robust_path(X, y, Z, groups=groups),
        {"LogisticRegressionCV": fastest(solvers, target=10, slow=True)},
        check=same_model(X, y),
        n=n,
        p=p,
    )
