"""Several representations of the same rows, ranked by the held-out error of their best heads."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._datasets import Dataset
from .._errors import warn_accuracy, without_accuracy_warnings
from .._metrics import gain_sign
from .._result import Result
from .._runtime import Progress, reporting, stage
from .._storage.json import plain
from .intake import Inputs
from .job import analyze, targets_and_task
from .layout import Section, as_html, as_text, shortened
from .performance import Outcome, Performance
from .result import Analysis
from .task import settle_task
from .wording import figure, interval_text, metric_name

FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What `compare` returns. It prints as a ranking.

    Attributes
    ----------
    ranking : tuple of Performance
        One for each representation, the best first. `gain` is over that best one, so at most 0.
    analyses : dict of Analysis
        By name, in the same order.
    """

    ranking: tuple[Performance, ...]
    analyses: dict[str, Analysis]

    @property
    def best(self) -> str:
        """The name of the representation that is best by `metric`."""
        return self.ranking[0].name

    @property
    def metric(self) -> str:
        """What they are ranked by."""
        return self.ranking[0].metric

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        entries = [
            {**entry._to_dict(), "analysis": self.analyses[entry.name].to_dict()}
            for entry in self.ranking
        ]
        summary = {"format_version": FORMAT_VERSION, "best": self.best, "metric": self.metric}
        return plain({**summary, "ranking": entries})

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def _sections(self) -> list[Section]:
        analyses, winner, metric = self.analyses.values(), self.analyses[self.best], self.metric
        behind = {e.name: (-span[1], -span[0]) for e in self.ranking if (span := e.gain_interval)}
        table = {
            "name": list(self.analyses),
            "features": [f"{analysis.n_inputs:,}" for analysis in analyses],
            "head": [analysis.chosen for analysis in analyses],
            metric_name(metric): [figure(e.value, metric, e.value_se) for e in self.ranking],
            "behind the best": ["", *(interval_text(span, metric) for span in behind.values())],
        }
        if any(tests := [analysis.test for analysis in analyses]):
            table["test"] = [figure(t.metrics.get(metric), metric) if t else "" for t in tests]
        close = [name for name, (low, _) in behind.items() if low <= 0]
        lines = [
            f"{self.best} leads, but not clearly: {', '.join(close)} may be as good."
            if close
            else f"{self.best} is clearly the best."
        ]
        baseline = figure(winner.baseline.metrics[metric], metric)
        lines.append(f"Always answering the {winner.baseline.name} gives {baseline}.")
        for name, analysis in self.analyses.items():
            lines += [f"Caution, {name}: {caution}." for caution in analysis.cautions]
        for note in dict.fromkeys(note for analysis in analyses for note in analysis.notes):
            names = [name for name, analysis in self.analyses.items() if note in analysis.notes]
            whose = "" if len(names) == len(self.analyses) else f", {', '.join(names)}"
            lines.append(f"Note{whose}: {note}")
        title = (
            f"Held-out {metric_name(metric)} on {winner.n_samples:,} samples, ± a standard error, "
            "with 95% intervals of the differences"
        )
        return [Section(title, table=table, lines=lines, text_columns=("name", "head"))]


