"""The report: a section for each of the user's questions, in the order in which they come."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import losses
from .._sample.robust_problem import Softmax
from .fits import head_name
from .layout import Section, shortened
from .performance import CLEARLY, Performance

if TYPE_CHECKING:
    from .result import Analysis

_MOST_CLASSES = 5
_MOST_CONFUSIONS = 3
_MOST_SUSPECTS = 3
_MOST_OUTPUTS = 8
_MOST_THEORY_CLASSES = 30
_WORTHWHILE_GAIN = 0.05  # Of today's error.

_SCALINGS = {"columns": "standardised", "overall": "centred and scaled"}
_METRICS = {
    "log_loss": ("log loss", ".3f"),
    "top5_error_rate": ("top-5 error", ".2%"),
    "macro_f1": ("macro-F1", ".3f"),
    "auc": ("AUC", ".4f"),
    "r2": ("R²", ".4f"),
    "mae": ("mean absolute error", "#.4g"),
}


def sections(analysis: Analysis, theory: bool) -> list[Section]:
    parts = [_summary, _heads, _classes, _outputs, _suspects, _more_data, _wider_layer, _notes]
    if theory:
        parts += [_score_law, _concentration]
    return [section for part in parts if (section := part(analysis)) is not None]


def error_text(value: float, se: float | None, task: str, sign: str = "") -> str:
    """An error rate or an MSE, or a difference of them, with its standard error."""
    if task == "classification":
        return f"{value:{sign}.2%}" + ("" if se is None else f" ± {se:.2%}")
    return _rounded(value, 4, sign) + ("" if se is None else f" ± {_rounded(se, 2)}")


def error_name(task: str) -> str:
    return "error" if task == "classification" else "MSE"


def worst_classes(analysis: Analysis, count: int) -> list[int]:
    """The places of the classes that have errors, the highest rate first."""
    rates = np.array([entry.error_rate for entry in analysis.classes])
    return [a for a in np.argsort(-rates, kind="stable")[:count].tolist() if rates[a] > 0]


def commonest_confusions(analysis: Analysis, count: int) -> list[tuple[str, str, float]]:
    """A label, what it is taken for, and that mistake's share of all errors."""
    mistakes, labels = _mistakes(analysis.confusion), [entry.label for entry in analysis.classes]
    order = np.argsort(-mistakes, axis=None, kind="stable")[:count]
    return [
        (str(labels[i]), str(labels[j]), float(mistakes[i, j] / mistakes.sum()))
        for i, j in zip(*np.unravel_index(order, mistakes.shape), strict=True)
        if mistakes[i, j] > 0
    ]


def forecast_origin(analysis: Analysis) -> tuple[str, tuple[float, float]]:
    """The head that the forecast is for, with its error today and that error's standard error."""
    assert analysis.forecast is not None
    name = "ridge" if analysis.forecast.loss == "squared" else analysis.forecast.loss
    today = analysis.heads[name]
    return name, (today.error, today.error_se)


def _mistakes(confusion: Any) -> Any:
    return confusion - np.diag(confusion.diagonal())


def _rounded(value: float, digits: int, sign: str = "") -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:{sign},.0f}" if 1e3 <= abs(rounded) < 1e12 else f"{rounded:{sign}g}"


def _summary(analysis: Analysis) -> Section:
    a, task = analysis, analysis.task
    name = "Error" if a.classes else "MSE"
    facts = {"Data": _data(a), name: f"{error_text(a.error, a.error_se, task)} held out"}
    if a.classes and a.error == 0:  # The rule of three.
        facts[name] = f"none held out, so probably below {min(1, 3 / a.rows.independent):.2%}"
    baseline = error_text(a.baseline.error, None, task)
    facts[name] += f", against {baseline} for always answering the {a.baseline.name}"
    if a.test is not None:
        facts["Test"] = _test(a, a.test)
    shown = [
        f"{label} {a.metrics[key]:{layout}}"
        for key, (label, layout) in _METRICS.items()
        if a.metrics.get(key) is not None
    ]
    if shown:
        facts["Also"] = ", ".join(shown)
    facts |= {"Head": _head(a), "Best z": _regulariser(a)}
    return Section(facts=facts, lines=[f"Caution: {caution}." for caution in a.cautions])


def _data(a: Analysis) -> str:
    rows = a.rows
    samples = f"{a.n_samples:,} {'' if rows.weights is None else 'weighted '}samples"
    if rows.groups is not None and not rows.ordered:
        samples += f" in {rows.independent:,} groups"
    inputs = f"{a.n_inputs:,} inputs" + (f" ({_SCALINGS[a.scaling]})" if a.scaling else "")
    if a.activation:
        inputs += f" → {a.n_features:,} {a.activation} features"
    return (
        f"{samples}, {f'{len(a.classes)} classes' if a.classes else 'continuous targets'}, {inputs}"
    )


