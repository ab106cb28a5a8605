"""Options that several subcommands share, and readers for their values."""

import argparse
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import mechfuse as mf
from mechfuse._figure import figure_for
from mechfuse._graph import is_graph_file

_NEGATIVE_NUMBER = re.compile(r"-[\d.]")


class UsageError(Exception):
    """Options that parse, but do not go together."""


def add_semantics(
    parser: argparse.ArgumentParser,
    auto: str = "Arbor's if one of the files was written for Arbor, and otherwise NEURON's",
) -> None:
    parser.add_argument(
        "--semantics",
        choices=["auto", "neuron", "arbor"],
        default="auto",
        help=f"whose numbers to give; auto is {auto}",
    )


def add_exclude(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="NAME",
        help="pass over the file or the mechanism of this name; may be repeated",
    )


def add_math(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--math",
        choices=["strict", "fast", "mixed"],
        default="fast",
        help="how freely arithmetic may be rewritten (default: %(default)s)",
    )


def add_schedule(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--schedule", metavar="FILE", help="a schedule from `mechfuse tune`")


def graph_file(paths: Sequence[str]) -> mf.Graph | None:
    """The graph that `paths` name, or None if they are for mechanisms."""
    if not any(map(is_graph_file, paths)):
        return None
    if len(paths) > 1:
        raise UsageError("a graph file must be the only PATH")
    return mf.Graph.load(paths[0])


def figure(file: str) -> Any:
    """An empty figure for `--plot`."""
    try:
        return figure_for(file)
    except mf.InputError as error:
        raise UsageError(str(error)) from None


def join_negative_values(arguments: Sequence[str]) -> list[str]:
    """Turns `--clamp -80:40` into `--clamp=-80:40`; argparse would see two options."""
    joined: list[str] = []
    for argument in arguments:
        if joined and re.fullmatch(r"--[a-z-]+", joined[-1]) and _NEGATIVE_NUMBER.match(argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        hint = "; write decimals with a point, as in 0.05" if "," in text else ""
        raise argparse.ArgumentTypeError(f"'{text}' is not a finite number{hint}")
    return value


def positive_number(text: str) -> float:
    value = number(text)
    if value <= 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not above zero")
    return value


def count_from(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least} up")
        return int(text)

    return count


def name_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return name, value
