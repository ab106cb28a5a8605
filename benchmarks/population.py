"""Times a soma on one thread, with and without the optimiser and SIMD.

Exits with 1 if the variants disagree, or if the best is under 5 times as fast as the baseline.
"""

import argparse
import functools
import sys

import numpy as np

from mechfuse import _core
from suite.cases import data_folder, usual_soma
from suite.measure import best_of, seconds_of
from suite.tables import ERROR, NUMBER, RATIO, TEXT, Table, Target, verdict
from suite.toolchain import BenchmarkError

TOLERANCE_MV = 1e-6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096, help="cells (default: %(default)s)")
    parser.add_argument("--steps", type=int, default=200, help="per round (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=7, help="default: %(default)s")
    given = parser.parse_args()
    if min(given.size, given.steps, given.rounds) < 1:
        parser.error("--size, --steps and --rounds must be at least 1")
    soma = usual_soma(data_folder("corpus/cells.json"))

    voltages, runs = {}, {}
    for backend in ("unoptimized", "optimized"):
        for isa in (name for name, is_there in _core.instruction_sets().items() if is_there):
            cells = soma.population(given.size, backend=backend, instruction_set=isa, threads=1)
            cells.current_clamp(np.linspace(0.1, 0.5, given.size))
            voltages[backend, isa] = cells.run(20, record="v", every=4, progress=False)["v"]
            runs[backend, isa] = functools.partial(
                seconds_of, cells.run, steps=given.steps, progress=False
            )
    baseline, *_, best = runs
    apart = {variant: np.abs(v - voltages[baseline]).max() for variant, v in voltages.items()}
    if not (all(mv <= TOLERANCE_MV for mv in apart.values()) and voltages[baseline].max() > 0):
        raise BenchmarkError(f"no cell spiked, or the variants disagree; in mV: {apart}")

    seconds = best_of(given.rounds, runs)
    table = Table(
        f"{given.size:,} somata of `{soma.name}`, one thread",
        {"Graph": TEXT, "Instruction set": TEXT, "ns per cell and step": NUMBER}
        | {"Speed-up": RATIO, "Apart, mV": ERROR},
    )
    for variant, elapsed in seconds.items():
        cost = 1e9 * elapsed / (given.size * given.steps)
        table.rows.append([*variant, cost, seconds[baseline] / elapsed, apart[variant]])
    print(table)
    gain = seconds[baseline] / seconds[best]
    return verdict([Target(" ".join(best), " ".join(baseline), gain, 5)])


if __name__ == "__main__":
    sys.exit(main())
