"""What `diagnose` returns, and the limits by which it judges a class."""

import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from .._result import Result, format_table
from .._storage.json import plain
from .._storage.pickles import VersionedPickle
from .._storage.refusal import one_line

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Observation(VersionedPickle):
    """A scalar function of the rows of one class.

    Attributes
    ----------
    diameter : float
        The width of its central 90%.
    tail_exponent : float
        The q of the density exp(−|t|^q) that fits it: 2 is Gaussian, 1 exponential, and less is
        heavier still.
    """

    diameter: float
    tail_exponent: float


@dataclass(frozen=True)
class ClassDiagnosis(VersionedPickle):
    """The measurements of one class. NaN marks one that does not apply.

    Attributes
    ----------
    label : hashable or None
        The class, or None where all rows are taken together.
    samples : int
        The rows measured, outliers apart.
    linear : Observation
        The widest projection found, in the units of X: on the principal direction, the mean or a
        random direction. Directions are learned on one half of the rows and measured on the other.
    norm : Observation
        The distance from the class's mean, in the units of X.
    quadratic : Observation
        The leave-one-out form xᵢᵀQ₋ᵢxᵢ/n over its mean δ, for which the theory puts 1.
    dimension : float
        d = (tr ΣQ)²/tr(ΣQΣQ). For Gaussian rows that form is nearly a χ² of d degrees.
    radial_spread : float
        The standard deviation of log r, were each row a Gaussian vector times r. It is 0.48, 0.35
        and 0.24 for Student rows of 3, 5 and 10 degrees.
    score_gap : float
        The Kolmogorov distance of leave-one-out ridge scores from a Gaussian law; NaN without `y`.
    """

    label: Hashable | None
    samples: int
    linear: Observation
    norm: Observation
    quadratic: Observation
    dimension: float
    radial_spread: float
    score_gap: float

    def _objections(self) -> dict[str, str]:
        """What is beyond its limit, with the evidence. Each limit allows for sampling noise."""
        noise = 1 / math.sqrt(self.samples)
        found = {}
        if self.norm.diameter > (1.8 + 6 * noise) * self.linear.diameter > 0:
            found["norms are not concentrated, as with heavy tails or a mixture of scales"] = (
                f"they vary {self.norm.diameter / self.linear.diameter:.1f} times as much as the "
                "widest projection, and for Gaussian rows at most as much"
            )
        if self.radial_spread > math.hypot(
            0.18 + 0.5 * noise, math.sqrt(5 * noise / self.dimension)
        ):
            found["leave-one-out forms are far from the theory's constant δ"] = (
                f"the central 90% span {self.quadratic.diameter:.2g} δ, and for Gaussian rows "
                f"about {3.29 * math.sqrt(2 / self.dimension):.2g} δ"
            )
        if self.linear.tail_exponent < 0.75 - 2 * noise:
            found["a projection has heavy tails"] = (
                f"its exponent is {self.linear.tail_exponent:.2g}, and a Gaussian's 2"
            )
        # With one or two directions and no signal, a leave-one-out score is a product of noises.
        if self.score_gap > 0.1 + noise and self.dimension >= 3:
            found["leave-one-out scores are far from a Gaussian law"] = (
                f"the Kolmogorov distance is {self.score_gap:.2g}"
            )
        return found


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Result):
    """Whether data behave as the theory assumes. It is evidence, not proof.

    Attributes
    ----------
    verdict : {"passed", "flagged", "inconclusive"}
        The last is for fewer than 20 rows, or rows that do not vary.
    reasons : tuple of str
        Why the verdict is not "passed".
    notes : tuple of str
        What was left unexamined, or was too slight to matter.
    classes : tuple of ClassDiagnosis
        One for each class that was judged.
    outliers, duplicates : tuple of int
        Row numbers in X.
    rows_screened : int
        How many rows were searched for those.
    """

    verdict: Literal["passed", "flagged", "inconclusive"]
    reasons: tuple[str, ...]
    notes: tuple[str, ...] = ()
    classes: tuple[ClassDiagnosis, ...] = ()
    outliers: tuple[int, ...] = ()
    duplicates: tuple[int, ...] = ()
    rows_screened: int = 0

    @property
    def passed(self) -> bool:
        """Whether the verdict is "passed"."""
        return self.verdict == "passed"

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts, with None for NaN, and a `format_version`."""
        return {"format_version": FORMAT_VERSION, "passed": self.passed, **plain(asdict(self))}

    def __repr__(self) -> str:
        lines = [f"Concentration check: {self.verdict} (evidence, not proof)"]
        lines += [f"  - {reason}" for reason in self.reasons]
        if self.classes:
            rows = [_table_row(entry) for entry in self.classes]
            lines.append(format_table({name: [row[name] for row in rows] for name in rows[0]}))
            lines.append("Observations show their diameter and (tail exponent; 2 is Gaussian).")
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])


def _table_row(entry: ClassDiagnosis) -> dict[str, str]:
    def number(value: float, layout: str) -> str:
        return "-" if math.isnan(value) else format(value, layout)

    observations = {"linear": entry.linear, "norm": entry.norm, "form/δ": entry.quadratic}
    return {
        "class": "all" if entry.label is None else one_line(str(entry.label)),
        "rows": str(entry.samples),
        **{
            name: f"{seen.diameter:.3g} ({number(seen.tail_exponent, '.1f')})"
            for name, seen in observations.items()
        },
        "dimension": f"{entry.dimension:.0f}",
        "radial spread": f"{entry.radial_spread:.2f}",
        "score gap": number(entry.score_gap, ".2f"),
    }
