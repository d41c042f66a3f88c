"""Compares `robust_path`'s default search with a fine scan, on badly scaled problems.

PYTHONPATH=tests python benchmarks/validation/robust_scales_sweep.py [PROBLEMS [FIRST]]
"""

import sys

from oracles.robust_scales import LOSSES, search_miss

TOLERABLE_MISS = 0.01


def main(problems: int = 600, first: int = 0) -> int:
    silent, warnings = 0, 0
    for seed in range(first, first + problems):
        miss, warned = search_miss(seed)
        warnings += warned
        if miss > TOLERABLE_MISS and not warned:
            silent += 1
            print(f"seed {seed}, {LOSSES[seed % len(LOSSES)]}: missed by {miss:.1%}")
    print(f"{problems} problems: {warnings} warned, {silent} missed without a warning")
    return int(silent > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
