import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

from rmtfast import losses, robust_path, xi
from rmtfast._exposure import as_rates

POISSON = losses.Poisson()


def counts(rng, n=200, p=6, level=0.0):
    X, exposure = rng.standard_normal((n, p)), rng.uniform(0.1, 2, n)
    return X, rng.poisson(exposure * np.exp(level + X[:, 0] / 2 - X[:, 1] / 4)), exposure


def reference(X, rates, weights, z):
    return PoissonRegressor(alpha=z, solver="newton-cholesky", tol=1e-12).fit(X, rates, weights)


@pytest.mark.simd
def test_the_value_is_the_deviance(rng):
    y, s = rng.poisson(2, 300) / 3, rng.normal(0, 3, 300)
    assert_allclose(POISSON.value(y, s), 2 * special.kl_div(y, np.exp(s)), rtol=1e-11)
    assert_allclose(POISSON.derivative(y, s), 2 * (np.exp(s) - y), atol=1e-12)
    assert_allclose(POISSON.second_derivative(y, s), 2 * np.exp(s))
    assert POISSON.value(0, -np.inf) == 0
    assert np.isnan(POISSON.value(-1, 0))


def test_xi_is_wrights_function(rng):
    u, y = rng.normal(0, 300, 100), rng.poisson(3, 100)
    shifted = u + 2 * y
    assert_allclose(
        xi(u, 1, "poisson", y), shifted - special.wrightomega(shifted + np.log(2)), 1e-12
    )
    with pytest.raises(ValueError, match="y must not be negative"):
        xi(0, 1, "poisson", -1)


@pytest.mark.parametrize(("n", "p", "level"), [(200, 6, -2), (200, 6, 7), (40, 90, 1)])
def test_rates_are_fitted_as_by_scikit_learn(rng, n, p, level):
    X, y, exposure = counts(rng, n, p, level)
    rates, weights = as_rates(y, exposure, None, POISSON)
    path = robust_path(X, rates, 0.1, loss="poisson", sample_weight=weights)
    expected = reference(X, rates, weights, 0.1)
    assert_allclose(path.coef(), expected.coef_, atol=1e-7)
    assert_allclose(path.intercept(), expected.intercept_, atol=1e-7)
    # The equation of the intercept, for counts with the offset ln(exposure).
    assert_allclose(exposure @ POISSON.prediction(path.train_scores()), y.sum())


def test_the_held_out_loss_is_the_deviance_of_refits(rng):
    X, y, exposure = counts(rng, 80, 4)
    path = robust_path(X, y / exposure, loss="poisson", sample_weight=exposure)
    held_out = []
    for i in range(len(X)):
        weights = np.where(np.arange(len(X)) == i, 0, exposure)
        z = path.best_z * exposure.sum() / weights.sum()
        held_out += [reference(X, y / exposure, weights, z).predict(X[[i]])[0]]
    deviance = mean_poisson_deviance(y / exposure, held_out, sample_weight=exposure)
    assert_allclose(path.best_loss, deviance, rtol=5e-3)


def test_car_policies_get_the_deviance_of_glum():
    import pandas as pd

    file = Path(os.environ.get("RMTFAST_TABLES", ""), "ausprivauto0405.csv.gz")
    if not file.exists():
        pytest.skip("set RMTFAST_TABLES to a folder that holds ausprivauto0405.csv.gz")
    table = pd.read_csv(file)
    X = pd.get_dummies(table[["VehValue", "VehAge", "VehBody", "Gender", "DrivAge"]]).to_numpy(
        float
    )
    rates, weights = as_rates(table["ClaimNb"], table["Exposure"], None, POISSON)
    path = robust_path(X[::2], rates[::2], 1e-3, loss="poisson", sample_weight=weights[::2])
    deviances = POISSON.value(rates[1::2], X[1::2] @ path.coef() + path.intercept())
    assert_allclose(np.average(deviances, weights=weights[1::2]), 0.8000209986088769, rtol=1e-9)


@pytest.mark.parametrize(
    ("y", "exposure", "message"),
    [
        ([1, 2], [1], "one value for each of the 2"),
        ([1, 2], [1, -1], r"exposure\[1\] is -1"),
        ([1, 2], [np.nan, 1], r"exposure\[0\] is nan"),
        ([1, -2], [1, 2], r"y\[1\] is -2"),
        ([0, 2], [0, 0], r"exposure\[1\] is 0 and y\[1\] is 2"),
        ([0, 0], [0, 0], "all are 0"),
    ],
)
def test_a_bad_exposure_is_named(y, exposure, message):
    with pytest.raises(ValueError, match=message):
        as_rates(y, exposure, None, POISSON)


def test_exposure_multiplies_the_weights():
    assert_allclose(as_rates([0, 3], [0, 2], [5, 4], POISSON), [[0, 1.5], [0, 8]])
    with pytest.raises(ValueError, match="needs the poisson loss"):
        as_rates([1], [1], None, losses.Squared())
