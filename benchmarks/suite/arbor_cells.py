"""Whole cells in Arbor, on one thread."""

import time
from pathlib import Path

import arbor
import numpy as np
from arbor import units
from numpy.typing import NDArray

from suite.cases import all_cases, published_cells

STEP_MS = 0.025
SITE = "(location 0 0.5)"


def cable_cell(data: Path | None, name: str, bare: bool = False) -> arbor.cable_cell:
    """A cell with a current that makes it spike; if `bare`, only its shape."""
    if data:
        model = published_cells(data).MODELS[name]()
        shape, decor, labels, policy = model.morphology, model.decor, model.labels, model.policy
    else:
        shape, decor, labels = arbor.segment_tree(), arbor.decor(), arbor.label_dict()
        shape.append(arbor.mnpos, arbor.mpoint(0, 0, 0, 1), arbor.mpoint(1000, 0, 0, 1), tag=3)
        policy = arbor.cv_policy_fixed_per_branch(1024)
        for mechanism, values in all_cases(data)[name].parameters.items():
            decor.paint("(all)", arbor.density(mechanism, values))
        decor.place(SITE, arbor.i_clamp(5 * units.ms, 1e6 * units.ms, 0.5 * units.nA))
    return arbor.cable_cell(shape, arbor.decor() if bare else decor, labels, policy)


class Simulation:
    def __init__(self, cell: arbor.cable_cell, catalogue: arbor.catalogue) -> None:
        self._simulation = arbor.simulation(_Recipe(cell, catalogue), arbor.context(threads=1))
        self._steps = 0

    def advance(self, steps: int) -> float:
        """Returns the thread's seconds. Arbor's one thread is the caller's."""
        self._steps += steps
        until, step = self._steps * STEP_MS * units.ms, STEP_MS * units.ms
        start = time.thread_time()
        self._simulation.run(until, step)
        return time.thread_time() - start

    def record(self, steps: int) -> tuple[float, NDArray[np.float64]]:
        """Likewise, and the voltage at SITE at each step."""
        probe = self._simulation.sample((0, "v"), arbor.regular_schedule(STEP_MS * units.ms))
        return self.advance(steps), self._simulation.samples(probe)[0][0][:, 1]


class _Recipe(arbor.recipe):
    def __init__(self, cell: arbor.cable_cell, catalogue: arbor.catalogue) -> None:
        super().__init__()
        self._cell = cell
        self._properties = arbor.neuron_cable_properties()
        self._properties.catalogue = catalogue

    def num_cells(self) -> int:
        return 1

    def cell_kind(self, gid: int) -> arbor.cell_kind:
        return arbor.cell_kind.cable

    def cell_description(self, gid: int) -> arbor.cable_cell:
        return self._cell

    def probes(self, gid: int) -> list[arbor.probe]:
        return [arbor.cable_probe_membrane_voltage(SITE, "v")]

    def global_properties(self, kind: arbor.cell_kind) -> arbor.cable_global_properties:
        return self._properties
