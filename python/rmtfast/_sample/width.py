"""The test error of a random layer with a ridge head, at any width."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._data import as_samples
from .._layer import InfiniteLayer
from .._result import Report, Result, checked_report, format_table, per_z
from .._runtime import Progress, reporting
from .._targets import Task, choose_task, one_hot
from .._validation import Floats, as_count, as_floats, as_real

if TYPE_CHECKING:
    from .._features import RandomFeatures


@dataclass(frozen=True, eq=False, repr=False)
class WidthErrors(Result):
    """The test errors expected over layers of each width: a row for each, or scalars.

    Attributes
    ----------
    widths : ndarray
    z : ndarray
        The best by MSE, as `ridge_path` takes it on such a layer's features. It grows with the
        width, and is infinite with it.
    mse, error_rate : ndarray
        `error_rate` is None for regression.
    is_bound : ndarray of bool
        True where such layers may do better than shown: with a smaller z than the pilot layer can
        judge, or because its units are too unlike. It is a bound on average over pilots, and one
        pilot's luck comes on top.
    """

    widths: NDArray[Any]
    z: Floats
    mse: Floats
    error_rate: Floats | None
    is_bound: NDArray[np.bool_]

    def __repr__(self) -> str:
        return _table([self])


@dataclass(frozen=True, eq=False, repr=False)
class WidthForecast(WidthErrors):
    """What `forecast_width` returns: the fields of `WidthErrors`, and these.

    Attributes
    ----------
    floor : WidthErrors
        Those of an infinite layer.
    task : {"classification", "regression"}
    n_samples : int
        The number of training samples, which is the same at every width.
    pilot_width : int or None
        The width of the features that were given. None for a forecast from the inputs.
    """

    floor: WidthErrors
    task: Task
    n_samples: int
    pilot_width: int | None
    report: Report

    def __repr__(self) -> str:
        source = "the kernel" if self.pilot_width is None else f"{self.pilot_width:,} features"
        headline = f"WidthForecast: {self.task} on {self.n_samples:,} samples, from {source}"
        return f"{headline}\n{_table([self, self.floor])}"


def _table(parts: list[WidthErrors]) -> str:
    def cells(name: str, layout: str, infinite: str = "") -> list[str]:
        values = np.concatenate([np.ravel(getattr(part, name)) for part in parts])
        return [f"{value:{layout}}" if np.isfinite(value) else infinite for value in values]

    columns = {
        "width": cells("widths", ",.0f", "unlimited"),
        "z": cells("z", ".3g"),
        "mse": cells("mse", "#.4g"),
    }
    if parts[0].error_rate is not None:
        columns["error_rate"] = cells("error_rate", ".1%")
    bounds = np.concatenate([np.ravel(part.is_bound) for part in parts])
    if bounds.any():
        columns["note"] = ["at most" if bound else "" for bound in bounds]
    return "\n".join(line.rstrip() for line in format_table(columns, most_rows=24).splitlines())


def _fields(widths: NDArray[Any], points: list[_core.WidthPoint], task: Task) -> dict[str, Any]:
    names = ["z", "mse", "is_bound"] + (["error_rate"] if task == "classification" else [])
    columns = {name: np.array([getattr(point, name) for point in points]) for name in names}
    columns["widths"] = widths.flatten()
    fields = {name: per_z(values, widths.ndim == 0) for name, values in columns.items()}
    return {"error_rate": None, **fields}


def forecast_width(
    X: Any,
    y: ArrayLike,
    widths: ArrayLike,
    *,
    layer: "RandomFeatures | InfiniteLayer | None" = None,
    task: str = "auto",
    fit_intercept: bool = True,
    seed: int = 0,
    progress: Progress = None,
) -> WidthForecast:
    """The test error that ridge regression would have on a random layer of other widths.

    Parameters
    ----------
    X : array of shape (n, p)
        Features whose columns are exchangeable, such as a random layer's or ROCKET's; or, with
        `layer`, its inputs. The rows must be independent. A forecast from features shares their
        luck: if they do better than most layers of their width, it is too hopeful by about as much.
    y : array of shape (n,) or (n, d)
        Labels, which are fitted as one-hot targets, or numbers.
    widths : number or array
        Numbers of features, each at least 1.
    layer : RandomFeatures, optional
        Gives the activation, the scale and the bias. Its own width is ignored, and no layer is
        fitted. This takes a few n×n matrices, and its forecast is never a bound.
    task : {"auto", "classification", "regression"}
        As in `forecast`.
    fit_intercept : bool
    seed : int
        Of the noise behind the error rates and, with `layer`, of the units that probe it.
    progress : bool or callable, optional
        True for a bar, or a callback (stage, done, total).

    Returns
    -------
    WidthForecast
    """
    samples, chosen = as_samples(X), choose_task(y, task)
    counts = as_floats("widths", widths, 0, 1).ravel()
    if counts.size == 0:
        raise ValueError("widths must hold at least one value, but is empty")
    with reporting(progress):
        answer = _core.forecast_width(
            None if layer is None else InfiniteLayer.of(layer).core(),
            samples.core(),
            one_hot(y, len(samples))[1] if chosen == "classification" else as_floats("y", y, 1, 2),
            counts,
            chosen == "classification",
            bool(fit_intercept),
            as_count("seed", seed, minimum=0),
        )
    return WidthForecast(
        **_fields(as_real("widths", widths), answer.points, chosen),
        floor=WidthErrors(**_fields(np.array(np.inf), [answer.floor], chosen)),
        task=chosen,
        n_samples=len(samples),
        pilot_width=samples.shape[1] if layer is None else None,
        report=checked_report(answer.report),
    )
