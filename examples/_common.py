"""What the examples share: their options, their images and their figure."""

import argparse
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import rmtfast


def options(description, images=False):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--small", action="store_true", help="a quick run at a small size")
    parser.add_argument("--output", type=Path, default=Path(), help="the folder for the picture")
    if images:
        parser.add_argument("--data", help="a folder of IDX files (default: scikit-learn's digits)")
    return parser.parse_args()


def load_images(folder):
    """Images as centred rows of unit variance a pixel on average, and their labels."""
    if folder is None:
        from sklearn.datasets import load_digits

        images, labels = load_digits(return_X_y=True)
    else:
        try:
            dataset = rmtfast.load_dataset(folder)
        except (OSError, ValueError) as error:
            sys.exit(str(error))
        images, labels = np.asarray(dataset.X), np.asarray(dataset.y)
    images = images - images.mean(axis=0)
    return images / images.std(), labels


def panels(rows, columns, **shared):
    size = (4.8 * columns, 3.5 * rows)
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    plt.rcParams.update({"axes.grid": True, "grid.color": "#E4E4E4", "grid.linewidth": 0.6})
    return plt.subplots(rows, columns, figsize=size, layout="constrained", **shared)


def save(figure, folder):
    """Write the figure under the running script's name."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{Path(sys.argv[0]).stem}.png"
    figure.savefig(path, dpi=110)
    print(f"wrote {path}")
