"""Passive cables on two threads. As a script, it runs them with each built catalogue named."""

import sys

import arbor
from arbor import units

CELLS = 8
STEPS = 2000
MECHANISMS = ("leak", "m_current")


class Cells(arbor.recipe):
    def __init__(self, catalogue):
        super().__init__()
        self.properties = arbor.neuron_cable_properties()
        self.properties.catalogue = catalogue

    def num_cells(self):
        return CELLS

    def cell_kind(self, gid):
        return arbor.cell_kind.cable

    def cell_description(self, gid):
        tree = arbor.segment_tree()
        tree.append(arbor.mnpos, arbor.mpoint(0, 0, 0, 1), arbor.mpoint(500, 0, 0, 1), tag=3)
        decor = arbor.decor()
        for name in MECHANISMS:
            decor.paint("(all)", arbor.density(name))
        policy = arbor.cv_policy_fixed_per_branch(500)
        return arbor.cable_cell(arbor.morphology(tree), decor, arbor.label_dict(), policy)

    def global_properties(self, kind):
        return self.properties


def simulate(catalogue):
    simulation = arbor.simulation(Cells(catalogue), arbor.context(threads=2))
    simulation.run(STEPS / 32 * units.ms, 1 / 32 * units.ms)


if __name__ == "__main__":
    for library in sys.argv[1:]:
        simulate(arbor.load_catalogue(library))
    assert "mechfuse" not in sys.modules
