"""The range, the centre and the scale that each column is given, and the blocks' penalties."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data import Samples, as_samples
from .._validation import Floats
from .inputs import Preparation
from .intake import Inputs
from .rows import Rows
from .targets import Targets

_LEAST_RANGED_ROWS = 20
_MOST_RANGED_SPARSE_COLUMNS = 256
_LEAST_BLOCK = 16  # A narrower column of the table shares the penalty of the ordinary ones.
_MARGIN = 0.01  # Of a range, so that a bound is no training row's own value.
_ORDINARY = "other columns"


@dataclass(frozen=True)
class Ranges:
    """The core's `ColumnRanges`, for every column of X. One that was not read has no bounds."""

    lower_fence: Floats
    upper_fence: Floats
    least: Floats
    greatest: Floats
    wild_cells: NDArray[np.intp]
    wildest_row: NDArray[np.intp]
    wildest_value: Floats

    @classmethod
    def of(cls, inputs: Inputs, rows: Rows, by_column: bool) -> "Ranges | None":
        """None if there are too few rows to tell, or X is sparse and holds no ordinary numbers."""
        X, kept = inputs.samples, np.flatnonzero(rows.kept)
        p = X.shape[1]
        columns = np.arange(p)
        if p > _MOST_RANGED_SPARSE_COLUMNS and hasattr(X, "matrix"):
            columns = np.flatnonzero(_of_kinds(inputs, "number", "date", "embedding"))
            X = as_samples(X.matrix[:, columns])
        if len(kept) < _LEAST_RANGED_ROWS or not len(columns):
            return None
        found = _core.column_ranges(
            (X if len(kept) == len(X) else X.select_rows(kept)).core(), not by_column
        )
        fields: list[Any] = []
        for name, unread in zip(
            cls.__dataclass_fields__, [-np.inf, np.inf] * 2 + [0, 0, 0.0], strict=True
        ):
            fields.append(np.full(p, unread))
            fields[-1][columns] = getattr(found, name)
        ranges = cls(*fields)
        return replace(ranges, wildest_row=kept[ranges.wildest_row])

    @property
    def wild(self) -> NDArray[np.bool_]:
        return self.wild_cells > 0

    def tight(self) -> tuple[Floats, Floats]:
        """Just beyond the cells that are not wild."""
        margin = _MARGIN * (self.greatest - self.least)
        return self.least - margin, self.greatest + margin

    def loose(self, clips_wild: bool) -> tuple[Floats, Floats]:
        """The fences; but a column that has wild cells is held tight, or else not at all."""
        low, high = self.tight() if clips_wild else (-np.inf, np.inf)
        return np.where(self.wild, low, self.lower_fence), np.where(
            self.wild, high, self.upper_fence
        )

    def note(self, inputs: Inputs, clipped: bool) -> str:
        low, high = self.least[self.wild], self.greatest[self.wild]
        values = self.wildest_value[self.wild]
        excess = (
            np.maximum(low - values, values - high)
            / (self.upper_fence - self.lower_fence)[self.wild]
        )
        j = np.flatnonzero(self.wild)[excess.argmax()]
        others = int(self.wild_cells.sum()) - 1
        text = (
            f"{inputs.cell(self.wildest_row[j], j)} holds {self.wildest_value[j]:g}, far from the "
            f"rest of its column ({self.least[j]:.4g} to {self.greatest[j]:.4g})"
        )
        if others:
            text += f", and {others:,} more {'cell is' if others == 1 else 'cells are'} as wild"
        return text + (
            "; the head clips such cells" if clipped else "; the fit is better unclipped"
        )


def _of_kinds(inputs: Inputs, *kinds: str, least_width: int = 1) -> NDArray[np.bool_]:
    """Which columns of X come of such columns of the table."""
    chosen = np.zeros(inputs.samples.shape[1], dtype=bool)
    for block in inputs.encoding.blocks if inputs.encoding else ():
        if block.kind in kinds and len(chosen[block.features]) >= least_width:
            chosen[block.features] = True
    return chosen


def standardised(steps: Preparation, inputs: Inputs, rows: Rows, by_column: bool) -> Preparation:
    """Text, and a category of many values, keep their own scale: a rare term stays faint."""
    unscaled = _of_kinds(inputs, "text") | _of_kinds(inputs, "category", least_width=_LEAST_BLOCK)
    if by_column and unscaled.all():
        return steps
    centre, scale = centre_and_scale(steps.scaled(inputs.samples), rows, by_column)
    if by_column:
        centre, scale = np.where(unscaled, 0, centre), np.where(unscaled, 1, scale)
    return replace(steps, centre=centre, scale=scale)


def centre_and_scale(X: Samples, rows: Rows, by_column: bool) -> tuple[Floats, Floats]:
    centre, variance = _core.column_moments(X.core(), rows.core_weights)
    if not by_column:  # One scale for all, which keeps faint pixels faint.
        variance = np.full_like(variance, variance.mean())
    return centre, np.sqrt(np.where(variance > 0, variance, 1))


def penalised_by_block(
    steps: Preparation, inputs: Inputs, targets: Targets, rows: Rows
) -> tuple[Preparation, dict[str, float]]:
    """The steps with each block's penalty folded into its scale, and those penalties by name."""
    blocks = _blocks(inputs)
    if len(blocks) < 2:
        return steps, {}
    index = np.empty(steps.n_inputs, np.intp)
    for number, columns in enumerate(blocks.values()):
        index[columns] = number
    X = steps.scaled(inputs.samples).core()
    penalties = _core.block_penalties(X, targets.matrix(), index, rows.core_weights)
    centre = np.zeros(steps.n_inputs) if steps.centre is None else steps.centre
    scale = np.sqrt(penalties[index]) * (1 if steps.scale is None else steps.scale)
    named = dict(zip(blocks, penalties.tolist(), strict=True))
    return replace(steps, centre=centre, scale=scale), named


def _blocks(inputs: Inputs) -> dict[str, list[int]]:
    """The columns of X in each block. Numbered columns, such as e0, e1, …, make one."""
    named: dict[str, list[int]] = defaultdict(list)
    texts = set()
    for block in inputs.encoding.blocks if inputs.encoding else ():
        name = re.sub(r"\d+$", "…", block.name) if block.kind == "number" else block.name
        named[name] += range(block.features.start, block.features.stop)
        texts |= {name} if block.kind == "text" else set()
    blocks: dict[str, list[int]] = defaultdict(list)
    for name, columns in named.items():
        blocks[name if name in texts or len(columns) >= _LEAST_BLOCK else _ORDINARY] += columns
    return blocks
