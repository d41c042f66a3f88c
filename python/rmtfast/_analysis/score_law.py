"""The held-out scores as the theory sees them: squared errors, δ, and each class's moments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core, losses
from .._sample.robust_problem import Softmax
from .._validation import Floats
from .fits import Fit
from .result import ClassReport
from .rows import Rows
from .targets import Targets

_MOST_GAUSSIAN_CLASSES = 64


def squared_errors(fit: Fit, targets: Targets, rows: Rows) -> tuple[Floats, float | None]:
    """Each row's squared error and R², or NaN and None if the scores do not aim at the targets."""
    if targets.classes is None:
        outcome = fit.outcome
        return outcome.terms.get("mse", np.full(rows.count, np.nan)), outcome.metrics.get("r2")
    scores = (
        np.exp(fit.head._log_probabilities(fit.held_out.scores))
        if isinstance(fit.loss, Softmax)
        else fit.held_out.scores
    )
    codes = _class_targets(fit, len(targets.classes))
    residuals = codes[targets.places]
    residuals -= scores
    errors = np.einsum("ij,ij->i", residuals, residuals)
    shares = np.bincount(np.maximum(targets.places, 0), rows.weights) / rows.total_weight
    variance = float((shares @ (codes - shares @ codes) ** 2).sum())
    return errors, None if fit.loss.is_margin else 1 - rows.mean(errors) / variance


def class_reports(fit: Fit, targets: Targets, rows: Rows, seed: int) -> tuple[ClassReport, ...]:
    """The counted errors, beside those of Gaussian scores with the same moments in each class."""
    if targets.classes is None:
        return ()
    k, last = len(targets.classes), fit.held_out.scores.shape[1] - 1
    kept = np.flatnonzero(rows.kept)
    places = targets.places[kept].astype(np.min_scalar_type(k))  # Short integers sort by radix.
    members = np.split(kept[np.argsort(places, kind="stable")], np.cumsum(np.bincount(places))[:-1])
    gaussian: list[Any] = [None] * k
    if k <= _MOST_GAUSSIAN_CLASSES and rows.weights is None:
        gaussian = _gaussian_error_rates(fit, members, seed)
    reports, deltas = [], fit.held_out.deltas
    for a, (label, own) in enumerate(zip(targets.classes.tolist(), members, strict=True)):
        scores, delta = fit.held_out.scores[own, min(a, last)], None
        if deltas is not None:
            delta = float((deltas[own] if deltas.ndim == 1 else deltas[own, a]).mean())
        weights = None if rows.weights is None else rows.weights[own]
        reports.append(
            ClassReport(
                label=label,
                count=len(own),
                delta=delta,
                score_mean=float(scores.mean()),
                score_std=float(scores.std()),
                gaussian_error_rate=gaussian[a],
                error_rate=float(np.average(fit.outcome.errors[own], weights=weights)),
            )
        )
    return tuple(reports)


def _class_targets(fit: Fit, k: int) -> Floats:
    """(k, d): what each class's scores were fitted to."""
    if isinstance(fit.loss, losses.Squared | Softmax):
        return np.eye(k)
    return 2 * np.eye(k)[:, -fit.held_out.scores.shape[1] :] - 1


def _gaussian_error_rates(fit: Fit, members: list[NDArray[np.intp]], seed: int) -> list[float]:
    k, d = len(members), fit.held_out.scores.shape[1]
    means, spreads = np.empty((k, d)), np.empty((k, d, d))
    for a, own in enumerate(members):
        scores = fit.held_out.scores.take(own, axis=0)
        means[a] = np.einsum("ij->j", scores) / len(own)
        scores -= means[a]
        spreads[a] = scores.T @ scores / len(own)
    confusion = _core.gaussian_confusion(
        means, spreads.reshape(-1, d), _class_targets(fit, k), seed
    )
    return np.clip(1 - np.diag(confusion), 0, 1).tolist()
