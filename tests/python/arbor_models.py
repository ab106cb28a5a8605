"""Small Arbor models, which can be run with any catalogue."""

import dataclasses
import os
from pathlib import Path

import arbor
import numpy as np
from arbor import units

import mechfuse as mf
from support import run_process

STEP = 0.025 * units.ms
MIDDLE = "(location 0 0.5)"
NEAR = "(cable 0 0 0.63)"
FAR = "(cable 0 0.37 1)"
# Those of a cell in a Population.
AREA = 1000.0
DIAMETER = 10.0


def stock(*others):
    catalogue = arbor.default_catalogue()
    for other in others:
        catalogue.extend(other, "")
    return catalogue


def modcc_catalogue(files, folder):
    """Unoptimised and in one unit, which is the quickest to compile."""
    package = Path(arbor.__path__[0])
    run_process(package / "bin/modcc", "-t", "cpu", "-N", "arb", "-c", "own", "-o", folder, *files)
    whole = folder / "whole.cc"
    whole.write_text("".join(f'#include "{part}"\n' for part in sorted(folder.glob("*.cpp"))))
    library = folder / "own.so"
    flags = ["-std=c++20", "-shared", "-fPIC", "-DSTANDALONE", f"-I{package / 'include'}"]
    run_process(os.environ.get("CXX", "c++"), *flags, whole, "-o", library)
    return arbor.load_catalogue(library)


def compartment(decor, celsius=6.3, v_init=-65.0, cm=1.0, diam=DIAMETER):
    decor.set_property(
        Vm=v_init * units.mV, tempK=celsius * units.Celsius, cm=cm * units.uF / units.cm2
    )
    tree = arbor.segment_tree()
    ends = (arbor.mpoint(x, 0, 0, diam / 2) for x in (0, AREA / (np.pi * diam)))
    tree.append(arbor.mnpos, *ends, tag=1)
    return arbor.cable_cell(tree, decor, arbor.label_dict(), arbor.cv_policy_single())


def clamp(decor, where, *pulse):
    """Places a current clamp, which Arbor 0.11 and 0.12 spell differently."""
    if arbor.__version__.startswith("0.11."):
        return decor.place(where, arbor.iclamp(*pulse), "clamp")
    return decor.place(where, arbor.i_clamp(*pulse))


def painted(densities, region="(all)", nanoamps=0.3):
    """`densities` maps each name to its parameters. The current flows from the start."""
    decor = clamp(arbor.decor(), MIDDLE, nanoamps * units.nA)
    for name, parameters in densities.items():
        decor.paint(region, arbor.density(name, parameters))
    return decor


def forked_cell(decor, cvs=5):
    """A tapering trunk and two twigs, so that CVs differ and their runs are broken."""
    tree = arbor.segment_tree()
    trunk = tree.append(arbor.mnpos, arbor.mpoint(0, 0, 0, 4), arbor.mpoint(60, 0, 0, 2), tag=1)
    for y in (-50, 30):
        tree.append(trunk, arbor.mpoint(60, 0, 0, 1), arbor.mpoint(90, y, 0, 0.6), tag=3)
    policy = arbor.cv_policy_fixed_per_branch(cvs)
    return arbor.cable_cell(arbor.morphology(tree), decor, arbor.label_dict(), policy)


def driven(nanoamps=0.3):
    decor = arbor.decor()
    clamp(decor, MIDDLE, 1 * units.ms, 1e6 * units.ms, nanoamps * units.nA)
    return decor.place(MIDDLE, arbor.threshold_detector(-20 * units.mV), "spike")


def events(label, weights, times):
    return [
        arbor.event_generator(label, weight, arbor.explicit_schedule([t * units.ms for t in times]))
        for weight in weights
    ]


@dataclasses.dataclass
class Network:
    cells: list
    probes: dict = dataclasses.field(default_factory=dict)
    """By tag, what makes the probe from that tag. Every cell's voltage is probed anyway."""
    generators: list = dataclasses.field(default_factory=list)
    connections: object = lambda gid: []
    junctions: object = lambda gid: []
    configure: object = lambda properties: None


class _Recipe(arbor.recipe):
    def __init__(self, network, catalogue):
        super().__init__()
        self.network = network
        self.makers = {"v": arbor.cable_probe_membrane_voltage_cell} | network.probes
        self.properties = arbor.neuron_cable_properties()
        self.properties.catalogue = catalogue
        network.configure(self.properties)

    def num_cells(self):
        return len(self.network.cells)

    def cell_kind(self, gid):
        return arbor.cell_kind.cable

    def cell_description(self, gid):
        return self.network.cells[gid]

    def probes(self, gid):
        return [make(tag) for tag, make in self.makers.items()]

    def event_generators(self, gid):
        return self.network.generators if gid == 0 else []

    def connections_on(self, gid):
        return self.network.connections(gid)

    def gap_junctions_on(self, gid):
        return self.network.junctions(gid)

    def global_properties(self, kind):
        return self.properties


class Simulation:
    def __init__(self, network, catalogue, *, threads=1, group_size=1, every=4, step=STEP):
        self._step = step
        self._recipe = _Recipe(network, catalogue)
        context = arbor.context(threads=threads)
        hints = {arbor.cell_kind.cable: arbor.partition_hint(cpu_group_size=group_size)}
        domains = arbor.partition_load_balance(self._recipe, context, hints)
        self.arbor = arbor.simulation(self._recipe, context, domains, seed=7)
        self.arbor.record(arbor.spike_recording.all)
        self._handles = {
            (gid, tag): self.arbor.sample((gid, tag), arbor.regular_schedule(every * step))
            for gid in range(len(network.cells))
            for tag in self._recipe.makers
        }

    def run(self, until):
        """Everything sampled so far, by cell and tag; the first column is the time."""
        self.arbor.run(until * units.ms, self._step)
        return {
            key: np.hstack([data for data, _ in self.arbor.samples(handle)])
            for key, handle in self._handles.items()
        }


def assert_same(got, wanted):
    assert got.keys() == wanted.keys()
    for key, values in wanted.items():
        assert np.isfinite(values).all(), key
        tolerance = {"atol": 1e-6, "rtol": 0} if key[1] == "v" else {"atol": 1e-12, "rtol": 1e-7}
        np.testing.assert_allclose(got[key], values, **tolerance, err_msg=str(key))


def compare(network, ours, theirs, until=20, **options):
    """Asserts that both catalogues give the same samples, and returns the report of ours."""
    wanted = Simulation(network, theirs, **options).run(until)
    mf.arbor.report(clear=True)
    assert_same(Simulation(network, ours, **options).run(until), wanted)
    return mf.arbor.report()


def density_probes(catalogue, name):
    return {
        f"{name}.{state}": lambda tag, state=state: arbor.cable_probe_density_state_cell(
            name, state, tag
        )
        for state in catalogue[name].state
    }


def point_probes(catalogue, name):
    return {
        f"{name}.{state}": lambda tag, state=state: arbor.cable_probe_point_state_cell(
            name, state, tag
        )
        for state in catalogue[name].state
    }


def ion_probe(make, ion):
    return lambda tag: make("(join (on-branches 0.1) (on-branches 0.5) (terminal))", ion, tag)


def write_files(folder, **texts):
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.mod").write_text(text)
    return folder
