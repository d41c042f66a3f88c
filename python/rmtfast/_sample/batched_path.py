"""The path of classes that are fitted together: the softmax, or a large one against the rest.

It keeps coefficients for each z, and an n×k array only for `best_z`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._data import linear_scores
from .._fingerprint import Fingerprint
from .._result import checked_report, per_z
from .._validation import Floats, as_grid
from .robust_problem import Fit, Problem
from .robust_result import RobustPath


def _one_factor_for_all_z(state: dict[str, Any]) -> None:
    state["_shift_factors"] = {state["best_z"]: state.pop("_shift_factor")}


@dataclass(frozen=True, eq=False, repr=False)
class BatchedPath(RobustPath):
    """Coefficients are (p + 1)×k, with the intercept last. Only those of `best_z` are polished."""

    _starts: dict[float, Floats]
    _best_alo_scores: Floats
    _shift_factors: dict[float, float]

    # A later migration of RobustPath must come last here too.
    _migrations = (*RobustPath._migrations[:2], _one_factor_for_all_z)

    _transient = (*RobustPath._transient, "_polished", "_last_alo_scores")  # type: ignore[assignment]

    @cached_property
    def _polished(self) -> dict[float, Floats]:
        return {self.best_z: self._starts[self.best_z]}

    @cached_property
    def _last_alo_scores(self) -> dict[float, Floats]:
        return {}

    def _field(self, name: str, z: ArrayLike | None) -> Any:
        read = {
            "coef": lambda z: self._coefficients(z)[:-1],
            "intercept": lambda z: self._coefficients(z)[-1],
            "scores": self._scores,
            "alo_scores": self._alo_scores,
        }.get(name)
        if read is None:
            return super()._field(name, z)
        grid, scalar = self._grid(z)
        return per_z(np.stack([read(value) for value in grid]), scalar)

    def _start(self, z: float) -> Floats:
        return self._polished.get(z, self._starts[self._nearest(z, self._starts)])

    def _coefficients(self, z: float) -> Floats:
        if z not in self._polished:
            fits = _core.softmax_fits(*_arguments(self._unchanged(), np.array([z])), self._start(z))
            checked_report(fits.report, self._strict)
            self._polished[z] = fits.coefficients[0]
        return self._polished[z]

    def _scores(self, z: float) -> Floats:
        coefficients = self._coefficients(z)
        return linear_scores(self._unchanged().X, coefficients[:-1], coefficients[-1])

    def _shift_factor(self, z: float) -> float:
        known, factors = zip(*sorted(self._shift_factors.items()), strict=True)
        return float(np.interp(np.log(z), np.log(known), factors))

    def _alo_scores(self, z: float) -> Floats:
        if z == self.best_z:
            return self._best_alo_scores
        if (scores := self._last_alo_scores.get(z)) is None:
            self._last_alo_scores.clear()
            arguments = _arguments(self._unchanged(), z)
            fit = _core.softmax_fit(*arguments, self._start(z), self._shift_factor(z))
            checked_report(fit.report, self._strict)
            self._polished.setdefault(z, np.vstack([fit.coef, fit.intercept]))
            self._last_alo_scores[z] = scores = fit.alo_scores
        return scores

    def _scores_near(self, z: float) -> Floats:
        return self._scores(z)

    def _fit(self, z: float) -> Fit:
        self._require_one_score_a_class()
        return super()._fit(z)

    def _without(self, z: float | None, rows: ArrayLike | None) -> Floats:
        self._require_one_score_a_class()
        return super()._without(z, rows)

    def _require_one_score_a_class(self) -> None:
        if self._problem.is_softmax:
            raise ValueError(
                "kappa, leverages, doubtful_samples, loo_coef and loo_intercept need a loss of one "
                "score, but loss is 'softmax': use alo_scores or alo_probabilities"
            )


def _arguments(problem: Problem, z: Any) -> tuple[_core.Data, Any, Any, _core.RobustOptions, bool]:
    return problem.X.core(), problem.labels(), z, problem.options(), problem.is_softmax


def solve_batched_path(problem: Problem, z: ArrayLike | None, strict: bool) -> BatchedPath:
    grid, scalar = as_grid(z)
    path = _core.softmax_path(*_arguments(problem, grid))
    report, best = checked_report(path.report, strict), path.best
    edge: Any = path.edge
    starts = dict(zip(path.z.tolist(), path.starts, strict=True))
    starts[best.z] = np.vstack([best.coef, best.intercept])
    factors = dict(zip(path.z.tolist(), path.shift_factors.tolist(), strict=True))
    doubtful = path.z[path.doubtful & (path.z != best.z)].tolist()
    return BatchedPath(
        z=per_z(path.z, scalar),
        alo_loss=per_z(path.alo_loss, scalar),
        train_loss=per_z(path.train_loss, scalar),
        alo_error_rate=per_z(path.alo_error_rate, scalar),
        doubtful=per_z(path.doubtful, scalar),
        best_z=best.z,
        best_alo_loss=best.alo_loss,
        best_alo_error_rate=best.alo_error_rate,
        best_z_at_edge=edge,
        report=report,
        _problem=problem,
        _fits={},
        _doubts={z: (f"approximate leave-one-out is doubtful at z = {z:g}",) for z in doubtful},
        _strict=strict,
        _fingerprint=Fingerprint(problem.X),
        _starts=starts,
        _best_alo_scores=best.alo_scores,
        _shift_factors=factors | {best.z: path.shift_factor},
    )
