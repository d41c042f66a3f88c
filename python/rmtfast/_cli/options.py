"""The options that both subcommands take."""

import argparse

from .. import losses


def add_loss(parser: argparse.ArgumentParser, default_threshold: str) -> None:
    add = parser.add_argument
    add("--loss", default="squared", help=f"{', '.join(losses.NAMES)} (default: squared)")
    add("--threshold", type=float, help=f"of the huber loss (default: {default_threshold})")


def chosen_loss(arguments: argparse.Namespace) -> losses.Loss:
    loss = losses.resolve(arguments.loss)
    if arguments.threshold is None:
        return loss
    if not isinstance(loss, losses.Huber):
        raise ValueError(f"--threshold needs --loss huber, but the loss is {loss.name}")
    return losses.Huber(arguments.threshold)


def add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plot", metavar="FILE", help="save a picture (.png, .pdf or .svg); needs matplotlib"
    )
