"""What the site needs beyond mkdocs.yml's settings."""

import posixpath
import re
from typing import Any

import griffe


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Keep only the text of each link that leads out of docs/, as the site lacks those files."""
    folder = posixpath.dirname(page.file.src_uri)

    def within_the_site(link: re.Match[str]) -> str:
        leaves = posixpath.normpath(posixpath.join(folder, link["target"])).startswith("../")
        return link["text"] if leaves else link[0]

    return re.sub(r"\[(?P<text>[^\]]+)\]\((?P<target>\.\./[^)\s]+)\)", within_the_site, markdown)


class ListEveryMethod(griffe.Extension):
    """mkdocstrings hides a method with no docstring, though its signature may say enough."""

    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        func.docstring = func.docstring or griffe.Docstring("", parent=func)
