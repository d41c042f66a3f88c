"""`Analysis.importances` beside refits without each column, and its share of the job's time.

python benchmarks/validation/importance_accuracy.py [--size tiny] [--head HEAD] [NAME ...]

Each table in the folder RMTFAST_UCI gives 1,000 rows; without it, scikit-learn's wine stands in.
Every column is refitted at the same z. "Off" is the greatest difference from a refit, as a share of
the greatest rise. "Same" says whether both put the same column first. "network" counts the tables
on which the defaults choose it.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas
from sklearn.datasets import load_wine

from rmtfast import RidgePath, analyze, ridge_path, robust_path
from rmtfast._analysis.importances import importances
from rmtfast._analysis.targets import Targets

HEADS = {
    "ridge": lambda task: {"loss": "squared", "features": 0},
    "convex": lambda task: {"loss": "huber" if task == "regression" else "softmax", "features": 0},
    "layer": lambda task: {"loss": "squared", "features": 1024},
    "network": lambda task: {},
}


def tables(size):
    if size == "tiny" or not (folder := os.environ.get("RMTFAST_UCI")):
        return {"wine": load_wine(as_frame=True).frame}
    return {f.stem: pandas.read_parquet(f)[:1000] for f in sorted(Path(folder).glob("*.parquet"))}


def refitted_loss(found, inputs, targets, block):
    """A column of zeros is one that the fit lacks."""
    inputs, layer = inputs.copy(), found.head._preparation.layer
    inputs[:, block] = 0
    X = inputs if layer is None else layer.lazy(inputs).to_array()
    if isinstance(found.path, RidgePath):
        return ridge_path(X, targets.matrix(), found.best_z, **found.rows.options()).best_loss
    return robust_path(X, found.y, found.best_z, loss=found.loss, **found.rows.options()).best_loss


def check(X, y, options):
    started = time.process_time()
    found = analyze(X, y, **options)
    job, steps = time.process_time() - started, found.head._preparation
    if not options and steps.layer is None:
        return None
    samples, targets = steps.encoded(X)[0], Targets.of(y, found.rows, found.task)
    scores = found.path.loo_scores().reshape(len(y), -1)
    started = time.process_time()
    rises = dict(importances(found.path, found.head, samples, scores, targets, found.rows, 0))
    seconds = time.process_time() - started
    inputs, names = np.asarray(steps.scaled(samples)), list(rises)
    blocks = {block.name: block.features for block in steps.encoding.blocks}
    whole = refitted_loss(found, inputs, targets, slice(0))
    true = np.array([refitted_loss(found, inputs, targets, blocks[name]) - whole for name in names])
    off = np.abs([rises[name] for name in names] - true).max() / np.abs(true).max()
    return off, true.argmax() == 0, seconds, job


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these tables")
    parser.add_argument("--size", choices=["tiny", "standard"], default="standard")
    parser.add_argument("--head", choices=HEADS, action="append", help="only these heads")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'table':<16}{'head':<8}{'off':>7}{'same':>6}{'seconds':>9}{'of':>7}")
    rows = {head: [] for head in arguments.head or HEADS}
    for name, table in tables(arguments.size).items():
        if arguments.names and name not in arguments.names:
            continue
        X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
        task = analyze(X, y, loss="squared", features=0, forecast=False).task
        for head, found in rows.items():
            if (row := check(X, y, HEADS[head](task))) is not None:
                found.append(row)
                print("{:<16}{:<8}{:>7.1%}{!s:>6}{:>9.3f}{:>7.2f}".format(name, head, *row))
    for head, found in rows.items():
        if not found:
            continue
        off, same, seconds, job = np.transpose(found)
        print(
            f"{head}: off by {np.median(off):.1%} in the median and {off.max():.1%} at most, the "
            f"same first in {same.sum():.0f} of {len(same)}, "
            f"{seconds.sum() / job.sum():.0%} of the time"
        )


if __name__ == "__main__":
    main()
