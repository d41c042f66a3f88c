"""Reading data sets: arrays, IDX files and tables."""

from .dataset import Dataset
from .encoding import Block, ColumnEncoding
from .frames import encode_frame
from .inputs import iter_inputs
from .load import load_dataset
from .tables.frame import is_frame

__all__ = [
    "Block",
    "ColumnEncoding",
    "Dataset",
    "encode_frame",
    "is_frame",
    "iter_inputs",
    "load_dataset",
]
