"""Times `fast` against `strict` on all channels of each published model, while they spike."""

import functools
import sys
import warnings
from pathlib import Path

import numpy as np

import mechfuse as mf
from suite import ROOT
from suite.cases import data_folder
from suite.measure import best_of, require_agreement, seconds_of
from suite.tables import COUNT, NUMBER, RATIO, TEXT, Table, Target, verdict

CELLS = 256
STEPS = 400
# A model's default conductances seldom make it spike. This current does, every 10 ms.
PACER = """NEURON { SUFFIX pacer NONSPECIFIC_CURRENT i RANGE lead }
PARAMETER { lead = 0 }
ASSIGNED { v i }
BREAKPOINT {
    LOCAL phase, goal
    phase = t + lead - 10*floor((t + lead)/10)
    goal = -75
    if (phase < 2) { goal = goal + 115*phase*(2 - phase) }
    i = 100*(v - goal)
}"""


def population(
    mechanisms: list[mf.Mechanism], math: str, size: int, **options: str
) -> mf.Population:
    pacer = mf.Mechanism.parse(PACER, semantics="neuron")
    cells = mf.Population([*mechanisms, pacer], size, math=math, threads=1, **options)
    cells["pacer.lead"] = np.linspace(0, 10, size)
    return cells


def runnable(folder: Path) -> list[mf.Mechanism]:
    """As many of its density mechanisms as run together with no further settings."""
    semantics = "neuron" if folder.parent.name == "neuron" else "arbor"
    chosen: list[mf.Mechanism] = []
    for file in sorted(folder.glob("*.mod")):
        try:
            trial = [*chosen, *mf.load(file, semantics=semantics).values()]
            if trial[-1].kind != "density":
                continue
            cells = population(trial, "strict", 1, backend="interpreter")
            cells.run(steps=4)
        except mf.Error:
            continue
        if np.isfinite(cells["v"]).all():
            chosen = trial
    return chosen


def main(names: list[str]) -> int:
    warnings.simplefilter("ignore")
    data = data_folder("corpus", "cells/olive")
    folders = [ROOT / "examples/mechanisms"]
    if data:
        folders = [*sorted(data.glob("corpus/*/*/")), data / "cells/olive"]
    columns = {"Model": TEXT, "Mechanisms": COUNT, "`strict`": NUMBER, "`fast`": NUMBER}
    table = Table("ns per cell and step", columns | {"Speed-up": RATIO, "Guards failed": COUNT})
    ratios = []
    for folder in folders:
        if (names and folder.name not in names) or not (mechanisms := runnable(folder)):
            continue
        both = {math: population(mechanisms, math, CELLS) for math in ("strict", "fast")}
        for cells in both.values():
            cells.run(steps=STEPS)
        require_agreement(folder.name, {"v": both["fast"]["v"]}, {"v": both["strict"]["v"]}, 1e-6)
        runs = {m: functools.partial(seconds_of, c.run, steps=STEPS) for m, c in both.items()}
        strict, fast = (1e9 * seconds / CELLS / STEPS for seconds in best_of(7, runs).values())
        report = both["fast"].report
        failed = sum(report.guard_failures.values()) if report else 0
        ratios.append(strict / fast)
        table.rows.append([f"`{folder.name}`", len(mechanisms), strict, fast, ratios[-1], failed])
    print(table)
    return verdict([Target("`fast` on its worst model", "`strict`", min(ratios), 0.95)])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
