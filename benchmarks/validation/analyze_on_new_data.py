"""The error that `analyze` claims, beside what its saved head gets on new data.

python benchmarks/validation/analyze_on_new_data.py [--rows N]

The real data are read from RMTFAST_BANKING77 (an .npz), RMTFAST_TABLES (a folder with
penguins.csv) and RMTFAST_FASHION_MNIST (by default Debian's dataset-fashion-mnist). What is
missing is skipped. The exit status is 1 if a claim is more than three standard errors off.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from rmtfast import Head, analyze, load_dataset

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from oracles.dependent_rows import customers, series

FASHION = Path(os.environ.get("RMTFAST_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def some(rows, X, y):
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    return X[chosen], y[chosen]


def problems(rows):
    """A name, (X, y), new rows as `test` takes them, and further options of `analyze`."""
    if path := os.environ.get("RMTFAST_BANKING77"):
        with np.load(path) as data:
            train = some(rows, data["X_train"], data["y_train"])
            yield "Banking77", train, (data["X_test"], data["y_test"]), {}
    if folder := os.environ.get("RMTFAST_TABLES"):
        import pandas

        table = pandas.read_csv(Path(folder, "penguins.csv")).sample(frac=1, random_state=0)
        for target in ("species", "sex", "body_mass_g"):
            known = table.dropna(subset=target)
            X, y = known.drop(columns=target), known[target].to_numpy()
            yield f"penguins, {target}", (X[:200], y[:200]), (X[200:], y[200:]), {}
    if FASHION.is_dir():
        train, new = (load_dataset(next(FASHION.glob(f"{s}-images*"))) for s in ("train", "t10k"))
        yield "Fashion-MNIST", some(rows, train.X, train.y), (new.X, new.y), {"features": 512}
    *train, groups = customers(100, seed=0)
    yield "repeated customers", train, customers(2000, seed=1), {"groups": groups}
    yield "AR(0.95) series", series(2000, seed=0), series(40_000, seed=1), {"ordered": True}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=5000, help="the most training rows")
    print(f"{'data':<24}{'rows':>6}  {'head':<8}{'claimed':>22}{'on new rows':>22}  gap in s.e.")
    worst = 0.0
    for name, train, new, options in problems(parser.parse_args().rows):
        found = analyze(*train, test=new, forecast=False, **options)
        with tempfile.TemporaryDirectory() as folder:
            found.head.save(Path(folder, "head.npz"))
            predicted = Head.load(Path(folder, "head.npz")).predict(new[0])
        error = np.mean(predicted != new[1] if found.classes else (predicted - new[1]) ** 2)
        gap = (error - found.error) / (np.hypot(found.error_se, found.test.error_se) or 1)
        worst = max(worst, abs(gap))
        claimed = f"{found.error:.4g} ± {found.error_se:.2g}"
        got = f"{error:.4g} ± {found.test.error_se:.2g}"
        head = found.test.name
        print(f"{name:<24}{found.n_samples:>6}  {head:<8}{claimed:>22}{got:>22}  {gap:+.1f}")
    return int(worst > 3)


if __name__ == "__main__":
    sys.exit(main())
