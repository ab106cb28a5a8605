"""Launches the kernels that test_profile.py has Nsight Compute look at.

usage: python -m gpu.profile_workloads hooks|population|stencil SIZE [FOLDER]...
"""

import os
import sys
from pathlib import Path

import numpy as np

import mechfuse as mf
from gpu.published_cells import count_cvs
from stand_in import StandIn, live_catalogue
from workloads.array_programs import load_kernel
from workloads.soma import Soma


def hooks(data: Path, cvs: int, stand_in: Path, cell: Path) -> None:
    copies = max(cvs // count_cvs("l5pc"), 1)
    StandIn(stand_in).seconds_per_step(cell / "model.cell", copies, 1, live_catalogue(cell / "mod"))


def population(data: Path, size: int, *_: Path) -> None:
    cells = Soma.read(data).population(size, target="cuda")
    cells["v_init"] = np.linspace(-90, -40, size)
    cells.run(steps=40)


def stencil(data: Path, size: int, *_: Path) -> None:
    kernel = load_kernel("hdiff", data)
    program = mf.compile(mf.auto_optimize(mf.Graph.load(kernel.path), target="cuda"))
    program(**kernel.make(size < 1000))


WORKLOADS = {"hooks": hooks, "population": population, "stencil": stencil}

if __name__ == "__main__":
    _, name, size, *folders = sys.argv
    WORKLOADS[name](Path(os.environ["MECHFUSE_DATA"]), int(size), *map(Path, folders))
