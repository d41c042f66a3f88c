"""The header of Weka's ARFF. What follows it is a delimited table."""

import re

from ..._storage.refusal import quote
from .sniff import TextLayout

_START = re.compile(r"(?:[ \t]*+(?:%.*+)?\n)*+[ \t]*@relation\b", re.IGNORECASE)
_DATA = re.compile(r"^[ \t]*@data[ \t,;]*(?:\n|\Z)", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+(?:'((?:\\.|[^'\\\n])*)'|"(.*?)"|([^\s{]+))[ \t]*(.*)""",
    re.IGNORECASE | re.MULTILINE,
)
_TYPES = ("{", "numeric", "real", "integer", "string", "date")
_COMMENT = re.compile(r"^[ \t]*%.*", re.MULTILINE)
_DOUBLE_QUOTED = re.compile(r'(?:^|,) *"', re.MULTILINE)


def is_arff(text: str) -> bool:
    return bool(_START.match(text))


def without_comments(text: str) -> str:
    """The text with its comment lines emptied."""
    return _COMMENT.sub("", text)


def arff_layout(text: str) -> TextLayout:
    data = _DATA.search(text)
    attributes = _ATTRIBUTE.findall(text, 0, data.start()) if data else []
    if not data or not attributes:
        raise ValueError("is an ARFF file with no @attribute lines, or no @data line after them")
    names = ["".join(spellings).replace("\\'", "'") for *spellings, _ in attributes]
    types = [kind.lower() for *_, kind in attributes]
    for name, kind in zip(names, types, strict=True):
        if not kind.startswith(_TYPES):
            raise ValueError(
                f"attribute {quote(name)} has the type {quote(kind)}, which is not read"
            )
    first = text[data.end() :].lstrip().partition("\n")[0]
    if first.startswith("{"):
        raise ValueError("is a sparse ARFF file; save it dense, or in the libsvm format")
    return TextLayout(
        delimiter="," if "," in first or len(names) == 1 else " ",
        header=names,
        skipped=[],
        first_row=text.count("\n", 0, data.end()) + 1,
        offset=data.end(),
        nominal=frozenset(index for index, kind in enumerate(types) if kind.startswith("{")),
        quote='"' if _DOUBLE_QUOTED.search(text, data.end()) else "'",
        escape="\\",
        last_is_target=True,
    )