def compare(
    representations: Mapping[str, Any],
    y: ArrayLike | None = None,
    *,
    test: tuple[Any, ...] | None = None,
    **options: Any,
) -> Comparison:
    """Rank representations of the same rows by the held-out error of each one's best head.

    Differences are paired row by row, or group by group, so they are known far better than the
    errors themselves.

    Parameters
    ----------
    representations : mapping from str to X
        Two or more, each with the rows of y in the same order.
    y : array-like
        Datasets have their own.
    test : tuple, optional
        As in `analyze`, but in place of X a mapping with the same names. It plays no part in the
        ranking.
    **options
        Those of `analyze`. Here `forecast` is False unless it is given.

    Returns
    -------
    Comparison
    """
    if not isinstance(representations, Mapping) or len(representations) < 2:
        raise ValueError("representations must be a dictionary of two or more X, by name")
    if len(set(map(str, representations))) < len(representations):
        raise ValueError("representations must have names that differ as text")
    if test is not None and not (
        isinstance(test, tuple | list)
        and test
        and isinstance(test[0], Mapping)
        and set(test[0]) == set(representations)
    ):
        raise ValueError(
            "test must be a tuple (representations, y), with the test rows under each of the "
            f"names {list(representations)}"
        )
    declared = [options.pop(kind, ()) for kind in ("categories", "text")]
    declared = [[names] if isinstance(names, str) else names for names in declared]
    inputs, progress = {}, options.pop("progress", None)
    for name, X in representations.items():
        with _named(name, progress), stage("Reading the columns"):
            kinds = ([c for c in names if c in _columns(X)] for names in declared)
            inputs[name] = Inputs.of(X, options.get("exposure"), *kinds)
    known = {column for X in representations.values() for column in _columns(X)}
    if unknown := [column for names in declared for column in names if column not in known]:
        raise ValueError(f"categories and text must name columns, but none has {unknown}")
    counts = {name: len(own.samples) for name, own in inputs.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(f"representations must have the same rows, but have {counts}")

    first, notes = next(iter(representations.values())), list[str]()
    if y is None and isinstance(first, Dataset):
        _require_targets(first, representations)
    given = {"task": "auto", "loss": "auto", "metric": "auto", "exposure": None}
    y, task = targets_and_task(first, y, *(options.get(*item) for item in given.items()))
    task = settle_task(y, task, (own.samples for own in inputs.values()), notes)
    options, analyses = {"forecast": False, **options, "task": task}, {}
    for name, own in inputs.items():
        with _named(name, progress), without_accuracy_warnings():
            own_test = test and (test[0][name], *test[1:])
            found = analyze(replace(own, notes=(*notes, *own.notes)), y, test=own_test, **options)
        warn_accuracy(doubt.of(name) for doubt in [*found.path.report.doubts, *found.cautions])
        analyses[str(name)] = found
    return _ranked(analyses)


def _require_targets(first: Dataset, representations: Mapping[str, Any]) -> None:
    for name, X in representations.items():
        if isinstance(X, Dataset) and X.y is not None and first.y is not None:
            has_gaps = X.y.dtype.kind == first.y.dtype.kind == "f"
            if not np.array_equal(X.y, first.y, equal_nan=has_gaps):
                raise ValueError(
                    f"{name}: its targets differ from those of the first, but representations "
                    "must hold the same rows in the same order"
                )


def _columns(X: Any) -> list[Any]:
    return list(getattr(X, "column_names" if hasattr(X, "column_names") else "columns", ()))


@contextmanager
def _named(name: str, progress: Progress) -> Iterator[None]:
    """Stages and errors say which representation they are of."""
    try:
        with reporting(progress), stage(shortened(str(name), 20)):
            yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _ranked(analyses: dict[str, Analysis]) -> Comparison:
    """By the error rate if it tells of any of them. The log loss breaks ties."""
    metrics = {analysis.metric for analysis in analyses.values()}
    metric: Any = metrics.pop() if len(metrics) == 1 else "error_rate"

    def standing(name: str) -> tuple[float, float]:
        found = analyses[name].metrics
        return gain_sign(metric) * found[metric], found.get("log_loss", 0)

    analyses = {name: analyses[name] for name in sorted(analyses, key=standing)}
    winner, ranking = next(iter(analyses.values())), []
    for name, analysis in analyses.items():
        # One representation may have shown a dependence between rows that the other hides.
        rows = min(analysis.rows, winner.rows, key=lambda rows: rows.units)
        reference = None if analysis is winner else winner._terms
        ranking.append(
            Outcome(analysis.metrics, analysis._terms).performance(name, metric, rows, reference)
        )
    return Comparison(tuple(ranking), analyses)
