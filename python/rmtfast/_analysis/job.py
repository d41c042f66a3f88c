"""Fits each head, chooses one, and gathers what is known of it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import losses
from .._data import Samples, linear_scores
from .._errors import ConvergenceError, warn_accuracy, without_accuracy_warnings
from .._runtime import Progress, reporting
from .._sample.robust_problem import Softmax, make_problem, resolve_loss
from .._validation import Floats, as_count
from ..concentration import Diagnosis, diagnose
from .dependence import dependence_warnings
from .fits import Fit, Fitter, ridge_model
from .inputs import Preparation, centre_and_scale, draw_layer, encode
from .outlook import checked_widths, more_data, other_widths
from .performance import Performance, is_clearly_better, judge, paired, trivial_baseline
from .result import Analysis
from .rows import Rows
from .score_law import class_reports, squared_errors
from .targets import Targets

# Outlying rows are worth a look if they hold this share of a sum, and this many times their due.
_OUTLIERS_SHARE = 0.05
_OUTLIERS_EXCESS = 5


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
    groups: ArrayLike | None = None,
    ordered: bool = False,
    sample_weight: ArrayLike | None = None,
    test: tuple[Any, ...] | None = None,
    widths: ArrayLike | None = None,
    forecast: bool = True,
    seed: int = 0,
    progress: Progress = None,
) -> Analysis:
    """Find the best linear head with an intercept, and how well it does on rows it has not seen.

    Parameters
    ----------
    X : array-like of shape (n, p), or DataFrame
        In any form that `ridge_path` takes. A DataFrame may hold categories, dates and gaps.
    y : array-like
        (n,) labels; or (n,) or (n, d) numbers.
    features : int or RandomFeatures, optional
        A random layer before the head, or its width. Its inputs are centred and scaled.
    z : array-like, optional
        The regularisers to try. The default grid is fitted to the data.
    activation : str
        Of the layer.
    loss : str or Loss
        "squared" is ridge, with exact leave-one-out; other losses use `robust_path`. "auto" also
        tries softmax for classes or Huber for numbers, and keeps ridge unless clearly beaten.
    task : {"auto", "classification", "regression"}
    standardize : bool, optional
        Scale each column to unit variance. The default is to do so for a DataFrame.
    groups : array-like of shape (n,), optional
        Each row's subject. Rows of one subject are held out together.
    ordered : bool
        The rows are a series: hold out blocks of them, with a gap on either side.
    sample_weight : array-like of shape (n,), optional
        Weighs the fit and the held-out errors.
    test : (X, y) or (X, y, groups), optional
        New rows, on which the chosen head is scored. They play no part in the choice.
    widths : array-like of int, optional
        Widths of a random layer at which to forecast the error.
    forecast : bool
        False saves the time of the forecast for more data.
    seed : int
        Of all that is random.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    Analysis
        It prints as a report. Its `head` predicts, and can be saved.
    """
    samples, encoding = encode(X)
    seed, notes = as_count("seed", seed, 0), list(encoding.notes if encoding else ())
    rows = Rows.of(len(samples), groups, ordered, sample_weight)
    targets = Targets.of(y, rows, task)
    first, *challengers = _losses_to_try(loss, targets, notes)
    widths = None if widths is None else checked_widths(widths, rows)
    layer = draw_layer(features, samples.shape[1], activation, seed)
    preparation = Preparation(samples.shape[1], encoding, layer=layer)
    new = None if test is None else _test_rows(test, preparation, targets, ordered, notes)
    by_column = hasattr(X, "columns") if standardize is None else bool(standardize)
    scaling = "columns" if by_column else None if layer is None else "overall"

    with reporting(progress):
        is_ridge = isinstance(first, losses.Squared)
        if scaling:
            # Refuses a job that memory cannot hold before any pass over X.
            if is_ridge:
                _ = ridge_model(preparation.features(samples), targets, rows).core
            else:
                _ = make_problem(
                    preparation.features(samples),
                    targets.values,
                    first,
                    fit_intercept=True,
                    sample_weight=rows.weights,
                    classify=targets.classes is not None,
                ).core
            centre, scale = centre_and_scale(samples, rows, by_column)
            preparation = replace(preparation, centre=centre, scale=scale)
        fitter = Fitter(preparation.stored_features(samples), preparation, targets, rows, z, seed)
        fits = [fitter.ridge() if is_ridge else fitter.convex(first)]
        best = fits[0]
        for challenger in challengers:
            fits += _attempt(fitter, challenger, notes)
            if is_clearly_better(fits[-1].outcome, best.outcome, rows):
                best = fits[-1]
                warn_accuracy(best.path.report.warnings)
        diagnosis = diagnose(fitter.features, targets.values, task=targets.task, seed=seed)
        cautions = dependence_warnings(fits[0].scores, targets, rows, diagnosis)
        warn_accuracy(cautions)
        return Analysis(
            n_inputs=samples.shape[1],
            activation=None if layer is None else layer.activation,
            scaling=scaling,
            forecast=more_data(best, fits[0], fitter, notes) if forecast else None,
            width_forecast=None
            if widths is None
            else other_widths(widths, samples, fitter, activation),
            diagnosis=diagnosis,
            test=new and _tested(best, *new),
            notes=tuple(notes),
            cautions=tuple(cautions),
            **_measures(best, fitter, diagnosis),
            **_side_by_side(fits, fitter),
        )


def _losses_to_try(
    loss: str | losses.Loss, targets: Targets, notes: list[str]
) -> list[losses.Loss]:
    """The first is kept unless another is clearly better."""
    several_outputs = targets.values.ndim == 2
    if isinstance(loss, str) and loss.lower() == "auto":
        if several_outputs:
            notes.append("only ridge fits several outputs at once")
            return [losses.Squared()]
        return [losses.Squared(), losses.Huber() if targets.classes is None else Softmax()]
    loss = resolve_loss(loss)
    if targets.classes is None and (isinstance(loss, Softmax) or loss.is_margin):
        raise ValueError(
            f"the {loss.name} loss needs labels, but y is taken for continuous targets: use the "
            "squared or huber loss, or set the task to classification"
        )
    if several_outputs and not isinstance(loss, losses.Squared):
        raise ValueError(
            f"y must be one column for the {loss.name} loss, but has {targets.values.shape[1]}: "
            "analyze each in turn, or use the squared loss"
        )
    return [loss]


def _attempt(fitter: Fitter, loss: losses.Loss, notes: list[str]) -> list[Fit]:
    """A challenger's fit, or a note on why there is none. Its warnings matter only if it wins."""
    try:
        with without_accuracy_warnings():
            return [fitter.convex(loss)]
    except (ConvergenceError, MemoryError) as error:
        notes.append(f"{loss.name} could not be fitted: {error}")
        return []


