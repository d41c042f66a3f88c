import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def banking77():
    """The arrays of the .npz file RMTFAST_BANKING77, by name."""
    if not (path := os.environ.get("RMTFAST_BANKING77")):
        pytest.skip("RMTFAST_BANKING77 is not set")
    with np.load(path) as arrays:
        return dict(arrays)


@pytest.fixture(scope="session")
def mnist():
    """The images in the folder RMTFAST_MNIST as rows in [0, 1], and their labels."""
    from rmtfast._datasets import load_dataset

    folder = os.environ.get("RMTFAST_MNIST")
    if not folder:
        pytest.skip("RMTFAST_MNIST is not set")
    dataset = load_dataset(Path(folder))
    return np.asarray(dataset.X) / 255.0, np.asarray(dataset.y)
