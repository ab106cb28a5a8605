"""Whole simulations in Arbor, with modcc's catalogues and with mechfuse's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import arbor
import numpy as np

import mechfuse as mf
from suite.arbor_cells import STEP_MS, Simulation, cable_cell
from suite.cases import all_cases, files_of_cell
from suite.kernels import SCALAR, SIMD
from suite.measure import Isa, Settings, best_of, environment, require_agreement
from suite.tables import COUNT, ERROR, NUMBER, RATIO, TEXT, Table, Target
from suite.toolchain import BenchmarkError, Modcc

OURS, FLOOR = "mechfuse", "No mechanisms"
GOALS = {"l5pc": {SIMD: 1.9, SCALAR: 6}, "allen": {SIMD: 2.2, SCALAR: 6}}
# Each spike magnifies the rounding that came before it.
TOLERANCE = 1e-6
THRESHOLD_MV = -20


def _modcc_catalogue(cache: Path, files: list[Path], modcc: Modcc) -> arbor.catalogue:
    catalogue = arbor.catalogue()
    for path in modcc.catalogues(cache, files):
        catalogue.extend(arbor.load_catalogue(str(path)), "")
    return catalogue


def _row(settings: Settings, name: str, isa: Isa, steps: int) -> dict[str, Any]:
    data, cache = settings.data, settings.cache
    files = files_of_cell(data, name) + ([data / "corpus/arbor/default/nernst.mod"] if data else [])
    cell = cable_cell(data, name)
    with environment(MECHFUSE_ISA=isa.name):
        models = {
            SCALAR: (cell, _modcc_catalogue(cache, files, Modcc(simd=False, arch=isa.arch))),
            SIMD: (cell, _modcc_catalogue(cache, files, Modcc(simd=True, arch=isa.arch))),
            OURS: (cell, mf.arbor.catalogue(*files)),
            FLOOR: (cable_cell(data, name, bare=True), arbor.default_catalogue()),
        }
    v = {label: Simulation(*model).record(steps)[1] for label, model in models.items()}
    spikes = int(np.sum((v[SCALAR][:-1] < THRESHOLD_MV) & (v[SCALAR][1:] >= THRESHOLD_MV)))
    if spikes == 0:
        raise BenchmarkError(f"{name} did not spike, so agreement would mean little")
    for label in (SIMD, OURS):
        require_agreement(f"{name}, {label},", {"v": v[label]}, {"v": v[SCALAR]}, TOLERANCE)
    seconds = best_of(
        2 if settings.quick else 3,
        {label: lambda m=model: Simulation(*m).record(steps)[0] for label, model in models.items()},
    )
    return {
        "Cell": f"`{name}`",
        **seconds,
        **{f"Over {peer}": seconds[peer] / seconds[OURS] for peer in (SCALAR, SIMD)},
        "Spikes": spikes,
        "Largest difference, mV": float(np.abs(v[OURS] - v[SCALAR]).max()),
    }


def section(settings: Settings) -> Iterator[Table | Target]:
    milliseconds = 40 if settings.quick else 200
    cells = dict.fromkeys(all_cases(settings.data)[name].cell for name in settings.cases)
    kinds = [TEXT, *[NUMBER] * 4, RATIO, RATIO, COUNT, ERROR]
    for isa in settings.isas:
        rows = {cell: _row(settings, cell, isa, round(milliseconds / STEP_MS)) for cell in cells}
        yield Table(
            f"Whole Arbor runs of {milliseconds} ms, {isa.name}, s",
            dict(zip(next(iter(rows.values())), kinds, strict=True)),
            [list(row.values()) for row in rows.values()],
        )
        for cell, row in rows.items() if isa == settings.isas[0] else ():
            for peer, goal in GOALS.get(cell, {}).items():
                yield Target(f"Whole Arbor run: `{cell}`", peer, row[f"Over {peer}"], goal)
