"""The report: a section for each of the user's questions, in the order in which they come."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import losses
from .._sample.robust_problem import Softmax
from .fits import head_name
from .layout import Section, shortened
from .performance import Performance
from .wording import figure, interval_text, metric_name, rounded
from .words import strongest_words

if TYPE_CHECKING:
    from .result import Analysis

_MOST_CLASSES = 3
_MOST_CONFUSIONS = 3
_MOST_SUSPECTS = 3
_MOST_COLUMNS = 5
_MOST_WORDS, _MOST_WORDED_CLASSES = 4, 2
_MOST_OUTPUTS = 8
_MOST_THEORY_CLASSES = 30
_WORTHWHILE_GAIN = 0.05  # Of today's error.

_SCALINGS = {"columns": "standardised", "overall": "centred and scaled"}
_ALSO = ("auc", "log_loss", "top5_error_rate", "macro_f1", "d2", "r2", "mae")


def sections(analysis: Analysis, theory: bool) -> list[Section]:
    parts = [_summary, _heads, _thresholds, _classes, _outputs, _suspects, _more_data]
    parts += [_wider_layer, _notes, *([_score_law, _concentration] if theory else [])]
    return [section for part in parts if (section := part(analysis)) is not None]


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
    """The head that the forecast is for, with its metric today and that one's standard error."""
    assert analysis.forecast is not None
    name = analysis.chosen
    if analysis.forecast.loss != analysis.loss.name:  # As in an old pickle of a large analysis.
        name = "ridge"
    today = analysis.heads[name]
    return name, (today.value, today.value_se)


def _mistakes(confusion: Any) -> Any:
    return confusion - np.diag(confusion.diagonal())


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _leading(a: Analysis) -> list[str]:
    """The metrics of the first line. Where the error rate cannot tell, it is not among them."""
    tells_little = a.metric == "log_loss" and "auc" in a.metrics
    return ["auc", a.metric] if tells_little else [a.metric]


def _summary(a: Analysis) -> Section:
    best = a.heads[a.chosen]
    plain, claim = best._error_name, f"{_figures(best, _leading(a))} held out"
    if a.metric == plain:
        claim = claim.removeprefix(f"{metric_name(plain)} ")
    claim += f" (95%: {interval_text(best.interval, a.metric)})"
    baseline = figure(a.baseline.value, a.metric)
    facts = {"Data": _data(a)}
    title = _capitalised(metric_name(plain)) if a.metric == plain else "Result"
    facts[title] = f"{claim}, against {baseline} for the {a.baseline.name}"
    if a.metric != plain:
        baseline = figure(a.baseline.error, plain)
        facts[_capitalised(metric_name(plain))] = (
            f"{figure(a.error, plain, a.error_se)}, against {baseline} for the {a.baseline.name}"
        )
    if a.test is not None:
        facts["Test"] = _test(a, best, a.test)
    further = ["d2"] if "d2" in a.metrics else [key for key in _ALSO if key not in _leading(a)]
    if shown := _figures(best, further):
        facts["Also"] = shown
    facts |= {"Head": _head(a), "Best z": _regulariser(a)}
    if a.penalties:
        ordered = sorted(a.penalties.items(), key=lambda item: item[1])
        facts["Blocks"] = "penalties " + ", ".join(
            f"×{rounded(factor, 2)} on {shortened(name)}" for name, factor in ordered
        )
    return Section(facts=facts | _reasons(a), lines=[f"Caution: {text}." for text in a.cautions])


def _figures(entry: Performance, metrics: list[str]) -> str:
    """Those of the metrics that it has. The one that it is judged by has its standard error."""
    return ", ".join(
        f"{metric_name(key)} "
        + figure(entry.metrics[key], key, entry.value_se if key == entry.metric else None)
        for key in dict.fromkeys(metrics)
        if entry.metrics.get(key) is not None
    )


def _reasons(a: Analysis) -> dict[str, str]:
    """The columns, and the words, that the head leans on."""
    facts = {}
    if a.importances.is_known and len(a.importances) > 1 and a.loo_loss > 0:
        shares = [(column, rise / a.loo_loss) for column, rise in a.importances.items()]
        if shown := [
            f"{shortened(column) if isinstance(column, str) else f'column {column}'} {share:+,.0%}"
            for column, share in shares[:_MOST_COLUMNS]
            if share >= 0.005
        ]:
            facts["Columns"] = f"the held-out loss without each: {', '.join(shown)}"
    for words in list(strongest_words(a.head, _MOST_WORDS).values())[:1]:
        facts["Words"] = "; ".join(
            f"{shortened(str(label), 24)}: {', '.join(shortened(word, 16) for word in own)}"
            for label, own in list(words.items())[:_MOST_WORDED_CLASSES]
        )
    return facts


