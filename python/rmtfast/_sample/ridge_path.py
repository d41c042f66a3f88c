"""Leave-one-out for ridge regression over a grid of z."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import as_samples, linear_scores, rows_not_kept
from .._result import Report, Result, checked_report, edge_note, format_table, per_z
from .._runtime import Progress, reporting
from .._storage.pickles import added
from .._targets import classes_of, indicators, require_labels
from .._validation import Floats, as_grid, as_scalar, as_weights
from .held_out_path import HeldOutPath, Method
from .ridge_model import HeldOutFits, RidgeFits, RidgeModel
from .stored_ridge import StoredFits
from .streamed_ridge import model_for


@dataclass(frozen=True, eq=False, repr=False)
class RidgeCurve(Result):
    """Training error, GCV and degrees of freedom for each z, and coefficients at any z.

    Attributes
    ----------
    z, train_mse, gcv, dof : ndarray
        The grid and the values on it.
    best_z, best_mse : float
        The minimum, refined between grid points, and the value there.
    best_z_at_edge : {"lower", "upper"} or None
        The end of the grid at which the curve still falls.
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
        """`best_mse`, by the name that every path has."""
        return self.best_mse

    def coef(self, z: ArrayLike | None = None, *, per_output: bool = False) -> Floats:
        """β at any z, `best_z` by default: (p, d), or (p,) for a one-dimensional Y.

        With `per_output`, z has a value for each output, `best_z_by_output` by default.
        """
        return self._fit(z, per_output)[0]

    def intercept(self, z: ArrayLike | None = None, *, per_output: bool = False) -> Floats | float:
        """The intercept at any z: (d,), or a number for a one-dimensional Y."""
        return self._fit(z, per_output)[1]

    def predict(
        self, X_new: Any, z: ArrayLike | None = None, *, per_output: bool = False
    ) -> Floats:
        """The scores of new rows: (m, d), or (m,) for a one-dimensional Y.

        Parameters
        ----------
        X_new : (m, p) array
            For a kernel, its values between the new rows and the training ones.
        z : float or array, optional
            By default, `best_z`.
        per_output : bool
            Whether `z` holds one value for each output.
        """
        one = z if per_output or z is None else as_scalar("z", z)
        return linear_scores(X_new, *self._fit(one, per_output), self._model.columns)

    def _fit(self, z: ArrayLike | None, per_output: bool) -> tuple[Floats, Any]:
        if per_output:
            return self._model.fit_each(self._or_each_best(z))
        return self._model.fit(self._or_best(z))

    def _or_best(self, z: ArrayLike | None) -> ArrayLike:
        return self.best_z if z is None else z

    def _or_each_best(self, z: ArrayLike | None) -> ArrayLike:
        each = getattr(self, "best_z_by_output", None) if z is None else z
        if each is None:
            raise ValueError("z must have a value for each output, as GCV has chosen only one")
        return each

    def _criteria(self) -> dict[str, Any]:
        return {"gcv": self.gcv}

    def _headline(self) -> str:
        return f"best z = {self.best_z:.4g}, {next(iter(self._criteria()))} = {self.best_mse:.4g}"

    def __repr__(self) -> str:
        criteria = self._criteria()
        lines = [f"{type(self).__name__}: {self._headline()}", *edge_note(self.best_z_at_edge)]
        columns = {"z": self.z, **criteria, "train_mse": self.train_mse, "dof": self.dof}
        return "\n".join([*lines, format_table(columns)])


def _add_best_z_by_output(attributes: dict[str, Any]) -> None:
    z = np.atleast_1d(attributes["z"])
    errors = np.reshape(attributes["loo_mse_by_output"], (len(z), -1))
    one = errors.shape[1] == 1
    attributes["best_z_by_output"] = (
        np.array([attributes["best_z"]]) if one else z[errors.argmin(axis=0)]
    )


def _let_the_model_count_errors(attributes: dict[str, Any]) -> None:
    attributes["method"] = "direct"
    if attributes["classes"] is not None:
        attributes["_model"].__class__ = RidgeModel  # One that streams its outputs cannot.
        attributes["_model"].classify = True


