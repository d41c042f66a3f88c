import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from baselines.ridge import loo_forms_by_inverse
from harness import Baseline, agree
from rmtfast import Resolvent

Z = 0.1


def test_resolvent_loo_forms(side_by_side, sized):
    n, p = sized(tiny=(64, 16), standard=(8192, 2048))
    X = np.random.default_rng(0).standard_normal((n, p))
    side_by_side(
        lambda: Resolvent(X, Z).loo_forms(),
        {"NumPy inv": Baseline(lambda: loo_forms_by_inverse(X, Z), target=1.7)},
        check=agree(rtol=1e-10),
        n=n,
        p=p,
        flops=2 * n * p**2 + 2 * p**3 / 3,
    )


def test_resolvent_without_a_row(side_by_side, sized):
    n, p = sized(tiny=(64, 16), standard=(8192, 4096))
    X = np.random.default_rng(0).standard_normal((n, p))
    resolvent, shifted = Resolvent(X, Z), X.T @ X / n + Z * np.eye(p)

    def refactorise():
        """The cheapest way: from the stored Gram matrix, not from X."""
        matrix = np.outer(X[7], X[7] / -n)
        matrix += shifted
        factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        return cho_solve(factor, X[0], check_finite=False)

    side_by_side(
        lambda: resolvent.without(7).solve(X[0]),
        {"a new Cholesky factor": Baseline(refactorise, target=30)},
        check=agree(rtol=0, atol=1e-10),
        n=n,
        p=p,
    )


@pytest.mark.parametrize("side", ["tall", "wide"])
def test_resolvent_of_sparse_data(side_by_side, sized, side):
    shapes = {"tall": (10_000, 2300), "wide": (2000, 20_000)}
    n, p = sized(tiny=(shapes[side][0] // 50, shapes[side][1] // 50), standard=shapes[side])
    rng = np.random.default_rng(0)
    dense = np.where(rng.random((n, p)) < 0.005, rng.standard_normal((n, p)), 0)
    X, b = sparse.csr_array(dense), rng.standard_normal(p)
    side_by_side(
        lambda: Resolvent(X, Z).solve(b),
        {"stored densely": Baseline(lambda: Resolvent(dense, Z).solve(b), target=3)},
        check=agree(rtol=1e-9, atol=1e-9),
        n=n,
        p=p,
    )
