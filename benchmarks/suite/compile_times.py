"""How long the catalogue of a cell takes to build, and to start once it is cached."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import mechfuse as mf
from suite import ROOT
from suite.arbor_cells import Simulation, cable_cell
from suite.cases import EXAMPLE, files_of_cell
from suite.measure import Settings, environment, in_new_process
from suite.tables import NUMBER, RATIO, TEXT, Table, Target
from suite.toolchain import CORES, BenchmarkError, Modcc, run

PEER = "modcc SIMD and its C++ compile"
COLD, WARM = "`catalogue()` and the first step, empty cache", "The same, warm cache"
BUILD, NEXT_BUILD = "`mechfuse build`, empty cache", "The same, after building another file"


def _processor_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _timed(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds of the processors, child processes included, and of the wall clock."""
    processor, wall = _processor_seconds(), time.perf_counter()
    work()
    return _processor_seconds() - processor, time.perf_counter() - wall


def _start(data: Path | None, cell: str, groups: Path) -> tuple[float, float]:
    model, files = cable_cell(data, cell), files_of_cell(data, cell)
    seconds = _timed(lambda: Simulation(model, mf.arbor.catalogue(*files)).advance(1))
    report = mf.arbor.report()
    if not report.groups:
        raise BenchmarkError(f"no group of {cell} was compiled")
    report.save(groups)
    return seconds


def section(settings: Settings) -> Iterator[Table | Target]:
    cell = "l5pc" if settings.data else EXAMPLE
    files = files_of_cell(settings.data, cell)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        groups = folder / "groups"
        times = {PEER: _timed(lambda: Modcc(simd=True).build(files, folder))}
        with environment(MECHFUSE_CACHE_DIR=str(folder / "first")):
            times[COLD] = in_new_process(_start, settings.data, cell, groups)
            times[WARM] = min(in_new_process(_start, settings.data, cell, groups) for _ in range(3))
        with environment(MECHFUSE_CACHE_DIR=str(folder / "second")):
            command = [sys.executable, "-m", "mechfuse", "build", *files, "--groups", groups]
            times[BUILD] = _timed(lambda: run(*command, "-o", folder / "built.so"))
        with environment(MECHFUSE_CACHE_DIR=str(folder / "third")):
            run(*command[:4], ROOT / "examples/gate.mod", "-o", folder / "other.so")
            times[NEXT_BUILD] = _timed(lambda: run(*command, "-o", folder / "next.so"))
    yield Table(
        f"Building the {len(files)} mechanisms of `{cell}` on {CORES} cores, s",
        {"Build": TEXT, "Processor time": NUMBER, "Wall time": NUMBER, "Over modcc": RATIO},
        [[label, *both, times[PEER][0] / both[0]] for label, both in times.items()],
    )
    yield Target(
        f"Cold build of `{cell}` with its groups", PEER, times[PEER][0] / times[COLD][0], 3
    )
    yield Target(f"`mechfuse build` of `{cell}`", PEER, times[PEER][0] / times[BUILD][0], 1)
    yield Target(f"Warm start of `{cell}`", "", times[WARM][0], 0.2, in_seconds=True)
