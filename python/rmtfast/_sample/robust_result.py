"""The path of a convex loss, as `robust_path` returns it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, losses
from .._calibration import linked_log_probabilities
from .._data import Absent, Columns, linear_scores, rows_not_kept
from .._errors import Doubt, doubts_of, warn_accuracy, without_accuracy_warnings
from .._fingerprint import Fingerprint
from .._result import Report, Result, checked_report, edge_note, format_table, per_z
from .._storage.pickles import added
from .._validation import Floats, as_scalar
from .held_out_path import HeldOutPath, Method
from .robust_problem import Fit, Problem


def _one_surface(state: dict[str, Any]) -> None:
    """Also reads the paths of classes fitted together, which had a class of their own."""
    for old in ("alo_loss", "alo_error_rate"):
        state[old.replace("alo", "loo")] = state.pop(old)
        state["best" + old[3:]] = state.pop(f"best_{old}")
    state["_starts"] = state.pop("_coefs") | state.get("_starts", {})
    if (scores := state.pop("_best_alo_scores", None)) is not None:
        best, none = state["_starts"].pop(state["best_z"]), np.empty((0, 0), np.bool_)
        fit = Fit(best[:-1], best[-1], scores, scores, *[np.empty((0, 0))] * 3, none)  # type: ignore[arg-type, call-arg]
        state["_fits"] = {state["best_z"]: fit}
    for name in ("_shift_factor", "_shift_factors"):
        state.pop(name, None)
    state["_doubts"] = {
        z: tuple(Doubt("approximation", text, z) for text in texts)
        for z, texts in state["_doubts"].items()
    }
    state["_fingerprint"] = state["_fingerprint"] or Fingerprint(state["_problem"].X)
    state.update(method="direct", refitted=False)


@dataclass(frozen=True, eq=False, repr=False)
class ConvexPath(Result, HeldOutPath):
    """The curves and the fits of a convex loss, wherever its rows lie: see `RobustPath`."""

    z: Floats
    loo_loss: Floats
    train_loss: Floats
    loo_error_rate: Floats | None
    doubtful: NDArray[np.bool_]
    best_z: float
    best_loss: float
    best_error_rate: float | None
    best_z_at_edge: Literal["lower", "upper"] | None
    refitted: bool
    method: Method
    report: Report

    @property
    def loss(self) -> losses.Loss:
        raise NotImplementedError

    def predict(self, X_new: Any, z: float | None = None) -> Floats:
        """The scores of new rows; for the Poisson loss, their rates."""
        z = self.best_z if z is None else as_scalar("z", z)
        return self._numbers(linear_scores(X_new, self.coef(z), self.intercept(z), self._columns()))

    def coef(self, z: ArrayLike | None = None) -> Floats:
        """(p,), or (p, k) for several classes, at `z` or else at `best_z`."""
        return self._at(z, lambda z: self._coefficients(z)[:-1])

    def intercept(self, z: ArrayLike | None = None) -> Floats | float:
        """A number, or one for each of several classes. Zero without `fit_intercept`."""
        return self._at(z, lambda z: self._coefficients(z)[-1])

    def __repr__(self) -> str:
        n, p = self._shape()
        loss = self.loss.name if isinstance(self.loss, losses.Custom) else self.loss
        best = f"best z = {self.best_z:.4g}: held-out loss {self.best_loss:.4g}"
        columns: dict[str, Floats | NDArray[np.str_]]
        columns = {"z": self.z, "loo_loss": self.loo_loss, "train_loss": self.train_loss}
        if self.loo_error_rate is not None:
            best += f", error rate {self.best_error_rate:.2%}"
            columns["loo_error_rate"] = self.loo_error_rate
        if np.any(self.doubtful):
            columns["doubtful"] = np.where(self.doubtful, "yes", "no")
        lines = [
            f"{type(self).__name__}: {loss}, n = {n}, p = {p}",
            best,
            *edge_note(self.best_z_at_edge),
        ]
        return "\n".join([*lines, format_table(columns)])

    def _at(self, z: ArrayLike | None, read: Callable[[float], NDArray[Any]]) -> Any:
        grid, scalar = self._grid(z)
        return _per_class(per_z(np.stack([read(value) for value in grid]), scalar))

    def _numbers(self, scores: Floats) -> Floats:
        return scores if self.classes is not None else self.loss.prediction(scores)

    def _shape(self) -> tuple[int, int]:
        raise NotImplementedError

    def _columns(self) -> Columns:
        return None

    def _coefficients(self, z: float) -> Floats:
        """(p + 1)×d, with the intercept last."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class RobustPath(ConvexPath):
    """What `robust_path` returns.

    Methods take any z: None for `best_z`, a scalar, or an array, which adds a leading axis. What
    the path did not keep is fitted on demand, from X, which must not have changed. With more than
    two classes, and always for the softmax, their results gain a last axis with one entry for each
    class. A pickle holds X only with `keep_data`. Otherwise it has the curves, and the fit and
    held-out scores at `best_z`.

    Attributes
    ----------
    z : ndarray or float
        The grid. The next four have one value for each z.
    loo_loss, train_loss : ndarray or float
        Weighted mean losses. For one class against the rest, they are summed over the classes.
    loo_error_rate : ndarray, float or None
        The weighted share of misclassified samples. None for a regression.
    doubtful : ndarray or bool
        Whether one Newton step cannot stand for the fits without each row there.
    best_z : float
        Where `loo_loss` is least, refined between grid points.
    best_loss, best_error_rate : float
        The values at `best_z`.
    best_z_at_edge : "lower", "upper" or None
        The end of the grid at which the loss still falls.
    refitted : bool
        Whether the held-out scores at `best_z` come from real refits, rather than one step.
    method : {"direct", "iterative"}
        The solver that ran. The iterative one refits every fold at `best_z` alone. Its curves are
        those of a few folds, moved to pass through the values there.
    """

    _problem: Problem
    _fits: dict[float, Fit]
    # At each z of the grid that has no fit: (p + 1)×d, with the intercept last, yet to be polished.
    _starts: dict[float, Floats]
    _doubts: dict[float, tuple[Doubt, ...]]
    _strict: bool
    _fingerprint: Fingerprint | None  # None without the rows.

    _migrations = (added(_fingerprint=None), added(_coefs={}), added(), _one_surface)
    _transient = ("_polished", "_last_fit")

    @property
    def loss(self) -> losses.Loss:
        """The loss, with the threshold that was used if it is Huber's."""
        return self._problem.loss

    @property
    def classes(self) -> NDArray[Any] | None:  # type: ignore[override]
        """The sorted labels, as given; of two, the second is +1. None for a regression."""
        return self._problem.classes

    def train_scores(self, z: ArrayLike | None = None) -> Floats:
        """Each row's score from the fit to all rows."""
        return self._at(z, self._train_scores)

    def loo_scores(self, z: ArrayLike | None = None) -> Floats:
        """Each row's score from the fit without it, or without its group."""
        return self._at(z, lambda z: self._held_out(z).loo_scores)

    def kappa(self, z: ArrayLike | None = None) -> Floats:
        """Each sample's κ, with which `xi` maps its one-step score to its training score."""
        return self._at(z, lambda z: self._fit(z, by_column=True).kappa)

    def leverages(self, z: ArrayLike | None = None) -> Floats:
        """Each sample's leverage, in [0, 1]."""
        return self._at(z, lambda z: self._fit(z, by_column=True).leverage)

    def doubtful_samples(self, z: ArrayLike | None = None) -> NDArray[np.bool_]:
        """Which samples move the fit too far for their held-out score to be trusted."""
        return self._at(z, lambda z: self._fit(z, by_column=True).doubtful_samples)

    def loo_coef(self, z: float | None = None, rows: ArrayLike | None = None) -> Floats:
        """The coefficients without each of `rows` (all by default), as (len(rows), p)."""
        return self._without(z, rows)[:, :-1]

    def loo_intercept(self, z: float | None = None, rows: ArrayLike | None = None) -> Floats:
        """The intercepts that go with `loo_coef`."""
        return self._without(z, rows)[:, -1]

    def _shape(self) -> tuple[int, int]:
        return self._problem.X.shape

    def _columns(self) -> Columns:
        return self._problem.X.columns

    def _decisions(self, z: float) -> Floats:
        return self._held_out(z).loo_decisions

    def _labels_and_weights(self) -> tuple[NDArray[np.intp], Floats]:
        return self._problem.labels(), self._problem.weights

    def _log_probabilities(self, decisions: Floats) -> Floats:
        if self._problem.is_softmax or self.loss == losses.Logistic():
            return linked_log_probabilities(decisions, self._problem.is_softmax)
        return super()._log_probabilities(decisions)

    def _without_rows(self) -> dict[str, Any]:
        """Training scores, or any scores at many z, would give the rows away."""
        if self._problem.keep_data:
            return {}
        best = replace(self._fits[self.best_z], scores=np.empty((0, 0)))
        problem = replace(self._problem, X=Absent(self._problem.X))
        return {
            "_problem": problem,
            "_fits": {self.best_z: best},
            "_starts": {},
            "_fingerprint": None,
        }

    def _unchanged(self) -> Problem:
        """The problem, for a method that reads X again."""
        if self._fingerprint is None:
            raise rows_not_kept()
        self._fingerprint.require_unchanged(self._problem.X)
        return self._problem

    @cached_property
    def _polished(self) -> dict[float, Floats]:
        return {z: np.vstack([fit.coef, fit.intercept]) for z, fit in self._fits.items()}

    @cached_property
    def _last_fit(self) -> dict[float, Fit]:
        return {}

    def _coefficients(self, z: float) -> Floats:
        if z not in self._polished:
            fits = self._unchanged().core.fits(np.array([z]), self._starts.get(z, np.empty(0)))
            self._check(z, fits.report)
            self._polished[z] = fits.coefficients[0]
        return self._polished[z]

    def _train_scores(self, z: float) -> Floats:
        if z in self._fits and self._fits[z].scores.size:
            return self._fits[z].scores
        coefficients = self._coefficients(z)
        return linear_scores(self._unchanged().X, coefficients[:-1], coefficients[-1])

    def _held_out(self, z: float) -> Fit:
        fit = self._fit(z)
        warn_accuracy(self._doubts.get(z, ()))
        return fit

    def _fit(self, z: float, by_column: bool = False) -> Fit:
        """Only the last that was fitted on demand is kept, as each has n×d arrays."""
        for fit in self._fits.get(z), self._last_fit.get(z):
            if fit is not None and (fit.kappa.size or not by_column):
                return fit
        core = self._unchanged().core
        found = core.influence(z) if by_column else core.leave_one_out(z)
        self._check(z, found.report)
        self._last_fit.clear()
        self._polished.setdefault(z, np.vstack([found.coef, found.intercept]))
        return self._last_fit.setdefault(z, Fit.of(found))

    def _check(self, z: float, report: _core.Report) -> None:
        with without_accuracy_warnings():
            checked = checked_report(report, self._strict)
        if z not in self._doubts:  # Those of the grid are known already.
            warn_accuracy(checked.doubts)

    def _without(self, z: float | None, rows: ArrayLike | None) -> Floats:
        problem, z = self._unchanged(), self.best_z if z is None else as_scalar("z", z)
        try:
            listed = np.arange(len(problem.X))[slice(None) if rows is None else np.asarray(rows)]
        except IndexError as error:
            raise ValueError(f"rows must index the rows of X: {error}") from None
        fits = problem.core.loo_coefficients(z, listed.ravel())
        checked_report(fits.report, strict=False)
        return _per_class(np.stack([column.T for column in fits.coefficients], axis=-1))


