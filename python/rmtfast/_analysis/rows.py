"""How the rows were sampled: their weights, and which of them depend on each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._result import Result
from .._validation import Floats, as_weights, encode_labels
from .intervals import rate_variance

# A series is cut into this many blocks, and each is held out with half a block on either side.
# A fit then keeps nine tenths of the rows, and a standard error has 19 degrees of freedom.
_BLOCKS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Rows(Result):
    """`groups` numbers the sets of rows that leave a fit together, with `gap` rows around them."""

    count: int
    weights: Floats | None = None
    groups: NDArray[np.intp] | None = None
    gap: int = 0
    ordered: bool = False

    @classmethod
    def of(
        cls,
        n: int,
        groups: ArrayLike | None = None,
        ordered: bool = False,
        sample_weight: ArrayLike | None = None,
    ) -> "Rows":
        weights = None if sample_weight is None else _checked_weights(sample_weight, n)
        if ordered and groups is not None:
            raise ValueError(
                "groups and ordered exclude each other: give groups for several subjects or "
                "series, and ordered for one series"
            )
        if ordered:
            blocks = min(_BLOCKS, max(n, 1))
            return cls(n, weights, np.arange(n) * blocks // max(n, 1), n // (2 * _BLOCKS), True)
        if groups is None:
            return cls(n, weights)
        rows = cls(n, weights, encode_labels("groups", groups, n)[1])
        if rows.independent < 2:
            raise ValueError("groups must hold at least two groups, but all rows are in one")
        return rows

    @property
    def total_weight(self) -> float:
        return float(self.count if self.weights is None else self.weights.sum())

    @property
    def kept(self) -> NDArray[np.bool_]:
        """The rows that have weight."""
        return np.ones(self.count, dtype=bool) if self.weights is None else self.weights > 0

    @property
    def independent(self) -> int:
        """The number of groups, or of rows if there are none."""
        if self.groups is None:
            return int(self.kept.sum())
        return len(np.unique(self.groups[self.kept]))

    @property
    def units(self) -> float:
        """`independent`, less what unequal weights or sizes lose: Kish's (Σw)²/Σw²."""
        weights = np.ones(self.count) if self.weights is None else self.weights / self.weights.max()
        if self.groups is not None:
            weights = np.bincount(self.groups, weights)
        return float(weights.sum() ** 2 / np.square(weights).sum())

    @property
    def core_weights(self) -> Floats:
        return np.empty(0) if self.weights is None else self.weights

    def options(self) -> dict[str, Any]:
        """The arguments by which a path learns of all this."""
        given = {"sample_weight": self.weights, "groups": self.groups, "gap": self.gap or None}
        return {name: value for name, value in given.items() if value is not None}

    def mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self.weights))

    def estimate(self, values: NDArray[Any]) -> tuple[float, float]:
        """The weighted mean m of a value for each row, and its standard error.

        Over G groups, se² = G/(G − 1)·Σ_g (Σ_{i∈g} w_i(v_i − m))²/(Σw)². A rate over independent
        rows has the binomial error, without the first factor. A few errors would understate it, so
        any rate's is scaled to `rate_variance`.
        """
        mean, se = self._estimate(values)
        if values.dtype != bool:
            return mean, se
        units, plain = self.units, mean * (1 - mean)
        per_variance = se**2 / plain if plain > 1e-12 else 1 / units
        return mean, float(np.sqrt(rate_variance(mean, units) * per_variance))

    def _estimate(self, values: NDArray[Any]) -> tuple[float, float]:
        mean, units = self.mean(values), self.independent
        terms = (values - mean) * (1 if self.weights is None else self.weights) / self.total_weight
        if self.groups is not None:
            terms = np.bincount(self.groups, terms)
        if not (largest := float(np.abs(terms).max())):
            return mean, 0.0
        is_binomial = values.dtype == bool and self.groups is None
        correction = 1 if is_binomial else units / max(units - 1, 1)
        return mean, largest * float(np.sqrt(correction * np.square(terms / largest).sum()))


def _checked_weights(sample_weight: ArrayLike, n: int) -> Floats:
    weights = as_weights(sample_weight, n)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise ValueError(
            "sample_weight must be finite and at least 0, "
            f"but sample_weight[{bad.argmax()}] is {weights[bad.argmax()]}"
        )
    if not weights.any():
        raise ValueError("sample_weight must have a positive value, but all are 0")
    return weights
