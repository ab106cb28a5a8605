"""Whatever a script changes, between runs or within one, an accelerated NEURON follows stock."""

import re

import numpy as np
import pytest

import mechfuse as mf
from inside_neuron import cable, clamp, compare, visible_values
from support import EXAMPLES, count_spikes

CHANNELS = ["leak", "sodium", "potassium", "m_current", "calcium", "calcium_activated"]
MECHANISMS = [*CHANNELS, "calcium_pool"]
INTEGRATED = r"v\b|.*\.([mhnp]_|cai|[AB]$)"


@pytest.fixture(scope="module")
def folder(neuron_with):
    return neuron_with(EXAMPLES.glob("*.mod")).folder


class Model:
    """Two branched cells that spike, and excite each other."""

    def __init__(self, h):
        self.h, self.keep = h, []
        self.cvode, self.pc = h.CVode(), h.ParallelContext()
        self.cvode.condition_order(2)  # Spike times then do not depend on where steps end.
        self.cells = [self._cell(k) for k in range(2)]
        self.soma, self.dendrite, self.twig = self.cells[0]
        for source, target in (self.cells, reversed(self.cells)):
            for x in (0, 0.3, 0.3, 1):
                synapse = h.Exp2Syn(target[1](x))
                link = h.NetCon(source[0](0.5)._ref_v, synapse, sec=source[0])
                link.weight[0], link.delay, link.threshold = 5e-4, 1, -10
                self.keep += [synapse, link]
        self.rows = []

    def _cell(self, k):
        h = self.h
        soma = cable(h, MECHANISMS, nseg=5, name=f"soma{k}")
        dendrite = cable(h, ["hh"], nseg=9, name=f"dendrite{k}")
        twig = cable(h, [*MECHANISMS[:2], "pas"], nseg=3, name=f"twig{k}")
        soma.L = soma.diam = 25
        dendrite.connect(soma(1))
        twig.connect(dendrite(0.5))
        self.keep.append(clamp(h, soma(0.5), 0.6 + 0.2 * k))
        return soma, dendrite, twig

    def run(self, duration):
        """Step by step, as a script that looks at the model after each."""
        end = self.h.t + duration
        while self.h.t < end - 1e-6:
            if self.cvode.active():
                self.cvode.solve(self.h.t + 0.25)
            else:
                self.h.fadvance()
            middle = self.soma(0.5)
            self.rows.append((middle.v, middle.ica, middle.eca, middle.dik_dv_, self.twig(1).v))

    def recorded(self):
        names = ("v of the soma", "ica", "eca", "dik_dv_", "v of the twig")
        return dict(zip(names, np.transpose(self.rows), strict=True)) | visible_values(self.h)


def save_and_restore(model):
    state = model.h.SaveState()
    state.save()
    model.run(3)
    state.restore()


def play_into_parameters(model):
    h = model.h
    times = h.Vector([0, 20])
    for place, last in ((model.soma(0.5)._ref_gbar_sodium, 0.2), (h._ref_celsius, 12)):
        model.keep += [h.Vector([place[0], last]), times]
        model.keep[-2].play(place, times, True)
    h.finitialize(-65)
    model.pc.set_maxstep(10)
    model.pc.psolve(6)


def add_a_section(model):
    model.keep.append(cable(model.h, CHANNELS[1:], name="new"))
    model.keep[-1].connect(model.twig(1))


def move_synapses(model):
    model.keep += [model.h.ExpSyn(model.twig(x)) for x in (0.2, 0.8)]
    model.keep[-1].g = 0.01
    next(one for one in model.keep if "Exp2Syn" in one.hname()).loc(model.soma(0.1))


def stop_following_nernst(model):
    model.h.ion_style("ca_ion", 3, 2, 1, 0, 1, sec=model.soma)
    model.soma.eca = 90
    model.h.ion_style("k_ion", 1, 2, 1, 1, 0, sec=model.dendrite)


def use_fast_imem(model):
    model.cvode.use_fast_imem(True)
    model.run(2)
    return {"i_membrane_": [segment.i_membrane_ for segment in model.dendrite]}


def add_linear_mechanism(model):
    h = model.h
    c, g, y, b = h.Matrix(2, 2), h.Matrix(2, 2), h.Vector(2), h.Vector([0, 1e-3])
    for row, column, value in ((0, 0, 1e-4), (0, 1, -1e-4), (1, 1, 1e-3)):
        g.setval(row, column, value)
    model.keep += [c, g, y, b, h.LinearMechanism(c, g, y, b, 0.5, sec=model.soma)]
    h.finitialize(-65)


def split_the_cell(model):
    model.h.disconnect(sec=model.dendrite)
    model.pc.multisplit(model.soma(1), 1)
    model.pc.multisplit(model.dendrite(0), 1)
    model.pc.multisplit()
    model.h.finitialize(-65)


def transfer_a_voltage(model):
    model.pc.source_var(model.cells[1][0](0.5)._ref_v, 1, sec=model.cells[1][0])
    model.pc.target_var(model.twig(0.5)._ref_e_pas, 1)
    model.pc.setup_transfer()
    model.h.finitialize(-65)


def add_a_species(model):
    from neuron import rxd

    region = rxd.Region([model.dendrite], nrn_region="i")
    model.keep += [region, rxd.Species(region, name="na", charge=1, d=1, initial=10)]
    model.h.finitialize(-65)


def measure_impedance(model):
    impedance, found = model.h.Impedance(), []
    impedance.loc(model.soma(0.5))
    for is_extended in (0, 1):
        impedance.compute(20, is_extended)
        found.append(impedance.transfer(model.twig(0.5)))
    return {"impedance": found}


