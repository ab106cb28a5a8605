"""A scenario for `in_neuron`, whose process can import this folder but not benchmarks/."""

import mechfuse as mf
from workloads.neuron_cells import hay_cell


def read_hay_cell(h, data):
    model = hay_cell(h, data)
    return mf.Cell.from_neuron(model.soma[0])
