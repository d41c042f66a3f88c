"""What `analyze` found, as an object, as text and as JSON."""

import textwrap
from dataclasses import asdict, dataclass
from typing import Any

from .. import losses
from .._result import Result, format_table
from .._sample.forecast import Forecast
from .._sample.ridge_path import RidgePath
from .._sample.robust_path import RobustPath
from .._storage.json import plain
from .._storage.pickles import VersionedPickle
from .._targets import Task
from .._validation import Floats
from ..concentration import Diagnosis

FORMAT_VERSION = 1

_SCALINGS = {"columns": "standardised", "overall": "centred and scaled"}
_PLAIN_FIELDS = (
    "task n_samples n_inputs n_features activation scaling best_z best_z_at_edge alpha delta "
    "loo_loss loo_mse loo_mse_se loo_r2 loo_error_rate loo_error_rate_se gaussian_error_rate"
)
_FORECAST_FIELDS = "sizes z mse mse_interval error_rate error_interval in_reach is_bound reasons"


@dataclass(frozen=True)
class ClassReport(VersionedPickle):
    """One class's leave-one-out scores, on its own output.

    gaussian_error_rate: of Gaussian scores with the same moments; None beyond 64 classes.
    error_rate: as counted.
    """

    label: Any
    count: int
    delta: float
    score_mean: float
    score_std: float
    gaussian_error_rate: float | None
    error_rate: float


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """A linear head at its best z. Names ending in `_se` are standard errors.

    Leave-one-out is exact for the squared loss, and approximate for the others. `forecast` is
    None for those, `loo_r2` for a margin loss, and the class fields (or empty) for a regression.
    """

    task: Task
    n_samples: int
    n_inputs: int
    n_features: int
    activation: str | None
    scaling: str | None
    loss: losses.Loss
    best_z: float
    best_z_at_edge: str | None
    delta: float
    loo_loss: float
    loo_mse: float
    loo_mse_se: float
    loo_r2: float | None
    loo_scores: Floats
    path: RidgePath | RobustPath
    forecast: Forecast | None
    diagnosis: Diagnosis
    classes: tuple[ClassReport, ...] = ()
    loo_error_rate: float | None = None
    loo_error_rate_se: float | None = None

    @property
    def alpha(self) -> float:
        """n·z: scikit-learn's `alpha` for ridge. Its `C` for the logistic loss is 1/(2·alpha)."""
        return self.n_samples * self.best_z

    @property
    def gaussian_error_rate(self) -> float | None:
        """The error rate that the Gaussian law of the scores predicts."""
        if not self.classes or self.classes[0].gaussian_error_rate is None:
            return None
        errors = sum(entry.count * (entry.gaussian_error_rate or 0) for entry in self.classes)
        return errors / self.n_samples

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts, with None for what is not finite."""
        path, forecast = self.path, self.forecast
        document = {
            "format_version": FORMAT_VERSION,
            **{name: getattr(self, name) for name in _PLAIN_FIELDS.split()},
            "loss": self.loss.name,
            "threshold": getattr(self.loss, "threshold", None),
            "classes": [asdict(entry) for entry in self.classes],
            "path": {
                "z": path.z,
                "loo_loss": path.loo_mse if isinstance(path, RidgePath) else path.alo_loss,
            },
            "forecast": forecast
            and {name: getattr(forecast, name) for name in _FORECAST_FIELDS.split()},
            "diagnosis": self.diagnosis.to_dict(),
            "warnings": path.report.warnings,
        }
        return plain(document)

    def __repr__(self) -> str:
        parts = [self._summary(), self._class_table(), self._forecast_table(), self._verdict()]
        return "\n\n".join(part for part in parts if part)

    def _summary(self) -> str:
        ridge = isinstance(self.path, RidgePath)
        inputs = f"{self.n_inputs:,} inputs" + (
            f" ({_SCALINGS[self.scaling]})" if self.scaling else ""
        )
        if self.activation:
            inputs += f" → {self.n_features:,} {self.activation} features"
        kind = f"{len(self.classes)} classes" if self.classes else "continuous targets"
        head = "ridge" if ridge else f"{self.loss.name} loss"
        if threshold := getattr(self.loss, "threshold", None):
            head += f" (threshold {threshold:.3g})"
        method = "exact" if ridge else "approximate"
        best = f"{self.best_z:.4g}"
        if ridge:
            best += f"  (scikit-learn alpha = {self.alpha:.4g})"
        elif isinstance(self.loss, losses.Logistic):
            best += f"  (scikit-learn C = {1 / (2 * self.alpha):.4g})"
        if self.best_z_at_edge:
            best += f", at the grid's {self.best_z_at_edge} end, where the error still falls"
        rows = {
            "Data": f"{self.n_samples:,} samples, {kind}, {inputs}",
            "Head": f"{head} with an intercept, {method} leave-one-out",
            "Best z": best,
        }
        if self.loo_error_rate is not None:
            rows["Error"] = f"{self.loo_error_rate:.2%} ± {self.loo_error_rate_se:.2%}"
            if self.gaussian_error_rate is not None:
                rows["Error"] += f"  (Gaussian law: {self.gaussian_error_rate:.2%})"
        if not ridge:
            rows["Loss"] = f"{self.loo_loss:.4g}"
        if not self.loss.is_margin:
            rows["MSE"] = f"{self.loo_mse:.4g} ± {float(f'{self.loo_mse_se:.2g}'):g}"
        if not self.classes:
            rows["R²"] = "undefined: y is constant" if self.loo_r2 is None else f"{self.loo_r2:.4f}"
            rows["δ"] = f"{self.delta:.4g}"
        return "\n".join(f"{name:<8}{text}" for name, text in rows.items())

    def _class_table(self) -> str:
        if not self.classes:
            return ""

        def cells(field: str, layout: str) -> list[str]:
            values = (getattr(entry, field) for entry in self.classes)
            return ["-" if value is None else format(value, layout) for value in values]

        columns = {
            "class": [str(entry.label) for entry in self.classes],
            "samples": cells("count", ","),
            "δ": cells("delta", "#.3g"),
            "score mean": cells("score_mean", ".3f"),
            "spread": cells("score_std", ".3f"),
            "Gaussian error": cells("gaussian_error_rate", ".1%"),
            "counted": cells("error_rate", ".1%"),
        }
        table, predicted = format_table(columns, most_rows=30), self.gaussian_error_rate
        counted, margin = self.loo_error_rate or 0, 3 * (self.loo_error_rate_se or 0)
        if predicted is not None and abs(predicted - counted) > max(margin, 3 / self.n_samples):
            table += "\nThese scores are not Gaussian enough for that law: trust the counted error."
        return table

    def _forecast_table(self) -> str:
        if self.forecast is None:
            return ""
        title = f"Forecast at 2×, 4× and 16× the data, with {self.forecast.level:.0%} intervals"
        return "\n".join([title, *map(_wrapped, repr(self.forecast).splitlines()[1:])])

    def _verdict(self) -> str:
        lines = [f"Concentration check: {self.diagnosis.verdict} (evidence, not proof)"]
        return "\n".join(lines + [_wrapped(f"- {reason}") for reason in self.diagnosis.reasons])


def _wrapped(line: str) -> str:
    return line if len(line) <= 100 else textwrap.fill(line, 100, subsequent_indent="  ")
