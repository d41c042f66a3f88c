"""What the site needs beyond mkdocs.yml's settings."""

import posixpath
import re
from typing import Any

import griffe

# A one-letter symbol, perhaps with a bar, and its index: δ_a, S̄_l, Q_{-i}. Not a name like n_rows.
SUBSCRIPT = re.compile(
    r"(?<![a-z_])(?P<symbol>[A-Za-z\u0391-\u03c9]\u0304?)"
    r"_(?:\{(?P<braced>[^{}<]+)\}|(?P<plain>[A-Za-z]{1,3})(?![A-Za-z_]))"
)
# Tags, and all code but the blocks that start with an equation's number.
VERBATIM = re.compile(r"(<code(?!>\([A-Z]?\d+\) ).*?</code>|<[^>]+>)", re.S)
# The dash between a parameter and its description, where there is none.
EMPTY_DESCRIPTION = re.compile(r'\u2013\s*<div class="doc-md-description">\s*</div>')


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Keep only the text of each link that leads out of docs/, as the site lacks those files."""
    folder = posixpath.dirname(page.file.src_uri)

    def within_the_site(link: re.Match[str]) -> str:
        leaves = posixpath.normpath(posixpath.join(folder, link["target"])).startswith("../")
        return link["text"] if leaves else link[0]

    return re.sub(r"\[(?P<text>[^\]]+)\]\((?P<target>\.\./[^)\s]+)\)", within_the_site, markdown)


def on_page_content(html: str, **_: Any) -> str:
    """Set indices as subscripts, and drop dashes that lead to nothing."""
    parts = VERBATIM.split(EMPTY_DESCRIPTION.sub("", html))
    lowered = r"\g<symbol><sub>\g<braced>\g<plain></sub>"
    parts[::2] = [SUBSCRIPT.sub(lowered, text) for text in parts[::2]]
    return "".join(parts)


class ListEveryMethod(griffe.Extension):
    """mkdocstrings hides a method with no docstring, though its signature may say enough."""

    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        func.docstring = func.docstring or griffe.Docstring("", parent=func)


class MendParameters(griffe.Extension):
    """Undo what griffe misreads in numpydoc's lists."""

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        for section in obj.docstring.parsed if obj.docstring else ():
            if section.kind.value not in ("parameters", "attributes"):
                continue
            for entry in section.value:
                # "int, str or None" is no tuple, and needs no brackets.
                if isinstance(entry.annotation, griffe.ExprTuple):
                    entry.annotation.implicit = True
                if section.kind.value == "parameters":
                    follow_signature(entry, getattr(obj, "parameters", griffe.Parameters()))


def follow_signature(entry: griffe.DocstringParameter, signature: griffe.Parameters) -> None:
    """Give a parameter its own default and type.

    griffe takes the first of {"a", "b"} for the default, and gives all the names on one line the
    default and the type of the first.
    """
    if entry.name not in signature:
        return
    own = signature[entry.name]
    entry.value = own.default
    if any(entry.annotation is other.annotation for other in signature):
        entry.annotation = own.annotation
