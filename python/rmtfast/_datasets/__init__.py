"""Reading data sets: arrays, IDX files and tables."""

from .dataset import Dataset
from .load import load_dataset

__all__ = ["Dataset", "load_dataset"]
