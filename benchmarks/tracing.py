"""Times what tracing costs on Arbor's layer 5 pyramidal cell, on one thread.

Exits with 1 if it costs 5 % or more when it is on, or 0.5 % or more when it is off.
"""

import argparse
import dataclasses
import importlib
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import arbor
from arbor import units

import mechfuse as mf

ROOT = Path(__file__).resolve().parents[1]
STEP_MS = 0.025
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


def l5pc(data: Path, milliseconds: float) -> Callable[[], float]:
    """A function that simulates the cell afresh, and returns the processor time."""
    sys.path.insert(0, str(data / "bench"))
    cells = importlib.import_module("cells")
    model = cells.l5pc()
    model = dataclasses.replace(model, catalogue=mf.arbor.catalogue(model.mod_dirs))
    simulation = arbor.simulation(cells._Copies(model, 1), arbor.context(threads=1))

    def run() -> float:
        simulation.reset()
        start = time.process_time()
        simulation.run(milliseconds * units.ms, STEP_MS * units.ms)
        return time.process_time() - start

    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--milliseconds", type=float, default=200)
    parser.add_argument("--repeats", type=int, default=30)
    given = parser.parse_args()
    if not os.environ.get("MECHFUSE_DATA"):
        parser.error("the cell is not in the repository; set MECHFUSE_DATA")
    run = l5pc(Path(os.environ["MECHFUSE_DATA"]), given.milliseconds)
    run()

    best = dict.fromkeys(["off", "on", "off again", "writing"], math.inf)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "run.json"
        for _ in range(given.repeats):
            times = {"off": run()}
            with mf.trace(file, max_runs=10**7) as trace:
                times["on"] = run()
                start = time.process_time()
            times["writing"] = time.process_time() - start
            times["off again"] = run()
            best = {name: min(best[name], times[name]) for name in best}
        megabytes = file.stat().st_size / 1e6
        idle = seconds_per_idle_mark(Path(folder))

    runs = sum(row.runs for row in trace.summary.kernels)
    steps = given.milliseconds / STEP_MS
    off = min(best["off"], best["off again"])
    when_on, when_off = best["on"] / off - 1, runs * idle / off
    print(f"a step takes {1e6 * off / steps:.1f} us, and has {runs / steps:.1f} kernel runs")
    print(f"noise, off against off: {abs(best['off again'] / best['off'] - 1):.2%}")
    print(f"off: under {when_off:.3%}, {1e9 * idle:.1f} ns for each run")
    print(f"on:  {when_on:.2%}, {1e9 * (best['on'] - off) / runs:.0f} ns for each run")
    print(f"writing {megabytes:.1f} MB afterwards: {1e3 * best['writing']:.0f} ms")
    return 0 if when_on < MOST_WHEN_ON and when_off < MOST_WHEN_OFF else 1


if __name__ == "__main__":
    sys.exit(main())
