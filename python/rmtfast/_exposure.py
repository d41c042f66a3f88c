"""Counts over unequal exposures, as weighted rates."""

import numpy as np
from numpy.typing import ArrayLike

from . import losses
from ._validation import Floats, as_floats, as_weights


def as_rates(
    y: ArrayLike, exposure: ArrayLike, sample_weight: ArrayLike | None, loss: losses.Loss
) -> tuple[Floats, Floats]:
    """y/exposure, and the weights times the exposure.

    The deviance of a count y from e·μ is e times that of y/e from μ, so their fit is exactly the
    fit of the counts with the offset ln e. A row with no exposure and no count has no weight.
    """
    if not isinstance(loss, losses.Poisson):
        raise ValueError(f"exposure needs the poisson loss, but loss is {loss.name!r}")
    counts, exposure = as_floats("y", y, 1), as_floats("exposure", exposure, 1)
    if len(exposure) != len(counts):
        raise ValueError(
            f"exposure must have one value for each of the {len(counts)} values of y, "
            f"but has {len(exposure)}"
        )
    for name, values in ("y", counts), ("exposure", exposure):
        if (bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))).size:
            raise ValueError(
                f"{name} must be finite and at least 0, but {name}[{bad[0]}] is {values[bad[0]]}"
            )
    if (bad := np.flatnonzero((exposure == 0) & (counts > 0))).size:
        raise ValueError(
            f"exposure must be positive where there is a count, but exposure[{bad[0]}] is 0 "
            f"and y[{bad[0]}] is {counts[bad[0]]:g}"
        )
    if not exposure.any():
        raise ValueError("exposure must have a positive value, but all are 0")
    weights = 1.0 if sample_weight is None else as_weights(sample_weight, len(counts))
    return counts / np.where(exposure > 0, exposure, 1), weights * exposure
