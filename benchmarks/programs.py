"""Times array programs against the faster of NumPy and Numba, on one thread.

The programs are those of $MECHFUSE_DATA/programs, if that is set, and of tests/workloads/programs.
Needs `pip install numba threadpoolctl`, and DaCe for --dace. Exits with 1 if results differ or a
target is missed.
"""

import argparse
import functools
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import mechfuse as mf
from suite import ROOT
from suite.measure import best_of, seconds_of
from suite.tables import NUMBER, RATIO, TEXT, Table, Target, verdict
from suite.toolchain import BenchmarkError
from workloads.array_programs import (
    NAMES,
    OWN,
    SETS,
    SHARED,
    disagreement,
    load_kernel,
    moved,
    results_of,
)

Run = Callable[..., object]
Times = dict[str, float]
"""Milliseconds, by the heading of their column."""

BOUND_BY_ARITHMETIC = ("arc_distance", "gemm", "kernel_density", "mandelbrot", "nbody")
PEERS = "The faster of NumPy and Numba"
IMPORTED, DACE = "Imported", "DaCe"
IMPORT, OUR_OPTIMISER, DACES_OPTIMISER = "Import", "mechfuse's optimiser", "DaCe's optimiser"
ONE_THREAD, TWO_THREADS = "One thread", "Two threads"


def elapsed_seconds_of(work: Run, /, **arguments: object) -> float:
    start = time.perf_counter()
    work(**arguments)
    return time.perf_counter() - start


class Workload:
    """A program at its full size. All contenders run on the same arrays, from the same values."""

    def __init__(self, name: str, data: Path | None) -> None:
        self.name, self.kernel = name, load_kernel(name, data)
        self.inputs = self.kernel.make(False)
        self._expected = results_of(self.kernel.numpy, self.inputs)
        self._arguments = moved(self.inputs, np.copy)

    def fault_of(self, run: Run) -> str | None:
        return disagreement(self.kernel, results_of(run, self.inputs), self._expected)

    def race(self, rounds: int, runs: Mapping[str, Run], clock: Callable[..., float]) -> Times:
        for label, run in runs.items():
            if run is not self.kernel.numpy and (fault := self.fault_of(run)):
                raise BenchmarkError(f"{self.name}: {label} disagrees with NumPy: {fault}")

        def milliseconds(run: Run) -> float:
            for output in self.kernel.outputs:
                self._arguments[output][...] = self.inputs[output]
            return 1e3 * clock(run, **self._arguments)

        return best_of(rounds, {key: functools.partial(milliseconds, runs[key]) for key in runs})


def with_numba(loops: Run) -> Run:
    import numba  # It reads NUMBA_CACHE_DIR as it is imported.

    # Python's error model tests each divisor, which would keep loops from being vectorised.
    return numba.njit(loops, fastmath=True, error_model="numpy", cache=True)


def from_dace(
    work: Workload, data: Path, cache: Path, notes: list[str]
) -> tuple[dict[str, Run], Times]:
    """The imported program and DaCe's own, and the time that each took to optimise."""
    from program_dace import DaceProgram

    program = DaceProgram(work.name, data, cache)
    runs, times = {}, {}
    sdfg = program.parsed()
    keywords = functools.partial(program.bind, sdfg, work.inputs)
    try:
        start = time.process_time()
        graph = mf.from_dace(sdfg)
        times[IMPORT] = 1e3 * (time.process_time() - start)
    except mf.Error as error:
        notes.append(f"{work.name} is not imported: {error}")
    else:
        times[OUR_OPTIMISER] = 1e3 * seconds_of(mf.auto_optimize, graph)
        ours = mf.compile(mf.auto_optimize(graph), threads=1)
        runs[IMPORTED] = keywords(ours, {*graph.arguments, *graph.symbols})
    try:
        seconds, compiled = program.optimised()
    except Exception as error:  # DaCe's errors have no common base.
        notes.append(f"DaCe cannot build {work.name}: {error!r:.200}.")
        return runs, times
    times[DACES_OPTIMISER] = 1e3 * seconds
    theirs = keywords(compiled, compiled.sdfg.arglist())
    if fault := work.fault_of(theirs):
        notes.append(f"DaCe's result for {work.name} is wrong, and so not timed: {fault}.")
    else:
        runs[DACE] = theirs
    return runs, times


def measure(name: str, data: Path | None, given: Any, notes: list[str]) -> Times:
    work = Workload(name, data)
    graph = mf.auto_optimize(mf.Graph.load(work.kernel.path))
    ours = mf.compile(graph, threads=1)
    runs, times = {"NumPy": work.kernel.numpy, "mechfuse": ours}, {}
    if work.kernel.loops is not None:
        runs["Numba"] = with_numba(work.kernel.loops)
    if given.dace and data and name in SHARED:
        more, times = from_dace(work, data, given.cache / "dace", notes)
        runs |= more
    times |= work.race(given.rounds, runs, seconds_of)
    if name in BOUND_BY_ARITHMETIC and len(os.sched_getaffinity(0)) > 1:
        threads = {ONE_THREAD: ours, TWO_THREADS: mf.compile(graph, threads=2)}
        times |= work.race(given.rounds, threads, elapsed_seconds_of)
    return times


