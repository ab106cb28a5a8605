"""Optimise .mod files or a graph file, and print the result."""

import argparse
import dataclasses
import sys

import mechfuse as mf
from mechfuse import _core
from mechfuse._cli import options
from mechfuse._limits import limit_fields
from mechfuse._program import code_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        metavar="PATH",
        help=".mod files or folders, or one .sdfg or .sdfgz file",
    )
    add("--target", choices=["cpu", "cuda"], help="by default a graph file's own, or else cpu")
    options.add_semantics(parser)
    options.add_exclude(parser)
    options.add_math(parser)
    options.add_schedule(parser)
    add("--stand-alone", action="store_true", help="lower with the time loop and voltage update")

    add = parser.add_argument_group("passes").add_argument
    names = options.name_list
    add("--list-passes", action="store_true", help="list the passes, and do nothing else")
    add("--passes", type=names, action="extend", metavar="A,B", help="run just these, in order")
    add("--disable", type=names, action="extend", default=[], metavar="A,B", help="skip these")
    add(
        "--constant",
        type=_constant,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="bind a symbol, a scalar or a whole array",
    )

    add = parser.add_argument_group("work limits").add_argument
    add(
        "--limit",
        type=_limit,
        action="append",
        default=[],
        metavar="KIND=N",
        help="refuse a step that might take more visits, workspace, retained or output",
    )
    add("--skip-over-budget", action="store_true", help="skip and report such a pass instead")

    add = parser.add_argument_group("output").add_argument
    add(
        "--emit",
        choices=["graph", "dot", "source", "none"],
        default="graph",
        help="what to print (default: %(default)s)",
    )
    add(
        "--report",
        choices=["summary", "text", "json"],
        help="print the report on stderr, or on stdout with --emit none",
    )
    add(
        "--dump-dir", metavar="D", help="write each pass's graph, and passes.html, into this folder"
    )
    add("--dump-only-changes", action="store_true", help="skip passes that changed nothing")
    add("--dump-graphviz", action="store_true", help="add a .dot file for each graph")
    add("--dump-timings", action="store_true", help="add timings.tsv")


def execute(given: argparse.Namespace) -> int:
    if given.list_passes:
        passes = _core.passes()
        width = max(len(name) for name, _, _ in passes)
        for name, kind, summary in passes:
            print(f"{name:{width}}  {kind}  {summary}")
        return 0
    if given.dump_dir is None and (
        given.dump_only_changes or given.dump_graphviz or given.dump_timings
    ):
        raise options.UsageError("the other --dump options need --dump-dir")
    limits = mf.Limits(**dict(given.limit))
    best = mf.auto_optimize(
        _read(given, limits),
        target=given.target,
        math=given.math,
        schedule=given.schedule,
        passes=given.passes,
        disable=given.disable,
        constants=dict(given.constant),
        limits=limits,
        skip_over_budget=given.skip_over_budget,
        dump_dir=given.dump_dir,
        dump_only_changes=given.dump_only_changes,
        dump_graphviz=given.dump_graphviz,
        dump_timings=given.dump_timings,
    )
    if given.emit != "none":
        print(_render(best, given.emit, limits).rstrip("\n"))
    if given.report and (report := best.report):
        forms = {"summary": report.summary, "text": str(report), "json": report.to_json()}
        stream = sys.stdout if given.emit == "none" else sys.stderr
        print(forms[given.report].rstrip("\n"), file=stream)
    return 0


def _constant(text: str) -> tuple[str, float]:
    name, value = options.assignment(text)
    return name, options.number(value)


def _limit(text: str) -> tuple[str, int]:
    kind, value = options.assignment(text)
    kinds = [field.name for field in dataclasses.fields(mf.Limits)]
    if kind not in kinds:
        raise argparse.ArgumentTypeError(f"'{kind}' is not one of {', '.join(kinds)}")
    return kind, options.count_from(0)(value)


def _read(given: argparse.Namespace, limits: mf.Limits) -> mf.Graph:
    if not given.paths:
        raise options.UsageError("name at least one PATH")
    if graph := options.graph_file(given.paths):
        if given.stand_alone or given.semantics != "auto":
            raise options.UsageError("--stand-alone and --semantics apply to .mod files only")
        return graph
    mechanisms = mf.load(*given.paths, semantics=given.semantics, exclude=given.exclude)
    return mf.lower(mechanisms, stand_alone=given.stand_alone, limits=limits)


def _render(graph: mf.Graph, form: str, limits: mf.Limits) -> str:
    if form == "source":
        settings = _core.CompileOptions(
            None, None, None, [], limit_fields(limits), *code_settings(graph)
        )
        return _core.generate_source(graph._handle, settings)
    return graph.to_dot() if form == "dot" else str(graph)
