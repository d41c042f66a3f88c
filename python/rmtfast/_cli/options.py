"""The options that several subcommands take."""

import argparse
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from .. import losses
from .._datasets.parts import folder_files
from .._storage.atomic import atomic_write


def add_loss(
    parser: argparse.ArgumentParser,
    default_threshold: str,
    further: Sequence[str] = (),
    default: str = "squared",
) -> None:
    add = parser.add_argument
    names = ", ".join(dict.fromkeys([*further, *losses.NAMES]))
    add("--loss", default=default, help=f"{names} (default: {default})")
    add("--threshold", type=float, help=f"of the huber loss (default: {default_threshold})")


def chosen_loss(
    arguments: argparse.Namespace, resolve: Callable[[str], losses.Loss] = losses.resolve
) -> losses.Loss:
    loss = resolve(arguments.loss)
    if arguments.threshold is None:
        return loss
    if not isinstance(loss, losses.Huber):
        raise ValueError(f"--threshold needs --loss huber, but the loss is {loss.name}")
    return losses.Huber(arguments.threshold)


def add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plot", metavar="FILE", help="save a picture (.png, .pdf or .svg); needs matplotlib"
    )


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the report")
    parser.add_argument("--output", metavar="FILE", help="write the report or the JSON there")


def deliver_report(arguments: argparse.Namespace, text: str, document: dict[str, Any]) -> None:
    if arguments.json:
        text = json.dumps(document, allow_nan=False)
    if arguments.output is None:
        print(text)
    else:
        with atomic_write(arguments.output) as file:
            file.write(f"{text}\n".encode())


def check_outputs(
    arguments: argparse.Namespace, options: Iterable[str], inputs: Iterable[str | None]
) -> None:
    """Refuse, before the work, an output that cannot be written or would replace another file."""
    taken = [os.path.realpath(path) for path in inputs if path]
    for folder in list(filter(os.path.isdir, taken)):
        taken += map(os.path.realpath, folder_files(Path(folder)))
    for option in options:
        if (path := getattr(arguments, option)) is None:
            continue
        target = os.path.realpath(path)
        if target in taken:
            raise ValueError(f"--{option} must not replace {path}, which this command also uses")
        if os.path.isdir(target) or not os.path.isdir(os.path.dirname(target)):
            raise ValueError(f"--{option} must name a file in a folder that exists, but is {path}")
        taken.append(target)