def toggle_tables(model):
    model.h.usetable_hh = 0
    model.run(2)
    model.h.usetable_hh = 1


def use_threads(model):
    model.pc.nthread(2)
    model.h.finitialize(-65)


def reorder_nodes(model):
    model.pc.optimize_node_order(2)
    model.h.finitialize(-65)


def setting(owner, name, value):
    return lambda model: setattr(getattr(model, owner), name, value)


CHANGES = {
    "finitialize": lambda model: model.h.finitialize(-70),
    "SaveState": save_and_restore,
    "dt": setting("h", "dt", 0.01),
    "celsius": setting("h", "celsius", 12),
    "GLOBAL": setting("h", "cao0_ca_ion", 3),
    "cm": setting("dendrite", "cm", 2),
    "diam": setting("dendrite", "diam", 3),
    "RANGE": setting("soma", "gbar_potassium", 0.02),
    "play": play_into_parameters,
    "nseg": setting("soma", "nseg", 41),
    "insert": lambda model: model.dendrite.insert("m_current"),
    "uninsert": lambda model: model.soma.uninsert("m_current"),
    "section": add_a_section,
    "deletion": lambda model: model.h.delete_section(sec=model.cells[1][2]),
    "synapses": move_synapses,
    "ion_style": stop_following_nernst,
    "secondorder 1": setting("h", "secondorder", 1),
    "secondorder 2": setting("h", "secondorder", 2),
    "fast_imem": use_fast_imem,
    "extracellular": lambda model: model.dendrite.insert("extracellular"),
    "LinearMechanism": add_linear_mechanism,
    "multisplit": split_the_cell,
    "source_var": transfer_a_voltage,
    "RxD": add_a_species,
    "Impedance": measure_impedance,
    "usetable": toggle_tables,
    "threads": use_threads,
    "node order": reorder_nodes,
}


def run_with(h, change, method="fixed"):
    model = Model(h)
    model.cvode.atol(1e-7)
    model.cvode.active(method != "fixed")
    model.cvode.use_local_dt(method == "local")
    h.finitialize(-65)
    model.run(6)
    more = CHANGES[change](model)
    if method != "fixed":
        model.cvode.re_init()
    model.run(10)
    return model.recorded() | (more if isinstance(more, dict) else {})


def assert_all_accelerated(runs):
    assert count_spikes(runs.stock["v of the soma"]) > 0
    assert set(runs.report.accelerated) >= {*MECHANISMS, "pas", "Exp2Syn"}, str(runs.report)
    assert any({"calcium", "potassium"} <= set(group) for group in runs.report.groups)


@pytest.mark.parametrize("change", CHANGES)
def test_fixed_step_follows_a_change(folder, change):
    runs = compare(run_with, change, folder=folder)
    runs.assert_agree()
    assert_all_accelerated(runs)
    # Its TABLE depends on celsius, which that change moves all the time.
    assert ("hh" in runs.report.accelerated) == (change != "play")


@pytest.mark.parametrize(
    ("change", "method"),
    [
        *((change, "global") for change in ("finitialize", "celsius", "nseg", "ion_style")),
        *((change, "global") for change in ("threads", "Impedance", "extracellular")),
        *((change, "local") for change in ("finitialize", "insert")),
    ],
)
def test_variable_step_follows_a_change(folder, change, method):
    """The two runs may take other steps, so only the integrated variables need agree."""
    runs = compare(run_with, change, method, folder=folder)
    for recorded in (runs.stock, runs.ours):
        for name in [name for name in recorded if not re.match(INTEGRATED, name)]:
            del recorded[name]
    runs.assert_agree(1e-3, floor=1e-7)
    assert_all_accelerated(runs)


def switch_methods(h):
    model = Model(h)
    model.cvode.atol(1e-7)
    h.finitialize(-65)
    for is_variable in (False, True, False, True):
        model.cvode.active(is_variable)
        model.cvode.re_init()
        h.dt = 0.025
        model.run(4)
    return model.recorded()


def test_method_switches_within_a_run(folder):
    runs = compare(switch_methods, folder=folder)
    runs.assert_agree(1e-3, floor=1e-7)
    assert_all_accelerated(runs)


def run_after_restoring(h, is_variable):
    model = Model(h)
    model.cvode.active(is_variable)
    h.finitialize(-65)
    model.run(3)
    was_accelerated = bool(mf.neuron.report().accelerated)
    mf.neuron.restore()
    model.rows.clear()
    h.dt = 0.025
    h.finitialize(-65)
    model.run(8)
    return model.recorded() | {"was accelerated": [was_accelerated]}


@pytest.mark.parametrize("is_variable", [False, True])
def test_restoring_gives_neurons_bits(folder, is_variable):
    runs = compare(run_after_restoring, is_variable, folder=folder)
    assert runs.ours.pop("was accelerated") > runs.stock.pop("was accelerated")
    runs.assert_agree(0)


def initialize(h):
    model = Model(h)
    h.finitialize(-65)
    return visible_values(model.h)


def test_the_check_leaves_no_trace(folder):
    runs = compare(initialize, folder=folder)
    assert set(runs.report.accelerated) >= set(MECHANISMS)
    runs.assert_agree(0)


@pytest.mark.parametrize(("math", "tolerance"), [("strict", 1e-8), ("mixed", 1e-2)])
def test_math_modes(folder, math, tolerance):
    excluded = [name for name in MECHANISMS if name not in ("calcium", "potassium")]
    runs = compare(run_with, "dt", folder=folder, math=math, exclude=[*excluded, "hh", "Exp2Syn"])
    runs.assert_agree(tolerance)
    assert ("calcium", "potassium") in runs.report.groups
    assert set(excluded) <= set(runs.report.reasons)
