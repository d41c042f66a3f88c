"""Ridge's two uses of float32 against float64, on twelve kinds of data.

python benchmarks/validation/ridge_floats.py [N P]

Each line has the largest relative errors at five severities. For float32 data, a dash means that
float64 took over.
"""

import sys
import warnings
from pathlib import Path

import numpy as np

from rmtfast import AccuracyWarning, ridge_path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from oracles.float_leverages import KINDS, problem

SEVERITIES = (1, 5, 30, 300, 1e4)


def leverages_in_floats(rng, X, Y, options):
    """The path's errors against its own scores, whose leverages are in float64."""
    z = np.geomspace(10 ** rng.uniform(-8, -2), 10, 6)
    path = ridge_path(X, Y, z, **options)
    exact = np.average((path.loo_scores(z) - Y) ** 2, axis=1, weights=options["sample_weight"])
    return abs(path.loo_mse_by_output / exact - 1).max()


def float32_data(rng, X, Y, options):
    """The default grid's curve, and the minimum, coefficients and scores at its best z."""
    X = X.astype(np.float32)
    single, double = (ridge_path(A, Y, **options) for A in (X, X.astype(float)))
    z, curve = single.best_z, ridge_path(X.astype(float), Y, single.z, **options).loo_mse
    errors = (
        abs(single.loo_mse / curve - 1).max(),
        np.linalg.norm(single.coef() - double.coef(z)) / np.linalg.norm(double.coef(z)),
        abs(single.loo_scores() - double.loo_scores(z)).max() / np.sqrt(Y.var(axis=0).sum()),
    )
    return 0 if errors[0] < 1e-9 else max(*errors, abs(single.best_mse / double.best_mse - 1))


def worst_error(check, n, p):
    print(f"{check.__name__}, {n} x {p}")
    rng, worst = np.random.default_rng(0), 0.0
    for kind in KINDS:
        cells = []
        for severity in SEVERITIES:
            X, Y, weights = problem(rng, kind, n, p, severity)
            options = {"fit_intercept": rng.random() < 0.7, "sample_weight": weights}
            try:
                error = check(rng, X, Y, options)
            except AccuracyWarning:  # Even float64 is in doubt there.
                cells.append("doubt")
            else:
                cells.append(f"{error:.0e}" if error else "    -")
                worst = max(worst, error)
        print(f"  {kind:12}", *cells, flush=True)
    print(f"  worst: {worst:.1e}")
    return worst


def main(n=8000, p=360):
    warnings.simplefilter("error", AccuracyWarning)
    within = [
        worst_error(leverages_in_floats, n, p) <= 1e-7,
        worst_error(float32_data, n // 4, p // 2) <= 1e-3,
    ]
    return not all(within)


if __name__ == "__main__":
    sys.exit(int(main(*map(int, sys.argv[1:]))))
