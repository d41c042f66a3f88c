"""Brings pickled analyses of earlier releases up to date."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import losses
from .._errors import Doubt
from .._sample.ridge_path import RidgePath
from .._targets import class_indices
from .fits import head_name
from .head import Head
from .importances import Importances
from .inputs import Preparation
from .performance import Judge
from .rows import Rows
from .targets import Targets


def add_judgement(state: dict[str, Any]) -> None:
    """Version 1 had the path and its held-out scores, from which the rest follows.

    It did not keep the scaling or the layer, so its head takes the features that they gave.
    """
    path, rows = state["path"], Rows(state["n_samples"])
    y = path._rows.Y if isinstance(path, RidgePath) else path._problem.targets[:, 0]
    classes = None
    if state["task"] == "classification":
        classes = np.array([entry.label for entry in state["classes"]])
        y = classes[class_indices(y if isinstance(path, RidgePath) else path._problem.targets)]
    targets, name = Targets.of(y, rows, state["task"]), head_name(state["loss"])
    fit = path.best_z, path.coef(), np.array(path.intercept())
    head = Head(
        state["loss"].name, *fit, classes, Preparation(state["n_features"]), _predicts="score"
    )
    scores = state["loo_scores"].reshape(rows.count, -1)
    if classes is not None:
        head = head._calibrated(scores, targets.places, np.empty(0))
    judge = Judge.of(None, losses.Squared(), targets, rows)
    outcome, metric = judge.outcome(head, scores, targets, rows), judge.plain_error
    trivial_name, trivial = judge.baseline(targets, rows)
    state.update(
        head=head,
        heads={name: outcome.performance(name, metric, rows)},
        baseline=trivial.performance(trivial_name, metric, rows, outcome.terms),
        metrics=outcome.metrics,
        confusion=outcome.confusion,
        suspects=outcome.suspects,
        loo_errors=outcome.errors,
        y=targets.values,
        rows=rows,
        **dict.fromkeys(("test", "width_forecast", "file_rows")),
        **dict.fromkeys(("outliers", "cautions", "notes"), ()),
    )


def code_cautions(state: dict[str, Any]) -> None:
    state["cautions"] = tuple(Doubt("dependent_rows", text) for text in state["cautions"])


def add_metric(state: dict[str, Any]) -> None:
    """Version 3 judged by the plain error, had one head for each loss, and no blocks."""
    rows, chosen = state["rows"], head_name(state["loss"])
    sampling = {"units": rows.units, "weighted": rows.weights is not None}
    heads = {name: replace(entry, **sampling) for name, entry in state["heads"].items()}
    best, decided_by = heads[chosen], None
    if best.gain is not None and best.gain_se is not None:
        decided_by = best.metric if best.gain > 2 * best.gain_se else "mae"
    state.update(
        heads=heads,
        baseline=replace(state["baseline"], **sampling),
        chosen=chosen,
        decided_by=decided_by,
        penalties={},
        importances=Importances(),
        _terms={best.metric: state["loo_errors"]},
    )
