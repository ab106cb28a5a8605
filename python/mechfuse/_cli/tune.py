"""Search the schedules of .mod files or a graph file, and keep the best."""

import argparse
import zipfile
from typing import Any

import numpy as np

import mechfuse as mf
from mechfuse import _output
from mechfuse._cli import options
from mechfuse._mechanism import load_for_arbor, wrap


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    count = options.count_from(1)
    add(
        "paths",
        nargs="+",
        metavar="PATH",
        help=".mod files or folders, or one .sdfg or .sdfgz file",
    )
    add(
        "-o",
        "--output",
        default="mechfuse.schedule",
        metavar="FILE",
        help="the schedule; the search resumes from FILE.log (default: %(default)s)",
    )
    add("--plot", metavar="FILE", help="draw the candidates as .png, .svg or .pdf")
    add("--quiet", action="store_true", help="print no progress")

    add = parser.add_argument_group("what is measured").add_argument
    add(
        "--for",
        dest="host",
        choices=["population", "arbor"],
        help="where the .mod files will run (default: population)",
    )
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a size such as n, a scalar or a whole array",
    )
    add("--arguments", metavar="FILE.npz", help="arrays and symbols, from numpy.savez")
    add("--target", choices=["cpu", "cuda"], help="by default a graph file's own, or else cpu")
    add("--threads", type=count, metavar="N", help="by default all usable CPUs, and for Arbor 1")
    add("--tolerance", type=options.number, metavar="X", help="of results (default: 1e-9)")
    options.add_semantics(parser, "that of --for, unless a file was written for the other")
    options.add_exclude(parser)
    options.add_math(parser)

    add = parser.add_argument_group("the search").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--parameter", type=_values, metavar="NAME=A,B", help="the values to try", **many)
    add("--restrict", metavar="EXPRESSION", help="what a candidate must meet", **many)
    add("--metric", type=options.assignment, metavar="NAME=EXPRESSION", help="add one", **many)
    goal = parser.add_argument_group("the objective").add_mutually_exclusive_group().add_argument
    goal("--minimize", default="time", metavar="METRIC", help="default: %(default)s")
    goal("--maximize", metavar="METRIC", help="such as gb_per_s, gflop_per_s or instances_per_s")
    add("--strategy", metavar="NAME", help="one of Kernel Tuner's")
    add("--max-candidates", type=count, metavar="N", help="measure at most so many")
    add("--max-seconds", type=options.positive_number, metavar="S", help="start none after this")


def execute(given: argparse.Namespace) -> int:
    if given.plot is not None:
        options.figure(given.plot)
        _output.check(given.plot, "plot")
    for option, pairs in (("--parameter", given.parameter), ("--metric", given.metric)):
        if len(dict(pairs)) < len(pairs):
            raise options.UsageError(f"{option} has a name twice")
    for_arbor = given.host == "arbor"
    tuning = mf.tune(
        _read(given),
        _read_arguments(given.arguments) | dict(given.set),
        path=given.output,
        parameters=dict(given.parameter) or None,
        restrictions=given.restrict,
        metrics=dict(given.metric),
        objective=given.maximize or given.minimize,
        maximize=bool(given.maximize),
        strategy=given.strategy,
        max_candidates=given.max_candidates,
        max_seconds=given.max_seconds,
        target=given.target,
        math=given.math,
        threads=given.threads or (1 if for_arbor else None),
        stand_alone=not for_arbor,
        tolerance=given.tolerance,
        progress=not given.quiet,
    )
    print(tuning)
    print(f"saved {given.output}")
    if given.plot is not None:
        tuning.plot(given.plot)
    return 0


def _setting(text: str) -> tuple[str, float]:
    name, value = options.assignment(text)
    return name, int(value) if value.removeprefix("-").isdecimal() else options.number(value)


def _values(text: str) -> tuple[str, list[int]]:
    name, values = options.assignment(text)
    return name, [options.count_from(0)(value) for value in options.name_list(values)]


def _read(given: argparse.Namespace) -> mf.Graph | list[mf.Mechanism]:
    if graph := options.graph_file(given.paths):
        if given.host is not None or given.semantics != "auto":
            raise options.UsageError("--for and --semantics apply to .mod files only")
        return graph
    if given.host == "arbor":
        return [
            wrap(handle) for handle in load_for_arbor(given.paths, given.semantics, given.exclude)
        ]
    return list(mf.load(*given.paths, semantics=given.semantics, exclude=given.exclude).values())


def _read_arguments(file: str | None) -> dict[str, Any]:
    if file is None:
        return {}
    try:
        with np.load(file) as arrays:
            return {name: arrays[name][()] for name in arrays}
    except (ValueError, TypeError, AttributeError, EOFError, zipfile.BadZipFile):
        raise mf.InputError(f"cannot read {file}; write it with numpy.savez") from None
