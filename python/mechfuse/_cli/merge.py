"""Write density mechanisms as one optimised .mod file, for NEURON or for Arbor."""

import argparse
import sys

from mechfuse import _core
from mechfuse._cli import options, output
from mechfuse._mechanism import mod_paths


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help=".mod files or folders, in the order of loading"
    )
    parser.add_argument("--name", required=True, help="the SUFFIX of the merged mechanism")
    parser.add_argument(
        "--for",
        dest="simulator",
        required=True,
        choices=["neuron", "arbor"],
        help="the simulator that will compile the file",
    )
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE.mod", help="the file to write; - is stdout"
    )
    options.add_semantics(parser, "the chosen simulator's, unless a file was written for the other")
    options.add_math(parser)


def execute(given: argparse.Namespace) -> int:
    text, names, warnings, inputs = _core.merge(
        mod_paths(given.paths),
        given.name,
        given.simulator,
        given.semantics,
        given.math,
        given.output if given.output.lower().endswith(".mod") else "",
    )
    with output.replacing(given.output, "merged", map(_bytes, inputs)) as write:
        write(_bytes(text))
    for warning in warnings:
        print(warning, file=sys.stderr)
    if not output.is_stdout(given.output):
        print(names, end="")
    return 0


def _bytes(text: str) -> bytes:
    """As they were in the C++ layer, whatever the locale."""
    return text.encode(errors="surrogateescape")
