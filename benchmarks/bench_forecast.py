"""A learning curve of ten sizes, with the best z at each, against twelve ridge paths."""

import numpy as np
import pytest

from harness import Baseline
from rmtfast import forecast, ridge_path

FACTORS = np.array([1, 0.25, 0.5, 1.5, 2, 3, 4, 8, 16, 32])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_forecast(side_by_side, sized, task):
    n, p, k = sized(tiny=(128, 16, 3), standard=(4096, 1024, 10), full=(16384, 2048, 10))
    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=n)
    X = rng.standard_normal((n, p)) + 2.5 / np.sqrt(p) * rng.standard_normal((k, p))[labels]
    X /= np.sqrt(1 + np.arange(p))
    Y = np.eye(k)[labels]
    y = labels if task == "classification" else Y

    def check(ours, path):  # At the pilot's own size the forecast is the path's minimum.
        assert ours.in_reach.all()
        np.testing.assert_allclose(ours.mse[0], path.best_mse, rtol=1e-5)

    side_by_side(
        lambda: forecast(X, y, n * FACTORS, fit_intercept=True),
        {"12 ridge paths": Baseline(lambda: ridge_path(X, Y, fit_intercept=True), 1, scale=12)},
        check=check,
        n=n,
        p=p,
        flops=3 * n * p**2 + 6 * p**3,  # The decomposition alone.
    )
