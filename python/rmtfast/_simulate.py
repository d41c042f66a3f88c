"""The theory's quantities, measured by seeded Monte Carlo."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core, losses
from ._result import Result, format_table, per_z
from ._runtime import Progress, reporting
from ._theory.mixture import Mixture, as_mixture
from ._theory.ridge import ridge_theory
from ._theory.robust import robust_theory
from ._theory.targets import LinearTargets
from ._trial import Experiment, Measures
from ._validation import Floats, as_count, as_floats, as_grid

_SMOOTH_RELATIVES = {"hinge": "squared_hinge", "absolute": "huber"}
# These lose their output axis where the targets have none.
_PER_OUTPUT = ("intercept", "score_mean", "score_std", "train_score_mean", "train_score_std")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Measurements(Result):
    """The quantities of `RidgeTheory` and `RobustTheory`, in their shapes.

    Those that do not apply are None. The training quantities of a class with no samples are NaN.
    With the squared loss and class targets, shapes follow `ridge_theory`, and `delta` is its δ.
    Otherwise they follow `robust_theory`, `delta` is 2zκ, and (k, d) targets add a last axis, over
    which the losses are summed. The spreads include the fit's variation from trial to trial.
    """

    delta: Floats
    kappa: Floats
    intercept: Floats | float
    score_mean: Floats
    score_std: Floats
    score_cov: Floats
    train_score_mean: Floats
    train_score_std: Floats
    train_loss: Floats | float
    test_loss: Floats | float
    train_mse: Floats | float | None = None
    test_mse: Floats | float | None = None
    error_rate: Floats | float | None = None
    train_error_rate: Floats | float | None = None
    confusion: Floats | None = None
    excess_mse: Floats | float | None = None
    coef_error: Floats | float | None = None

    def __repr__(self) -> str:
        names = [f.name for f in fields(Measurements) if getattr(self, f.name) is not None]
        return f"Measurements({', '.join(names)})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Measurements):
    """Means over the trials.

    Attributes
    ----------
    z : float or array
    trials, seed : int
    loss : Loss
    standard_error : Measurements
        The same quantities, each with the standard error of its mean.
    """

    z: Floats | float
    trials: int
    seed: int
    loss: losses.Loss
    standard_error: Measurements

    def __repr__(self) -> str:
        kind = "loss" if self.test_mse is None else "mse"
        columns: dict[str, Any] = {"z": self.z}
        last = "excess_mse" if self.error_rate is None else "error_rate"
        for name in (f"train_{kind}", f"test_{kind}", last):
            columns[name] = with_errors(getattr(self, name), getattr(self.standard_error, name))
        title = f"Simulation: {self.loss.name} loss, {self.trials} trials, ± one standard error"
        return f"{title}\n{format_table(columns)}"


def with_errors(values: ArrayLike, errors: ArrayLike) -> list[str]:
    """Each value to four digits, with its error to the same decimal place."""
    cells = []
    for value, error in zip(np.atleast_1d(values), np.atleast_1d(errors), strict=True):
        if 1e-3 <= abs(value) < 1e4:
            places = 3 - int(np.floor(np.log10(abs(value))))
            cells.append(f"{value:.{places}f} ± {error:.{places}f}")
        else:
            cells.append(f"{value:.4g} ± {error:.1g}")
    return cells


@dataclass(frozen=True, eq=False, repr=False)
class SimulationPlan(Result):
    """A checked, picklable simulation, whose trials may run anywhere and in any order."""

    experiment: Experiment
    trials: int
    scalar_z: bool
    one_output: bool

    def run(self, trials: Iterable[int]) -> dict[int, Measures]:
        """The outcomes of these trials, by number."""
        return {int(trial): self.experiment.run(int(trial)) for trial in trials}

    def summarise(self, outcomes: Mapping[int, Measures]) -> Simulation:
        """The result, from the outcomes of trials 0, …, `trials` − 1."""
        series = {
            name: np.array([outcomes[trial][name] for trial in range(self.trials)])
            for name in outcomes[0]
        }
        # A score varies within a trial, and with the trial's fit: the two variances add.
        unbiased = self.trials / (self.trials - 1)
        test, train = (series[f"{side}score_mean"] for side in ("", "train_"))
        test, train = test - test.mean(axis=0), train - train.mean(axis=0)
        series["score_cov"] += unbiased * test[..., np.newaxis] * test[..., np.newaxis, :]
        series["score_std"] = _as_spread(np.einsum("...dd->...d", series["score_cov"]))
        series["train_score_std"] = _as_spread(
            series.pop("train_score_variance") + unbiased * train**2
        )
        self._match_theory(series)

        means, errors = {}, {}
        for name, values in series.items():
            with np.errstate(invalid="ignore", over="ignore"):
                mean, error = values.mean(axis=0), values.std(axis=0, ddof=1) / self.trials**0.5
            means[name] = per_z(mean, self.scalar_z)
            errors[name] = per_z(np.where(np.isinf(mean), np.inf, error), self.scalar_z)
        return Simulation(
            z=per_z(self.experiment.z, self.scalar_z),
            trials=self.trials,
            seed=self.experiment.seed,
            loss=self.experiment.loss,
            standard_error=Measurements(**errors),
            **means,
        )

    def _match_theory(self, series: Measures) -> None:
        """Add the quantities that follow from the others, and drop the axes that are not wanted."""
        experiment, kappa = self.experiment, series["kappa"]
        if experiment.is_ridge:
            series.update(train_mse=series["train_loss"], test_mse=series["test_loss"])
        # Only `robust_theory` takes linear targets, and its δ is z times `ridge_theory`'s.
        as_ridge_theory = experiment.is_ridge and not isinstance(experiment.targets, LinearTargets)
        factor = 2 if as_ridge_theory else 2 * experiment.z[:, np.newaxis, np.newaxis]
        series["delta"] = factor * kappa
        if self.one_output or experiment.is_ridge:
            series.update({name: series[name][..., 0] for name in ("kappa", "delta")})
        if self.one_output:
            series.update({name: series[name][..., 0] for name in _PER_OUTPUT})
            series["score_cov"] = series["score_cov"][..., 0, 0]


def _as_spread(variances: Floats) -> Floats:
    """Values whose mean is the root of the mean variance, and whose scatter gives its error."""
    mean = np.maximum(variances.mean(axis=0), 0)
    root = np.sqrt(mean)
    return root + (variances - mean) / (2 * np.where(root > 0, root, np.inf))


def default_targets(k: int, loss: losses.Loss) -> Floats:
    """One-hot for ridge. Otherwise −1 and +1, with one class against the rest beyond two."""
    if isinstance(loss, losses.Squared):
        return np.eye(k)
    if k == 1:
        raise ValueError(f"a mixture of one class has no default targets for the {loss.name} loss")
    return np.array([-1.0, 1.0]) if k == 2 else 2 * np.eye(k) - 1


def require_fittable(loss: losses.Loss) -> None:
    if not loss.differentiable:
        relative = _SMOOTH_RELATIVES.get(loss.name, "a smoothed form of it")
        raise ValueError(
            f"loss must be differentiable to be simulated, but the {loss.name} loss is not: "
            f"simulate {relative}, or use the theory alone, which takes any convex loss"
        )


def plan_simulation(
    mixture: Mixture,
    z: ArrayLike | None = None,
    *,
    trials: int,
    loss: str | losses.Loss = "squared",
    seed: int = 0,
    targets: ArrayLike | LinearTargets | None = None,
    fit_intercept: bool = False,
) -> SimulationPlan:
    """Check the arguments of `simulate`, and settle its defaults."""
    mixture, loss = as_mixture(mixture), losses.resolve(loss)
    trials, seed = as_count("trials", trials, 2), as_count("seed", seed, 0)
    require_fittable(loss)
    (k, p), (grid, scalar) = mixture.means.shape, as_grid(z)
    columns: Any
    if isinstance(targets, LinearTargets):
        one_output, columns = True, [targets.core()]
    else:
        given = default_targets(k, loss) if targets is None else targets
        given = as_floats("targets", given, 1, 2)
        if len(given) != k or given.size == 0:
            raise ValueError(
                f"targets must have a value or a row for each of the {k} classes, "
                f"but has shape {given.shape}"
            )
        # `ridge_theory` keeps the output axis even for a vector of targets.
        one_output = given.ndim == 1 and not isinstance(loss, losses.Squared)
        targets = given.reshape(k, -1).copy()
        columns = targets.T
    for column in columns:  # The core refuses targets that do not suit the loss.
        _core.head_quality(mixture.core(), loss.core(), column, np.zeros((p, 1)), np.zeros(1))
    if z is None:
        grid = _default_grid(mixture, loss, targets, bool(fit_intercept))
    elif not (usable := np.isfinite(grid) & (grid > 0)).all():
        raise ValueError(f"z must be finite and above zero, but holds {grid[usable.argmin()]}")
    experiment = Experiment(mixture, grid, loss, targets, bool(fit_intercept), seed)
    return SimulationPlan(experiment, trials, scalar, one_output)


def _default_grid(
    mixture: Mixture, loss: losses.Loss, targets: Floats | LinearTargets, fit_intercept: bool
) -> Floats:
    """The theory's grid; for one class against the rest, that of the first."""

    if isinstance(loss, losses.Squared) and not isinstance(targets, LinearTargets):
        return np.asarray(ridge_theory(mixture, targets=targets, fit_intercept=fit_intercept).z)
    first = targets if isinstance(targets, LinearTargets) else targets[:, 0]
    theory = robust_theory(mixture, loss=loss, targets=first, fit_intercept=fit_intercept)
    return np.asarray(theory.z)


