"""Arbor's GPU hooks against modcc's, on published cells in one cell group."""

import math
import platform
import shutil
import tempfile
from pathlib import Path

import pytest

from gpu.published_cells import CVS_OF_REGIONS, count_cvs
from stand_in import MODCC_TOLERANCE, Hooks, live_catalogue
from suite.toolchain import Modcc, build_modcc_for_gpus

TIMED_CELLS = ["dendrite", "l5pc"]
SIZES = [1_000, 10_000, 100_000, 1_000_000]
STEPS = 50
TARGET = 3


@pytest.fixture
def modcc_for_cpus(prepared, cell, cell_folder):
    def build(folder):
        library = Modcc(simd=False, arch="x86-64" if platform.machine() == "x86_64" else "armv8-a")
        with tempfile.TemporaryDirectory() as scratch:
            shutil.move(library.build(sorted(cell_folder.glob("mod/*")), Path(scratch)), folder)

    return prepared(f"modcc-cpu-{cell}", build) / "catalogue.so"


@pytest.fixture
def modcc_for_gpus(prepared, cell, cell_folder):
    def build(folder):
        build_modcc_for_gpus(sorted(cell_folder.glob("mod/*")), folder / "catalogue.so")

    return prepared(f"modcc-gpu-{cell}", build) / "catalogue.so"


@pytest.mark.gpu
@pytest.mark.parametrize("cell", CVS_OF_REGIONS)
def test_the_hooks_agree_with_modccs_for_cpus(stand_in, cell, cell_folder, modcc_for_cpus):
    ours = Hooks(live_catalogue(cell_folder / "mod"), on_gpu=True)
    theirs = Hooks(modcc_for_cpus, on_gpu=False)
    copies = math.ceil(1000 / count_cvs(cell))
    model = cell_folder / "model.cell"
    assert stand_in.compare(model, copies, 8, theirs, ours, MODCC_TOLERANCE) == ""
    # Two compilers round differently, so the comparison has seen the numbers.
    assert "should be" in stand_in.compare(model, copies, 8, theirs, ours, tolerance=0)


@pytest.mark.gpu("timings", emulated=False)
@pytest.mark.parametrize("cvs", SIZES)
@pytest.mark.parametrize("cell", TIMED_CELLS)
def test_times_the_hooks_beside_modccs(stand_in, cell, cell_folder, modcc_for_gpus, cvs, figure):
    ours, model = live_catalogue(cell_folder / "mod"), cell_folder / "model.cell"
    copies = round(cvs / count_cvs(cell))
    hooks = Hooks(modcc_for_gpus, on_gpu=True), Hooks(ours, on_gpu=True)
    assert stand_in.compare(model, copies, 1, *hooks, MODCC_TOLERANCE) == ""
    modcc, mechfuse = (
        stand_in.seconds_per_step(model, copies, STEPS, one.library) for one in hooks
    )
    row = {
        "Cell": cell,
        "CVs": copies * count_cvs(cell),
        "modcc": 1e6 * modcc,
        "mechfuse": 1e6 * mechfuse,
    }
    row |= {
        "Speed-up": modcc / mechfuse,
        f"Target {TARGET}x": "met" if modcc >= TARGET * mechfuse else "MISSED",
    }
    figure("Arbor's hooks, us per step", row)
