"""What `analyze` claims of a head, beside what that head gets on fresh rows."""

import itertools
import warnings
from typing import NamedTuple

import numpy as np

from rmtfast import AccuracyWarning, analyze

SIGNALS = {"none": 0.0, "weak": 1.0, "strong": 3.0}
SHAPES = ("tall", "wide")
ROWS = ("plain", "groups", "weights")
# The number of classes, of which a regression has none, and their sizes.
TARGETS = [(0, ""), *itertools.product((2, 3, 10, 77), ("equal", "random", "one rare"))]
GROUP_SIZE, FRESH_ROWS = 4, 4000


class Cell(NamedTuple):
    classes: int
    sizes: str
    head: str
    signal: str
    shape: str
    rows: str


class Outcome(NamedTuple):
    claim: float
    truth: float
    coverage: float

    def holds(self, cell):
        allowed = 0.04 if cell.classes else 0.1 * self.truth
        return abs(self.claim - self.truth) <= allowed and self.coverage >= 0.8


def heads(classes):
    if classes == 0:
        return ["squared", "huber", "auto"]
    return ["squared", "logistic", "squared_hinge" if classes == 2 else "softmax"]


def every_cell():
    return [
        Cell(*target, head, *rest)
        for target in TARGETS
        for head in heads(target[0])
        for rest in itertools.product(SIGNALS, SHAPES, ROWS)
    ]


def spread_cells():
    """Each target with each head, with the other factors in turn, and twice for a regression."""
    targets = [TARGETS[0], *TARGETS]
    return [
        Cell(
            *target,
            head,
            list(SIGNALS)[(i + j) % 3],
            SHAPES[(i + j) % 2],
            ROWS[(i // 3 + i - j) % 3],
        )
        for i, target in enumerate(targets)
        for j, head in enumerate(heads(target[0]))
    ]


def _labels(cell, count, rng, designed):
    k = cell.classes
    if cell.sizes == "equal" and designed:
        return rng.permutation(count) % k
    shares = np.ones(k)
    shares[0] = 0.15 if cell.sizes == "one rare" else 1
    return rng.choice(k, count, p=shares / shares.sum())


def _draw(cell, n, centres, rng, designed=False):
    """The rows of a group share their label, and half of their noise."""
    groups = np.arange(n) // (GROUP_SIZE if cell.rows == "groups" else 1)
    count, p = groups[-1] + 1, centres.shape[1]

    def noise(*shape):
        own = rng.standard_normal((n, *shape))
        return (own + rng.standard_normal((count, *shape))[groups]) / np.sqrt(2)

    X = noise(p)
    if cell.classes:
        y = _labels(cell, count, rng, designed)[groups]
        X += centres[y]
    else:
        y = X @ centres[0] + noise() + 5
    weights = rng.uniform(0.2, 2, n) if cell.rows == "weights" else np.ones(n)
    return X, y, groups, weights


def trial(cell, seed):
    """The claim, the truth, and whether `error_interval` holds the truth."""
    rng, k = np.random.default_rng(seed), cell.classes
    n = 8 * k if k > 30 else 240
    if k > 30 and cell.head == "logistic" and cell.shape == "wide" and cell.rows != "groups":
        n //= 2  # Harder for the claim, and a sixth of the work of its k fits.
    p = 12 if cell.shape == "tall" else n + 20
    centres = rng.standard_normal((max(k, 1), p)) * SIGNALS[cell.signal] / np.sqrt(p)
    X, y, groups, weights = _draw(cell, n, centres, rng, designed=True)
    options = {"groups": {"groups": groups}, "weights": {"sample_weight": weights}}
    with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
        task = "classification" if k else "regression"
        found = analyze(
            X, y, task=task, loss=cell.head, forecast=False, **options.get(cell.rows, {})
        )
    X, y, _, weights = _draw(cell, FRESH_ROWS, centres, rng)
    predicted = found.head.predict(X)
    truth = np.average(predicted != y if k else (predicted - y) ** 2, weights=weights)
    low, high = found.error_interval
    return found.error, truth, low <= truth <= high


def outcome(cell, trials=None):
    """Groups give the noisiest claims, most of all in few classes, so they get more trials."""
    if trials is None:
        trials = (
            20 if cell.rows != "groups" or not cell.classes else 60 if cell.classes > 3 else 240
        )
    return Outcome(*np.mean([trial(cell, seed) for seed in range(trials)], axis=0))
