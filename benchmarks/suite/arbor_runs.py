"""Whole simulations of the cells of bench/cells.py in Arbor, on one thread."""

import dataclasses
import functools
import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import arbor
import numpy as np

import mechfuse as mf
from suite.cases import all_cases, arbor_cells, files_of_cell
from suite.kernels import SCALAR, SIMD
from suite.measure import Isa, Settings, best_of, environment, require_agreement
from suite.tables import COUNT, ERROR, NUMBER, RATIO, TEXT, Table, Target
from suite.toolchain import BenchmarkError, Modcc

OURS, FLOOR = "mechfuse", "No mechanisms"
GOALS = {"l5pc": {SIMD: 1.9, SCALAR: 6}, "allen": {SIMD: 2.2, SCALAR: 6}}
# Each spike magnifies the rounding that came before it.
TOLERANCE = 1e-6


def _modcc_catalogue(settings: Settings, cell: str, modcc: Modcc) -> arbor.catalogue:
    nernst = settings.data / "corpus/arbor/default/nernst.mod"
    catalogue = arbor.catalogue()
    for path in modcc.catalogues(settings.cache, [*files_of_cell(settings.data, cell), nernst]):
        catalogue.extend(arbor.load_catalogue(str(path)), "")
    return catalogue


def _models(settings: Settings, cell: str, isa: Isa) -> dict[str, Any]:
    cells = arbor_cells(settings.data)
    model = cells.MODELS[cell]()
    with environment(MECHFUSE_ISA=isa.name):
        catalogues = {
            SCALAR: _modcc_catalogue(settings, cell, Modcc(simd=False, arch=isa.arch)),
            SIMD: _modcc_catalogue(settings, cell, Modcc(simd=True, arch=isa.arch)),
            OURS: mf.arbor.catalogue(*model.mod_dirs),
        }
    models = {label: dataclasses.replace(model, catalogue=c) for label, c in catalogues.items()}
    return models | {FLOOR: dataclasses.replace(model, decor=arbor.decor())}


def _simulate(settings: Settings, model: Any, milliseconds: float) -> Any:
    """With the thread's clock in place of the wall's. Arbor's one thread is the caller's."""
    cells = arbor_cells(settings.data)
    with mock.patch.object(cells, "time", SimpleNamespace(perf_counter=time.thread_time)):
        return cells.run(model, milliseconds)


def _row(settings: Settings, cell: str, isa: Isa, milliseconds: float) -> dict[str, Any]:
    models = _models(settings, cell, isa)
    results = {label: _simulate(settings, models[label], milliseconds) for label in models}
    expected = results[SCALAR]
    if len(expected.spikes) == 0:
        raise BenchmarkError(f"{cell} did not spike, so agreement would mean little")
    for label in (SIMD, OURS):
        actual = {"v": results[label].voltage}
        require_agreement(f"{cell}, {label},", actual, {"v": expected.voltage}, TOLERANCE)

    def seconds_of(model: Any) -> float:
        return _simulate(settings, model, milliseconds).seconds

    contenders = {label: functools.partial(seconds_of, model) for label, model in models.items()}
    seconds = best_of(2 if settings.quick else 3, contenders)
    return {
        "Cell": f"`{cell}`",
        **seconds,
        **{f"Over {peer}": seconds[peer] / seconds[OURS] for peer in (SCALAR, SIMD)},
        "Spikes": len(expected.spikes),
        "Largest difference, mV": float(np.abs(results[OURS].voltage - expected.voltage).max()),
    }


def section(settings: Settings) -> Iterator[Table | Target]:
    milliseconds = 40 if settings.quick else 200
    cells = dict.fromkeys(all_cases(settings.data)[name].cell for name in settings.cases)
    kinds = [TEXT, *[NUMBER] * 4, RATIO, RATIO, COUNT, ERROR]
    for isa in settings.isas:
        rows = {cell: _row(settings, cell, isa, milliseconds) for cell in cells}
        yield Table(
            f"Whole Arbor runs of {milliseconds} ms, {isa.name}, s",
            dict(zip(next(iter(rows.values())), kinds, strict=True)),
            [list(row.values()) for row in rows.values()],
        )
        for cell, row in rows.items() if isa == settings.isas[0] else ():
            for peer, goal in GOALS.get(cell, {}).items():
                yield Target(f"Whole Arbor run: `{cell}`", peer, row[f"Over {peer}"], goal)