def _data(a: Analysis) -> str:
    rows = a.rows
    are_counts = isinstance(a.loss, losses.Poisson)
    samples = f"{a.n_samples:,} {'' if rows.weights is None or are_counts else 'weighted '}samples"
    if rows.groups is not None and not rows.ordered:
        samples += f" in {rows.independent:,} groups"
    inputs = f"{a.n_inputs:,} inputs" + (f" ({_SCALINGS[a.scaling]})" if a.scaling else "")
    if a.activation:
        inputs += f" → {a.n_features:,} {a.activation} features"
    numbers = "counts" if are_counts else "continuous targets"
    return f"{samples}, {f'{len(a.classes)} classes' if a.classes else numbers}, {inputs}"


def _test(a: Analysis, claim: Performance, test: Performance) -> str:
    plain = test._error_name
    text = _figures(test, [*_leading(a), plain])
    if a.metric == plain:
        text = text.removeprefix(f"{metric_name(plain)} ")
    text += f" on {test.n_samples:,} new rows"
    if claim.weighted != test.weighted:
        return f"{text}, which {'have' if test.weighted else 'lack'} weights, so do not compare"
    better, worse = (test, claim) if a.metric == "auc" else (claim, test)
    if worse.interval[0] > better.interval[1]:
        text += ", clearly worse: they differ in kind, or the training rows depend on each other"
    return text


def _head(a: Analysis) -> str:
    rows, name = a.rows, head_name(a.loss)
    if threshold := getattr(a.loss, "threshold", None):
        name += f" (threshold {threshold:.3g})"
    if a.chosen != head_name(a.loss):
        name = f"{a.chosen}: a random layer with learnt input scales, then {name}"
    method = "leave-one-out" if rows.groups is None else "leave-one-group-out"
    if rows.ordered:
        method = f"hold-out of {rows.independent} blocks with a gap of {rows.gap:,} rows"
    if getattr(a.path, "refitted", False):
        return f"{name} with an intercept, held out by refits"
    is_exact = isinstance(a.loss, losses.Squared) and a.path.method == "direct"
    return f"{name} with an intercept, {'exact' if is_exact else 'approximate'} {method}"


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
        return None
    entries, first = list(a.heads.values()), next(iter(a.heads))
    table = {
        "head": list(a.heads),
        metric_name(a.metric): [figure(e.value, a.metric, e.value_se) for e in entries],
        f"gain over {first} (95%)": [
            interval_text(span, a.metric, "+") if (span := e.gain_interval) else "" for e in entries
        ],
    }
    usual = ("log_loss", "error_rate") if a.classes else ("mae", "mse")
    second = next(key for key in usual if key != a.metric)
    table[metric_name(second)] = [figure(e.metrics[second], second) for e in entries]
    title = f"{first.capitalize()} stays: no other head is clearly better"
    if a.decided_by is not None:
        subject = a.chosen.capitalize() if a.chosen == a.loss.name else f"The {a.chosen}"
        title = f"{subject} is clearly better in {metric_name(a.decided_by)}"
    return Section(title, table=table, text_columns=("head",))


def _thresholds(a: Analysis) -> Section | None:
    if not (levels := a.metrics.get("thresholds")):
        return None
    table = {"probability from": [f"{level['probability']:g}" for level in levels]}
    for prefix, entry in ("", a.heads[a.chosen]), ("test ", a.test):
        for name in ("precision", "recall") if entry else ():
            shares = [level[name] for level in entry.metrics["thresholds"]] if entry else []
            table[prefix + name] = ["none" if s is None else f"{s:.1%}" for s in shares]
    return Section(f"Finding the rare class, {shortened(str(levels[0]['label']))}", table=table)


