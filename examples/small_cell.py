"""The branched cell that fit_cell.py and mpi_sweep.py use. It needs only NEURON's hh and pas."""

import mechfuse as mf


def read_small_cell() -> mf.Cell:
    """A soma and a binary tree of seven weakly active dendrites, `dend[0]` to `dend[6]`."""
    from neuron import h  # Only here: the Cell that comes out runs without NEURON.

    soma = h.Section(name="soma")
    soma.L = soma.diam = 25
    soma.insert("hh")
    dendrites = []
    for k in range(7):
        dendrite = h.Section(name=f"dend[{k}]")
        dendrite.L, dendrite.diam, dendrite.nseg, dendrite.Ra = 120, 1.2 if k else 2.5, 3, 100
        dendrite.connect(dendrites[(k - 1) // 2] if k else soma)
        dendrite.insert("hh").insert("pas")
        dendrite.gnabar_hh, dendrite.gkbar_hh, dendrite.gl_hh = 0.02, 0.005, 0
        dendrite.g_pas, dendrite.e_pas = 2e-4, -65
        dendrites.append(dendrite)
    return mf.Cell.from_neuron(soma)
