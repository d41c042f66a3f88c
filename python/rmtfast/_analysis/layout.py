"""A report's sections, set as text for a terminal or as HTML for a notebook.

Any string may come from a user's file, so each is escaped here.
"""

import html
import textwrap
from dataclasses import dataclass, field

from .._storage.refusal import one_line

_WIDTH = 100
_LONGEST_CELL = 42


@dataclass(frozen=True)
class Section:
    """Its parts appear in this order. The table's `text_columns` are set to the left."""

    title: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    table: dict[str, list[str]] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    text_columns: tuple[str, ...] = ()


def as_text(sections: list[Section]) -> str:
    return "\n\n".join("\n".join(_text_lines(section)) for section in sections)


def shortened(text: str, longest: int = _LONGEST_CELL) -> str:
    text = one_line(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _text_lines(section: Section) -> list[str]:
    lines = [_wrapped(section.title, 2)] if section.title else []
    indent = max(8, *(len(name) + 1 for name in ["", *section.facts]))
    lines += [_wrapped(f"{name:<{indent}}{text}", indent) for name, text in section.facts.items()]
    columns = []
    for name, values in section.table.items():
        cells = [name, *map(shortened, values)]
        align = str.ljust if name in section.text_columns else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    lines += ["  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True)]
    return lines + [_wrapped(line, 2) for line in section.lines]


def _wrapped(line: str, indent: int) -> str:
    return textwrap.fill(
        one_line(line), _WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def as_html(sections: list[Section]) -> str:
    parts = []
    for section in sections:
        if section.title:
            parts.append(f"<p><b>{_escaped(section.title)}</b></p>")
        rows = [
            _cell("th", name, True) + _cell("td", text, True)
            for name, text in section.facts.items()
        ]
        left = [name in section.text_columns for name in section.table]
        for place, row in enumerate(_table_rows(section.table)):
            tag = "td" if place else "th"
            rows.append("".join(_cell(tag, *cell) for cell in zip(row, left, strict=True)))
        if rows:
            parts.append(f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")
        parts += [f"<p>{_escaped(line)}</p>" for line in section.lines]
    # The classes keep a notebook from reading a label's dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table_rows(table: dict[str, list[str]]) -> list[tuple[str, ...]]:
    return [tuple(table), *zip(*table.values(), strict=True)] if table else []


def _cell(tag: str, text: str, left: bool) -> str:
    style = "text-align:left" if left else "text-align:right;white-space:nowrap"
    return f'<{tag} style="{style}">{_escaped(text)}</{tag}>'


def _escaped(text: str) -> str:
    return html.escape(one_line(text))
