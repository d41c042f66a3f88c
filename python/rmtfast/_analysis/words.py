"""The words that move a head most."""

from typing import Any

import numpy as np

from .head import Head


def strongest_words(head: Head, count: int) -> dict[str, dict[Any, list[str]]]:
    """For each text column, the words of greatest coefficient towards each class, or for a number
    towards "higher" and "lower". A head with a layer, or with several outputs, has none.
    """
    steps = head._preparation
    if steps.encoding is None or steps.layer or (head.classes is None and head.coef.ndim == 2):
        return {}
    if not (blocks := [block for block in steps.encoding.blocks if block.kind == "text"]):
        return {}
    sides = ["lower", "higher"] if head.classes is None else head.classes.tolist()
    names, found = steps.encoding.feature_names, {}
    for block in blocks:
        prefix = f"{block.name}: "  # Runs of characters have another.
        words = [j for j in range(len(names))[block.features] if names[j].startswith(prefix)]
        coef = head._contrast(head.coef[words]).T
        if steps.scale is not None:
            coef = coef / steps.scale[words]
        found[block.name] = {
            side: [
                names[words[j]].removeprefix(prefix)
                for j in np.argsort(-pull, kind="stable")[:count]
                if pull[j] > 0
            ]
            for side, pull in zip(sides, [-coef, coef] if coef.ndim == 1 else coef, strict=True)
        }
    return found