def _per_class(values: NDArray[Any]) -> Any:
    return values[..., 0][()] if values.shape[-1] == 1 else values


def curves_of(
    path: _core.RobustPath, classifies: bool, scalar: bool, strict: bool
) -> dict[str, Any]:
    """The fields of a `ConvexPath`, but for its method."""
    fits, best = path.fits, path.best

    def curve(name: str) -> Any:
        return per_z(np.array([getattr(fit, name) for fit in fits]), scalar)

    return {
        "z": curve("z"),
        "loo_loss": curve("loo_loss"),
        "train_loss": curve("train_loss"),
        "loo_error_rate": curve("loo_error_rate") if classifies else None,
        "doubtful": curve("doubtful"),
        "best_z": best.z,
        "best_loss": best.loo_loss,
        "best_error_rate": best.loo_error_rate if classifies else None,
        "best_z_at_edge": path.edge,
        "refitted": best.refitted,
        "report": checked_report(path.report, strict),
    }


def starts_of(path: _core.RobustPath) -> dict[float, Floats]:
    """The coefficients of the grid's fits that are yet to be polished."""
    rough = [fit for fit in path.fits if fit.z != path.best.z and not fit.loo_scores.size]
    return {fit.z: np.vstack([fit.coef, fit.intercept]) for fit in rough}


def path_from(problem: Problem, path: _core.RobustPath, scalar: bool, strict: bool) -> RobustPath:
    best, method = path.best, cast(Method, problem.core.method)
    others = [fit for fit in path.fits if fit.z != best.z]
    return RobustPath(
        **curves_of(path, problem.classes is not None, scalar, strict),
        method=method,
        _problem=problem,
        _fits={fit.z: Fit.of(fit) for fit in [*others, best] if fit.loo_scores.size},
        _starts=starts_of(path),
        # The report has already warned of the best z.
        _doubts={fit.z: doubts_of(fit.report.warnings) for fit in others} | {best.z: ()},
        _strict=strict,
        _fingerprint=Fingerprint(problem.X),
    )
