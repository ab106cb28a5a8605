"""Times NEURON on published somata: the separate files against `mechfuse merge`'s one.

    MECHFUSE_DATA=... python benchmarks/merge.py

Both variants are compiled by one nrnivmodl, and take turns in one process.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from neuron import h

from published_soma import Soma

CELLS = ["hay2011_l5pc", "migliore2005_ca1"]
SECTIONS = 20
SEGMENTS = 25
CHECKED_STEPS = 800
TIMED_STEPS = 40


def build(somata: dict[str, Soma], folder: Path) -> None:
    for name, soma in somata.items():
        merge = [sys.executable, "-m", "mechfuse", "merge", *soma.files, "--for", "neuron"]
        output = ["--name", name, "-o", folder / f"{name}.mod"]
        subprocess.run([*merge, *output], check=True, stdout=subprocess.DEVNULL)
        for file in soma.files:
            if file.parent.name != "builtin":
                shutil.copy(file, folder)
    tools = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["nrnivmodl"], cwd=folder, env=os.environ | {"PATH": tools}, check=True, capture_output=True
    )
    h.nrn_load_dll(str(next(folder.glob("*/libnrnmech.*"))))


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


def measure(soma: Soma, merged: str | None, steps: int) -> tuple[float, Any]:
    """The least time of a stretch of steps, per segment and step, and the voltages."""
    cables = make_cables(soma, merged)
    h.celsius = soma.celsius
    h.finitialize(soma.v_init)
    seconds, voltages = [], []
    for _ in range(steps // TIMED_STEPS):
        start = time.thread_time()
        for _ in range(TIMED_STEPS):
            h.fadvance()
        seconds.append(time.thread_time() - start)
        voltages.append([section(0.5).v for section in cables[:SECTIONS]])
    return min(seconds) / (TIMED_STEPS * SECTIONS * SEGMENTS), np.array(voltages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if not os.environ.get("MECHFUSE_DATA"):
        sys.exit("published mechanisms are not in the repository; set MECHFUSE_DATA")
    somata = {cell: Soma.read(Path(os.environ["MECHFUSE_DATA"]).resolve(), cell) for cell in CELLS}
    with tempfile.TemporaryDirectory() as folder:
        build(somata, Path(folder))
    print("ns per segment and step, of NEURON's whole step")
    print(f"{'soma':18} {'separate':>9} {'merged':>9} {'speed-up':>9} {'mV apart':>9}")
    for name, soma in somata.items():
        runs = [[measure(soma, x, CHECKED_STEPS) for x in (None, name)] for _ in range(rounds)]
        (_, expected), (_, actual) = runs[0]
        apart = np.abs(actual - expected).max()
        if not (apart < 1e-6 and expected.max() > 0):
            sys.exit(f"{name}: {apart} mV apart, with a peak of {expected.max()} mV")
        separate, merged = (min(run[k][0] for run in runs) * 1e9 for k in range(2))
        print(f"{name:18} {separate:9.0f} {merged:9.0f} {separate / merged:9.2f} {apart:9.0e}")


if __name__ == "__main__":
    main()
