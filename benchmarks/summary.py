"""Print the newest of the saved runs as Markdown, a table for each topic."""

import argparse
import re
from collections.abc import Sequence

from harness.runs import RUN_HELP, Run, load_runs
from harness.summary import TEXT_COLUMNS, summary_rows


def markdown(run: Run) -> str:
    parts = [_escape(run.describe())]
    for topic, part in run.by_topic().items():
        headings, *rows = summary_rows((case.name, info) for case, info in part.results.items())
        used = [index for index in range(len(headings)) if any(row[index] for row in rows)]
        rule = ["---" if index in TEXT_COLUMNS else "--:" for index in range(len(headings))]
        lines = [_line([row[index] for index in used]) for row in (headings, rule, *rows)]
        parts += [f"### {_escape(topic)}", "\n".join(lines)]
    return "\n\n".join(parts)


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escape, cells))} |"


def _escape(text: str) -> str:
    return re.sub(r"[\\|<*`]|(?<=\])\(", r"\\\g<0>", " ".join(text.split()))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help=f"{RUN_HELP} (default: all)")
    try:
        print(markdown(load_runs(parser.parse_args(arguments).runs)[-1]))
    except (ValueError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
