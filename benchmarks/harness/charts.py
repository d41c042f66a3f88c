"""The dashboard's figures. Plotly reads labels as HTML, so all text from a run is escaped."""

import html
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import plotly.graph_objects as go
from plotly.colors import qualitative
from plotly.subplots import make_subplots

from .runs import Case, Run
from .summary import format_number, format_seconds

_GREY = "#8a8f98"
_VERDICT_COLOURS = {"target met": "#0072b2", "target missed": "#d55e00", "no target": _GREY}
_COLOURS = qualitative.D3[:7] + qualitative.D3[8:] + qualitative.Dark24
_DASHES = ("solid", "dash", "dot", "dashdot")

Point = tuple[Case, float]


def ratios(run: Run) -> go.Figure:
    """A bar from 1× to each ratio, on a logarithmic axis, and a tick at its target."""
    rows = [
        (case, baseline, record)
        for case, info in run.results.items()
        for baseline, record in info["baselines"].items()
    ]
    figure = go.Figure()
    for verdict, colour in _VERDICT_COLOURS.items():
        chosen = {y: row for y, row in enumerate(rows) if _verdict(row[2]) == verdict}
        figure.add_bar(
            name=verdict,
            orientation="h",
            y=list(chosen),
            base=1,
            x=[record["ratio"] - 1 for _, _, record in chosen.values()],
            width=0.7,
            marker_color=colour,
            hovertext=[
                f"{case.shape}<br>rmtfast: {format_seconds(run.results[case]['seconds'])}<br>"
                f"{_plain(baseline)}: {format_seconds(record['seconds'])}"
                for case, baseline, record in chosen.values()
            ],
        )
    positions = list(range(len(rows)))
    targets = [record["target"] for _, _, record in rows]
    figure.add_scatter(
        name="target",
        x=targets,
        y=positions,
        mode="markers",
        marker={"symbol": "line-ns", "size": 14, "line": {"width": 2, "color": "black"}},
        hovertext=[f"target: {target}×" for target in targets],
    )
    values = [record["ratio"] for _, _, record in rows]
    figure.add_scatter(
        x=[max(1, value, target or 1) for value, target in zip(values, targets, strict=True)],
        y=positions,
        mode="text",
        text=[f"\u00a0\u00a0{_times(value)}" for value in values],
        textposition="middle right",
        cliponaxis=False,
        showlegend=False,
    )
    reach = [1, *values, *filter(None, targets)]
    figure.update_xaxes(
        title="the baseline's time over ours",
        range=[math.log10(min(reach) / 1.2), math.log10(max(reach) * 2)],
        **_log_axis(reach, _times),
    )
    figure.update_yaxes(
        tickvals=positions,
        ticktext=[f"{_plain(case.name)} <i>vs</i> {_plain(name)}" for case, name, _ in rows],
        range=[len(rows) - 0.4, -0.6],
        showgrid=False,
        zeroline=False,
    )
    figure.update_layout(barmode="overlay")
    return _styled(figure, height=max(220, 110 + 24 * len(rows)))


def throughput(run: Run) -> go.Figure:
    """GFLOP/s against n and against p, under the rate of DGEMM."""
    series: dict[str, list[Point]] = defaultdict(list)
    for case, info in run.results.items():
        if info["gflops"]:
            series[str(info.get("series", case.name))].append((case, info["gflops"]))
    figure = make_subplots(cols=2, shared_yaxes=True, horizontal_spacing=0.04)
    colours, styles = cycle(_COLOURS), {}
    for column, axis in enumerate("np", 1):
        for name, points in series.items():
            for curve in _curves(points, axis):
                group = name if len(curve) > 1 else "single sizes"
                if first := group not in styles:
                    styles[group] = next(colours) if len(curve) > 1 else _GREY
                figure.add_scatter(
                    name=_plain(group),
                    legendgroup=_plain(group),
                    showlegend=first,
                    x=[getattr(case, axis) for case, _ in curve],
                    y=[gflops for _, gflops in curve],
                    mode="lines+markers" if len(curve) > 1 else "markers",
                    marker={"color": styles[group], "size": 7},
                    hovertext=[
                        f"{_title(case)}<br>{format_number(gflops)} GFLOP/s, "
                        f"{gflops / run.dgemm_gflops:.0%} of DGEMM"
                        for case, gflops in curve
                    ],
                    row=1,
                    col=column,
                )
        figure.update_xaxes(title=axis, type="log", dtick="D2", tickformat="~s", col=column)
    figure.add_hline(
        run.dgemm_gflops,
        line={"dash": "dash", "color": "black", "width": 1},
        annotation_text=f"DGEMM: {format_number(run.dgemm_gflops)} GFLOP/s",
        annotation_position="top left",
    )
    rates = [gflops for points in series.values() for _, gflops in points]
    figure.update_yaxes(range=[0, 1.12 * max([run.dgemm_gflops, *rates])])
    figure.update_yaxes(title="GFLOP/s", col=1)
    return _styled(figure, height=440)


