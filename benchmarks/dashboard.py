"""Draw saved benchmark runs as one self-contained HTML page."""

import argparse
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from harness import charts
from harness.runs import RUN_HELP, Run, load_runs
from harness.summary import TEXT_COLUMNS, summary_rows
from rmtfast._storage.atomic import atomic_write

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none';
  script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<title>rmtfast benchmarks</title>
<style>
  body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
         max-width: 1200px; margin: 2em auto; padding: 0 1em }
  h2 { margin-top: 2em; border-bottom: 1px solid #d8dde4 }
  .scroll { overflow-x: auto }
  table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
  th, td { padding: 2px 8px; text-align: right; border-bottom: 1px solid #eceff3 }
  td:not(.text) { white-space: nowrap }
  .text { text-align: left }
</style>"""


def page(runs: Sequence[Run]) -> str:
    """The newest run in detail, and the history of all."""
    return "\n".join([_HEAD, f"<script>{get_plotlyjs()}</script>", *_body(runs), "</html>\n"])


def _body(runs: Sequence[Run]) -> Iterator[str]:
    newest = runs[-1]
    topics = newest.by_topic()
    yield "<h1>rmtfast benchmarks</h1>"
    yield f"<p>{escape(newest.describe())} <b>{_targets_met(newest)} targets met.</b></p>"
    overview = [
        [topic, str(len(part.results)), _targets_met(part)] for topic, part in topics.items()
    ]
    yield _table([["topic", "benchmarks", "targets met"], *overview], text=(0,))

    yield "<h2>Ratios to peers</h2>"
    yield "<p>Each baseline is timed in the same run, and checked to give the same answer.</p>"
    compared = {topic: part for topic, part in topics.items() if _records(part)}
    for topic, part in compared.items():
        yield f"<h3>{escape(topic)}</h3>"
        yield _figure(charts.ratios(part))
    if not compared:
        yield "<p>This run has no baselines.</p>"

    yield "<h2>Throughput</h2>"
    if any(info["gflops"] for info in newest.results.values()):
        yield "<p>The ceiling is a float64 matrix product on the same BLAS and threads.</p>"
        yield _figure(charts.throughput(newest))
    else:
        yield "<p>No benchmark of this run counts its operations.</p>"

    yield "<h2>History by commit</h2>"
    machines = list(dict.fromkeys(run.machine for run in runs))
    labels = [
        run.commit[:7]
        + ("+" if run.commit.endswith("+") else "")
        + (f" ({machines.index(run.machine) + 1})" if len(machines) > 1 else "")
        for run in runs
    ]
    rows = [
        [label, f"{run.date:%Y-%m-%d %H:%M}", run.machine, f"{run.dgemm_gflops:.0f}"]
        for label, run in zip(labels, runs, strict=True)
    ]
    yield _table([["commit", "date (UTC)", "machine", "DGEMM, GFLOP/s"], *rows], text=(0, 1, 2))
    for topic in topics:
        yield f"<h3>{escape(topic)}</h3>"
        yield _figure(charts.history(runs, labels, topic))

    yield "<h2>All results</h2>"
    results = ((case.name, info) for case, info in newest.results.items())
    yield _table(summary_rows(results), TEXT_COLUMNS)


def _records(run: Run) -> list[dict[str, Any]]:
    return [record for info in run.results.values() for record in info["baselines"].values()]


def _targets_met(run: Run) -> str:
    met = [record["ratio"] >= record["target"] for record in _records(run) if record["target"]]
    return f"{sum(met)} of {len(met)}"


def _figure(figure: Figure) -> str:
    config = {"displaylogo": False, "modeBarButtons": [["toImage", "zoom2d", "resetScale2d"]]}
    height = f"{figure.layout.height}px"
    return figure.to_html(
        config=config, include_plotlyjs=False, full_html=False, default_height=height
    )


def _table(rows: Sequence[Sequence[str]], text: Sequence[int]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(
            f"<{tag}{' class=text' if index in text else ''}>{escape(cell)}</{tag}>"
            for index, cell in enumerate(cells)
        )

    lines = [line(rows[0], "th"), *(line(row, "td") for row in rows[1:])]
    return "\n".join(["<div class=scroll><table>", *lines, "</table></div>"])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help=f"{RUN_HELP} (default: all)")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the HTML file to write")
    options = parser.parse_args(arguments)
    if options.output.suffix.lower() == ".json":
        parser.error(f"{options.output} is named like a saved run; give -o an .html file")
    try:
        contents = page(load_runs(options.runs)).encode(errors="replace")
        options.output.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(options.output) as file:
            file.write(contents)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
