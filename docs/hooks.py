"""MkDocs hooks. A link to a source file works in the repository, but the site lacks that file."""

import posixpath
import re
from typing import Any


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Keep only the text of each link that leads out of docs/."""
    folder = posixpath.dirname(page.file.src_uri)

    def within_the_site(link: re.Match[str]) -> str:
        leaves = posixpath.normpath(posixpath.join(folder, link["target"])).startswith("../")
        return link["text"] if leaves else link[0]

    return re.sub(r"\[(?P<text>[^\]]+)\]\((?P<target>\.\./[^)\s]+)\)", within_the_site, markdown)
