"""A figure of several panels, saved atomically and without pyplot, for the commands."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from .._storage.atomic import atomic_write
from ._style import PANEL_INCHES, matplotlib_module

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def check_figure_path(path: str | os.PathLike[str]) -> None:
    """Refuse now what `saved_figure` would refuse after the work is done."""
    target = Path(path)
    if target.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"a plot's name must end in one of {', '.join(_SUFFIXES)}: {target}")
    if target.is_dir():
        raise ValueError(f"cannot save the plot as {target}, which is a folder")
    if not target.parent.is_dir():
        raise ValueError(f"cannot save the plot {target}: there is no folder {target.parent}")
    matplotlib_module("figure")


@contextmanager
def saved_figure(path: str | os.PathLike[str], panels: int) -> Iterator[list[Axes]]:
    """Give that many axes, and save their figure if the block ends without an exception."""
    check_figure_path(path)
    figure = matplotlib_module("figure").Figure(layout="constrained")
    yield add_panels(figure, panels)
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130)


def add_panels(figure: Figure, panels: int) -> list[Axes]:
    """Size an empty figure for that many axes, and add them."""
    columns = panels if panels <= 3 else math.ceil(math.sqrt(panels))
    rows = math.ceil(panels / columns)
    figure.set_size_inches(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
    return [figure.add_subplot(rows, columns, panel + 1) for panel in range(panels)]
