"""The layer that replaces NEURON's cable solver and CVODE's vector operations.

Every mechanism is excluded, so only that layer differs from stock NEURON. NEURON is full of global
state, so each case gets its own process, in which this file is the script.
"""

import json
import random
import subprocess
import sys

import numpy as np
import pytest

MECHANISMS = ["hh", "pas", "ExpSyn", "Exp2Syn", "IClamp", "na_ion", "k_ion", "extracellular"]

# NEURON's vectors of long doubles keep its own norm, so with them the rest of CVODE's step can be
# compared bit for bit. The norm of a tiny model is NEURON's as well.
SAME_BITS = {
    "": "",
    "tiny": "",
    "secondorder1 fast_imem old_stimuli": "",
    "secondorder2 fast_imem threads gap": "",
    "tiny threads": "",
    "python_equations": "",
    "restore": "",
    "extracellular": "extracellular",
    "multisplit": "multisplit",
    "node_order": "optimize_node_order",
    "mech_time": "mech_time",
    "cvode tiny": "",
    "cvode tiny threads": "",
    "cvode long_double threads gap": "use_long_double",
    "cvode tiny local threads": "",
    "cvode long_double fast_imem old_stimuli python_equations": "use_long_double",
    "cvode long_double local threads fast_imem": "use_long_double",
    "cvode long_double node_order": "use_long_double",
    "cvode long_double extracellular": "extracellular",
}