def simulate(
    mixture: Mixture,
    z: ArrayLike | None = None,
    *,
    trials: int,
    loss: str | losses.Loss = "squared",
    seed: int = 0,
    targets: ArrayLike | LinearTargets | None = None,
    fit_intercept: bool = False,
    progress: Progress = None,
) -> Simulation:
    """Measure what `ridge_theory` or `robust_theory` predicts, on Gaussian samples of a mixture.

    Each trial draws a training set and fits it at every z. Its test quantities are then exact.

    Parameters
    ----------
    mixture : Mixture
        The classes. Each count is rounded to a whole number.
    z : float or array-like, optional
        Positive, in any order. By default the theory's grid.
    trials : int
        At least 2.
    loss : str or Loss
        A name or an object from `rmtfast.losses`. It must be differentiable.
    seed : int
        Each trial has its own stream of it, so every z and loss sees the same samples.
    targets : array-like of shape (k,) or (k, d), or LinearTargets, optional
        The default is one-hot for the squared loss, and otherwise −1 and +1, with one class against
        the rest beyond two.
    fit_intercept : bool
        Whether to fit an unpenalised intercept b.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    Simulation
        The means over the trials, and their standard errors.
    """
    plan = plan_simulation(
        mixture,
        z,
        trials=trials,
        loss=loss,
        seed=seed,
        targets=targets,
        fit_intercept=fit_intercept,
    )
    outcomes: dict[int, Measures] = {}
    with reporting(progress) as listener:
        tell = listener or _ignore
        tell("simulating", 0, plan.trials)
        for trial in range(plan.trials):
            with reporting(_ignore):  # The stages of one fit would hide the count of trials.
                outcomes |= plan.run([trial])
            tell("simulating", trial + 1, plan.trials)
    return plan.summarise(outcomes)


def _ignore(stage: str, done: int, total: int) -> None:
    pass