def table_of(
    title: str, results: Mapping[str, Times], headings: list[str], speed_up: Mapping[str, float]
) -> Table:
    columns = {"Program": TEXT} | dict.fromkeys(headings, NUMBER) | {"Speed-up": RATIO}
    rows = [
        [name, *map(times.get, headings), speed_up.get(name)] for name, times in results.items()
    ]
    return Table(title, columns, list(rows))


def report_set(folder: str, results: Mapping[str, Times]) -> list[Target]:
    speed_up = {
        name: min(times["NumPy"], times.get("Numba", np.inf)) / times["mechfuse"]
        for name, times in results.items()
    }
    print(table_of(f"{folder}, ms", results, ["NumPy", "Numba", "mechfuse"], speed_up))
    targets = []
    if ratios := {name: ratio for name, ratio in speed_up.items() if name != "gemm"}:
        mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)
        targets.append(Target(f"{folder}: geometric mean of {len(ratios)}", PEERS, mean, 1.6))
        targets.append(Target(f"{folder}: the least, {worst}", PEERS, ratios[worst], 0.9))
    if gemm := results.get("gemm"):
        targets.append(Target("gemm", "NumPy's BLAS", gemm["NumPy"] / gemm["mechfuse"], 0.4))
    return targets


def report_threads(results: Mapping[str, Times]) -> list[Target]:
    speed_up = {name: times[ONE_THREAD] / times[TWO_THREADS] for name, times in results.items()}
    print(table_of("Threads, elapsed ms", results, [ONE_THREAD, TWO_THREADS], speed_up))
    return [Target(f"{name}: two threads", ONE_THREAD, speed_up[name], 1.8) for name in results]


def report_dace(results: Mapping[str, Times], notes: list[str]) -> list[Target]:
    targets, speed_up = [], {}
    for name, times in results.items():
        ours = times.get(IMPORTED, np.inf)  # A program that is refused misses its targets.
        label = f"{name}: imported"
        targets.append(Target(label, "Our hand-written graph", times["mechfuse"] / ours, 0.9))
        if DACE in times:
            speed_up[name] = times[DACE] / ours
            targets.append(Target(label, "DaCe's auto_optimize", speed_up[name], 1))
        if DACES_OPTIMISER in times:
            ratio = times[DACES_OPTIMISER] / times.get(OUR_OPTIMISER, np.inf)
            targets.append(Target(f"{name}: optimiser", "DaCe's auto_optimize", ratio, 20))
    headings = [IMPORT, OUR_OPTIMISER, DACES_OPTIMISER, "mechfuse", DACE, IMPORTED]
    table = table_of("From DaCe, ms, and the speed-up over DaCe", results, headings, speed_up)
    table.note = " ".join(["DaCe's optimiser was timed when its build was cached.", *notes])
    print(table)
    return targets


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help="default: all")
    parser.add_argument("--dace", action="store_true", help="also import and time DaCe's versions")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument(
        "--cache",
        type=Path,
        default=ROOT / ".cache/programs",
        help="for Numba's and DaCe's builds; default: %(default)s",
    )
    given = parser.parse_args()
    data = Path(os.environ["MECHFUSE_DATA"]).resolve() if os.environ.get("MECHFUSE_DATA") else None
    names = given.names or (NAMES if data else OWN)
    if unknown := sorted(set(names) - set(NAMES)):
        parser.error(f"no program is called {unknown[0]}; there are {', '.join(NAMES)}")
    if not data and (given.dace or set(names) & set(SHARED)):
        parser.error("set MECHFUSE_DATA to the folder that holds programs/")
    if given.rounds < 1:
        parser.error("--rounds must be at least 1")
    given.cache = given.cache.resolve()
    os.environ["NUMBA_CACHE_DIR"] = str(given.cache / "numba")
    threadpool_limits(1)  # NumPy's BLAS is loaded already. The variables are for what is not.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"

    notes: list[str] = []
    results = {name: measure(name, data, given, notes) for name in names}

    targets = []
    for folder, members in SETS.items():
        if chosen := {name: results[name] for name in members if name in results}:
            targets += report_set(folder, chosen)
            if given.dace and members is SHARED:
                targets += report_dace(chosen, notes)
    if threaded := {name: times for name, times in results.items() if TWO_THREADS in times}:
        targets += report_threads(threaded)
    return verdict(targets)


if __name__ == "__main__":
    sys.exit(main())