@dataclass(frozen=True, eq=False, repr=False)
class RidgePath(RidgeCurve, HeldOutPath):
    """A `RidgeCurve` with leave-one-out errors, which set `best_z`.

    It refers to X, and a query that would read a changed X is refused. A pickle holds X only
    with `keep_data`. Otherwise it has the curves, and the fit and held-out scores at `best_z`.
    An iterative path's `loo_error_rate` is then NaN, unless it was read before.

    Attributes
    ----------
    loo_mse, loo_mse_by_output : ndarray
        The held-out MSE at each z, and its part from each output.
    classes : ndarray or None
        With `classify`, the sorted labels, one for each column of scores.
    best_z_by_output : ndarray of shape (d,)
        Each output's own minimum within the grid's range.
    method : {"direct", "iterative"}
        The solver that ran.
    best_loss_noise : float
        The standard deviation that the iterative solver's random probes leave in `best_loss`.
    """

    loo_mse: Floats
    loo_mse_by_output: Floats
    _model: HeldOutFits
    best_z_by_output: Floats
    classes: NDArray[Any] | None = None
    method: Method = "direct"
    best_loss_noise: float = 0.0

    _migrations = (
        added(classes=None),
        _add_best_z_by_output,
        _let_the_model_count_errors,
        added(best_loss_noise=0.0),
    )

    @property
    def loo_loss(self) -> Floats:
        """`loo_mse`, by the name that every path has."""
        return self.loo_mse

    @cached_property
    def loo_error_rate(self) -> Floats | float | None:
        """The weighted share of misclassified rows at each z. None without `classify`."""
        if self.classes is None:
            return None
        reached = ~np.isnan(self.loo_mse)
        if reached.all():
            return self._model.error_rate(self.z)
        rates = np.full(len(self.z), np.nan)
        rates[reached] = self._model.error_rate(self.z[reached])
        return rates

    @cached_property
    def best_error_rate(self) -> float | None:
        """The same at `best_z`."""
        return None if self.classes is None else float(self._model.error_rate(self.best_z))

    def loo_scores(self, z: ArrayLike | None = None, *, per_output: bool = False) -> Floats:
        """Each row's score from the fit without it, or without its group: (n, d), or (n,)."""
        if per_output:
            return self._model.leave_each_out(self._or_each_best(z))
        return self._model.leave_one_out(self._or_best(z))[0]

    def leverages(self, z: ArrayLike | None = None) -> Floats:
        """The hat matrix's diagonal h, (n,). The class means of h/(1 − h) estimate δ."""
        if self.method == "iterative":
            raise ValueError(
                "leverages are only estimated by the iterative solver: call ridge_path with "
                "method='direct'"
            )
        if (leverages := self._model.leave_one_out(self._or_best(z))[1]) is None:
            raise ValueError(
                "leverages belong to single rows: call ridge_path without groups or a gap"
            )
        return leverages

    @property
    def _rows(self) -> RidgeModel:
        """The model, for work that needs the rows in this process."""
        if not isinstance(self._model, RidgeModel):
            raise rows_not_kept()
        return self._model

    def _without_rows(self) -> dict[str, Any]:
        if self._model.keep_data:
            return {}
        best = self.best_z, self.best_z_by_output
        # Error rates at every z would cost the iterative solver several times the path.
        unread = self.method == "iterative" and "loo_error_rate" not in vars(self)
        skipped = unread and self.classes is not None and np.size(self.z) > 1
        return {
            "_model": StoredFits(self._model, *best, self.classes is not None),
            "loo_error_rate": np.full(len(self.z), np.nan) if skipped else self.loo_error_rate,
            "best_error_rate": self.best_error_rate,
        }

    def _decisions(self, z: float) -> Floats:
        return self._model.decisions(z)

    def _labels_and_weights(self) -> tuple[NDArray[np.intp], Floats]:
        return self._model.labels_and_weights()

    def _criteria(self) -> dict[str, Any]:
        return {"loo_mse": self.loo_mse, "gcv": self.gcv}

    def _headline(self) -> str:
        rate = self.best_error_rate
        errors = "" if rate is None else f", error rate = {rate:.2%}"
        return super()._headline() + errors + ("" if self.method == "direct" else " (iterative)")


