"""Exact leave-one-out for ridge regression over a grid of z."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import as_samples, linear_scores
from .._result import Report, Result, checked_report, edge_note, format_table, per_z
from .._runtime import Progress, reporting
from .._storage.pickles import added
from .._targets import classes_of, indicators, require_labels
from .._validation import Floats, as_grid, as_scalar
from .ridge_model import HeldOutFits, RidgeFits, RidgeModel


@dataclass(frozen=True, eq=False, repr=False)
class RidgeCurve(Result):
    """Training error, GCV and degrees of freedom for each z, and coefficients at any z.

    best_z: the minimum, refined between grid points, and `best_mse` the value there.
    best_z_at_edge: "lower" or "upper" if the curve still falls at that end of the grid, else None.
    """

    z: Floats
    train_mse: Floats
    gcv: Floats
    dof: Floats
    best_z: float
    best_mse: float
    best_z_at_edge: Literal["lower", "upper"] | None
    report: Report
    _model: RidgeFits

    @property
    def best_loss(self) -> float:
        """`best_mse`, by the name that `RobustPath` also has."""
        return self.best_mse

    def coef(self, z: ArrayLike | None = None) -> Floats:
        """β at any z, `best_z` by default: (p, d), or (p,) for a one-dimensional Y."""
        return self._model.fit(self._or_best(z))[0]

    def intercept(self, z: ArrayLike | None = None) -> Any:
        """The intercept at any z: (d,), or a number for a one-dimensional Y."""
        return self._model.fit(self._or_best(z))[1]

    def predict(self, X_new: Any, z: float | None = None) -> Floats:
        """The scores of new rows: (m, d), or (m,) for a one-dimensional Y."""
        return linear_scores(X_new, *self._model.fit(as_scalar("z", self._or_best(z))))

    def _or_best(self, z: ArrayLike | None) -> ArrayLike:
        return self.best_z if z is None else z

    def _criteria(self) -> dict[str, Any]:
        return {"gcv": self.gcv}

    def _headline(self) -> str:
        return f"best z = {self.best_z:.4g}, {next(iter(self._criteria()))} = {self.best_mse:.4g}"

    def __repr__(self) -> str:
        criteria = self._criteria()
        lines = [f"{type(self).__name__}: {self._headline()}", *edge_note(self.best_z_at_edge)]
        columns = {"z": self.z, **criteria, "train_mse": self.train_mse, "dof": self.dof}
        return "\n".join([*lines, format_table(columns)])


@dataclass(frozen=True, eq=False, repr=False)
class RidgePath(RidgeCurve):
    """A `RidgeCurve` with leave-one-out errors, which set `best_z`.

    classes: with `classify`, the sorted labels, one for each column of scores.

    It refers to X, which must not change while it is in use; a pickle includes X.
    """

    loo_mse: Floats
    loo_mse_by_output: Floats
    _model: HeldOutFits
    classes: NDArray[Any] | None = None

    _migrations = (added(classes=None),)

    @cached_property
    def loo_error_rate(self) -> Any:
        """The weighted share of misclassified rows at each z. None without `classify`."""
        return None if self.classes is None else self._model.error_rate(self.z)

    @cached_property
    def best_error_rate(self) -> float | None:
        """The same at `best_z`."""
        return None if self.classes is None else float(self._model.error_rate(self.best_z))

    def loo_scores(self, z: ArrayLike | None = None) -> Floats:
        """Each row's score from the fit without it, or without its group: (n, d), or (n,)."""
        return self._model.leave_one_out(self._or_best(z))[0]

    def leverages(self, z: ArrayLike | None = None) -> Floats:
        """The hat matrix's diagonal h, (n,). The class means of h/(1 − h) estimate δ."""
        if (leverages := self._model.leave_one_out(self._or_best(z))[1]) is None:
            raise ValueError("leverages belong to single rows: call ridge_path without groups or a gap")
        return leverages

    def _criteria(self) -> dict[str, Any]:
        return {"loo_mse": self.loo_mse, "gcv": self.gcv}

    def _headline(self) -> str:
        rate = self.best_error_rate
        return super()._headline() + ("" if rate is None else f", error rate = {rate:.2%}")


def curve_fields(curve: _core.RidgeCurve, scalar: bool) -> dict[str, Any]:
    """The fields of a `RidgeCurve`, and those of a `RidgePath` if the curve has them."""
    names = ["z", "train_mse", "gcv", "dof"]
    if curve.loo_mse.size:
        names += ["loo_mse", "loo_mse_by_output"]
    return {
        **{name: per_z(np.array(getattr(curve, name)), scalar) for name in names},
        "best_z": curve.best_z,
        "best_mse": curve.best_mse,
        "best_z_at_edge": curve.edge,
        "report": checked_report(curve.report),
    }


def path_of(
    model: RidgeModel, z: ArrayLike | None, classes: NDArray[Any] | None = None
) -> RidgePath:
    grid, scalar = as_grid(z)
    return RidgePath(**curve_fields(model.core.path(grid), scalar), _model=model, classes=classes)


def ridge_path(
    X: Any,
    Y: ArrayLike,
    z: ArrayLike | None = None,
    *,
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    gap: int = 0,
    classify: bool = False,
    progress: Progress = None,
) -> RidgePath:
    """Minimise Σ w‖y − b − βᵀx‖²/Σw + z‖β‖² for every z, with exact leave-one-out errors.

    X: (n, p): an array of any real type, a memory map, a DataFrame, a sparse matrix or lazy
        features. It is read by panels and never copied.
    Y: (n,) or (n, d).
    z: positive; scikit-learn's alpha is z·Σw. None is a grid fitted to the data, which extends
        until it holds the minimum.
    groups: a label for each row. Rows with one label are left out together.
    gap: rows this near to a group, or to a row if there are no groups, also leave its fit.
    classify: take Y as a label for each row, and fit one-hot targets.
    progress: True for a bar, or a callback (stage, done, total).
    """
    X, classes = as_samples(X), None
    if classify:
        classes = classes_of(Y, len(X), name="Y")
        require_labels(classes)
        Y = indicators(Y, classes)
    model = RidgeModel(
        X, Y, fit_intercept=fit_intercept, sample_weight=sample_weight, groups=groups, gap=gap
    )
    with reporting(progress):
        return path_of(model, z, classes)
