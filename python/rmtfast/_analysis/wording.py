"""What a report calls each metric, and how it writes the figures."""

import math

from .intervals import Interval
from .performance import RATES

_NAMES = {
    "error_rate": "error",
    "balanced_error": "balanced error",
    "log_loss": "log loss",
    "top5_error_rate": "top-5 error",
    "macro_f1": "macro-F1",
    "auc": "AUC",
    "mse": "MSE",
    "mae": "mean absolute error",
    "r2": "R²",
    "poisson_deviance": "deviance",
    "d2": "share of deviance explained",
    "loss": "loss",
}
_LAYOUTS = dict.fromkeys((*RATES, "top5_error_rate"), ".2%") | {
    "log_loss": ".4f",
    "macro_f1": ".3f",
    "auc": ".4f",
    "r2": ".4f",
    "d2": ".2%",
}


def metric_name(metric: str) -> str:
    return _NAMES[metric]


def figure(value: float | None, metric: str, se: float | None = None, sign: str = "") -> str:
    """A metric's value, or a difference of two, with any standard error."""
    if value is None or math.isnan(value):
        return "unknown"
    if layout := _LAYOUTS.get(metric):
        return f"{value:{sign}{layout}}" + ("" if se is None else f" ± {se:{layout}}")
    return rounded(value, 4, sign) + ("" if se is None else f" ± {rounded(se, 2)}")


def interval_text(interval: Interval, metric: str, sign: str = "") -> str:
    return " to ".join(figure(end + 0.0, metric, sign=sign) for end in interval)


def rounded(value: float, digits: int, sign: str = "") -> str:
    short = float(f"{value:.{digits}g}")
    return f"{short:{sign},.0f}" if 1e3 <= abs(short) < 1e12 else f"{short:{sign}g}"
