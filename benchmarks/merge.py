"""Times NEURON on somata: the separate files against the one from `mechfuse merge`.

Both variants are compiled by one nrnivmodl, and take turns in one process.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from neuron import h

from suite.cases import data_folder
from suite.measure import best_of
from suite.tables import COUNT, ERROR, RATIO, TEXT, Table
from suite.toolchain import BenchmarkError, build_for_neuron, run
from workloads.soma import Soma

CELLS = ["hay2011_l5pc", "migliore2005_ca1"]
SECTIONS = 20
SEGMENTS = 25
CHECKED_STEPS = 800
TIMED_STEPS = 40


def load_into_neuron(somata: list[Soma], folder: Path) -> None:
    for soma in somata:
        options = ["--for", "neuron", "--name", soma.name, "-o", folder / f"{soma.name}.mod"]
        run(sys.executable, "-m", "mechfuse", "merge", *soma.files, *options)
    files = [*folder.glob("*.mod"), *(file for soma in somata for file in soma.files)]
    h.nrn_load_dll(str(next(build_for_neuron(folder, files).glob("*/libnrnmech.*"))))


def make_cables(soma: Soma, merged: str | None) -> list[Any]:
    """The sections, and then their electrodes."""
    sections = [h.Section() for _ in range(SECTIONS)]
    for section in sections:
        section.nseg, section.L, section.diam = SEGMENTS, 100, 10
        for mechanism in [merged] if merged else soma.mechanisms:
            section.insert(mechanism)
        for key, value in soma.parameters.items():
            owner, _, variable = key.rpartition(".")
            name = "_".join(filter(None, [variable, owner, owner and merged]))
            setattr(section if hasattr(section(0.5), name) else h, name, value)
    clamps = [h.IClamp(section(0)) for section in sections]
    for k, clamp in enumerate(clamps):
        clamp.amp, clamp.dur = 0.5 + 0.05 * k, 1e9
    return sections + clamps


def measure(soma: Soma, merged: str | None) -> tuple[float, Any]:
    """The ns per segment and step of the quickest stretch of steps, and the voltages."""
    cables = make_cables(soma, merged)
    h.celsius = soma.celsius
    h.finitialize(soma.v_init)
    seconds, voltages = [], []
    for _ in range(CHECKED_STEPS // TIMED_STEPS):
        start = time.thread_time()
        for _ in range(TIMED_STEPS):
            h.fadvance()
        seconds.append(time.thread_time() - start)
        voltages.append([section(0.5).v for section in cables[:SECTIONS]])
    return 1e9 * min(seconds) / (TIMED_STEPS * SECTIONS * SEGMENTS), np.array(voltages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    data = data_folder("corpus/cells.json")
    somata = [Soma.read(data, cell) for cell in CELLS] if data else [Soma.of_examples()]
    with tempfile.TemporaryDirectory() as folder:
        load_into_neuron(somata, Path(folder))
    table = Table(
        "NEURON's whole step, ns per segment",
        {"Soma": TEXT, "Separate": COUNT, "Merged": COUNT, "Speed-up": RATIO, "Apart, mV": ERROR},
    )
    for soma in somata:
        variants = None, soma.name
        expected, actual = (measure(soma, name)[1] for name in variants)
        apart = np.abs(actual - expected).max()
        if not (apart < 1e-6 and expected.max() > 0):
            raise BenchmarkError(f"{soma.name}: {apart} mV apart, with a peak of {expected.max()}")
        runs = {name: lambda s=soma, n=name: measure(s, n)[0] for name in variants}
        separate, merged = best_of(rounds, runs).values()
        table.rows.append([f"`{soma.name}`", separate, merged, separate / merged, apart])
    print(table)


if __name__ == "__main__":
    main()
