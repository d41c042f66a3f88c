"""Takes the user's request, has the heads fitted, and gathers what is known of the best."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import losses
from .._data import linear_scores
from .._datasets import Dataset
from .._errors import warn_accuracy, without_accuracy_warnings
from .._metrics import checked_metric, telling_metric
from .._runtime import Progress, reporting, stage
from .._sample.robust_problem import Softmax, resolve_loss
from .._targets import as_column
from .._validation import Floats, as_count
from ..concentration import Diagnosis, diagnose
from .choice import Contest
from .fits import Fit, Fitter
from .importances import importances
from .inputs import Preparation, draw_layer
from .intake import Inputs, Sample, sample_to_test
from .outlook import checked_widths, more_data, other_widths
from .performance import Judge, Performance
from .result import Analysis
from .rows import Rows
from .score_law import class_reports, squared_errors
from .targets import Targets
from .task import declared_task, settle_task

# Outlying rows are worth a look if they hold this share of a sum, and this many times their due.
_OUTLIERS_SHARE = 0.05
_OUTLIERS_EXCESS = 5


def analyze(
    X: Any,
    y: ArrayLike | None = None,
    *,
    features: Any = None,
    z: ArrayLike | None = None,
    activation: str = "relu",
    loss: str | losses.Loss = "auto",
    metric: str = "auto",
    task: str = "auto",
    standardize: bool | None = None,
    categories: Sequence[str] = (),
    text: Sequence[str] = (),
    groups: ArrayLike | None = None,
    ordered: bool | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | str | None = None,
    test: tuple[Any, ...] | None = None,
    widths: ArrayLike | None = None,
    forecast: bool = True,
    keep_data: bool = False,
    seed: int = 0,
    progress: Progress = None,
) -> Analysis:
    """Find the best head for the data, and how well it does on rows that it has not seen.

    Parameters
    ----------
    X : array-like of shape (n, p), data frame or Dataset
        In any form that `ridge_path` takes. A frame may hold categories, text, dates and gaps.
    y : array-like
        (n,) labels; or (n,) or (n, d) numbers. A `Dataset` has its own.
    features : int or RandomFeatures, optional
        A random layer before every head, or its width. Its inputs are centred and scaled. 0 is no
        layer, not even as a candidate.
    z : array-like, optional
        The regularisers to try. The default grid is fitted to the data.
    activation : str
        Of the layer.
    loss : str or Loss
        "auto" fits ridge, then softmax for classes or Huber for numbers, then ridge behind a random
        layer if the inputs are few. Each replaces the one before only if it is clearly better.
        "squared" is ridge alone, and any other loss is fitted by `robust_path`.
    metric : str
        What heads and the forecast are judged by: "error_rate", "balanced_error", "log_loss" or
        "auc"; "mse", "mae" or "poisson_deviance". "auto" is the task's plain error, or the log loss
        where the error rate cannot tell, as with a rare class.
    task : {"auto", "classification", "regression"}
    standardize : bool, optional
        Scale each column to unit variance, and give each block of columns its own penalty. The
        default is to do so for a table.
    categories, text : sequence of str
        Columns of a frame that hold codes, or text, and might not be taken for such.
    groups : array-like of shape (n,), optional
        Each row's subject. Rows of one subject are held out together. By default, copies are.
    ordered : bool, optional
        Whether the rows are a series, to be held out in blocks with a gap on either side. By
        default they are if the residuals of neighbouring rows are alike.
    sample_weight : array-like of shape (n,), optional
        Weighs the fit and the held-out errors.
    exposure : array-like of shape (n,) or str, optional
        The time or size over which each count in y was seen, or its column in a frame. The head is
        then Poisson's, and predicts rates.
    test : (X, y), (X, y, groups) or (X, y, dict), optional
        New rows, on which the chosen head is scored. They play no part in the choice. The
        dictionary may hold their "groups", "sample_weight" and "exposure".
    widths : array-like of int, optional
        Widths of a random layer at which to forecast the error.
    forecast : bool
        False saves the time of the forecast for more data.
    keep_data : bool
        Whether a pickle of the result holds X, so that its `path` can still answer at any z.
    seed : int
        Of all that is random.
    progress : bool or callable, optional
        True for a bar, or a function of (stage, done, total).

    Returns
    -------
    Analysis
        It prints as a report. Its `head` predicts, and can be saved.
    """
    with reporting(progress), without_accuracy_warnings():
        with stage("Reading the columns"):
            inputs = Inputs.of(X, exposure, categories, text)
        seed, notes, (n, p) = as_count("seed", seed, 0), list[str](), inputs.samples.shape
        rows = Rows.of(n, groups, bool(ordered), sample_weight)
        y, task = targets_and_task(X, y, task, loss, metric, exposure)
        targets = Targets.of(y, rows, settle_task(y, task, [inputs.samples], notes))
        asked = checked_metric(metric, targets.classes is not None)
        are_counts = exposure is not None or asked == "poisson_deviance"
        first, *challengers = _losses_to_try(loss, targets, are_counts, notes)
        sample = Sample(inputs.samples, targets, rows).over(inputs.exposure(exposure), first)
        widths = None if widths is None else checked_widths(widths, sample.rows)
        steps = Preparation(p, inputs.encoding, layer=draw_layer(features, p, activation, seed))
        new = None if test is None else sample_to_test(test, steps, sample, exposure, notes)
        by_column = inputs.is_table if standardize is None else bool(standardize)
        scaling = "columns" if by_column else None if steps.layer is None else "overall"

        judge = Judge.of(asked, first, sample.targets, sample.rows)
        fitter = Fitter(sample, steps, False, judge, z, seed, bool(keep_data))
        contest = Contest(inputs, fitter, scaling, ordered, notes)
        contest.open_with(first)
        with stage("Checking the rows"):
            values = sample.targets.values
            diagnosis = diagnose(contest.fitter.features, values, task=targets.task, seed=seed)
        contest.allow_for_near_copies(diagnosis)
        for challenger in challengers:
            contest.challenge_with(challenger)
        if _is_auto(loss) and features is None and not are_counts:
            contest.challenge_with_the_network(standardize is None or by_column, activation)

        best, fitter, metric = contest.best, contest.fitter, _final_metric(contest)
        layer = best.head._preparation.layer
        analysis = Analysis(
            n_inputs=p,
            activation=None if layer is None else layer.activation,
            scaling=None if fitter.steps.scale is None else scaling,
            penalties=contest.penalties if layer is None else {},
            forecast=more_data(best, fitter, metric, notes) if forecast else None,
            width_forecast=None
            if widths is None
            else other_widths(widths, fitter, activation, notes),
            diagnosis=diagnosis,
            test=None if new is None else _tested(best, judge, metric, new),
            notes=(*notes, *inputs.notes),
            cautions=tuple(contest.cautions),
            file_rows=inputs.file_rows,
            **_measures(best, fitter, diagnosis),
            **_side_by_side(contest, metric),
        )
    warn_accuracy([*best.path.report.doubts, *analysis.cautions])
    return analysis


def targets_and_task(
    X: Any, y: Any, task: str, loss: Any, metric: Any, exposure: Any
) -> tuple[Any, str]:
    """y, and the task as far as the arguments or a declared type settle it."""
    own = isinstance(X, Dataset) and y is None
    if y is None and not own:
        raise ValueError("y must hold each row's label or target, but is None")
    y = X.y if own else y
    if not (isinstance(task, str) and task == "auto"):
        return y, task
    values, named = as_column(y), None if _is_auto(loss) else resolve_loss(loss)
    if values.dtype.kind in "iuf" and values.ndim == 1:
        counts = exposure is not None or isinstance(named, losses.Poisson)
        if counts or metric in ("mae", "poisson_deviance"):
            return y, "regression"
        needs_labels = named is not None and (isinstance(named, Softmax) or named.is_margin)
        is_whole = np.array_equal(values, np.round(values))
        if is_whole and (
            needs_labels or metric in ("error_rate", "balanced_error", "log_loss", "auc")
        ):
            return y, "classification"
    return y, X.task if own else declared_task(y)


def _is_auto(loss: str | losses.Loss) -> bool:
    return isinstance(loss, str) and loss.lower() == "auto"


def _losses_to_try(
    loss: str | losses.Loss, targets: Targets, are_counts: bool, notes: list[str]
) -> list[losses.Loss]:
    """The first is kept unless another is clearly better."""
    if are_counts and targets.classes is not None:
        raise ValueError("exposure needs counts, but y is taken for labels")
    several_outputs = targets.values.ndim == 2
    if _is_auto(loss) and not are_counts:
        if several_outputs:
            notes.append("only ridge fits several outputs at once")
            return [losses.Squared()]
        return [losses.Squared(), losses.Huber() if targets.classes is None else Softmax()]
    loss = losses.Poisson() if _is_auto(loss) else resolve_loss(loss)
    if several_outputs and not isinstance(loss, losses.Squared):
        raise ValueError(
            f"y must be one column for the {loss.name} loss, but has {targets.values.shape[1]}: "
            "analyze each in turn, or use the squared loss"
        )
    if targets.classes is None and (isinstance(loss, Softmax) or loss.is_margin):
        raise ValueError(
            f"the {loss.name} loss needs labels, but y is taken for continuous targets: use the "
            "squared or huber loss, or set the task to classification"
        )
    if targets.classes is not None and isinstance(loss, losses.Poisson):
        raise ValueError("the poisson loss needs counts, but y is taken for labels")
    return [loss]


def _final_metric(contest: Contest) -> str:
    """The log loss also stands in if even the best head errs as often as the commonest class."""
    fit, targets = contest.best, contest.fitter.sample.targets
    if contest.fitter.judge.asked or contest.metric != "error_rate":
        return contest.metric
    logs = fit.head._log_probabilities(fit.held_out.decisions)
    return telling_metric(targets.places, contest.rows.weights, logs)


def _tested(fit: Fit, judge: Judge, metric: str, new: Sample) -> Performance:
    head = fit.head
    scores = linear_scores(head._preparation.features(new.samples), head.coef, head.intercept)
    outcome = judge.outcome(head, scores.reshape(len(scores), -1), new.targets, new.rows)
    return outcome.performance(fit.name, metric, new.rows)


def _measures(fit: Fit, fitter: Fitter, diagnosis: Diagnosis) -> dict[str, Any]:
    """The fields of an `Analysis` that describe the chosen head."""
    sample, outcome, held_out = fitter.sample, fit.outcome, fit.held_out
    targets, rows, scores = sample.targets, sample.rows, held_out.scores
    squares, r2 = squared_errors(fit, targets, rows)
    mse, mse_se = rows.estimate(squares)
    rate, rate_se = (None, None) if targets.classes is None else rows.estimate(outcome.errors)
    # Decisions that tell nothing are constant, and would leave the prediction sets no slack.
    varied = held_out.decisions if np.ptp(held_out.decisions[rows.kept, 0]) else scores
    with stage("Weighing each column"):
        own_scores = scores if held_out.of_path is None else held_out.of_path
        rises = importances(
            fit.path, fit.head, sample.samples, own_scores, targets, rows, fitter.seed
        )
    return {
        "task": targets.task,
        "n_samples": rows.count,
        "n_features": len(fit.head.coef),
        "chosen": fit.name,
        "loss": fit.loss,
        "best_z": fit.path.best_z,
        "best_z_at_edge": fit.path.best_z_at_edge,
        "delta": None if held_out.deltas is None else float(held_out.deltas[rows.kept].mean()),
        "loo_loss": fit.path.best_loss,
        "loo_mse": mse,
        "loo_mse_se": float(np.hypot(mse_se, outcome.mse_noise)),
        "loo_r2": r2,
        "loo_scores": scores[:, 0] if scores.shape[1] == 1 else scores,
        "loo_errors": outcome.errors,
        "loo_error_rate": rate,
        "loo_error_rate_se": rate_se,
        "classes": class_reports(fit, targets, rows, fitter.seed),
        "path": fit.path,
        "head": fit.head._with_quantiles(varied, targets, rows, sample.exposure),
        "metrics": outcome.metrics,
        "confusion": outcome.confusion,
        "suspects": outcome.suspects,
        "outliers": _influential(diagnosis.outliers, np.nan_to_num(squares) * rows.kept, scores),
        "importances": rises,
        "y": targets.values,
        "rows": rows,
        "_terms": outcome.terms,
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


def _side_by_side(contest: Contest, metric: str) -> dict[str, Any]:
    """The heads and the baseline, each against the first head."""
    rows, reference = contest.rows, contest.fits[0].outcome.terms
    heads = {
        fit.name: fit.outcome.performance(fit.name, metric, rows, reference if place else None)
        for place, fit in enumerate(contest.fits)
    }
    name, trivial = contest.fitter.judge.baseline(contest.fitter.sample.targets, rows)
    baseline = trivial.performance(name, metric, rows, reference)
    return {"heads": heads, "baseline": baseline, "decided_by": contest.decided_by}
