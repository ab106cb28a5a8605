"""What mechfuse adds to a process that only builds the cell and takes one step."""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence

from inside.choices import Setup
from inside.commands import MECHFUSE_NEURON, SCRIPTS, Finished, execute
from suite import ROOT
from suite.tables import NUMBER, TEXT, Table, Target

ROWS = ("warm", "cold")
ROUNDS = 7
WARM_LIMIT = 0.3
_STOCK, _LINE, _COMMAND = "NEURON alone", "`accelerate()`, warm", "`mechfuse neuron`, warm"
_COLD = "`accelerate()`, with an empty cache"


def section(setup: Setup, names: Sequence[str]) -> Iterator[Table | Target]:
    path = os.pathsep.join(filter(None, [str(ROOT / "benchmarks"), os.getenv("PYTHONPATH")]))
    run = functools.partial(execute, setup.neuron_build(), PYTHONPATH=path)
    script = SCRIPTS / "one_step.py", setup.data or ""
    commands = {_STOCK: (sys.executable, *script)}
    with_line = (*commands[_STOCK], "accelerate")
    if "warm" in names:
        commands |= {_LINE: with_line, _COMMAND: (*MECHFUSE_NEURON, *script)}
        run(*with_line)

    runs: dict[str, list[Finished]] = {name: [] for name in commands}
    for _ in range(1 if setup.quick else ROUNDS):
        for name, command in commands.items():
            runs[name].append(run(*command))
    if "cold" in names:
        with tempfile.TemporaryDirectory() as empty:
            runs[_COLD] = [run(*with_line, MECHFUSE_CACHE_DIR=empty)]

    processor = {name: min(one.processor for one in own) for name, own in runs.items()}
    wall = {name: min(one.wall for one in own) for name, own in runs.items()}
    table = Table(
        f"{setup.cell_name}: a process that builds it and takes one step, in seconds",
        {"Process": TEXT, "Processor time": NUMBER, "Added": NUMBER}
        | {"Wall time": NUMBER, "Added to that": NUMBER},
    )
    for name in runs:
        added = [None if name == _STOCK else one[name] - one[_STOCK] for one in (processor, wall)]
        table.rows.append([name, processor[name], added[0], wall[name], added[1]])
        if name in (_LINE, _COMMAND):
            yield Target(f"What {name}, adds", "NEURON", max(added), WARM_LIMIT, in_seconds=True)
    yield table
