"""Times the soma of Hay et al. (2011) on one thread, with and without the optimiser and SIMD.

Exits with 1 if the variants disagree, or if the best is under 5 times as fast as the baseline.
"""

import argparse
import math
import os
import sys
import time
from pathlib import Path

import numpy as np

import mechfuse as mf
from mechfuse import _core
from published_soma import Soma

TARGET = 5.0
TOLERANCE_MV = 1e-6
BASELINE = ("unoptimized", "scalar")

Variant = tuple[str, str]
"""A backend and an instruction set."""


def prepare(soma: Soma, size: int) -> dict[Variant, mf.Population]:
    """Every variant that this CPU runs, from the baseline to the best."""
    instruction_sets = [name for name, runs in _core.instruction_sets().items() if runs]
    populations = {}
    for backend in ("unoptimized", "optimized"):
        for instruction_set in instruction_sets:
            cells = soma.population(
                size, backend=backend, instruction_set=instruction_set, threads=1
            )
            cells.current_clamp(np.linspace(0.1, 0.5, size))
            populations[backend, instruction_set] = cells
    return populations


def largest_differences(populations: dict[Variant, mf.Population]) -> dict[Variant, float]:
    """From the baseline, in mV, over 20 ms in which the cells spike."""
    voltages = {
        variant: cells.run(20, record="v", every=4, progress=False)["v"]
        for variant, cells in populations.items()
    }
    if not voltages[BASELINE].max() > 0:
        sys.exit("no cell spiked, so agreement would mean little")
    return {variant: np.abs(v - voltages[BASELINE]).max() for variant, v in voltages.items()}


def best_seconds(
    populations: dict[Variant, mf.Population], steps: int, rounds: int
) -> dict[Variant, float]:
    """The variants take turns, so that a spell of noise does not fall on one alone."""
    best = dict.fromkeys(populations, math.inf)
    for _ in range(rounds):
        for variant, cells in populations.items():
            # Processor time leaves out what other programs take.
            start = time.process_time()
            cells.run(steps=steps, progress=False)
            best[variant] = min(best[variant], time.process_time() - start)
    return best


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096, help="cells (default: %(default)s)")
    parser.add_argument("--steps", type=int, default=200, help="per round (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=7, help="default: %(default)s")
    given = parser.parse_args()
    if min(given.size, given.steps, given.rounds) < 1:
        parser.error("--size, --steps and --rounds must be at least 1")
    data = Path(os.environ.get("MECHFUSE_DATA", ""))
    if not (data / "corpus/cells.json").is_file():
        parser.error("set MECHFUSE_DATA to the folder that holds corpus/cells.json")

    populations = prepare(Soma.read(data), given.size)
    differences = largest_differences(populations)
    for variant, difference in differences.items():
        if not difference <= TOLERANCE_MV:
            sys.exit(f"{' '.join(variant)} is {difference:.1e} mV away from the baseline")

    seconds = best_seconds(populations, given.steps, given.rounds)
    print(f"{given.size:,} somata, one thread, best of {given.rounds} runs of {given.steps} steps")
    print(f"{'':22}{'ns/cell/step':>13}{'speed-up':>10}{'max |dv|, mV':>14}")
    for variant, elapsed in seconds.items():
        cost = 1e9 * elapsed / (given.size * given.steps)
        ratio = seconds[BASELINE] / elapsed
        print(f"{' '.join(variant):22}{cost:13.1f}{ratio:9.1f}x{differences[variant]:14.1e}")
    best = list(populations)[-1]
    ratio = seconds[BASELINE] / seconds[best]
    print(f"{' '.join(best)} against {' '.join(BASELINE)}: {ratio:.1f}x (target: {TARGET:g}x)")
    return 0 if ratio >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
