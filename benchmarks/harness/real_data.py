"""The real data of the benchmarks. Where a set is absent, or the size is "tiny", digits stand in.

| Set | Found in |
|---|---|
| Fashion-MNIST | the folder RMTFAST_FASHION_MNIST, or where Debian's package puts it |
| MNIST's test set | the folder RMTFAST_MNIST |
| Banking77, embedded | the .npz file RMTFAST_BANKING77 |
"""

import gzip
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.datasets import load_digits

_DEBIAN_FASHION_MNIST = "/usr/share/datasets/fashion-mnist"
_STAND_IN = "digits (a stand-in)"


@dataclass(frozen=True)
class Split:
    """Rows to fit and rows to test on, with labels 0, 1, …. `name` appears beside each result."""

    name: str
    X: NDArray
    y: NDArray
    X_test: NDArray
    y_test: NDArray

    def astype(self, dtype: DTypeLike) -> "Split":
        return replace(self, X=self.X.astype(dtype), X_test=self.X_test.astype(dtype))

    def first(self, rows: int) -> "Split":
        """At most so many rows to fit, and the same test."""
        return replace(self, X=self.X[:rows], y=self.y[:rows])

    def few_shot(self, rows_per_class: int, seed: int = 0) -> "Split":
        """So many rows of each class to fit, drawn at random, and the same test."""
        order = np.random.default_rng(seed).permutation(len(self.y))
        of_class = [order[self.y[order] == label][:rows_per_class] for label in np.unique(self.y)]
        rows = np.sort(np.concatenate(of_class))
        return replace(self, X=self.X[rows], y=self.y[rows])

    def relu_features(self, width: int, seed: int = 0) -> "Split":
        """max(XW, 0) for a Gaussian W of variance 1/p, in the type of X."""
        p = self.X.shape[1]
        W = np.random.default_rng(seed).standard_normal((p, width)) / np.sqrt(p)
        X, X_test = (np.maximum(rows @ W.astype(rows.dtype), 0) for rows in (self.X, self.X_test))
        return replace(self, name=f"ReLU of {self.name}", X=X, X_test=X_test)


def fashion_mnist(size: str = "standard", rows: int = 60_000) -> Split:
    """Up to 60,000 images and 10,000 to test on: 784 float64 pixels in [0, 1], in ten classes."""
    folder = Path(os.environ.get("RMTFAST_FASHION_MNIST", _DEBIAN_FASHION_MNIST))
    if size == "tiny" or not folder.is_dir():
        return _digits().first(rows)
    return Split("Fashion-MNIST", *_images(folder, "train", rows), *_images(folder, "t10k"))


def fashion_features(size: str = "standard", rows: int = 7000, width: int = 1800) -> Split:
    """Random ReLU features of Fashion-MNIST in float64. At tiny size, a twentieth of each side."""
    shrink = 20 if size == "tiny" else 1
    return fashion_mnist(size, rows // shrink).relu_features(width // shrink)


def mnist(size: str = "standard") -> Split:
    """MNIST's test set, as 8,000 and 2,000 images: 784 float64 pixels in [0, 1]."""
    if size == "tiny" or not (folder := os.environ.get("RMTFAST_MNIST")):
        return _digits()
    X, y = _images(Path(folder), "t10k")
    return Split("MNIST", X[:8000], y[:8000], X[8000:], y[8000:])


def banking77(size: str = "standard") -> Split:
    """10,003 and 3,080 questions in 77 classes, as float32 embeddings of 384 dimensions."""
    if size == "tiny" or not (file := os.environ.get("RMTFAST_BANKING77")):
        return _digits().astype(np.float32)
    with np.load(file) as arrays:
        classes, y = np.unique(arrays["y_train"], return_inverse=True)
        y_test = np.searchsorted(classes, arrays["y_test"])
        return Split("Banking77", arrays["X_train"], y, arrays["X_test"], y_test).astype(np.float32)


def _digits() -> Split:
    X, y = load_digits(return_X_y=True)
    return Split(_STAND_IN, X[::3] / 16, y[::3], X[1::3] / 16, y[1::3])


def _images(folder: Path, part: str, rows: int | None = None) -> tuple[NDArray, NDArray]:
    """The gzipped IDX files, whose headers take 16 and 8 bytes."""
    images = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    X = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)
    return X[:rows] / 255, np.frombuffer(labels, np.uint8, offset=8)[:rows].astype(np.int64)
