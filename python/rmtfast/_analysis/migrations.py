"""Brings pickled analyses of earlier releases up to date."""

from typing import Any

import numpy as np

from .._errors import Doubt
from .._sample.ridge_path import RidgePath
from .._targets import class_indices
from .fits import head_name
from .head import Head
from .inputs import Preparation
from .performance import judge, paired, trivial_baseline
from .rows import Rows
from .targets import Targets


def add_judgement(state: dict[str, Any]) -> None:
    """Version 1 had the path and its held-out scores, from which the rest follows.

    It did not keep the scaling or the layer, so its head takes the features that they gave.
    """
    path, rows = state["path"], Rows(state["n_samples"])
    y = path._model.Y if isinstance(path, RidgePath) else path._problem.targets[:, 0]
    classes = None
    if state["task"] == "classification":
        classes = np.array([entry.label for entry in state["classes"]])
        y = classes[class_indices(y if isinstance(path, RidgePath) else path._problem.targets)]
    targets, name = Targets.of(y, rows, state["task"]), head_name(state["loss"])
    fit = path.best_z, path.coef(), np.array(path.intercept())
    head = Head(state["loss"].name, *fit, classes, Preparation(state["n_features"]))
    scores = state["loo_scores"].reshape(rows.count, -1)
    if classes is not None:
        head = head._calibrated(scores, targets.places, np.empty(0))
    outcome, trivial = judge(name, head, scores, targets, rows), trivial_baseline(targets, rows)
    state.update(
        head=head,
        heads={name: outcome.performance},
        baseline=paired(trivial.performance, trivial.errors, outcome.errors, rows),
        metrics=outcome.performance.metrics,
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
