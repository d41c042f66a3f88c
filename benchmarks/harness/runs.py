"""Runs that pytest-benchmark saved, read back for the dashboard, the summary and comparisons."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from .side_by_side import FORMAT_VERSION
from .topics import TOPICS, topic_of

STORAGE = Path(".benchmarks")
RUN_HELP = f"a saved run: its JSON file, a folder of them, or its number under {STORAGE}"


class Case(NamedTuple):
    """What makes two results comparable: one benchmark at one size."""

    file: str
    name: str
    n: int | None
    p: int | None

    @property
    def shape(self) -> str:
        sizes = {"n": self.n, "p": self.p}
        return ", ".join(f"{axis}={size:,}" for axis, size in sizes.items() if size is not None)


@dataclass(frozen=True)
class Run:
    """`results` holds each case's `extra_info`, as `SideBySide` wrote it."""

    date: datetime
    commit: str
    machine: str
    dgemm_gflops: float
    results: dict[Case, dict[str, Any]]

    def by_topic(self) -> dict[str, "Run"]:
        """The run's parts, in the order of `TOPICS`."""
        parts: dict[str, dict[Case, dict[str, Any]]] = {topic: {} for topic in TOPICS}
        for case, info in self.results.items():
            parts.setdefault(topic_of(case.file, case.name), {})[case] = info
        return {topic: replace(self, results=part) for topic, part in parts.items() if part}

    def describe(self) -> str:
        return (
            f"Commit {self.commit}, {self.date:%Y-%m-%d}; {self.machine}; "
            f"DGEMM: {self.dgemm_gflops:.0f} GFLOP/s."
        )


def load_runs(names: Sequence[str]) -> list[Run]:
    """The named runs, or else all that are saved: one for each commit and machine, oldest first.

    A file that is no run raises a ValueError that names it.
    """
    paths = [path for name in names for path in _find(name)] or sorted(STORAGE.rglob("*.json"))
    runs = _merge(run for path in paths if (run := _read(path)))
    if not runs:
        raise ValueError(f"no timed results in {', '.join(names) or STORAGE}; run `make bench`")
    return runs


def _find(name: str) -> list[Path]:
    path = Path(name)
    if path.is_file():
        return [path]
    if name.isdecimal() and not path.is_dir():
        found = sorted(STORAGE.rglob(f"{int(name):04}_*.json"))
    else:
        found = sorted(path.rglob("*.json"))
    if not found:
        raise ValueError(f"{name}: no such saved run")
    return found


def _merge(runs: Iterable[Run]) -> list[Run]:
    """A suite may be run in parts. Of two results for one case, the later stands."""
    merged: dict[tuple[str, str], Run] = {}
    for run in sorted(runs, key=lambda run: run.date):
        if earlier := merged.pop((run.commit, run.machine), None):
            ceiling = max(earlier.dgemm_gflops, run.dgemm_gflops)
            run = Run(run.date, run.commit, run.machine, ceiling, earlier.results | run.results)
        merged[run.commit, run.machine] = run
    return list(merged.values())


def _read(path: Path) -> Run | None:
    try:
        return _parse(json.loads(path.read_bytes()))
    except KeyError as error:
        raise ValueError(f"{path}: not a saved run: it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path}: not a saved run: {error}") from error


def _parse(saved: Any) -> Run | None:
    results = {}
    for benchmark in saved["benchmarks"]:
        info = benchmark["extra_info"]
        if "baselines" in info:
            _check(info)
            file = Path(benchmark["fullname"].partition("::")[0]).stem.removeprefix("bench_")
            name = benchmark["name"].removeprefix("test_")
            results[Case(file, name, info["n"], info["p"])] = info
    if not results:
        return None
    info = next(iter(results.values()))
    machine = "{cpu}; {blas}; threads: {threads}".format_map(info)
    date = datetime.fromisoformat(saved["datetime"]).astimezone(UTC)
    return Run(date, str(info["commit"]), machine, info["dgemm_gflops"], results)


def _check(info: dict[str, Any]) -> None:
    """A NaN ratio would pass every comparison, so numbers are checked here, once."""
    if info["format_version"] > FORMAT_VERSION:
        raise ValueError(f"format {info['format_version']} is newer than this code")
    optional = ("n", "p", "gflops", "dgemm_share", "peak_bytes")
    positive = [info["seconds"], info["dgemm_gflops"]]
    others = [info[key] for key in optional] + [info.get("test_loss")]
    for record in info["baselines"].values():
        positive += [record["seconds"], record["ratio"], *record["contenders"].values()]
        others += [record["target"], record.get("test_loss")]
    if not isinstance(info.get("data") or "", str):
        raise ValueError("the name of the data is not text")
    if not all(0 < value < math.inf for value in positive) or not all(
        value is None or 0 <= value < math.inf for value in others
    ):
        raise ValueError("a time, size or ratio is negative, zero or not finite")
