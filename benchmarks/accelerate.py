"""Times NEURON with `mf.neuron.accelerate()` beside NEURON alone and CoreNEURON, on one thread.

The cell is that of Hay et al. (2011) from $MECHFUSE_DATA, or else a small tree of `hh` and `pas`.
Prints Markdown tables. Exits with 1 if any results disagree, and with 0 whether or not the targets
are met.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from inside import processes, start, steps
from inside.choices import Setup
from speed import describe_machine
from suite.cases import data_folder
from suite.measure import environment
from suite.tables import Table, table_of_targets

SECTIONS = (
    (steps.FIXED, steps.fixed_section),
    (steps.VARIABLE, steps.variable_section),
    (start.ROWS, start.section),
    (processes.ROWS, processes.section),
)
ROWS = [name for rows, _ in SECTIONS for name in rows]
ON_REQUEST = "twenty-synapses"


def parse_arguments(words: Sequence[str] | None) -> tuple[list[str], Setup]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: not {ON_REQUEST})")
    add("--hay", type=Path, metavar="FOLDER", help="ModelDB's entry 139653")
    add("--l5pc", type=Path, metavar="FOLDER", help="BluePyOpt's examples/l5pc")
    add("--no-coreneuron", action="store_true", help="neither build nor time CoreNEURON")
    add("--quick", action="store_true", help="time one round only")
    add("--reports", action="store_true", help="also print mechfuse's report on each row")
    add(
        "--cache",
        type=Path,
        default=Path.home() / ".cache/mechfuse-benchmarks",
        metavar="FOLDER",
        help="keeps the peers' builds and mechfuse's kernels (default: %(default)s)",
    )
    given = parser.parse_args(words)
    for name in set(given.rows) - set(ROWS):
        parser.error(f"there is no row '{name}'; choose from {', '.join(ROWS)}")
    for folder, file in ((given.hay, processes.HAY_SCRIPT), (given.l5pc, "l5pc_evaluator.py")):
        if folder and not (folder / file).exists():
            parser.error(f"{folder} lacks {file}")
    setup = Setup(
        data=data_folder("bench/hay_cell.py", "cells/hay/cell1.asc", "corpus/neuron/hay2011"),
        hay=given.hay and given.hay.resolve(),
        l5pc=given.l5pc and given.l5pc.resolve(),
        cache=given.cache.resolve(),
        coreneuron=not given.no_coreneuron,
        quick=given.quick,
        reports=given.reports,
    )
    return given.rows or [name for name in ROWS if name != ON_REQUEST], setup


def main(words: Sequence[str] | None = None) -> None:
    wanted, setup = parse_arguments(words)
    print(describe_machine(), end="\n\n", flush=True)
    targets = []
    # NumPy's idle threads would add to a process's time.
    with environment(MECHFUSE_CACHE_DIR=str(setup.kernels), OPENBLAS_NUM_THREADS="1"):
        for rows, section in SECTIONS:
            if not (names := [name for name in rows if name in wanted]):
                continue
            began = time.perf_counter()
            for result in section(setup, names):
                if not isinstance(result, Table):
                    targets.append(result)
                elif result.rows:
                    print(result, flush=True)
            print(f"({', '.join(names)} took {time.perf_counter() - began:.0f} s)", file=sys.stderr)
    if targets:
        print(table_of_targets(targets))


if __name__ == "__main__":
    main()
