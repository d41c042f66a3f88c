"""Sparse samples: SciPy's .npz, and the text format of libsvm, parsed by scikit-learn."""

import io
import re
from typing import Any

import numpy as np

from .._storage.npy import Npz
from .._storage.refusal import check_expansion, quote
from .dataset import Samples
from .encoding import ColumnEncoding

_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d++)?"
_LABEL_ALONE = rf"[ \t]*+(?:{_NUMBER}[ \t]*+)?(?:#.*+)?\n"
_PAIRS = rf"(?:qid:\d++[ \t]++)?(?:\d++:{_NUMBER}(?:[ \t]++|(?=[#\n])|\Z))++"
_LIBSVM = re.compile(rf"(?:{_LABEL_ALONE})*+[ \t]*+(?:{_NUMBER}[ \t]++)?{_PAIRS}(?:#.*+)?(?:\n|\Z)")
_UNLABELLED = re.compile(r"^(?=[ \t]*\d+:)", re.MULTILINE)
_PARTS = {
    "csr": ("indices", "indptr"),
    "csc": ("indices", "indptr"),
    "bsr": ("indices", "indptr"),
    "dia": ("offsets",),
    "coo": ("row", "col"),
}


def is_sparse_npz(npz: Npz) -> bool:
    return {"data", "format", "shape"} <= set(npz.names)


def read_sparse_npz(npz: Npz) -> Any:
    """The matrix that `scipy.sparse.save_npz` wrote, as CSR, with every index checked."""
    from scipy import sparse

    try:
        form = npz.read("format").astype(str).item()
        data, shape = npz.read("data"), tuple(npz.read("shape").tolist())
        parts = npz.read("coords") if "coords" in npz.names else map(npz.read, _PARTS[form])
        indices = tuple(parts)
        if len(shape) != 2 or 0 in shape or data.dtype.kind not in "biuf":
            raise ValueError(f"it holds {data.dtype} of shape {shape}, not rows of real numbers")
        if any(index.dtype.kind not in "iu" for index in indices):
            raise ValueError("its indices are not integers")
        check_expansion(8 * max(shape), sum(map(npz.size, npz.names)))
        arrays = (data, indices) if form == "coo" else (data, *indices)
        matrix = getattr(sparse, f"{form}_array")(arrays, shape=shape)
        if "indptr" in _PARTS[form]:
            if (np.diff(matrix.indptr) < 0).any():
                raise ValueError("its index pointers decrease")
            matrix.check_format(full_check=True)
        return matrix.tocsr()
    except (KeyError, TypeError, ValueError, OverflowError, ZeroDivisionError) as error:
        raise ValueError(f"is a SciPy sparse matrix that cannot be read: {error}") from error


def is_libsvm(text: str) -> bool:
    """Whether the first line with features is like '+1 3:0.5 7:1'."""
    return bool(_LIBSVM.match(text))


def read_libsvm(
    text: str, encoding: ColumnEncoding | None, notes: list[str], first_line: int = 1
) -> Samples:
    """Indices count from 1 unless one is 0. An encoding fixes that, and the last index."""
    from scipy.sparse import csr_array

    text, unlabelled = _UNLABELLED.subn("0 ", text)
    try:
        X, y = _parse(text)
    except (ValueError, OverflowError) as error:
        raise _bad_line(text, first_line) from error
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise _bad_line(text, first_line)
    if encoding is None:
        check_expansion(8 * X.shape[1], len(text))
        first = int(X.indices.min() > 0)
        encoding = ColumnEncoding((), indices=range(first, X.shape[1]))
        notes.append(f"read the libsvm format, with indices from {first}")
    if (indices := encoding.indices) is None:
        raise ValueError("is in the libsvm format, but the model was fitted to a table")
    if ((X.indices < indices.start) | (X.indices >= indices.stop)).any():
        notes.append(f"ignored the unseen indices outside {indices.start} to {indices.stop - 1}")
    X.resize(X.shape[0], indices.stop)
    lines = enumerate(text.split("\n"), first_line)
    rows = np.array([number for number, line in lines if line.partition("#")[0].strip()])
    if (np.abs(y) < 2**53).all() and (y == np.rint(y)).all():
        y = y.astype(np.int64)
    return Samples(csr_array(X[:, indices.start :]), None if unlabelled else y, encoding, rows=rows)


def _parse(text: str) -> tuple[Any, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)


def _bad_line(text: str, first_line: int) -> ValueError:
    """Find the first bad line by bisection, since the parser names none."""
    lines = text.split("\n")
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            X, y = _parse("\n".join(lines[low:middle]))
            sound = np.isfinite(X.data).all() and np.isfinite(y).all()
        except (ValueError, OverflowError):
            sound = False
        low, high = (middle, high) if sound else (low, middle)
    return ValueError(
        f"line {first_line + low}, {quote(lines[low])}, must be a number and then finite "
        "index:value pairs with rising indices, as the libsvm format has"
    )