def _test_rows(
    test: tuple[Any, ...],
    preparation: Preparation,
    targets: Targets,
    ordered: bool,
    notes: list[str],
) -> tuple[Samples, Targets, Rows]:
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise ValueError("test must be a tuple, (X, y) or (X, y, groups)")
    samples, found = preparation.encoded(test[0], "the test's X")
    if not len(samples):
        raise ValueError("the test's X must have at least one row, but has none")
    new = targets.of_test(test[1], len(samples))
    notes += [f"in the test rows, {note}" for note in found]
    if unseen := int((new.places < 0).sum()):
        notes.append(f"{unseen:,} test rows have labels that y lacks, and count as errors")
    return samples, new, Rows.of(len(samples), test[2] if len(test) == 3 else None, ordered)


def _tested(fit: Fit, samples: Samples, targets: Targets, rows: Rows) -> Performance:
    head = fit.head
    scores = linear_scores(head._preparation.features(samples), head.coef, head.intercept)
    return judge(fit.name, head, scores.reshape(len(scores), -1), targets, rows).performance


def _measures(fit: Fit, fitter: Fitter, diagnosis: Diagnosis) -> dict[str, Any]:
    """The fields of an `Analysis` that describe the chosen head."""
    targets, rows, outcome = fitter.targets, fitter.rows, fit.outcome
    squares, r2 = squared_errors(fit, targets, rows)
    mse, mse_se = rows.estimate(squares)
    has_classes = targets.classes is not None
    return {
        "task": targets.task,
        "n_samples": rows.count,
        "n_features": len(fit.head.coef),
        "loss": fit.loss,
        "best_z": fit.path.best_z,
        "best_z_at_edge": fit.path.best_z_at_edge,
        "delta": None if fit.deltas is None else float(fit.deltas[rows.kept].mean()),
        "loo_loss": fit.path.best_loss,
        "loo_mse": mse,
        "loo_mse_se": mse_se,
        "loo_r2": r2,
        "loo_scores": fit.scores[:, 0] if fit.scores.shape[1] == 1 else fit.scores,
        "loo_errors": outcome.errors,
        "loo_error_rate": outcome.performance.error if has_classes else None,
        "loo_error_rate_se": outcome.performance.error_se if has_classes else None,
        "classes": class_reports(fit, targets, rows, fitter.seed),
        "path": fit.path,
        "head": fit.head,
        "metrics": outcome.performance.metrics,
        "confusion": outcome.confusion,
        "suspects": outcome.suspects,
        "outliers": _influential(diagnosis.outliers, squares * rows.kept, fit.scores),
        "y": targets.values,
        "rows": rows,
    }


def _influential(outliers: tuple[int, ...], errors: Floats, scores: Floats) -> tuple[int, ...]:
    """The outliers, if they hold much of the held-out error or of the scores' variance.

    In the second case they have forced a z that flattens the scores of all other rows.
    """
    if not outliers:
        return ()
    least = max(_OUTLIERS_SHARE, _OUTLIERS_EXCESS * len(outliers) / len(errors))
    spreads = sum((column - column.mean()) ** 2 for column in scores.T)
    matter = any(np.take(part, outliers).sum() > least * np.sum(part) for part in (errors, spreads))
    return outliers if matter else ()


def _side_by_side(fits: list[Fit], fitter: Fitter) -> dict[str, Any]:
    """The heads and the baseline, each against the first head."""
    first, rows = fits[0].outcome, fitter.rows
    heads = {fits[0].name: first.performance}
    for fit in fits[1:]:
        heads[fit.name] = paired(fit.outcome.performance, fit.outcome.errors, first.errors, rows)
    trivial = trivial_baseline(fitter.targets, rows)
    baseline = paired(trivial.performance, trivial.errors, first.errors, rows)
    return {"heads": heads, "baseline": baseline}
