"""Fits the path, and measures the held-out scores at its best z."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, losses
from .._data import Samples, as_samples
from .._errors import without_accuracy_warnings
from .._runtime import Progress, reporting
from .._sample.forecast import Forecast, forecast_of
from .._sample.ridge_model import RidgeModel
from .._sample.ridge_path import RidgePath, path_of
from .._sample.robust_path import RobustPath, robust_path
from .._targets import Task, choose_task, one_hot
from .._validation import Floats, as_count, as_floats, require_unmasked
from ..concentration import diagnose
from .inputs import prepare
from .result import Analysis, ClassReport

_FORECAST_FACTORS = np.array([2, 4, 16])
_MOST_GAUSSIAN_CLASSES = 64


@dataclass(frozen=True)
class _Head:
    """A fitted path at its best z. Scores and targets are (n, d)."""

    path: RidgePath | RobustPath
    scores: Floats
    targets: Floats
    deltas: Floats  # (n,), or (n, d) where each output has its own fit.
    loo_loss: float
    model: RidgeModel | None = None


def analyze(
    X: Any,
    y: ArrayLike,
    *,
    features: Any = None,
    z: ArrayLike | None = None,
    activation: str = "relu",
    loss: str | losses.Loss = "squared",
    task: str = "auto",
    standardize: bool | None = None,
    seed: int = 0,
    progress: Progress = None,
) -> Analysis:
    """Find the best regulariser of a linear head with an intercept, and how well it then does.

    X: (n, p), in any form that `ridge_path` takes.
    y: (n,) labels; or (n,) or (n, d) numbers.
    features: the width of a random layer before the head, or a `RandomFeatures`. Its inputs are
        centred and scaled.
    z: the values to try; None for a grid fitted to the data.
    loss: "squared" is ridge, with exact leave-one-out. Other losses use `robust_path`.
    task: "classification" or "regression", where "auto" guesses wrong.
    standardize: scale each column to unit variance. The default is to do so for a DataFrame.
    seed: of the layer, the forecast and the concentration check.
    """
    samples, loss, seed = as_samples(X), losses.resolve(loss), as_count("seed", seed, 0)
    require_unmasked("y", y)
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim not in (1, 2) or len(values) != len(samples):
        raise ValueError(
            f"y must have one entry for each of the {len(samples)} rows of X, "
            f"but has shape {values.shape}"
        )
    chosen = choose_task(values, task)
    if loss.is_margin and chosen == "regression":
        raise ValueError(
            f"the {loss.name} loss needs labels, but y is taken for continuous targets: use the "
            "squared or huber loss, or set the task to classification"
        )
    if values.ndim == 2 and not isinstance(loss, losses.Squared):
        raise ValueError(
            f"y must be one column for the {loss.name} loss, but has {values.shape[1]}: "
            "analyze each in turn, or use the squared loss"
        )
    if chosen == "classification":
        classes, places, targets = one_hot(values, len(samples))
    else:
        classes, places, targets = None, None, _finite_targets(values)
    by_column = hasattr(X, "columns") if standardize is None else bool(standardize)

    with reporting(progress):
        inputs = prepare(samples, features, activation, by_column, seed)
        if isinstance(loss, losses.Squared):
            head = _ridge(inputs.samples, targets, z)
        else:
            head = _robust(inputs.samples, values, z, loss, chosen)
        measures = _squared_errors(head)
        if loss.is_margin:  # Its scores do not aim at the targets.
            measures["loo_r2"] = None
        if classes is not None and places is not None:
            measures |= _class_errors(head, classes, places, seed)
        path = head.path
        return Analysis(
            task=chosen,
            n_samples=len(samples),
            n_inputs=samples.shape[1],
            n_features=inputs.samples.shape[1],
            activation=None if inputs.layer is None else inputs.layer.activation,
            scaling=inputs.scaling,
            loss=path.loss if isinstance(path, RobustPath) else loss,
            best_z=path.best_z,
            best_z_at_edge=path.best_z_at_edge,
            delta=float(head.deltas.mean()),
            loo_loss=head.loo_loss,
            loo_scores=head.scores[:, 0] if head.scores.shape[1] == 1 else head.scores,
            path=path,
            forecast=_forecast(head, z, chosen, seed),
            diagnosis=diagnose(inputs.samples, values, task=chosen, seed=seed),
            **measures,
        )


def _finite_targets(values: NDArray[Any]) -> Floats:
    targets = as_floats("y", values, 1, 2)
    if not np.isfinite(targets).all():
        position = np.argwhere(~np.isfinite(targets))[0].tolist()
        raise ValueError(f"y must be finite, but y{position} is {targets[tuple(position)]}")
    return targets.reshape(len(targets), -1)


def _ridge(X: Samples, targets: Floats, z: ArrayLike | None) -> _Head:
    model = RidgeModel(X, targets[:, 0] if targets.shape[1] == 1 else targets, fit_intercept=True)
    path = path_of(model, z)
    scores, leverages = model.leave_one_out(path.best_z)
    deltas = leverages / np.maximum(1 - leverages, np.finfo(float).eps)
    return _Head(path, scores.reshape(targets.shape), targets, deltas, path.best_mse, model)


def _robust(
    X: Samples, y: NDArray[Any], z: ArrayLike | None, loss: losses.Loss, task: Task
) -> _Head:
    path = robust_path(X, y, z, loss=loss, fit_intercept=True, classify=task == "classification")
    scores = path.alo_scores().reshape(len(y), -1)
    if path.classes is None:
        targets = y[:, None].astype(np.float64)
    else:
        targets = np.where(y[:, None] == path.classes[-scores.shape[1] :], 1.0, -1.0)
    return _Head(path, scores, targets, 2 * path.best_z * path.kappa(), path.best_alo_loss)


def _squared_errors(head: _Head) -> dict[str, Any]:
    errors = np.zeros(len(head.scores))
    variance = 0.0
    for scores, targets in zip(head.scores.T, head.targets.T, strict=True):
        errors += (targets - scores) ** 2
        variance += float(targets.var())
    mse = float(errors.mean())
    spread = float((errors / mse).std(ddof=1)) if mse > 0 else 0.0
    return {
        "loo_mse": mse,
        "loo_mse_se": mse * spread / len(errors) ** 0.5,
        "loo_r2": 1 - mse / variance if variance > 0 else None,
    }


def _class_errors(
    head: _Head, classes: NDArray[Any], places: NDArray[np.intp], seed: int
) -> dict[str, Any]:
    """The counted errors, beside those of Gaussian scores with the same moments in each class."""
    (n, d), k = head.scores.shape, len(classes)
    wrong = (head.scores.argmax(axis=1) if d > 1 else head.scores[:, 0] > 0) != places
    members = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
    gaussian: list[float | None] = [None] * k
    if k <= _MOST_GAUSSIAN_CLASSES:
        means = np.array([head.scores[rows].mean(axis=0) for rows in members])
        spreads = [np.cov(head.scores[rows], rowvar=False, bias=True) for rows in members]
        targets = head.targets[[rows[0] for rows in members]]
        confusion = _core.gaussian_confusion(means, np.reshape(spreads, (k * d, d)), targets, seed)
        gaussian = np.clip(1 - np.diag(confusion), 0, 1).tolist()
    reports = []
    for a, (label, rows) in enumerate(zip(classes.tolist(), members, strict=True)):
        own = head.scores[rows, min(a, d - 1)]
        deltas = head.deltas[rows] if head.deltas.ndim == 1 else head.deltas[rows, a]
        reports.append(
            ClassReport(
                label=label,
                count=len(rows),
                delta=float(deltas.mean()),
                score_mean=float(own.mean()),
                score_std=float(own.std()),
                gaussian_error_rate=gaussian[a],
                error_rate=float(wrong[rows].mean()),
            )
        )
    rate = float(wrong.mean())
    return {
        "classes": tuple(reports),
        "loo_error_rate": rate,
        "loo_error_rate_se": (rate * (1 - rate) / n) ** 0.5,
    }


def _forecast(head: _Head, z: ArrayLike | None, task: Task, seed: int) -> Forecast | None:
    if head.model is None or len(head.scores) < 3:
        return None
    fixed = head.path.best_z if z is not None and np.size(z) == 1 else None
    with without_accuracy_warnings():  # The forecast's own table says what is out of reach.
        sizes = len(head.scores) * _FORECAST_FACTORS
        return forecast_of(head.model, sizes, fixed, task=task, seed=seed)
