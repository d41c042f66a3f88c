"""A fitted head, which predicts from X as `analyze` took it."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._calibration import Calibration, linked_log_probabilities
from .._data import linear_scores
from .._result import Result
from .._storage.pickles import added
from .._targets import class_indices
from .._validation import Floats, as_floats
from .head_file import read_head, write_head
from .inputs import Preparation
from .quantiles import Quantiles
from .rows import Rows
from .targets import Targets

_BLOCK_ENTRIES = 2**16


@dataclass(frozen=True, eq=False, repr=False)
class Head(Result):
    """The model that `analyze` chose, from the encoding of columns to the probabilities.

    It holds no training rows. Its methods take X as `analyze` did: an array with the same columns,
    or a data frame with the same column names, in any order. An unseen category or a filled gap
    gives a warning. scikit-learn's scorers and inspection tools take it as a fitted estimator.

    Attributes
    ----------
    loss : str
    z : float
    coef : ndarray of shape (p,) or (p, d)
        For the columns after their encoding, their scaling and the layer. See `coefficients`.
    intercept : ndarray of shape () or (d,)
    classes : ndarray or None
        The sorted labels; None for numbers.
    """

    loss: str
    z: float
    coef: Floats
    intercept: Floats
    classes: NDArray[Any] | None
    _preparation: Preparation
    # The slope, then each class's offset. Without it, probabilities are the scores' softmax.
    _calibration: Floats | None = None
    _quantiles: Quantiles | None = None
    # "probability": the most probable class. "rate": the score's exponential. "score": the score
    # itself, or the class of the greatest one, as in every head of format 1. By default it is the
    # first of these that the head has.
    _predicts: str = ""

    _migrations = (added(_quantiles=None, _predicts="score"),)
    fitted_ = True  # MAPIE looks for this name.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._predicts:
            number = "rate" if self.loss == "poisson" else "score"
            vars(self)["_predicts"] = number if self.classes is None else "probability"

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable labels, as they were given; or the numbers; or for counts, rates."""
        return self._predictions(self._scores(X))

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, (m, k), in the order of `classes`."""
        self._require_classes("predict_proba")
        return np.exp(self._log_probabilities(self._scores(X)))

    def decision_function(self, X: Any) -> Floats:
        """The linear scores, (m, d) or (m,). Two classes have one, which favours the second."""
        return self._contrast(self._scores(X))

    def predict_set(self, X: Any, coverage: float = 0.9) -> NDArray[np.bool_]:
        """For each row, the labels that are probable enough to keep: (m, k), as `classes`.

        About `coverage` of new rows have their own label in their set; with groups, of rows from
        new groups. A set is empty if no label is probable enough, which is common once the head's
        accuracy is above `coverage`.
        """
        return self._sets(self._scores(X), coverage)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, exposure: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        """(lower, upper), each shaped as `predict`, which hold about `coverage` of new targets.

        For a Poisson head they hold the rate that is seen over `exposure`, which is one number or
        one for each row, and 1 by default.
        """
        return self._intervals(self._scores(X), coverage, exposure)

    def coefficients(self) -> dict[str | int, Any]:
        """What one more unit of each feature adds to `decision_function`, by the feature's name.

        The unit is the column's own, and a day for dates. The columns of a bare array go by their
        index. With several outputs, or more than two classes, each value has one entry for each.
        """
        steps = self._preparation
        if steps.layer is not None:
            raise ValueError(
                "coefficients needs a linear head, but this one has a random layer: see the "
                "analysis's importances, or analyze with features=0"
            )
        coef = self._contrast(self.coef)
        if steps.scale is not None:
            coef = (coef.T / steps.scale).T
        names: Any = range(len(coef)) if steps.encoding is None else steps.encoding.feature_names
        return dict(zip(names, coef.tolist() if coef.ndim == 1 else coef, strict=True))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """As in scikit-learn: the accuracy, R², or for rates the share of deviance explained."""
        from sklearn import metrics

        found, weights = self.predict(X), {"sample_weight": sample_weight}
        if self.classes is not None:
            return float(metrics.accuracy_score(y, found, **weights))
        if self._predicts == "rate":
            return float(metrics.d2_tweedie_score(y, found, power=1, **weights))
        return float(metrics.r2_score(y, found, **weights))

    def fit(self, X: Any, y: Any = None, **options: Any) -> NoReturn:
        """Refused: a head is fitted once, by `analyze`. scikit-learn's tools look for this name."""
        raise TypeError(
            "a Head cannot be fitted again: call analyze on the new rows, or pass the head as a "
            "prefit or frozen estimator"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz with no pickle, atomically, to exactly `path`."""
        write_head(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Head":
        """Read what `save` wrote. Any other file raises a ValueError that names it."""
        return cls(**read_head(path))

    @property
    def classes_(self) -> NDArray[Any]:
        """`classes`, under scikit-learn's name."""
        if self.classes is None:
            raise AttributeError("this head predicts numbers, so it has no classes_")
        return self.classes

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        encodes = self._preparation.encoding is not None
        inputs = InputTags(sparse=True, allow_nan=encodes, string=encodes, categorical=encodes)
        common = {"target_tags": TargetTags(required=True), "input_tags": inputs}
        if self.classes is None:
            return Tags("regressor", regressor_tags=RegressorTags(), **common)
        return Tags("classifier", classifier_tags=ClassifierTags(), **common)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> "Head":
        return self

    def __repr__(self) -> str:
        steps = self._preparation
        layer = f" → {len(self.coef):,} {steps.layer.activation} features" if steps.layer else ""
        outputs = f"{self.intercept.size} output(s)"
        if self.classes is not None:
            outputs = f"{len(self.classes)} classes"
        inputs = f"{steps.n_inputs:,} inputs{layer}"
        return f"Head({inputs} → {outputs}; {self.loss} loss, z = {self.z:.4g})"

    def _calibrated(self, decisions: Floats, labels: NDArray[np.intp], weights: Floats) -> "Head":
        fitted = Calibration.fit(decisions, labels, weights)
        return replace(self, _calibration=np.concatenate([[fitted.slope], fitted.offsets]))

    def _with_quantiles(
        self, decisions: Floats, targets: Targets, rows: Rows, exposure: Floats | None = None
    ) -> "Head":
        """With the quantiles of the misses of these held-out scores, (n, d).

        A miss is −ln p(label); or the absolute residual, for a rate over its Poisson deviation.
        """
        if self.classes is None:
            predicted = self._predictions(decisions.reshape(targets.values.shape))
            misses = np.abs(targets.values - predicted)
            if self._predicts == "rate":
                misses *= np.sqrt((1 if exposure is None else exposure) / predicted)
        else:
            misses, step = np.empty(rows.count), max(1, _BLOCK_ENTRIES // len(self.classes))
            for start in range(0, rows.count, step):
                block = slice(start, start + step)
                logs = self._log_probabilities(decisions[block])
                misses[block] = -logs[np.arange(len(logs)), targets.places[block]]
        return replace(self, _quantiles=Quantiles.of(np.nan_to_num(misses, nan=np.inf), rows))

    def _scores(self, X: Any) -> Floats:
        samples, notes = self._preparation.encoded(X)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return linear_scores(self._preparation.features(samples), self.coef, self.intercept)

    def _contrast(self, values: Floats) -> Floats:
        has_two = self.classes is not None and values.shape[1:] == (2,)
        return values[:, 1] - values[:, 0] if has_two else values

    def _places(self, scores: Floats) -> NDArray[np.intp]:
        if self._predicts == "score" or self._calibration is None:
            return class_indices(scores)
        slope, offsets = self._calibration[0], self._calibration[1:]
        if scores.shape[1:] in ((), (1,)):
            scores = np.column_stack([-scores, scores])
        return class_indices(slope * scores + offsets)

    def _predictions(self, scores: Floats) -> NDArray[Any]:
        if self.classes is not None:
            return self.classes[self._places(scores)]
        return np.exp(scores) if self._predicts == "rate" else scores

    def _log_probabilities(self, scores: Floats) -> Floats:
        if self._calibration is None:
            return linked_log_probabilities(scores, softmax=True)
        return Calibration(self._calibration[0], self._calibration[1:]).log_probabilities(scores)

    def _quantile(self, coverage: float) -> Floats:
        if self._quantiles is None:
            raise ValueError(
                "this head was saved before heads kept their held-out errors, which sets and "
                "intervals need: run analyze again"
            )
        return self._quantiles.at(coverage)

    def _sets(self, scores: Floats, coverage: float) -> NDArray[np.bool_]:
        self._require_classes("predict_set")
        return -self._log_probabilities(scores) <= self._quantile(coverage)

    def _intervals(
        self, scores: Floats, coverage: float, exposure: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        if self.classes is not None:
            raise ValueError("predict_interval needs numbers: for classes, use predict_set")
        centre, reach = self._predictions(scores), self._quantile(coverage)
        if self._predicts == "rate":
            reach = reach * np.sqrt(centre / _checked_exposure(exposure, len(centre)))
            return np.maximum(centre - reach, 0), centre + reach
        if exposure is not None:
            raise ValueError(f"exposure needs a poisson head, but this one's loss is {self.loss}")
        return centre - reach, centre + reach

    def _require_classes(self, method: str) -> None:
        if self.classes is None:
            raise ValueError(
                f"{method} needs classes, but this head predicts numbers: use predict_interval"
            )


def _checked_exposure(exposure: ArrayLike | None, n: int) -> Floats:
    values = as_floats("exposure", 1 if exposure is None else exposure, 0, 1)
    if values.shape not in ((), (n,)) or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(f"exposure must be a positive number, or one for each of the {n} rows")
    return values
