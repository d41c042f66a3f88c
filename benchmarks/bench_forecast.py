"""Forecasts at ten sizes and at ten widths, with the best z at each, against ridge paths."""

import numpy as np
import pytest

from harness import Baseline, real_data
from rmtfast import RandomFeatures, forecast, forecast_width, ridge_path, robust_path
from rmtfast._sample.forecast import forecast_from_path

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
        lambda: forecast(X, y, n * FACTORS),
        {"12 ridge paths": Baseline(lambda: ridge_path(X, Y), 1, scale=12)},
        check=check,
        n=n,
        p=p,
        flops=3 * n * p**2 + 6 * p**3,  # The decomposition alone.
    )


def test_forecast_of_a_softmax(side_by_side, size):
    """The subsamples alone, which should take at most half as long as their path."""
    data = real_data.banking77(size)

    def path():
        return robust_path(data.X, data.y, loss="softmax")

    def check(ours, theirs):
        assert ours.error_rate[0] == pytest.approx(theirs.best_error_rate)

    known, sizes = path(), len(data.y) * np.array([1, 2, 4, 16])
    side_by_side(
        lambda: forecast_from_path(known, sizes),
        {"its path": Baseline(path, 2, slow=True)},
        check=check,
        data=data,
    )


def test_forecast_width(side_by_side, sized):
    n, q, widest = sized(tiny=(150, 32, 800), standard=(3000, 784, 16000))
    widths = np.geomspace(n / 15, widest, 10).round().astype(int)
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=n)
    S = rng.standard_normal((n, q)) + 4 / np.sqrt(q) * rng.standard_normal((10, q))[labels]

    def real_layers():
        layers = [RandomFeatures(width, random_state=0) for width in widths]
        return [
            ridge_path(layer.fit_transform(S), labels, classify=True).best_mse for layer in layers
        ]

    def check(ours, real):  # One layer's MSE scatters about the mean, the more if it is narrow.
        assert (abs(ours.mse / real - 1) < 0.02 + 0.5 / np.sqrt(widths)).all()

    side_by_side(
        lambda: forecast_width(S, labels, widths, layer=RandomFeatures(1)),
        {"10 ridge paths": Baseline(real_layers, 3, slow=True)},
        check=check,
        n=n,
        p=widest,
        flops=n**2 * q + 4 * n**3,  # The kernel and its eigenvectors.
    )