def history(runs: Sequence[Run], labels: Sequence[str], topic: str) -> go.Figure:
    """The times and the ratios of one topic's cases, run by run."""
    cases: dict[Case, dict[int, Mapping[str, Any]]] = defaultdict(dict)
    for position, run in enumerate(runs):
        part = run.by_topic().get(topic)
        for case, info in part.results.items() if part else ():
            cases[case][position] = info
    figure = make_subplots(cols=2, horizontal_spacing=0.14)
    reach = [1.0]
    for (case, infos), colour in zip(cases.items(), cycle(_COLOURS)):
        title = _title(case)
        style = {"name": title, "legendgroup": title, "marker_color": colour, "row": 1}
        figure.add_scatter(
            x=list(infos),
            y=[info["seconds"] for info in infos.values()],
            hovertext=[f"{title}: {format_seconds(info['seconds'])}" for info in infos.values()],
            col=1,
            **style,
        )
        baselines = dict.fromkeys(name for info in infos.values() for name in info["baselines"])
        for name, dash in zip(baselines, cycle(_DASHES)):
            line = {
                position: info["baselines"][name]["ratio"]
                for position, info in infos.items()
                if name in info["baselines"]
            }
            reach += line.values()
            figure.add_scatter(
                x=list(line),
                y=list(line.values()),
                hovertext=[f"{title}: {_times(r)} {_plain(name)}" for r in line.values()],
                line_dash=dash,
                showlegend=False,
                col=2,
                **style,
            )
    figure.update_traces(mode="lines+markers")
    figure.update_xaxes(
        tickvals=list(range(len(runs))),
        ticktext=list(map(_plain, labels)),
        range=[-0.5, len(runs) - 0.5],
        zeroline=False,
    )
    seconds = [info["seconds"] for infos in cases.values() for info in infos.values()]
    span = [math.log10(min(seconds) / 2), math.log10(max(seconds) * 2)]
    figure.update_yaxes(title="time", range=span, col=1, **_log_axis(seconds, format_seconds))
    figure.update_yaxes(title="ratio to each baseline", col=2, **_log_axis(reach, _times))
    return _styled(figure, height=max(320, 60 + 20 * min(len(cases), 24)))


def _curves(points: Sequence[Point], axis: str) -> Iterator[list[Point]]:
    """Points along `axis` with the other size fixed; one curve if n and p grow together."""
    other = "p" if axis == "n" else "n"
    points = [point for point in points if getattr(point[0], axis)]
    together = all(len({getattr(case, size) for case, _ in points}) == len(points) for size in "np")
    curves = defaultdict(list)
    for point in sorted(points, key=lambda point: getattr(point[0], axis)):
        curves[None if together else getattr(point[0], other)].append(point)
    for curve in curves.values():
        if len({getattr(case, axis) for case, _ in curve}) == len(curve):
            yield curve
        else:  # cases that differ in something else than their size
            yield from ([point] for point in curve)


def _verdict(record: Mapping[str, Any]) -> str:
    if record["target"] is None:
        return "no target"
    return "target met" if record["ratio"] >= record["target"] else "target missed"


def _log_axis(values: Iterable[float], label: Callable[[float], str]) -> dict[str, Any]:
    powers = [math.floor(math.log10(value)) for value in values]
    steps = (1, 2, 5) if max(powers) - min(powers) < 4 else (1,)
    ticks = [step * 10.0**power for power in range(min(powers), max(powers) + 2) for step in steps]
    return {"type": "log", "tickvals": ticks, "ticktext": list(map(label, ticks))}


def _times(ratio: float) -> str:
    return f"{format_number(ratio)}×"


def _styled(figure: go.Figure, height: int) -> go.Figure:
    figure.update_traces(hoverinfo="text")
    return figure.update_layout(
        template="plotly_white",
        legend_tracegroupgap=0,
        height=height,
        margin={"l": 10, "r": 10, "t": 25, "b": 10},
    )


def _title(case: Case) -> str:
    return _plain(f"{case.name} ({case.shape})" if case.shape else case.name)


def _plain(text: str) -> str:
    return html.escape(text, quote=False)
