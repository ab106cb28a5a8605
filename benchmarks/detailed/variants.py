"""The variants of Hay's cell that every contender runs. This module does not import NEURON."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import mechfuse as mf

SCALED = ("NaTa_t.gNaTa_tbar", "SKv3_1.gSKv3_1bar", "Ih.gIhbar")
"""Each variant has a factor for each of these, which holds throughout the cell."""
SITES = (("soma[0]", 0.5), ("apic[36]", 0.5))
DT, V_INIT, NANOAMPS = 0.025, -80.0, 3.0
SPIKING_STEPS = 320
"""Enough for each variant to fire, and for the spike to reach the dendrite."""
MILLIVOLTS = 1e-6


def factors_of(size: int) -> NDArray[np.float64]:
    """A row for each variant. The first rows do not depend on `size`."""
    return np.random.default_rng(0).uniform(0.8, 1.2, (size, len(SCALED)))


def population(cell: mf.Cell, size: int, **options: Any) -> mf.Population:
    """With a current into the soma from t = 0."""
    cells = mf.Population(cell, size, dt=DT, v_init=V_INIT, **options)
    for name, factors in zip(SCALED, factors_of(size).T, strict=True):
        cells.scale(name, factors)
    cells.current_clamp(NANOAMPS)
    return cells


def voltages(cells: mf.Population, /, steps: int = SPIKING_STEPS, **options: Any) -> NDArray[Any]:
    """From initialisation, by time, site and cell."""
    cells.initialize()
    return cells.run(steps=steps, record="v", at=SITES, progress=False, **options)["v"]
