"""What all results share: they are immutable, picklable, and print a summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._errors import ConvergenceError, Doubt, doubts_of, warn_accuracy
from ._storage.pickles import VersionedPickle


class Versioned(VersionedPickle):
    """Also makes its arrays read-only."""

    def _lock_arrays(self) -> None:
        # A view is locked, not the array itself, which may be the caller's.
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                vars(self)[name] = view = value.view()
                view.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock_arrays()


class Result(Versioned):
    """Base of the `@dataclass(frozen=True, eq=False, repr=False)` result types."""

    def __post_init__(self) -> None:
        self._lock_arrays()


@dataclass(frozen=True)
class Report(VersionedPickle):
    """How a solver ended.

    Attributes
    ----------
    converged : bool
    iterations : int
    residual : float
        How far it was from a solution, in its own relative measure.
    message : str
        Why it did not converge.
    warnings : tuple of str
        The text of each AccuracyWarning, which also has its `code` and `z` as attributes.
    """

    converged: bool
    iterations: int
    residual: float
    message: str = ""
    warnings: tuple[Doubt, ...] = ()

    # Warnings had no codes.
    _migrations = (
        lambda state: state.update(warnings=tuple(Doubt("", text) for text in state["warnings"])),
    )

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """`warnings`, after `message` if the solver did not converge."""
        return (
            self.warnings
            if self.converged
            else (Doubt("not_converged", self.message), *self.warnings)
        )


def checked_report(report: _core.Report, strict: bool = True) -> Report:
    """Issue the core's warnings. No convergence is an error, or a warning if not `strict`."""
    if strict and not report.converged:
        raise ConvergenceError(f"{report.message}; pass strict=False to see the last iterate")
    checked = Report(
        report.converged,
        report.iterations,
        report.residual,
        report.message,
        doubts_of(report.warnings),
    )
    warn_accuracy(checked.doubts)
    return checked


def edge_note(edge: str | None) -> list[str]:
    """A summary's line, if any, about `best_z_at_edge`."""
    return [f"The curve still falls at the grid's {edge} end: widen it."] if edge else []


def per_z(values: Any, scalar: bool) -> Any:
    """Drop the leading z axis when z was a scalar."""
    return values[0] if scalar else values


def format_table(columns: Mapping[str, Sequence[Any] | Any], most_rows: int = 12) -> str:
    """Right-aligned columns under their names. A long table shows evenly spaced rows."""
    values = [np.atleast_1d(column) for column in columns.values()]
    count = len(values[0])
    shown = np.unique(np.linspace(0, count - 1, min(count, most_rows)).round().astype(int))
    cells = [
        [name, *(f"{x:.4g}" if isinstance(x, np.inexact) else str(x) for x in column[shown])]
        for name, column in zip(columns, values, strict=True)
    ]
    widths = [max(map(len, column)) for column in cells]
    lines = [
        "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))
        for row in zip(*cells, strict=True)
    ]
    if len(shown) < count:
        lines.append(f"({len(shown)} of {count} rows)")
    return "\n".join(lines)
