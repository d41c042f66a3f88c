"""Reading and writing files: data sets, versioned archives, atomic output."""

from .dataset import Dataset
from .load import load_dataset

__all__ = ["Dataset", "load_dataset"]