def _test(a: Analysis, test: Performance) -> str:
    text = f"{error_text(test.error, test.error_se, a.task)} on {test.n_samples:,} new rows"
    noise = np.hypot(test.error_se, a.error_se) + (1 / test.n_samples if a.classes else 0)
    if test.error - a.error > 3 * noise:
        text += ", clearly worse: they differ in kind, or the training rows depend on each other"
    return text


def _head(a: Analysis) -> str:
    rows, name = a.rows, head_name(a.loss)
    if threshold := getattr(a.loss, "threshold", None):
        name += f" (threshold {threshold:.3g})"
    method = "leave-one-out" if rows.groups is None else "leave-one-group-out"
    if rows.ordered:
        method = f"hold-out of {rows.independent} blocks with a gap of {rows.gap:,} rows"
    exactness = "exact" if isinstance(a.loss, losses.Squared) else "approximate"
    return f"{name} with an intercept, {exactness} {method}"


def _regulariser(a: Analysis) -> str:
    text = f"{a.best_z:.4g}"
    if isinstance(a.loss, losses.Squared):
        text += f"  (scikit-learn alpha = {a.alpha:.4g})"
    elif isinstance(a.loss, losses.Logistic | Softmax):
        # With two classes scikit-learn fits one column, the difference of softmax's two.
        halves = 2 if isinstance(a.loss, Softmax) and len(a.classes) == 2 else 1
        text += f"  (scikit-learn C = {halves / (2 * a.alpha):.4g})"
    if a.best_z_at_edge:
        text += f", at the grid's {a.best_z_at_edge} end, where the error still falls"
    return text


def _heads(a: Analysis) -> Section | None:
    if len(a.heads) < 2:
        if not isinstance(a.loss, losses.Squared) or (not a.classes and a.loo_scores.ndim == 2):
            return None
        other = "softmax" if a.classes else "huber"
        return Section(lines=[f"This is ridge alone: --loss auto also tries {other}."])
    entries, second = [a.baseline, *a.heads.values()], "log_loss" if a.classes else "mae"
    label, layout = _METRICS[second]
    chosen, other = head_name(a.loss), entries[-1].name
    table = {
        "head": [entry.name for entry in entries],
        error_name(a.task): [error_text(e.error, e.error_se, a.task) for e in entries],
        "gain over ridge": [
            "" if e.gain is None else error_text(e.gain, e.gain_se, a.task, "+") for e in entries
        ],
        label: [format(entry.metrics[second], layout) for entry in entries],
    }
    title = f"Ridge stays: {other} is not clearly better"
    if chosen != "ridge":
        won = a.heads[chosen]
        by_error = (won.gain or 0) > CLEARLY * (won.gain_se or 0)
        title = f"{chosen.capitalize()} is clearly better than ridge" + (
            "" if by_error else f" in {label}, and no worse in MSE"
        )
    return Section(title, table=table, text_columns=("head",))


def _classes(a: Analysis) -> Section | None:
    if not (worst := worst_classes(a, _MOST_CLASSES)):
        return None
    entries = [a.classes[place] for place in worst]
    table = {
        "class": [str(entry.label) for entry in entries],
        "samples": [f"{entry.count:,}" for entry in entries],
        "error": [f"{entry.error_rate:.1%}" for entry in entries],
    }
    lines = []
    if a.confusion is not None and len(a.classes) > 2:
        rivals = _mistakes(a.confusion)[worst].argmax(axis=1)
        table["most often taken for"] = [str(a.classes[rival].label) for rival in rivals]
        lines = ["Commonest confusions, as shares of all errors"] + [
            f"  {share:6.1%}  {shortened(label)} → {shortened(taken)}"
            for label, taken, share in commonest_confusions(a, _MOST_CONFUSIONS)
        ]
    text_columns = ("class", "most often taken for")
    return Section("Worst classes", table=table, lines=lines, text_columns=text_columns)


def _outputs(a: Analysis) -> Section | None:
    known = [(r2, j) for j, r2 in enumerate(a.metrics.get("r2_by_output", ())) if r2 is not None]
    if not known:
        return None
    shown = sorted(known)[:_MOST_OUTPUTS]
    title = "Outputs, the worst first" + _of(len(shown), len(known))
    table = {"output": [str(j) for _, j in shown], "R²": [f"{r2:.4f}" for r2, _ in shown]}
    return Section(title, table=table)


def _of(shown: int, count: int) -> str:
    return f" ({shown} of {count:,})" if shown < count else ""