def curve_fields(curve: _core.RidgeCurve, scalar: bool) -> dict[str, Any]:
    """The fields of a `RidgeCurve`, and those of a `RidgePath` if the curve has them."""
    names = ["z", "train_mse", "gcv", "dof"]
    own = {}
    if curve.loo_mse.size:
        own = {
            "best_z_by_output": np.array(curve.best_z_by_output),
            "method": curve.method,
            "best_loss_noise": curve.best_mse_noise,
        }
        names += ["loo_mse", "loo_mse_by_output"]
    return {
        **{name: per_z(np.array(getattr(curve, name)), scalar) for name in names},
        **own,
        "best_z": curve.best_z,
        "best_mse": curve.best_mse,
        "best_z_at_edge": curve.edge,
        "report": checked_report(curve.report),
    }


def path_of(
    model: RidgeModel, z: ArrayLike | None, classes: NDArray[Any] | None = None
) -> RidgePath:
    grid, scalar = as_grid(z)
    return RidgePath(**curve_fields(model.curve(grid), scalar), _model=model, classes=classes)


def ridge_path(
    X: Any,
    Y: ArrayLike,
    z: ArrayLike | None = None,
    *,
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    gap: int = 0,
    kernel: Literal["precomputed"] | None = None,
    penalty_factors: ArrayLike | None = None,
    classify: bool = False,
    method: Literal["auto"] | Method = "auto",
    keep_data: bool = False,
    progress: Progress = None,
) -> RidgePath:
    """Minimise Σ w‖y − b − βᵀx‖²/Σw + z‖β‖² for every z, with leave-one-out errors.

    Parameters
    ----------
    X : array of shape (n, p)
        Of any real type; or a memory map, a DataFrame, a sparse matrix or lazy features. It is read
        by panels. Only a sparse matrix, or a DataFrame of mixed types, is converted first.
    Y : array of shape (n,) or (n, d)
        Many outputs are read in blocks, and are not copied if they are float32 or a memory map.
    z : float, array or None
        Positive; scikit-learn's alpha is z·Σw. None is a grid fitted to the data, which extends
        until it holds the minimum.
    fit_intercept : bool
    sample_weight : array of shape (n,), optional
    groups : array of shape (n,), optional
        Rows with one label are left out together.
    gap : int
        Rows this near to a group, or to a row if there are no groups, also leave its fit.
    kernel : "precomputed", optional
        X is a kernel K, (n, n). `coef` then gives dual coefficients, and `predict` takes
        K(new, train).
    penalty_factors : array of shape (p,), optional
        The penalty is z Σ f_j β_j². A column of factor 0 is not penalised.
    classify : bool
        Take Y as a label for each row, and fit one-hot targets.
    method : {"auto", "direct", "iterative"}
        The direct solver is exact, and takes time that grows with min(n, p)³. The iterative one
        needs only products with X: it estimates held-out errors to about 1%, and unites groups
        into at most 20 folds. "auto" is direct wherever that is affordable.
    keep_data : bool
        Let a pickle of the path hold X, so that it answers at any z.
    progress : bool or callable
        True for a bar, or a callback (stage, done, total).

    Returns
    -------
    RidgePath
    """
    X, classes = as_samples(X), None
    if classify:
        classes = classes_of(Y, len(X), as_weights(sample_weight, len(X)), name="Y")
        require_labels(classes)
        Y = indicators(Y, classes)
    model = model_for(
        X,
        Y,
        fit_intercept=fit_intercept,
        sample_weight=sample_weight,
        groups=groups,
        gap=gap,
        kernel=kernel,
        penalty_factors=penalty_factors,
        classify=bool(classify),
        method=method,
        keep_data=keep_data,
    )
    with reporting(progress):
        path = path_of(model, z, classes)
    model.watch()
    return path
