"""Several representations of the same rows, ranked by the held-out error of their best heads."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from .._errors import warn_accuracy, without_accuracy_warnings
from .._result import Result
from .._storage.json import plain
from .fits import head_name
from .job import analyze
from .layout import Section, as_html, as_text
from .performance import CLEARLY, Performance, paired
from .report import error_name, error_text
from .result import Analysis

FORMAT_VERSION = 1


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
        """The name of the representation with the least held-out error."""
        return self.ranking[0].name

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        entries = [
            {**asdict(entry), "analysis": self.analyses[entry.name].to_dict()}
            for entry in self.ranking
        ]
        return plain({"format_version": FORMAT_VERSION, "best": self.best, "ranking": entries})

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def _sections(self) -> list[Section]:
        analyses = self.analyses.values()
        winner, task = self.analyses[self.best], self.analyses[self.best].task
        table = {
            "name": list(self.analyses),
            "features": [f"{analysis.n_features:,}" for analysis in analyses],
            "head": [head_name(analysis.loss) for analysis in analyses],
            error_name(task): [error_text(e.error, e.error_se, task) for e in self.ranking],
            "behind the best": [
                "" if e.gain is None else error_text(abs(e.gain), e.gain_se, task)
                for e in self.ranking
            ],
        }
        close = [e.name for e in self.ranking[1:] if -(e.gain or 0) <= CLEARLY * (e.gain_se or 0)]
        lines = [
            f"{self.best} leads, but not clearly: {', '.join(close)} may be as good."
            if close
            else f"{self.best} is clearly the best."
        ]
        error = error_text(winner.baseline.error, None, task)
        lines.append(f"Always answering the {winner.baseline.name} gives {error}.")
        for name, analysis in self.analyses.items():
            lines += [f"Caution, {name}: {caution}." for caution in analysis.cautions]
            lines += [f"Note, {name}: {note}" for note in analysis.notes]
        title = f"Held-out {error_name(task)} on {winner.n_samples:,} samples, with standard errors"
        return [Section(title, table=table, lines=lines, text_columns=("name", "head"))]


def compare(representations: Mapping[str, Any], y: ArrayLike, **options: Any) -> Comparison:
    """Rank representations of the same rows by the held-out error of each one's best head.

    Differences are paired row by row, or group by group, so they are known far better than the
    errors themselves.

    Parameters
    ----------
    representations : mapping from str to X
        Two or more, each with the rows of y in the same order.
    y : array-like
    **options
        Those of `analyze`, but for `test`. Here `loss` is "auto" and `forecast` is False unless
        they are given.

    Returns
    -------
    Comparison
    """
    if not isinstance(representations, Mapping) or len(representations) < 2:
        raise ValueError("representations must be a dictionary of two or more X, by name")
    if len(set(map(str, representations))) < len(representations):
        raise ValueError("representations must have names that differ as text")
    if options.get("test") is not None:
        raise ValueError("test belongs to one representation: pass it to analyze")
    counts = {name: X.shape[0] for name, X in representations.items() if getattr(X, "shape", ())}
    if len(set(counts.values())) > 1:
        raise ValueError(f"representations must have the same rows, but have {counts}")
    return ranked(
        {str(name): named_analysis(name, X, y, options) for name, X in representations.items()}
    )


def ranked(analyses: dict[str, Analysis]) -> Comparison:
    """The comparison of analyses of the same rows."""
    analyses = dict(sorted(analyses.items(), key=lambda item: item[1].error))
    winner, ranking = next(iter(analyses.values())), []
    for name, analysis in analyses.items():
        entry = replace(
            analysis.heads[head_name(analysis.loss)], name=name, gain=None, gain_se=None
        )
        if analysis is not winner:
            entry = paired(entry, analysis.loo_errors, winner.loo_errors, winner.rows)
        ranking.append(entry)
    return Comparison(tuple(ranking), analyses)


def named_analysis(name: str, X: Any, y: ArrayLike, options: dict[str, Any]) -> Analysis:
    """`analyze`, with the representation's name on its refusals and warnings."""
    try:
        with without_accuracy_warnings():
            analysis = analyze(X, y, **{"loss": "auto", "forecast": False, **options})
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    warn_accuracy(doubt.of(name) for doubt in [*analysis.path.report.warnings, *analysis.cautions])
    return analysis
