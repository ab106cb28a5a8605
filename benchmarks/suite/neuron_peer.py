"""Unconnected somata in NEURON, whose global state needs a process of its own."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

AREA, DIAMETER, TIME_STEP = 1000.0, 10.0, 0.025

_somata: list[Any] = []
_clamps: list[Any] = []


def create(
    folder: Path,
    mechanisms: Sequence[str],
    parameters: Mapping[str, float],
    celsius: float,
    amplitudes: NDArray[np.float64],
) -> None:
    """NEURON loads the mechanisms that nrnivmodl has built in `folder`."""
    os.chdir(folder)
    # What it prints would land among the tables.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.environ["NEURON_MODULE_OPTIONS"] = "-nogui"
    from neuron import h

    h.celsius, h.dt = celsius, TIME_STEP
    for amplitude in amplitudes:
        soma = h.Section()
        # At the default Ra, the solver loses six digits a step to the section's two ends.
        soma.diam, soma.L, soma.Ra = DIAMETER, AREA / (np.pi * DIAMETER), 1e12
        for mechanism in mechanisms:
            soma.insert(mechanism)
        for name, value in parameters.items():
            setattr(soma(0.5), "_".join(reversed(name.split("."))), value)
        clamp = h.IClamp(soma(0.5))
        clamp.amp, clamp.dur = amplitude, 1e9
        _somata.append(soma)
        _clamps.append(clamp)


def simulate(v_init: float, steps: int, threads: int, core: bool) -> tuple[float, float]:
    """From the initial state. Returns the seconds of the processors and of the wall clock."""
    from neuron import coreneuron, h

    context = h.ParallelContext()
    context.nthread(threads)
    context.set_maxstep(10)
    coreneuron.enable, coreneuron.verbose = core, 0
    h.finitialize(v_init)
    processor, wall = time.process_time(), time.perf_counter()
    context.psolve(steps * TIME_STEP)
    seconds = time.process_time() - processor, time.perf_counter() - wall
    # Its results can equal NEURON's to the bit, so they do not show that it ran.
    if core and "/libcorenrnmech.so" not in Path("/proc/self/maps").read_text():
        raise RuntimeError("NEURON did not load CoreNEURON")
    return seconds


def voltages() -> NDArray[np.float64]:
    return np.array([soma(0.5).v for soma in _somata])