def in_neuron(options):
    result = subprocess.run(
        [sys.executable, __file__, *options.split()], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


@pytest.mark.parametrize(("options", "fallback"), SAME_BITS.items())
def test_gives_neurons_very_bits(options, fallback):
    result = in_neuron(options)
    assert result["spiked"]
    assert result["same_bits"]
    assert result["same_bits_once_restored"]
    assert fallback in result["solver"] if fallback else result["solver"] == ""


@pytest.mark.parametrize("options", ["cvode", "cvode threads", "cvode local", "cvode restore"])
def test_cvode_differs_only_by_the_rounding_of_its_norm(options):
    result = in_neuron(options)
    assert result["solver"] == ""
    assert 0 < result["largest_difference"] < 1e-4
    assert result["same_bits_once_restored"]


class Model:
    """Random trees with hh, pas and synapses, which also sit on nodes without area."""

    def __init__(self, h, options):
        self.h, self.options, self.kept = h, options, []
        self.random = random.Random(" ".join(options))
        sizes = [1, 1] if "tiny" in options else [150, 1, 30, 2]
        self.cells = [self.grow(size) for size in sizes]
        self.sections = [section for cell in self.cells for section in cell]

    def grow(self, size):
        h, draw, cell = self.h, self.random, []
        for index in range(size):
            section = h.Section()
            section.nseg = 1 if size == 1 else draw.choice([1, 1, 2, 3, 5, 5, 27])
            section.L, section.diam = draw.uniform(20, 100), draw.uniform(1, 3)
            section.cm, section.Ra = draw.uniform(0.8, 1.5), draw.uniform(50, 150)
            section.insert("hh" if index == 0 or draw.random() < 0.7 else "pas")
            if cell:
                section.connect(draw.choice(cell)(draw.choice([0, 0.3, 1, 1])), draw.choice([0, 1]))
            cell.append(section)
            for kind in (h.ExpSyn, h.Exp2Syn):
                synapse = kind(section(draw.choice([0.5, 0.5, 1])))
                source = h.NetStim()
                source.start, source.number = draw.choice([0.2, 0.7]), 1
                self.kept += [synapse, source, h.NetCon(source, synapse, 0, 0.1, 2e-3)]
        clamp = h.IClamp(cell[0](0.5))
        clamp.delay, clamp.dur, clamp.amp = 0.1, 1e9, 0.2
        self.kept.append(clamp)
        return cell

    def values(self):
        names = ["i_cap", "ina", "ik", "m_hh"] + ["i_membrane_"] * ("fast_imem" in self.options)
        values = [node.v for section in self.sections for node in section.allseg()]
        for section in self.sections:
            values += [getattr(node, name, 0.0) for node in section for name in names]
        return values


def switch_on(h, model, options):
    context, cvode = h.ParallelContext(), h.CVode()
    cell = model.cells[0]
    h.secondorder = ("secondorder1" in options) + 2 * ("secondorder2" in options)
    if "threads" in options:
        # Under CVODE, NEURON adds the threads' sums as they arrive, so only two repeat exactly.
        context.nthread(2 if "cvode" in options else 3)
    cvode.active("cvode" in options)
    cvode.use_local_dt("local" in options)
    cvode.use_long_double("long_double" in options)
    cvode.use_fast_imem("fast_imem" in options)
    if "extracellular" in options:
        cell[3].insert("extracellular")
    if "multisplit" in options:
        for root in (cell[0], model.cells[1][0]):
            context.multisplit(0, 1, sec=root)
        cell[0].nseg += 2  # NEURON crashes in the next call unless it has a structure to rebuild.
        context.multisplit()
    if "node_order" in options:
        context.optimize_node_order(1 if "cvode" in options else 2)
    if "mech_time" in options:
        context.mech_time()
    if "gap" in options:
        context.source_var(cell[0](0.5)._ref_v, 1, sec=cell[0])
        synapse = h.ExpSyn(model.cells[1][0](0.5))
        model.kept += [synapse, h.NetCon(model.kept[1], synapse, 0, 0.1, 2e-3)]
        context.target_var(synapse, synapse._ref_e, 1)
        context.setup_transfer()
    if "old_stimuli" in options:
        h.fstim(1)
        h.fstim(0, 0.5, 0.3, 1, 0.1, sec=cell[1])
        h.fsyn(1)
        h.fsyn(0, 0.5, 0.3, 0.5, 0.01, 0, sec=cell[2])
    if "python_equations" in options:
        from neuron import nonvint_block_supervisor

        def add(values):
            values[:] += 1e-3

        nonvint_block_supervisor.register([None, None, add, add] + [None] * 7)


def simulate(h, model, options, half_way=lambda: None):
    """The values at four times. Between them the shape, the diameters and dt change."""
    cvode, section = h.CVode(), model.cells[2 % len(model.cells)][0]
    before = section.nseg, section.diam
    changes = [
        lambda: setattr(section, "nseg", 3 * section.nseg),
        half_way,
        lambda: (setattr(section, "diam", 2.5), setattr(h, "dt", 0.02)),
        lambda: (setattr(section, "nseg", before[0]), setattr(section, "diam", before[1])),
    ]
    if {"multisplit", "old_stimuli"} & set(options):  # These hold on to nodes.
        changes = [lambda: None, half_way, lambda: None, lambda: None]
    h.dt = 0.025
    h.finitialize(-65)
    values = []
    for index, change in enumerate(changes):
        stop = 0.6 * (index + 1)
        if cvode.active():
            cvode.solve(stop)
        else:
            while h.t < stop:
                h.fadvance()
        values += model.values()
        change()
        if cvode.active() and change is not half_way:
            cvode.re_init()
    return np.array(values)


def compare_with_stock(options):
    from neuron import h

    import mechfuse as mf

    model = Model(h, options)
    switch_on(h, model, options)
    simulate(h, model, options)  # The first change of nseg moves the point processes for good.
    stock = simulate(h, model, options)
    mf.neuron.accelerate(exclude=MECHANISMS)
    reports = []

    def half_way():
        reports.append(mf.neuron.report().solver)
        if "restore" in options:
            mf.neuron.restore()

    ours = simulate(h, model, options, half_way)
    mf.neuron.restore()
    return {
        "solver": reports[0],
        "spiked": bool(stock.max() > 20),
        "same_bits": ours.tobytes() == stock.tobytes(),
        "largest_difference": float(np.abs(ours - stock).max()),
        "same_bits_once_restored": simulate(h, model, options).tobytes() == stock.tobytes(),
    }


if __name__ == "__main__":
    print(json.dumps(compare_with_stock(sys.argv[1:])))