def _suspects(a: Analysis) -> Section | None:
    def number(row: int) -> str:
        return str(row if a.file_rows is None else a._file_row(row))

    counted = "from 0" if a.file_rows is None else "as in the file"
    lines = []
    if a.outliers:
        more = f" and {len(a.outliers) - 5:,} more" if len(a.outliers) > 5 else ""
        lines.append(
            "Far from all others in their inputs, and swaying the fit: check rows "
            f"{', '.join(map(number, a.outliers[:5]))}{more} (numbered {counted})."
        )
    if not (shown := a.suspects[:_MOST_SUSPECTS]):
        return Section(lines=lines) if lines else None
    table = {"row": [number(entry.row) for entry in shown]}
    if not a.classes:
        table["target"] = [f"{entry.label:.6g}" for entry in shown]
        table["held-out prediction"] = [f"{entry.predicted:.6g}" for entry in shown]
        return Section(f"Targets most probably wrong (rows {counted})", table=table, lines=lines)
    table["labelled"] = [str(entry.label) for entry in shown]
    table["looks like"] = [str(entry.predicted) for entry in shown]
    title = f"Rows most probably mislabelled (numbered {counted})"
    return Section(title, table=table, lines=lines, text_columns=("labelled", "looks like"))


def _more_data(a: Analysis) -> Section | None:
    if (forecast := a.forecast) is None:
        return None
    name, (today, _) = forecast_origin(a)
    gains: Any = forecast.error_gain if a.classes else forecast.mse_gain
    intervals: Any = forecast.error_gain_interval if a.classes else forecast.mse_gain_interval
    if gains is None or not (known := np.flatnonzero(np.isfinite(gains))).size:
        return Section(lines=[f"More data: these rows cannot tell what {name} would gain."])
    if today == 0:
        return None
    if (intervals[known, 0] > 0)[-1] and gains[known[-1]] >= _WORTHWHILE_GAIN * today:
        title = f"More data would pay for {name}"
    elif intervals[known[-1], 1] < 2 * _WORTHWHILE_GAIN * today and not forecast.is_bound.any():
        title = f"More data would give {name} little"
    else:
        title = f"More data may pay for {name}"

    def text(value: float) -> str:
        return error_text(value, None, a.task)

    table = {
        "samples": [f"{size:,}" for size in forecast.sizes[known]],
        "gain": [("at least " if forecast.is_bound[i] else "") + text(gains[i]) for i in known],
        f"{forecast.level:.0%} interval": [" to ".join(map(text, intervals[i])) for i in known],
    }
    lines = []
    if name != (chosen := head_name(a.loss)):
        lines = [f"This is not {chosen}'s gain: --loss {chosen} forecasts that, more slowly."]
    title += f", from today's {error_name(a.task)} of {text(today)}"
    return Section(title, table=table, lines=lines)


def _wider_layer(a: Analysis) -> Section | None:
    if (forecast := a.width_forecast) is None:
        return None
    errors: Any = forecast.error_rate if a.classes else forecast.mse
    if not (known := np.flatnonzero(np.isfinite(errors))).size:
        return Section(lines=["Other widths: these rows cannot tell."])
    table = {
        "width": [f"{forecast.widths[i]:,.0f}" for i in known],
        error_name(a.task): [
            ("at most " if forecast.is_bound[i] else "") + error_text(errors[i], None, a.task)
            for i in known
        ],
    }
    title = "Ridge at other widths" if a.activation else "Ridge behind a random layer"
    if "ridge" in a.heads:
        today = error_text(a.heads["ridge"].error, None, a.task)
        title += f", from today's {error_name(a.task)} of {today}"
    return Section(title, table=table)


def _notes(a: Analysis) -> Section | None:
    return Section(lines=[f"Note: {note}" for note in a.notes]) if a.notes else None


def _score_law(a: Analysis) -> Section | None:
    facts = {"Loss": f"{a.loo_loss:.4g}"}
    if a.delta is not None:
        facts["δ"] = f"{a.delta:.4g}"
    if a.classes and a.loo_r2 is not None:
        facts["MSE"] = error_text(a.loo_mse, a.loo_mse_se, "regression")
    lines = []
    if (predicted := a.gaussian_error_rate) is not None:
        facts["Error"] = f"{predicted:.2%} by the Gaussian law, and {a.error:.2%} as counted"
        if abs(predicted - a.error) > 3 * max(a.error_se, 1 / a.n_samples):
            lines = ["These scores are not Gaussian enough for that law: trust the counted error."]
    entries = sorted(a.classes, key=lambda entry: -entry.error_rate)[:_MOST_THEORY_CLASSES]
    columns = {
        "class": ("label", ""),
        "δ": ("delta", "#.3g"),
        "score mean": ("score_mean", ".3f"),
        "spread": ("score_std", ".3f"),
        "Gaussian error": ("gaussian_error_rate", ".1%"),
        "counted": ("error_rate", ".1%"),
    }
    table = {
        heading: [format(getattr(entry, name), layout) for entry in entries]
        for heading, (name, layout) in columns.items()
        if entries and getattr(entries[0], name) is not None
    }
    title = "The held-out scores" + _of(len(entries), len(a.classes)).replace(")", " classes)")
    return Section(title, facts, table, lines, text_columns=("class",))


def _concentration(a: Analysis) -> Section:
    title = f"Concentration check: {a.diagnosis.verdict} (evidence, not proof)"
    return Section(title, lines=[f"- {reason}" for reason in a.diagnosis.reasons])
