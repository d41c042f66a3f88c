"""What a data file gives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from .._storage.pickles import VersionedPickle
from .encoding import ColumnEncoding

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "np.ndarray | csr_array"


@dataclass(frozen=True, eq=False)
class Dataset(VersionedPickle):
    """Samples and their labels, as `load_dataset` gives them.

    Attributes
    ----------
    X : ndarray or scipy.sparse.csr_array of shape (n, p)
        From an array file it has the file's type, and may be a read-only memory map whose values
        nothing has checked. From a table it is finite, and float64 unless every column is
        float32. It is sparse if the file is, or has text or over 1,000 indicators.
    y : ndarray of shape (n,) or (n, d)
        Numbers or strings.
    feature_names : tuple of str or None
        The names of the columns of X, if it came from a table.
    notes : tuple of str
        All that was skipped, chosen or retyped, one line each, for the user to see.
    encoding : ColumnEncoding or None
        How a table or a libsvm file became X. Pass it to `load_dataset` to read more rows alike.
    aside : dict of str to ndarray of shape (n,)
        The values of the columns that were set aside.
    rows : ndarray of shape (n,) or None
        Each sample's row in the file, from 1. A text table's titles and header count.
    test : tuple of ndarray or None
        The `X_test` and `y_test` of an .npz, or the test split of a folder of Parquet files.
    task : {"auto", "classification", "regression"}
        What the file declares y to be, as ARFF's attributes do. Text is always classes.
    """

    X: Matrix
    y: np.ndarray
    feature_names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    encoding: ColumnEncoding | None = None
    aside: dict[str, np.ndarray] = field(default_factory=dict)
    rows: np.ndarray | None = None
    test: tuple[Matrix, np.ndarray] | None = None
    task: str = "auto"

    _migrations = (
        lambda state: state.update(encoding=None, aside={}, rows=None, test=None),
        lambda state: state.update(task="auto"),
    )

    @property
    def is_table(self) -> bool:
        """Whether the columns have names."""
        return self.feature_names is not None


class Samples(NamedTuple):
    """What a reader finds in one file. The labels may be in another."""

    X: Matrix
    y: np.ndarray | None = None
    encoding: ColumnEncoding | None = None
    aside: dict[str, np.ndarray] | None = None
    rows: np.ndarray | None = None
    test: tuple[np.ndarray, np.ndarray] | None = None
    task: str = "auto"
