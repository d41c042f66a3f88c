"""A random layer against a NumPy product followed by an activation in place."""

import numpy as np
import pytest
from scipy import special

from harness import Baseline, agree
from rmtfast import RandomFeatures

IN_PLACE = {
    "relu": lambda t: np.maximum(t, 0, out=t),
    "erf": lambda t: special.erf(t, out=t),
    "tanh": lambda t: np.tanh(t, out=t),
}
TARGETS = {"relu": 1.1}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("activation", IN_PLACE)
def test_features(side_by_side, sized, activation, dtype):
    n, q, p = sized(tiny=(32, 8, 16), standard=(8192, 256, 2048))
    X = np.random.default_rng(0).standard_normal((n, q), dtype=dtype)
    layer = RandomFeatures(p, activation, random_state=0).fit(X)
    W = layer.weights_.astype(dtype)
    side_by_side(
        lambda: layer.transform(X),
        {"NumPy": Baseline(lambda: IN_PLACE[activation](X @ W.T), TARGETS.get(activation))},
        check=agree(rtol=0, atol=100 * np.finfo(dtype).eps),
        n=n,
        p=p,
        flops=2 * n * q * p,
    )
