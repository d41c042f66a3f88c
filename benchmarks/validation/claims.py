"""The error that `analyze` claims, beside its head's error on fresh rows, on seeded simulations.

python benchmarks/validation/claims.py [--all] [--trials N]

A cell holds if the mean claim is within 4 points of the truth, or 10% of an MSE, and if
`error_interval` covers the truth in 80% of the trials. The exit status is 1 if one does not.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from oracles.claims import every_cell, outcome, spread_cells


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="every combination, 17 times as many")
    parser.add_argument("--trials", type=int, help="default: 20, or more for classes in groups")
    arguments = parser.parse_args()
    cells, failures = every_cell() if arguments.all else spread_cells(), 0
    print("| Classes | Head | Signal | Shape | Rows | Claim | Truth | Covered |")
    print("|---|---|---|---|---|--:|--:|--:|")
    with ProcessPoolExecutor(os.cpu_count(), initializer=threadpool_limits, initargs=(1,)) as pool:
        outcomes = pool.map(partial(outcome, trials=arguments.trials), cells)
        for cell, found in zip(cells, outcomes, strict=True):
            target, style = (
                (f"{cell.classes} {cell.sizes}", ".1%") if cell.classes else ("none", ".2f")
            )
            figures = f"{found.claim:{style}}", f"{found.truth:{style}}", f"{found.coverage:.0%}"
            mark = "" if found.holds(cell) else " fails"
            print("|", " | ".join([target, *cell[2:], *figures]), f"|{mark}", flush=True)
            failures += bool(mark)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
