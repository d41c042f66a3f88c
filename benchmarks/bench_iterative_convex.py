"""The softmax where n and p are both large. A job is the path, held-out scores and the fit."""

from functools import cache, partial

import numpy as np
import pytest
from scipy.special import log_softmax

from baselines.sweeps import logistic_regression_cv
from harness import Baseline, optional_peer, text
from rmtfast import _core, robust_path
from rmtfast._data import as_samples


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
    """It fits each class against the rest, and chooses C by accuracy. So errors are compared.

    Its search is timed with two folds, which fit a quarter of the rows that its five do, and is
    scaled by four. That takes its cost as linear in the rows, and leaves out its last fit.
    """
    data, liblinear = text.newsgroups(size), optional_peer("liblinear.liblinearutil")
    problem = liblinear.problem(data.y, data.X.astype(np.float64))

    @cache
    def fit_at(C):
        model = liblinear.train(problem, f"-s 0 -B 1 -c {C} -q")
        weights = np.ctypeslib.as_array(model.w, (model.nr_feature + 1, model.nr_class))
        coef = np.zeros((data.X.shape[1] + 1, model.nr_class))
        coef[np.r_[: model.nr_feature, -1]] = weights[:, np.argsort(model.get_labels())]
        return coef[:-1], coef[-1]

    def error(answer):
        return error_of(data, fit_at(answer) if np.isscalar(answer) else answer)

    search = Baseline(
        lambda: liblinear.train(problem, "-s 0 -B 1 -C -v 2 -q")[0], target=10, slow=True, scale=4
    )
    side_by_side(
        lambda: tuned(data),
        {"LIBLINEAR -C, from two folds": search},
        check=lambda ours, theirs: error(ours) <= error(theirs) + len(data.y_test) ** -0.5,
        data=data,
        test_loss=error,
        slow=True,
    )


def one_pass(data):
    """The gradient of the loss at zero, by the solver's pass in floats; and by SciPy."""
    (n, p), k, folds = data.X.shape, data.y.max() + 1, np.arange(len(data.y)) % _core.CHUNK_FOLDS
    shares, loss = (
        np.full((_core.CHUNK_FOLDS, k), 1 / (_core.CHUNK_FOLDS * k)),
        _core.Loss.softmax(),
    )
    rows = as_samples(data.X).core(), data.y.astype(float), np.full(n, 1 / n), folds
    chunk = _core.RowChunk(*rows, loss, np.zeros(p), shares, fit_intercept=True)
    fit = np.zeros((k, p + 1), order="F")
    request, expected = ([-1], np.zeros(k), 0, True), data.X.T @ (1 / k - np.eye(k)[data.y]) / n
    return lambda: chunk.slopes(request, fit)[0][:, :p].T, expected


def test_wordnet_softmax_pass_against_a_tenth(side_by_side, size):
    """The ratio is 1 if a pass is linear in the entries."""
    data, tenth = text.wordnet(size), text.wordnet(size, 10_000)
    (whole, of_whole), (part, of_part) = one_pass(data), one_pass(tenth)
    side_by_side(
        whole,
        {"a tenth, by its entries": Baseline(part, scale=data.X.nnz / tenth.X.nnz)},
        check=lambda *answers: all(
            map(partial(np.allclose, atol=1e-6), answers, (of_whole, of_part))
        ),
        data=data,
        flops=4.0 * data.X.nnz * of_whole.shape[1],
    )


def test_wordnet_softmax_job_against_a_tenth(side_by_side, size, tuned):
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
