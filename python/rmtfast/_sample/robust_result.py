"""The path of a convex loss, as `robust_path` returns it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, losses
from .._data import linear_scores
from .._errors import warn_accuracy, without_accuracy_warnings
from .._fingerprint import Fingerprint
from .._result import Report, Result, checked_report, edge_note, format_table, per_z
from .._storage.pickles import Migration, added
from .._validation import Floats, as_grid, as_scalar
from .robust_problem import Fit, Problem


@dataclass(frozen=True, eq=False, repr=False)
class RobustPath(Result):
    """What `robust_path` returns.

    Methods take any z: None for `best_z`, a scalar, or an array, which adds a leading axis. What
    the path did not keep is fitted on demand, from X, which must not have changed. With more than
    two classes, and always for the softmax, their results gain a last axis with one entry for each
    class.

    Attributes
    ----------
    z : ndarray or float
        The grid. The next four have one value for each z.
    alo_loss, train_loss : ndarray or float
        Weighted mean losses. For one class against the rest, they are summed over the classes.
    alo_error_rate : ndarray, float or None
        The weighted share of misclassified samples. None for a regression, unless y has just two
        values.
    doubtful : ndarray or bool
        Whether the approximation should be distrusted there.
    best_z : float
        Where `alo_loss` is least, refined between grid points.
    best_alo_loss, best_alo_error_rate : float
        The values at `best_z`.
    best_z_at_edge : "lower", "upper" or None
        The end of the grid at which the loss still falls.
    """

    z: Floats
    alo_loss: Floats
    train_loss: Floats
    alo_error_rate: Floats | None
    doubtful: NDArray[np.bool_]
    best_z: float
    best_alo_loss: float
    best_alo_error_rate: float | None
    best_z_at_edge: Literal["lower", "upper"] | None
    report: Report
    _problem: Problem
    _fits: dict[float, Fit]
    _doubts: dict[float, tuple[str, ...]]
    _strict: bool
    _fingerprint: Fingerprint | None = field(default=None, kw_only=True)
    # At each z of the grid that has no fit in `_fits`: (p + 1)×k, with the intercept last.
    _coefs: dict[float, Floats] = field(default_factory=dict, kw_only=True)

    _migrations: ClassVar[tuple[Migration, ...]] = (added(_fingerprint=None), added(_coefs={}))
    _transient = ("_last_refit",)

    @property
    def loss(self) -> losses.Loss:
        """The loss, with the threshold that was used if it is Huber's."""
        return self._problem.loss

    @property
    def classes(self) -> NDArray[Any] | None:
        """The sorted labels, as given; of two, the second is +1. None for a regression."""
        return self._problem.classes

    @property
    def best_loss(self) -> float:
        """`best_alo_loss`. This and the next two are the names that `RidgePath` also has."""
        return self.best_alo_loss

    @property
    def best_error_rate(self) -> float | None:
        """The held-out error rate at `best_z`. None for a regression."""
        return self.best_alo_error_rate

    @property
    def loo_error_rate(self) -> Floats | float | None:
        """`alo_error_rate`, under the name that the ridge path gives it."""
        return self.alo_error_rate

    def predict(self, X_new: Any, z: float | None = None) -> Floats:
        """The scores of new rows."""
        z = self.best_z if z is None else as_scalar("z", z)
        return linear_scores(X_new, self.coef(z), self.intercept(z))

    def coef(self, z: ArrayLike | None = None) -> Floats:
        """(p,), or (p, k) for several classes, at `z` or else at `best_z`."""
        return self._field("coef", z)

    def intercept(self, z: ArrayLike | None = None) -> Floats | float:
        """A number, or one for each of several classes. Zero without `fit_intercept`."""
        return self._field("intercept", z)

    def train_scores(self, z: ArrayLike | None = None) -> Floats:
        """Each row's score from the fit to all rows."""
        return self._field("scores", z)

    def alo_scores(self, z: ArrayLike | None = None) -> Floats:
        """Each sample's score from the fit without it, to one Newton step."""
        scores = self._field("alo_scores", z)
        for value in self._grid(z)[0]:
            warn_accuracy(self._doubts.get(value, ()))
        return scores

    def loo_scores(self, z: ArrayLike | None = None) -> Floats:
        """`alo_scores`, by the name that `RidgePath` has."""
        return self.alo_scores(z)

    def alo_probabilities(self, z: ArrayLike | None = None) -> Floats:
        """Each sample's held-out probability of each class, (n, k).

        Only the softmax and the logistic loss have them. Those of one class against the rest are
        scaled to sum to 1.
        """
        if not (self._problem.is_softmax or self.loss == losses.Logistic()):
            raise ValueError(
                f"loss must be 'softmax' or 'logistic' to give probabilities, "
                f"but is '{self.loss.name}'"
            )
        logs = self.alo_scores(z)
        if not self._problem.is_softmax:
            if self._problem.targets.shape[1] == 1:
                logs = np.stack([-logs, logs], axis=-1)
            logs = -np.logaddexp(0, -logs)
        odds = logs - logs.max(axis=-1, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds

    def alo_predictions(self, z: ArrayLike | None = None) -> NDArray[Any]:
        """The labels that `alo_scores` predict, as they were given; in a regression, the scores."""
        scores = self.alo_scores(z)
        if self.classes is None:
            return scores
        chosen = scores > 0 if self._problem.targets.shape[1] == 1 else scores.argmax(axis=-1)
        return self.classes[chosen.astype(np.intp)]

    def kappa(self, z: ArrayLike | None = None) -> Floats:
        """Each sample's κ, with which `xi` maps its ALO score to its training score."""
        return self._field("kappa", z)

    def leverages(self, z: ArrayLike | None = None) -> Floats:
        """Each sample's leverage, in [0, 1]."""
        return self._field("leverage", z)

    def doubtful_samples(self, z: ArrayLike | None = None) -> NDArray[np.bool_]:
        """Which samples move the fit too far for their ALO score to be trusted."""
        return self._field("doubtful_samples", z)

    def loo_coef(self, z: float | None = None, rows: ArrayLike | None = None) -> Floats:
        """The coefficients without each of `rows` (all by default), as (len(rows), p)."""
        return self._without(z, rows)[:, :-1]

    def loo_intercept(self, z: float | None = None, rows: ArrayLike | None = None) -> Floats:
        """The intercepts that go with `loo_coef`."""
        return self._without(z, rows)[:, -1]

    def __repr__(self) -> str:
        n, p = self._problem.X.shape
        loss = self.loss.name if isinstance(self.loss, losses.Custom) else self.loss
        best = f"best z = {self.best_z:.4g}: ALO loss {self.best_alo_loss:.4g}"
        columns: dict[str, Floats | NDArray[np.str_]]
        columns = {"z": self.z, "ALO loss": self.alo_loss, "train loss": self.train_loss}
        if self.alo_error_rate is not None:
            best += f", error rate {self.best_alo_error_rate:.2%}"
            columns["ALO error rate"] = self.alo_error_rate
        if np.any(self.doubtful):
            columns["doubtful"] = np.where(self.doubtful, "yes", "no")
        lines = [f"RobustPath: {loss}, n = {n}, p = {p}", best, *edge_note(self.best_z_at_edge)]
        return "\n".join([*lines, format_table(columns)])

    def _unchanged(self) -> Problem:
        """The problem, for a method that reads X again."""
        if self._fingerprint is not None:
            self._fingerprint.require_unchanged(self._problem.X)
        return self._problem

    def _grid(self, z: ArrayLike | None) -> tuple[Floats, bool]:
        return as_grid(self.best_z if z is None else z)

    def _per_class(self, values: NDArray[Any]) -> Any:
        return values[..., 0][()] if values.shape[-1] == 1 else values

    def _field(self, name: str, z: ArrayLike | None) -> Any:
        grid, scalar = self._grid(z)
        values = np.stack([self._field_at(name, value) for value in grid])
        return self._per_class(per_z(values, scalar))

    def _field_at(self, name: str, z: float) -> NDArray[Any]:
        if z not in self._coefs:
            return getattr(self._fit(z), name)
        if name in ("coef", "intercept"):
            return self._coefs[z][:-1] if name == "coef" else self._coefs[z][-1]
        with without_accuracy_warnings():  # The path has them, in `_doubts`.
            return getattr(self._fit(z), name)

    @cached_property
    def _last_refit(self) -> dict[float, Fit]:
        return {}

    def _nearest(self, z: float, known: Iterable[float]) -> float:
        return (
            min(known, key=lambda value: abs(np.log(value) - np.log(z))) if z > 0 else self.best_z
        )

    def _scores_near(self, z: float) -> Floats:
        nearest = self._nearest(z, [*self._fits, *self._coefs])
        if nearest in self._fits:
            return self._fits[nearest].scores
        return linear_scores(self._problem.X, self._coefs[nearest][:-1], self._coefs[nearest][-1])

    def _fit(self, z: float) -> Fit:
        if fit := self._fits.get(z) or self._last_refit.get(z):
            return fit
        problem = self._unchanged()
        X, start = problem.X.core(), self._scores_near(z)
        found = _core.robust_fit(X, problem.targets, self.loss.core(), z, problem.options(), start)
        checked_report(found.report, self._strict)
        self._last_refit.clear()
        self._last_refit[z] = fit = Fit.of(found)
        return fit

    def _without(self, z: float | None, rows: ArrayLike | None) -> Floats:
        problem, z = self._unchanged(), self.best_z if z is None else as_scalar("z", z)
        try:
            listed = np.arange(len(problem.X))[slice(None) if rows is None else np.asarray(rows)]
        except IndexError as error:
            raise ValueError(f"rows must index the rows of X: {error}") from None
        X, loss, options = problem.X.core(), self.loss.core(), problem.options()
        columns = [
            _core.robust_loo_coefficients(X, y, loss, z, listed.ravel(), options, start).T
            for y, start in zip(problem.targets.T, self._fit(z).scores.T, strict=True)
        ]
        warn_accuracy(self._doubts.get(z, ()))
        return self._per_class(np.stack(columns, axis=-1))
