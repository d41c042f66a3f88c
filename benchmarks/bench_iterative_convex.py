"""The softmax where n and p are both large. A job is the path, held-out scores and the fit."""

import numpy as np
import pytest
from scipy.special import log_softmax

from baselines.sweeps import logistic_regression_cv
from harness import Baseline, optional_peer, text
from rmtfast import robust_path


@pytest.fixture(scope="module")
def tuned(sized):
    """With default arguments, but for data so small that they would get the direct solver."""

    def job(data):
        path = robust_path(data.X, data.y, loss="softmax", method=sized("iterative", "auto"))
        assert path.method == "iterative" and len(path.loo_scores()) == len(data.y)
        return path.coef(), path.intercept()

    return job


def scores_of(data, fit):
    return data.X_test @ fit[0] + fit[1]


def loss_of(data, fit):
    return -log_softmax(scores_of(data, fit), axis=1)[
        np.arange(len(data.y_test)), data.y_test
    ].mean()


def error_of(data, fit):
    return np.mean(scores_of(data, fit).argmax(axis=1) != data.y_test)


def test_newsgroups_against_scikit_learn(side_by_side, size, tuned):
    data = text.newsgroups(size)
    peer = logistic_regression_cv(data, np.geomspace(1e-1, 1e4, 10), ["newton-cg", "lbfgs"], 10)
    side_by_side(
        lambda: tuned(data),
        {"LogisticRegressionCV, from one fold": peer},
        check=lambda ours, theirs: loss_of(data, ours) <= 1.01 * loss_of(data, theirs),
        data=data,
        test_loss=lambda fit: loss_of(data, fit),
        slow=True,
    )


def test_newsgroups_against_liblinear(side_by_side, size, tuned):
    """It fits each class against the rest, and chooses C by accuracy. So errors are compared."""
    data, liblinear = text.newsgroups(size), optional_peer("liblinear.liblinearutil")
    problem = liblinear.problem(data.y, data.X.astype(np.float64))

    def search():
        C = liblinear.train(problem, "-s 0 -B 1 -C -q")[0]
        model = liblinear.train(problem, f"-s 0 -B 1 -c {C} -q")
        weights = np.ctypeslib.as_array(model.w, (model.nr_feature + 1, model.nr_class))
        coef = np.zeros((data.X.shape[1] + 1, model.nr_class))
        coef[np.r_[: model.nr_feature, -1]] = weights[:, np.argsort(model.get_labels())]
        return coef[:-1], coef[-1]

    noise = len(data.y_test) ** -0.5
    side_by_side(
        lambda: tuned(data),
        {"LIBLINEAR -C": Baseline(search, target=10, slow=True)},
        check=lambda ours, theirs: error_of(data, ours) <= error_of(data, theirs) + noise,
        data=data,
        test_loss=lambda fit: error_of(data, fit),
        slow=True,
    )


def test_wordnet_against_a_tenth(side_by_side, size, tuned):
    """The ratio is 1 if the whole job, and not only a pass, is linear in the entries."""
    data, tenth = text.wordnet(size), text.wordnet(size, 10_000)
    scale = data.X.nnz / tenth.X.nnz
    side_by_side(
        lambda: loss_of(data, tuned(data)),
        {
            "a tenth, by its entries": Baseline(
                lambda: loss_of(tenth, tuned(tenth)), slow=True, scale=scale
            )
        },
        check=lambda whole, part: size == "tiny" or whole < part,
        data=data,
        test_loss=float,
        slow=True,
    )
