"""What `analyze` found, as an object and as JSON."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import losses
from .._errors import Doubt
from .._result import Result
from .._sample.forecast import Forecast
from .._sample.ridge_path import RidgePath
from .._sample.robust_path import RobustPath
from .._sample.width import WidthForecast
from .._storage.json import plain
from .._storage.pickles import VersionedPickle
from .._targets import Task
from .._validation import Floats, Label
from ..concentration import Diagnosis
from .head import Head
from .importances import Importances
from .intervals import Interval
from .layout import as_html, as_text
from .migrations import add_judgement, add_metric, code_cautions
from .performance import Performance, Suspect, Terms
from .report import sections
from .rows import Rows

FORMAT_VERSION = 2

_PLAIN_FIELDS = (
    "task n_samples n_inputs n_features activation scaling best_z best_z_at_edge alpha delta "
    "loo_loss loo_mse loo_mse_se loo_r2 loo_error_rate loo_error_rate_se gaussian_error_rate "
    "metrics confusion outliers notes "
    "metric error error_se error_interval chosen decided_by penalties"
)
_FORECAST_FIELDS = (
    "sizes z mse mse_interval error_rate error_interval in_reach is_bound reasons "
    "loss method mse_gain mse_gain_interval error_gain error_gain_interval "
    "metric value interval gain gain_interval"
)
_WIDTH_FIELDS = "widths z mse error_rate is_bound"


@dataclass(frozen=True)
class ClassReport(VersionedPickle):
    """One class's leave-one-out scores, on its own output.

    Attributes
    ----------
    delta : float or None
        None for softmax, and where groups or blocks are held out.
    gaussian_error_rate : float or None
        Of Gaussian scores with the same moments. None beyond 64 classes, and with weights.
    error_rate : float
        As counted.
    """

    label: Label
    count: int
    delta: float | None
    score_mean: float
    score_std: float
    gaussian_error_rate: float | None
    error_rate: float


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """The chosen head at its best z. It prints as a report. Names in `_se` are standard errors.

    Held-out scores are exact for the squared loss, and approximate for the others.

    Attributes
    ----------
    head : Head
        The model, fitted on all rows.
    error, error_se : float
        Its held-out error rate; for numbers its mean squared error; for counts its deviance.
    error_interval : tuple of float
        The 95% interval of `error`, as (low, high).
    metrics : dict
        Its held-out metrics: see `Performance`.
    metric : str
        The one that heads and the forecast are judged by.
    heads : dict of Performance
        Each head that was tried, by name: "ridge", a loss's name, or "network".
    chosen : str
        The name of `head` among them.
    decided_by : str or None
        The metric in which it was clearly better than those before it; None if it was the first.
    penalties : dict of float
        Each block's penalty as a multiple of the least, if the table has several.
    importances : mapping
        For each column of the table, the rise in the held-out loss without it, the greatest first.
    baseline : Performance
        Of always answering the commonest class, or the mean.
    test : Performance or None
        Of the head on the test rows.
    confusion : ndarray of shape (k, k), or None
        The rows, or their weight, of each class (down) that are taken for each class (across).
    suspects : tuple of Suspect
        The rows whose label or target is most probably wrong, the worst first.
    outliers : tuple of int
        Rows far from all others in X, if they sway the fit.
    loo_scores, loo_errors : ndarray
        Each row's held-out scores; and its part in `error`, such as whether it is misclassified.
    path : RidgePath or RobustPath
        The head's own. The network's has seen every row through its input scales, so its held-out
        loss is a little lower than `loo_scores` would give.
    loo_r2 : float or None
        None for a margin loss.
    classes : tuple of ClassReport
    forecast : Forecast or None
        The error with 2, 4 and 16 times the rows, for this head.
    width_forecast : WidthForecast or None
        Ridge's error at each of `widths`.
    cautions, notes : tuple of str
        Signs that the rows depend on each other; and what was chosen, filled or left out.
    y, rows, file_rows
        The targets; the rows' `weights`, `groups` and `gap`; and a table file's number for each.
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
    delta: float | None
    loo_loss: float
    loo_mse: float
    loo_mse_se: float
    loo_r2: float | None
    loo_scores: Floats
    path: RidgePath | RobustPath
    forecast: Forecast | None
    diagnosis: Diagnosis
    classes: tuple[ClassReport, ...]
    loo_error_rate: float | None
    loo_error_rate_se: float | None
    head: Head
    heads: dict[str, Performance]
    baseline: Performance
    metrics: dict[str, Any]
    test: Performance | None
    confusion: NDArray[np.number] | None
    suspects: tuple[Suspect, ...]
    outliers: tuple[int, ...]
    loo_errors: NDArray[Any]
    width_forecast: WidthForecast | None
    cautions: tuple[Doubt, ...]
    notes: tuple[str, ...]
    y: NDArray[Any]
    rows: Rows
    chosen: str
    decided_by: str | None
    penalties: dict[str, float]
    importances: Importances
    _terms: Terms
    file_rows: NDArray[np.intp] | None = None

    _migrations = (add_judgement, code_cautions, add_metric)

    @property
    def error(self) -> float:
        """The held-out error rate, mean squared error or deviance."""
        return self.heads[self.chosen].error

    @property
    def error_se(self) -> float:
        """The standard error of `error`."""
        return self.heads[self.chosen].error_se

    @property
    def error_interval(self) -> Interval:
        """The 95% interval of `error`, as (low, high)."""
        return self.heads[self.chosen].error_interval

    @property
    def metric(self) -> str:
        """What heads and the forecast are judged by."""
        return self.heads[self.chosen].metric

    @property
    def alpha(self) -> float:
        """z·Σw: scikit-learn's `alpha` for ridge. Its `C` for a logistic head is 1/(2·alpha)."""
        return self.rows.total_weight * self.best_z

    @property
    def gaussian_error_rate(self) -> float | None:
        """The error rate that the Gaussian law of the scores predicts."""
        if not self.classes or self.classes[0].gaussian_error_rate is None:
            return None
        errors = sum(entry.count * (entry.gaussian_error_rate or 0) for entry in self.classes)
        return errors / self.n_samples

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts, with None for what is not finite."""
        path, rows = self.path, self.rows
        document = {
            "format_version": FORMAT_VERSION,
            **_fields(self, _PLAIN_FIELDS),
            "loss": self.loss.name,
            "threshold": getattr(self.loss, "threshold", None),
            "n_groups": None if rows.groups is None else rows.independent,
            "ordered": rows.ordered,
            "gap": rows.gap,
            "heads": [entry._to_dict() for entry in self.heads.values()],
            "baseline": self.baseline._to_dict(),
            "test": self.test and self.test._to_dict(),
            "importances": [
                {"column": column, "rise": rise}
                for column, rise in (self.importances.items() if self.importances.is_known else ())
            ],
            "classes": [asdict(entry) for entry in self.classes],
            "suspects": [
                {**asdict(entry), "file_row": self._file_row(entry.row)} for entry in self.suspects
            ],
            "path": {"z": path.z, "loo_loss": path.loo_loss},
            "forecast": self.forecast and _fields(self.forecast, _FORECAST_FIELDS),
            "width_forecast": self.width_forecast and _fields(self.width_forecast, _WIDTH_FIELDS),
            "diagnosis": self.diagnosis.to_dict(),
            "warnings": [*path.report.warnings, *self.cautions],
        }
        return plain(document)

    def to_text(self, theory: bool = False) -> str:
        """The report. `theory` adds δ, the Gaussian law and the concentration check."""
        return as_text(sections(self, theory))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return as_html(sections(self, theory=False))

    def _file_row(self, row: int) -> int | None:
        return None if self.file_rows is None else int(self.file_rows[row])


def _fields(result: Any, names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names.split()}
