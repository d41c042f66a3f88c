"""Reading data sets: arrays, IDX files and tables."""

from .dataset import Dataset
from .encoding import Block, ColumnEncoding
from .inputs import iter_inputs
from .load import load_column, load_dataset
from .samples import encode_frame
from .tables.frame import is_frame

__all__ = [
    "Block",
    "ColumnEncoding",
    "Dataset",
    "encode_frame",
    "is_frame",
    "iter_inputs",
    "load_column",
    "load_dataset",
]
