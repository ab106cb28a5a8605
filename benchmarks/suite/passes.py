"""What each pass contributes: how much slower a population steps without it."""

import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import mechfuse as mf
from mechfuse import _core
from suite.cases import Case, all_cases
from suite.measure import Settings, best_of, require_agreement, seconds_of
from suite.tables import RATIO, TEXT, Table
from suite.toolchain import CORES

CASES = ("dendrite", "allen/soma")
SIZE, STEPS = 1024, 100
ALL, NONE = "Nothing", "All passes"
"""Named by what is left out."""


def _initial_arguments(case: Case, naive: mf.Graph, program: mf.Program) -> dict[str, Any]:
    arguments = naive.allocate(n=SIZE)
    for name, value in (case.settings | {"celsius": case.celsius}).items():
        arguments[name][...] = value
    program(**arguments, phase=0, steps=0)
    # The cells above the threshold spike.
    arguments["v"][:] = np.linspace(-90, -20, SIZE)
    return arguments


def _run(program: mf.Program, initial: Mapping[str, Any]) -> tuple[float, dict[str, Any]]:
    arguments = copy.deepcopy(dict(initial))
    return seconds_of(program, **arguments, phase=1, steps=STEPS), arguments


def _seconds_without(case: Case, passes: Sequence[str], rounds: int) -> dict[str, float]:
    """Leaves out the passes without which the graph is the same."""
    naive = mf.lower(case.mechanisms, stand_alone=True)
    graphs = {ALL: mf.auto_optimize(naive), NONE: naive}
    for name in passes:
        graph = mf.auto_optimize(naive, disable=[name])
        if str(graph) != str(graphs[ALL]):
            graphs[f"`{name}`"] = graph
    with ThreadPoolExecutor(CORES) as pool:
        compiled = pool.map(functools.partial(mf.compile, threads=1), graphs.values())
        programs = dict(zip(graphs, compiled, strict=True))
    initial = _initial_arguments(case, naive, programs[NONE])
    expected = {"v": _run(programs[NONE], initial)[1]["v"]}
    for label, program in programs.items():
        require_agreement(f"{case.name} without {label}", _run(program, initial)[1], expected, 1e-8)
    return best_of(
        rounds,
        {label: lambda p=program: _run(p, initial)[0] for label, program in programs.items()},
    )


def section(settings: Settings) -> Iterator[Table]:
    passes = [name for name, *_ in _core.passes()]
    chosen = [name for name in CASES if name in settings.cases] or settings.cases[:1]
    seconds = {
        name: _seconds_without(all_cases(settings.data)[name], passes, 5 if settings.quick else 15)
        for name in chosen[: 1 if settings.quick else None]
    }
    table = Table(
        f"Slowdown of {SIZE:,} single compartments when a pass is left out",
        {"Left out": TEXT} | {f"`{name}`": RATIO for name in seconds},
        note="An empty cell, or a pass that is not listed, means that the graph is the same.",
    )
    for label in [*(f"`{name}`" for name in passes), NONE]:
        ratios = [one[label] / one[ALL] if label in one else None for one in seconds.values()]
        if any(ratios):
            table.rows.append([label, *ratios])
    costs = [f"{1e9 * one[ALL] / (SIZE * STEPS):.1f} ns" for one in seconds.values()]
    table.rows.append([f"{ALL}: the time per cell and step", *costs])
    yield table
