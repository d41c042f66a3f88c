"""What a data file gives."""

from dataclasses import dataclass

import numpy as np

from .._storage.pickles import VersionedPickle


@dataclass(frozen=True, eq=False)
class Dataset(VersionedPickle):
    """Samples and their labels.

    X: (n, p). From an array file it has the file's type and may be a read-only memory map whose
        values nothing has checked. From a table it is float64 and finite.
    y: (n,) numbers or strings; (n, d) from an array file with several targets.
    feature_names: a table's column names; None for an array file.
    notes: all that was skipped, chosen or retyped, one line each, for the user to see.
    """

    X: np.ndarray
    y: np.ndarray
    feature_names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_table(self) -> bool:
        return self.feature_names is not None