def _classes(a: Analysis) -> Section | None:
    if "thresholds" in a.metrics or not (worst := worst_classes(a, _MOST_CLASSES)):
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
        pairs = (
            f"{shortened(label, 30)} → {shortened(taken, 30)} {share:.1%}"
            for label, taken, share in commonest_confusions(a, _MOST_CONFUSIONS)
        )
        lines = [f"Commonest confusions, as shares of all errors: {', '.join(pairs)}"]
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
    some = f"{len(shown)} of {len(a.suspects):,}, " if len(shown) < len(a.suspects) else ""
    table = {"row": [number(entry.row) for entry in shown]}
    if not a.classes:
        table["target"] = [f"{entry.label:.6g}" for entry in shown]
        table["held-out prediction"] = [f"{entry.predicted:.6g}" for entry in shown]
        return Section(
            f"Targets most probably wrong ({some}rows {counted})", table=table, lines=lines
        )
    table["labelled"] = [str(entry.label) for entry in shown]
    table["looks like"] = [str(entry.predicted) for entry in shown]
    title = f"Rows most probably mislabelled ({some}numbered {counted})"
    return Section(title, table=table, lines=lines, text_columns=("labelled", "looks like"))


def _more_data(a: Analysis) -> Section | None:
    if (forecast := a.forecast) is None:
        return None
    name, (today, _) = forecast_origin(a)
    subject = f"the {name}" if name == "network" else name
    gains, intervals, metric = forecast.gain, forecast.gain_interval, forecast.metric
    if not (known := np.flatnonzero(np.isfinite(gains))).size:
        return Section(lines=[f"More data: these rows cannot tell what {subject} would gain."])
    if (worthwhile := _worthwhile_gain(a, today)) == 0:
        return None
    if (intervals[known, 0] > 0)[-1] and gains[known[-1]] >= worthwhile:
        title = f"More data would pay for {subject}"
    elif intervals[known[-1], 1] < 2 * worthwhile and not forecast.is_bound.any():
        title = f"More data would give {subject} little"
    else:
        title = f"More data may pay for {subject}"
    table = {
        "samples": [f"{size:,}" for size in forecast.sizes[known]],
        "gain": [
            ("at least " if forecast.is_bound[i] else "") + figure(gains[i], metric) for i in known
        ],
        f"{forecast.level:.0%} interval": [interval_text(intervals[i], metric) for i in known],
    }
    title += f", from today's {metric_name(metric)} of {figure(today, metric)}"
    return Section(title, table=table)


def _worthwhile_gain(a: Analysis, today: float) -> float:
    """A share of today's error. Most of a log loss or a deviance may be noise that no head can
    remove, so there it is a share of what the head has gained so far, if that is less.
    """
    if a.metric in ("log_loss", "poisson_deviance"):
        today = min(today, max(a.baseline.value - today, 0.01 * today))
    return _WORTHWHILE_GAIN * (1 - today if a.metric == "auc" else today)


def _wider_layer(a: Analysis) -> Section | None:
    if (forecast := a.width_forecast) is None:
        return None
    errors: Any = forecast.error_rate if a.classes else forecast.mse
    if not (known := np.flatnonzero(np.isfinite(errors))).size:
        return Section(lines=["Other widths: these rows cannot tell."])
    plain = "error_rate" if a.classes else "mse"
    table = {
        "width": [f"{forecast.widths[i]:,.0f}" for i in known],
        metric_name(plain): [
            ("at most " if forecast.is_bound[i] else "") + figure(errors[i], plain) for i in known
        ],
    }
    has_layer = a.activation and a.chosen != "network"
    title = "Ridge at other widths" if has_layer else "Ridge behind a random layer"
    if "ridge" in a.heads:
        today = figure(a.heads["ridge"].error, plain)
        title += (
            f", from today's {metric_name(plain)} of {today}"
            if has_layer
            else f", against {today} without one"
        )
    return Section(title, table=table)


def _notes(a: Analysis) -> Section | None:
    return Section(lines=[f"Note: {note}" for note in a.notes]) if a.notes else None


def _score_law(a: Analysis) -> Section | None:
    facts = {"Loss": f"{a.loo_loss:.4g}"}
    if a.delta is not None:
        facts["δ"] = f"{a.delta:.4g}"
    if a.classes and a.loo_r2 is not None:
        facts["MSE"] = figure(a.loo_mse, "mse", a.loo_mse_se)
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
    if a.file_rows is not None and a.diagnosis.outliers:
        title += "; its rows are numbered from 0"
    return Section(title, lines=[f"- {reason}" for reason in a.diagnosis.reasons])
