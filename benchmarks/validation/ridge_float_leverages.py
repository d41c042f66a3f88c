"""The path's errors, whose leverages may be in float32, against its own scores in float64.

python benchmarks/validation/ridge_float_leverages.py [N P]
"""

import contextlib
import itertools
import sys
import warnings
from pathlib import Path

import numpy as np

from rmtfast import AccuracyWarning, ridge_path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from oracles.float_leverages import KINDS, problem

TOLERANCE = 1e-7


def main(n=8000, p=360):
    warnings.simplefilter("error", AccuracyWarning)
    rng, worst = np.random.default_rng(0), 0.0
    for kind in KINDS:
        errors = []
        for severity, intercept in itertools.product([1, 5, 30, 300, 1e4], [False, True]):
            X, Y, weights = problem(rng, kind, n, p, severity)
            z = np.geomspace(10 ** rng.uniform(-8, -2), 10, 6)
            with contextlib.suppress(AccuracyWarning):  # Even float64 is in doubt there.
                path = ridge_path(X, Y, z, fit_intercept=intercept, sample_weight=weights)
                exact = np.average((path.loo_scores(z) - Y) ** 2, axis=1, weights=weights)
                errors.append(abs(path.loo_mse_by_output / exact - 1).max())
        print(f"{kind:12}", *(f"{error:.0e}" for error in errors))
        worst = max(worst, *errors)
    print(f"worst relative error: {worst:.1e}")
    return worst > TOLERANCE


if __name__ == "__main__":
    sys.exit(int(main(*map(int, sys.argv[1:]))))
