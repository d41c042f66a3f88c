"""Class probabilities from ridge scores: Platt's scaling, with one slope for all the classes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from ._errors import warn_accuracy
from ._result import Result
from ._validation import Floats

_LEAST_SLOPE = 1e-3  # For scores of unit spread.
_MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class Calibration(Result):
    """softmax(slope·scores + offsets). Two classes have a single column of scores."""

    slope: float
    offsets: Floats

    @classmethod
    def fit(cls, scores: Floats, Y: Floats, weights: Floats) -> "Calibration":
        """Maximise the likelihood of the ±1 targets Y, given their held-out scores."""
        scores, shares = _per_class(scores), weights / weights.sum()
        targets = _smoothed(_per_class(Y) > 0, weights)
        centre = shares @ scores
        spread = np.sqrt(shares @ ((scores - centre) ** 2).mean(axis=1))
        spread = spread if spread > 1e-12 else 1.0
        slope, offsets = _maximise_likelihood((scores - centre) / spread, targets, shares)
        return cls(slope / spread, offsets - slope / spread * centre)

    def log_probabilities(self, scores: Floats) -> Floats:
        scores = _per_class(scores)
        logits = self.slope * scores + self.offsets
        # Where the offsets would put another class first, the predicted one is raised just above
        # it, by a margin that keeps the probabilities increasing in the scores.
        lead = scores.max(axis=1, keepdims=True) - scores
        raised = (logits + 1e-3 * self.slope * lead).max(axis=1)
        logits[np.arange(len(scores)), scores.argmax(axis=1)] = raised
        return log_softmax(logits, axis=1)


def _per_class(scores: Floats) -> Floats:
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def _smoothed(members: NDArray[np.bool_], weights: Floats) -> Floats:
    """Platt's targets, (N + 1)/(N + 2) in a class of N rows: separable scores get a finite slope.

    Weights that are all multiples of the least count as repeated rows.
    """
    repeats = weights / max(weights.min(), 1e-6 * weights.max())
    if not np.allclose(repeats, np.maximum(1, repeats.round()), rtol=1e-12, atol=0):
        repeats = np.ones(len(weights))
    doubt = (members @ (1 / (repeats @ members + 2)))[:, None]
    return np.where(members, 1 - doubt, doubt / (members.shape[1] - 1))


def _maximise_likelihood(scores: Floats, targets: Floats, shares: Floats) -> tuple[float, Floats]:
    """Newton's method on x = (slope, offsets), for centred scores, from the classes' shares."""
    weighted = shares[:, None] * targets
    x = np.concatenate([[_LEAST_SLOPE], np.log(weighted.sum(axis=0))])
    # The loss is convex, so if it does not fall as the slope leaves 0, the scores tell nothing.
    if (weighted * scores).sum() <= 0:
        return _LEAST_SLOPE, x[1:]

    def evaluate(x: Floats) -> tuple[float, Floats]:
        logits = x[0] * scores + x[1:]
        logits -= logits.max(axis=1, keepdims=True)
        P = np.exp(logits)
        totals = P.sum(axis=1, keepdims=True)
        return -(weighted * (logits - np.log(totals))).sum(), P / totals

    loss, P = evaluate(x)
    for _ in range(_MOST_STEPS):
        mass = shares[:, None] * P
        excess, deviations = mass - weighted, scores - (P * scores).sum(axis=1, keepdims=True)
        gradient = np.concatenate([[(excess * scores).sum()], excess.sum(axis=0)])
        hessian = np.diag([(mass * deviations**2).sum(), *mass.sum(axis=0)])
        hessian[0, 1:] = hessian[1:, 0] = (mass * deviations).sum(axis=0)
        hessian[1:, 1:] -= mass.T @ P
        # The offsets matter only up to a constant, so the Hessian is singular.
        step = np.linalg.solve(hessian + 1e-12 * np.eye(len(x)), -gradient)
        decrement = -gradient @ step
        if decrement <= 1e-12:
            x += step
            break
        length = 1.0
        while (trial := evaluate(x + length * step))[0] > loss - 0.1 * length * decrement:
            length /= 2
        x, (loss, P) = x + length * step, trial
    else:
        warn_accuracy(f"the calibration of predict_proba did not converge in {_MOST_STEPS} steps")
    return max(x[0], _LEAST_SLOPE), x[1:]
