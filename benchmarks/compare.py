"""Compare the ratios to the baselines in two saved runs.

Exits with 1 if a ratio regressed, and with 2 if the runs cannot be compared.
"""

import argparse
import sys

from harness.runs import RUN_HELP, Case, Run, load_runs
from harness.summary import align, format_number


def ratios(run: Run) -> dict[tuple[Case, str], float]:
    return {
        (case, baseline): record["ratio"]
        for case, info in run.results.items()
        for baseline, record in info["baselines"].items()
    }


def change(old: float | None, new: float | None, tolerance: float) -> list[str]:
    """The relative change of a ratio, and the verdict."""
    if old is None or new is None:
        return ["", "new" if old is None else "not run"]
    return [f"{new / old - 1:+.0%}", "REGRESSED" if new < (1 - tolerance) * old else ""]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", help=RUN_HELP)
    parser.add_argument("new", help="the run to judge")
    parser.add_argument(
        "--tolerance",
        type=float,
        default=0.15,
        help="the fraction by which a ratio may fall (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    if not 0 <= options.tolerance < 1:
        parser.error(f"--tolerance must be a fraction in [0, 1), got {options.tolerance}")
    try:
        old_run, new_run = load_runs([options.old])[-1], load_runs([options.new])[-1]
    except (ValueError, OSError) as error:
        parser.error(str(error))
    old, new = ratios(old_run), ratios(new_run)
    if not (common := old.keys() & new.keys()):
        parser.error("the runs share no benchmark with a baseline at the same size")

    rows = [["benchmark", "size", "baseline", "old", "new", "change", ""]]
    for case, baseline in new | old:
        pair = old.get((case, baseline)), new.get((case, baseline))
        shown = ["" if ratio is None else f"{format_number(ratio)}×" for ratio in pair]
        rows.append([case.name, case.shape, baseline, *shown, *change(*pair, options.tolerance)])
    print(f"Old: {old_run.describe()}\nNew: {new_run.describe()}")
    if old_run.machine != new_run.machine:
        print("The machines differ, which can change a ratio by itself.")
    print("", *align(rows, left=(0, 1, 2, 6)), "", sep="\n")
    regressed = sum(row[-1] == "REGRESSED" for row in rows)
    print(f"{regressed} of {len(common)} ratios fell by more than {options.tolerance:.0%}.")
    return 1 if regressed else 0


if __name__ == "__main__":
    sys.exit(main())
