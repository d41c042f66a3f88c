"""The activations in NumPy and SciPy."""

import numpy as np
from scipy import special

ACTIVATIONS = {
    "relu": lambda t: np.maximum(t, 0),
    "erf": special.erf,
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "abs": np.abs,
    "cos": np.cos,
    "identity": lambda t: t,
}
