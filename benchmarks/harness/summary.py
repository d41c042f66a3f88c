"""The table of ratios against targets that ends a run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

_HEADINGS = ("benchmark", "data", "n", "p", "time", "test loss", "GFLOP/s", "of DGEMM", "peak")
_BASELINE_HEADINGS = ("baseline", "time", "test loss", "ratio", "target", "")
TEXT_COLUMNS = (0, 1, 9, 14)


def format_seconds(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e3)):
        if seconds * scale >= 0.9995:
            return f"{format_number(seconds * scale)} {unit}"
    return f"{format_number(seconds * 1e6)} µs"


def format_number(value: float) -> str:
    """Three significant digits, without an exponent for large values."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def align(rows: Sequence[Sequence[str]], left: Iterable[int]) -> list[str]:
    """Rows as lines of columns, flush right but for the columns in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<" if index in left else ">" for index in range(len(widths))]
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return [pattern.format(*row).rstrip() for row in rows]


def summary_rows(results: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Sequence[str]]:
    """Headings, then a row for each benchmark and baseline, from pairs of name and `extra_info`."""
    return [_HEADINGS + _BASELINE_HEADINGS] + [
        row for name, info in results for row in _rows(name, info)
    ]


def _format_loss(record: Mapping[str, Any]) -> str:
    return "" if (loss := record.get("test_loss")) is None else f"{loss:.4g}"


def _rows(name: str, info: Mapping[str, Any]) -> Iterator[list[str]]:
    ours = [
        name,
        info.get("data") or "",
        "" if info["n"] is None else f"{info['n']:,}",
        "" if info["p"] is None else f"{info['p']:,}",
        format_seconds(info["seconds"]),
        _format_loss(info),
        "" if info["gflops"] is None else format_number(info["gflops"]),
        "" if info["gflops"] is None else f"{info['dgemm_share']:.0%}",
        "" if info["peak_bytes"] is None else f"{format_number(info['peak_bytes'] / 1e6)} MB",
    ]
    if not info["baselines"]:
        yield ours + [""] * len(_BASELINE_HEADINGS)
    for baseline, record in info["baselines"].items():
        ratio, target, contenders = record["ratio"], record["target"], record["contenders"]
        winner = f" ({min(contenders, key=contenders.get)})" if len(contenders) > 1 else ""
        yield [
            *ours,
            baseline + winner,
            format_seconds(record["seconds"]),
            _format_loss(record),
            f"{format_number(ratio)}×",
            "" if target is None else f"{format_number(target)}×",
            "" if target is None else "met" if ratio >= target else "MISSED",
        ]
        ours = [""] * len(ours)
