"""Times what tracing costs on Arbor's layer 5 pyramidal cell, on one thread.

Exits with 1 if it costs 5 % or more when it is on, or 0.5 % or more when it is off.
"""

import argparse
import contextlib
import ctypes
import dataclasses
import importlib
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import arbor
from arbor import units

import mechfuse as mf

ROOT = Path(__file__).resolve().parents[1]
STEP_MS = 0.025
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
    sources = [folder / "marks.cc", *sorted((ROOT / "graph/trace").glob("*.cc"))]
    flags = ["-std=c++20", "-O2", f"-I{folder}", "-pthread", "-ldl", "-o", folder / "marks"]
    subprocess.run([os.environ.get("CXX", "c++"), *sources, *flags], check=True)
    return float(subprocess.check_output(folder / "marks"))


class Cell:
    """One simulation, which goes on in slices."""

    def __init__(self, data: Path) -> None:
        sys.path.insert(0, str(data / "bench"))
        cells = importlib.import_module("cells")
        model = cells.l5pc()
        model = dataclasses.replace(model, catalogue=mf.arbor.catalogue(model.mod_dirs))
        self._simulation = arbor.simulation(cells._Copies(model, 1), arbor.context(threads=1))
        self._steps = 0

    def advance(self, steps: int) -> float:
        """Returns the processor time."""
        self._steps += steps
        until, step = self._steps * STEP_MS * units.ms, STEP_MS * units.ms
        start = time.thread_time()
        self._simulation.run(until, step)
        return time.thread_time() - start

    def time_slice(self) -> float:
        # A long trace keeps touching new pages, so a short one must not get used ones.
        ctypes.CDLL(None).malloc_trim(0)
        self.advance(WARM_UP_STEPS)
        return self.advance(SLICE_STEPS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=600)
    given = parser.parse_args()
    if not os.environ.get("MECHFUSE_DATA"):
        parser.error("the cell is not in the repository; set MECHFUSE_DATA")
    cell = Cell(Path(os.environ["MECHFUSE_DATA"]))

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
                times[name].append(cell.time_slice())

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
