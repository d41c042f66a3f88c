"""Ridge where n and p are both large. A whole job is the path, its error rate and its fit."""

from itertools import count
from typing import NamedTuple

import numpy as np
import pytest

from baselines.sweeps import ridge_grid_search
from harness import Baseline, agree, text
from rmtfast import ridge_path
from rmtfast.estimators import RidgeClassifierCV


class Answer(NamedTuple):
    loss: float
    error_rate: float
    test_loss: float


@pytest.fixture(scope="module")
def method(sized):
    """The default, but for data so small that it would be the direct solver."""
    return sized(tiny="iterative", standard="auto")


def classify(data, method):
    path = ridge_path(data.X, data.y, classify=True, method=method)
    assert path.method == ("direct" if method == "direct" else "iterative")
    residuals = path.predict(data.X_test) - (data.y_test[:, None] == path.classes)
    return Answer(path.best_loss, path.best_error_rate, (residuals**2).sum(axis=1).mean())


def test_newsgroups_against_the_direct_solver(side_by_side, size, method):
    data = text.newsgroups(size)

    def check(ours, exact):
        assert ours.loss == pytest.approx(exact.loss, rel=0.015)
        assert ours.error_rate == pytest.approx(exact.error_rate, abs=0.005 + 5 / len(data.y))
        assert ours.test_loss <= 1.01 * exact.test_loss

    side_by_side(
        lambda: classify(data, method),
        {"the direct solver": Baseline(lambda: classify(data, "direct"), target=10, slow=True)},
        check=check,
        data=data,
        test_loss=lambda answer: answer.test_loss,
    )


def test_newsgroups_against_a_grid_search(side_by_side, size):
    data = text.newsgroups(size)

    def test_error(head):
        return 1 - head.score(data.X_test, data.y_test)

    peer = ridge_grid_search(data, np.geomspace(1e-2, 1e2, 10), ["sparse_cg", "lsqr"], 10)
    side_by_side(
        lambda: RidgeClassifierCV().fit(data.X, data.y),
        {"GridSearchCV(RidgeClassifier), from one fold": peer},
        check=lambda ours, peer: test_error(ours) <= test_error(peer) + len(data.y_test) ** -0.5,
        data=data,
        test_loss=test_error,
    )


def test_wordnet_job_against_a_tenth(side_by_side, size, method):
    """The ratio is 1 if the whole job, and not only a pass, is linear in the entries."""
    data, tenth = text.wordnet(size), text.wordnet(size, 10_000)
    scale = data.X.nnz / tenth.X.nnz
    side_by_side(
        lambda: classify(data, method),
        {"a tenth, by its entries": Baseline(lambda: classify(tenth, method), scale=scale)},
        check=lambda whole, part: (
            whole.loss == pytest.approx(whole.test_loss, rel=0.15)
            and (size == "tiny" or whole.loss < part.loss)
        ),
        data=data,
        test_loss=lambda answer: answer.test_loss,
        slow=True,
    )


class Products:
    """A fit at one z is float64 products XXᵀU, with a little work on vectors between them."""

    def __init__(self, data):
        self.X, self.Y = data.X.astype(np.float64), np.eye(16)[data.y % 16]
        self.path = ridge_path(self.X, self.Y, 1.0, method="iterative")
        self.z, self.calls = 0.5 / len(self.Y), count(1)
        self.steps = self.path._rows.core.fit(np.array([self.z])).report.iterations
        self.flops = 4.0 * self.X.nnz * self.Y.shape[1] * self.steps

    def __call__(self):  # A path remembers its last z.
        return self.path.coef(self.z * (1 + 1e-12 * next(self.calls)))

    def is_solved_by(self, coef):
        residuals = self.Y - self.X @ coef
        gradient = self.X.T @ (residuals - residuals.mean(axis=0)) / len(self.Y)
        return np.allclose(gradient / self.z, coef, rtol=0, atol=1e-3)


def test_wordnet_pass_against_a_tenth(side_by_side, size):
    """The ratio is 1 if a pass is linear in the entries."""
    data = text.wordnet(size)
    whole, tenth = Products(data), Products(text.wordnet(size, 10_000))
    side_by_side(
        whole,
        {"a tenth, by its entries and passes": Baseline(tenth, scale=whole.flops / tenth.flops)},
        check=lambda ours, part: whole.is_solved_by(ours) and tenth.is_solved_by(part),
        data=data,
        flops=whole.flops,
    )


def test_sparse_products(side_by_side, size):
    data = text.newsgroups(size)
    products = Products(data)
    X, Y, z, steps = products.X, products.Y, products.z, products.steps

    def by_scipy():
        """Conjugate gradients for all columns at once, over the same number of steps."""
        residual = Y - Y.mean(axis=0)
        direction, dual, squares = residual.copy(), np.zeros_like(Y), (residual**2).sum(axis=0)
        for _ in range(steps):
            product = X @ (X.T @ direction)
            product += z * len(Y) * direction - product.mean(axis=0)
            length = squares / np.maximum((direction * product).sum(axis=0), 1e-300)
            dual += length * direction
            residual -= length * product
            squares, last = (residual**2).sum(axis=0), squares
            direction = residual + squares / np.maximum(last, 1e-300) * direction
        return X.T @ dual

    side_by_side(
        products,
        {"SciPy's products": Baseline(by_scipy, slow=True)},
        check=agree(rtol=0, atol=1e-4),
        data=data,
        flops=products.flops,
    )


@pytest.fixture
def mapped(sized, tmp_path):
    """3.2 GB of float32 rows, whose columns' variances fall as 1/√j; and their targets."""
    n, p = sized(tiny=(1200, 600), standard=(40_000, 20_000))
    rng, y = np.random.default_rng(0), np.empty(n)
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (n, p))
    scales = rng.permutation(np.arange(1, p + 1, dtype=np.float32) ** -0.25)
    beta = rng.standard_normal(p).astype(np.float32) / np.linalg.norm(scales)
    for first in range(0, n, 1000):
        rows = X[first : first + 1000]
        rows[:] = rng.standard_normal(rows.shape, np.float32) * scales
        y[first : first + 1000] = rows @ beta + 0.5 * rng.standard_normal(len(rows))
    X.flush()
    yield np.load(tmp_path / "X.npy", mmap_mode="r"), y
    (tmp_path / "X.npy").unlink()


def test_dense_map(side_by_side, mapped, method):
    """The direct solver runs on a quarter of each side, and its time goes by the cube."""
    X, y = mapped
    corner, part = X[: len(X) // 4, : X.shape[1] // 4], y[: len(X) // 4]

    def job(X, y, method):
        path = ridge_path(X, y, method=method)
        assert path.method == ("direct" if method == "direct" else "iterative")
        path.coef()
        return path.best_loss

    def check(_, exact):
        return job(corner, part, "iterative") == pytest.approx(exact, rel=0.015)

    direct = Baseline(lambda: job(corner, part, "direct"), target=5, scale=4**3, slow=True)
    side_by_side(
        lambda: job(X, y, method),
        {"the direct solver, extrapolated": direct},
        check=check,
        n=X.shape[0],
        p=X.shape[1],
        slow=True,
    )
