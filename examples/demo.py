"""Fuses the example mechanisms, simulates a spiking population, and measures the speed-up."""

import argparse
import math
import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import mechfuse as mf

DURATION_MS = 100
LARGEST_CURRENT_NA = 0.15
SHOWN_CELLS = 8


def stimulate(cells: mf.Population) -> mf.Population:
    cells.current_clamp(np.linspace(0, LARGEST_CURRENT_NA, cells.size), start=5)
    return cells


def show_spikes(v: NDArray[np.float64]) -> None:
    """Prints a raster of a few cells; `v` has a row per time and a column per cell."""
    spiking = (v[:-1] < 0) & (v[1:] >= 0)
    size = v.shape[1]
    for cell in np.linspace(0, size - 1, SHOWN_CELLS).astype(int):
        bins = np.array_split(spiking[:, cell], 64)
        raster = "".join("|" if spikes.any() else "." for spikes in bins)
        print(f"  {LARGEST_CURRENT_NA * cell / (size - 1):5.3f} nA  {raster}")
    print(f"  {spiking.sum():,} spikes from {size:,} cells in {DURATION_MS} ms")


def nanoseconds_per_cell_and_step(*populations: mf.Population) -> list[float]:
    """The best of several runs, taken in turns."""
    steps = 200
    best = [math.inf] * len(populations)
    for _ in range(5):
        for index, cells in enumerate(populations):
            start = time.process_time()
            cells.run(steps=steps)
            best[index] = min(best[index], (time.process_time() - start) / (steps * cells.size))
    return [1e9 * seconds for seconds in best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="cells (default: %(default)s)")
    size = parser.parse_args().size
    if size < SHOWN_CELLS:
        parser.error(f"--size must be at least {SHOWN_CELLS}")

    mechanisms = mf.load(Path(__file__).parent / "mechanisms")
    print(f"Mechanisms: {', '.join(mechanisms)}\n")
    print("What the passes did:")
    print(mf.auto_optimize(mf.lower(mechanisms)).report.summary, end="")

    fused = stimulate(mf.Population(mechanisms, size, threads=1))
    naive = stimulate(
        mf.Population(mechanisms, size, threads=1, backend="unoptimized", instruction_set="scalar")
    )
    v, reference = (cells.run(DURATION_MS, record="v", every=4)["v"] for cells in (fused, naive))
    print("\nA population, each cell with its own current:")
    show_spikes(v)
    difference = np.abs(v - reference).max()
    if not difference < 1e-6:
        sys.exit(f"The optimised voltages are {difference:.1e} mV from the unoptimised ones.")

    fast, slow = nanoseconds_per_cell_and_step(fused, naive)
    print("\nTime per cell and step, on one thread:")
    print(f"  unoptimised, scalar {slow:7.1f} ns")
    print(f"  optimised, SIMD     {fast:7.1f} ns")
    print(f"  {slow / fast:.1f} times as fast, with voltages within {difference:.0e} mV")


if __name__ == "__main__":
    main()
