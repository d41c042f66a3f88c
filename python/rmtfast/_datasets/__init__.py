"""Reading data sets: arrays, IDX files and tables."""

from .dataset import Dataset
from .encoding import ColumnEncoding
from .inputs import iter_inputs
from .load import load_dataset

__all__ = ["ColumnEncoding", "Dataset", "iter_inputs", "load_dataset"]
