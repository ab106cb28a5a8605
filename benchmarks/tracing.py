"""Times what tracing costs on a cell in Arbor, on one thread.

Exits with 1 if it costs 5 % or more when it is on, or 0.5 % or more when it is off.
"""

import argparse
import contextlib
import ctypes
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import mechfuse as mf
from suite import ROOT
from suite.arbor_cells import Simulation, cable_cell
from suite.cases import EXAMPLE, data_folder, files_of_cell
from suite.toolchain import compiler, run

WARM_UP_STEPS = 20
SLICE_STEPS = 100
WHOLE_STEPS = 8000
MOST_WHEN_ON = 0.05
MOST_WHEN_OFF = 0.005

# No run of a simulation can resolve what a mark costs when it is off, so it is timed alone.
IDLE_MARKS = """
#include <cstdio>
#include <ctime>
#include "mechfuse/graph/trace/span.h"
[[gnu::noinline]] void Work() { asm volatile("" ::: "memory"); }
[[gnu::noinline]] void Marked(const mechfuse::trace::Kind& kind) {
  const mechfuse::trace::Scope scope(kind);
  Work();
}
int main() {
  const mechfuse::trace::Kind kind("kernel", "idle");
  const std::clock_t start = std::clock();
  for (int k = 0; k < 50'000'000; ++k) Marked(kind);
  std::printf("%g", double(std::clock() - start) / CLOCKS_PER_SEC / 50'000'000);
}
"""


def seconds_per_idle_mark(folder: Path) -> float:
    """An upper bound, since it includes two calls."""
    (folder / "mechfuse").symlink_to(ROOT)
    (folder / "marks.cc").write_text(IDLE_MARKS)
    sources = [folder / "marks.cc", *ROOT.glob("graph/trace/*.cc"), *ROOT.glob("graph/output/*.cc")]
    flags = ["-std=c++20", "-O2", f"-I{folder}", "-pthread", "-ldl", "-o", folder / "marks"]
    run(*compiler(), *sources, *flags)
    return float(run(folder / "marks"))


def time_slice(cell: Simulation) -> float:
    # A long trace keeps touching new pages, so a short one must not get used ones.
    ctypes.CDLL(None).malloc_trim(0)
    cell.advance(WARM_UP_STEPS)
    return cell.advance(SLICE_STEPS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=600)
    given = parser.parse_args()
    data = data_folder("corpus/cells.json", "bench/cells.py")
    model = "l5pc" if data else EXAMPLE
    cell = Simulation(cable_cell(data, model), mf.arbor.catalogue(*files_of_cell(data, model)))

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "run.json"
        cell.advance(WARM_UP_STEPS)
        with mf.trace(file) as trace:
            cell.advance(WHOLE_STEPS)
            start = time.thread_time()
        writing, megabytes = time.thread_time() - start, file.stat().st_size / 1e6
        idle = seconds_per_idle_mark(Path(folder))

    # Short slices take turns, so that the machine's load weighs on all alike.
    times: dict[str, list[float]] = {"off": [], "on": [], "off again": []}
    shuffler = random.Random(0)
    for _ in range(given.rounds):
        for name in shuffler.sample(list(times), len(times)):
            with mf.trace(os.devnull) if name == "on" else contextlib.nullcontext():
                times[name].append(time_slice(cell))

    def excess(name: str) -> float:
        return median(a / b for a, b in zip(times[name], times["off"], strict=True)) - 1

    step = median(times["off"]) / SLICE_STEPS
    runs = sum(row.runs for row in trace.summary.kernels) / WHOLE_STEPS
    when_on, when_off = excess("on"), runs * idle / step
    print(f"a step takes {1e6 * step:.1f} us, and has {runs:.1f} kernel runs")
    print(f"noise, off against off: {excess('off again'):+.2%}")
    print(f"off: under {when_off:.2%}, {1e9 * idle:.1f} ns for each run")
    print(f"on:  {when_on:+.2%}, {1e9 * when_on * step / runs:.0f} ns for each run")
    print(f"writing {WHOLE_STEPS} steps afterwards: {megabytes:.0f} MB, {1e3 * writing:.0f} ms")
    return 0 if when_on < MOST_WHEN_ON and when_off < MOST_WHEN_OFF else 1


if __name__ == "__main__":
    sys.exit(main())
