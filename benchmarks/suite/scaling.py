"""Time and memory of a `Population`, up to ten million compartments."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import mechfuse as mf
from suite.cases import EXAMPLE, all_cases
from suite.measure import Settings, best_of, in_new_process, require_agreement, seconds_of
from suite.tables import COUNT, NUMBER, Table

STEPS = 10


def _resident_bytes(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _measure(data: Path | None, name: str, size: int) -> list[float]:
    case = all_cases(data)[name]

    def create(size: int) -> mf.Population:
        cells = mf.Population(case.mechanisms, size, celsius=case.celsius, threads=1)
        for variable, value in case.settings.items():
            cells[variable] = value
        cells.initialize()
        return cells

    def step(cells: mf.Population) -> float:
        return seconds_of(cells.run, steps=STEPS, progress=False)

    single = create(1)
    step(single)
    before, start = _resident_bytes("VmRSS"), time.process_time()
    cells = create(size)
    set_up = time.process_time() - start
    step(cells)
    memory = _resident_bytes("VmHWM") - before
    actual, expected = ({"v": np.asarray(one["v"])} for one in (cells, single))
    require_agreement(f"a population of {size:,}", actual, expected, 1e-12)
    seconds = best_of(3, {size: lambda: step(cells)})[size]
    return [size, set_up, 1e9 * seconds / (size * STEPS), memory / 1e6, memory / size]


def section(settings: Settings) -> Iterator[Table]:
    name = "dendrite" if settings.data else EXAMPLE
    sizes = [10**power for power in range(4, 7 if settings.quick else 8)]
    yield Table(
        f"Growth of a `Population` with the mechanisms of `{name}`",
        {"Cells": COUNT, "Set-up, s": NUMBER, "ns per cell and step": NUMBER}
        | {"Peak memory, MB": NUMBER, "Bytes per cell": COUNT},
        [in_new_process(_measure, settings.data, name, size) for size in sizes],
    )
