"""Merged files against their members, both compiled and run by the simulator itself."""

import math
import os
from pathlib import Path

import arbor
import numpy as np
import pytest
from arbor import units

import mechfuse as mf
from live_neuron import Neuron
from published_soma import Soma
from support import EXAMPLES, ROOT, count_spikes, output_of, run_process

CASES = ROOT / "tests/python/merge_cases"
STEPS = 4000
DT = 0.025


def merge(files, name, simulator, folder):
    file = folder / f"{name}.mod"
    output_of("merge", *files, "--name", name, "--for", simulator, "-o", file)
    return file


def renamed(variable, merged):
    owner, dot, name = variable.partition(".")
    return f"{merged}.{name}_{owner}" if dot else variable


def run_both(separate, members, together, name, parameters, record=("v",), **settings):
    """Returns the members' voltage, once the merged mechanism has given the same."""
    expected = separate.simulate(
        members, steps=STEPS, parameters=parameters, record=record, **settings
    )
    actual = together.simulate(
        [name],
        steps=STEPS,
        parameters={renamed(key, name): value for key, value in parameters.items()},
        record=[renamed(key, name) for key in record],
        **settings,
    )
    np.testing.assert_allclose(actual["v"], expected["v"], rtol=0, atol=1e-6)
    for key in record[1:]:
        assert np.ptp(expected[key]) > 0 or expected[key][0] != 0
        scale = np.abs(expected[key]).max()
        np.testing.assert_allclose(
            actual[renamed(key, name)], expected[key], rtol=0, atol=1e-7 * scale, err_msg=key
        )
    return expected["v"]


def test_awkward_mechanisms_keep_their_meaning_in_neuron(tmp_path, tmp_path_factory):
    files = sorted((CASES / "neuron").iterdir())
    merged = merge(files, "all", "neuron", tmp_path)
    neuron = Neuron([*files, merged], tmp_path_factory.mktemp("neuron"))
    v = run_both(
        neuron,
        [file.stem for file in files],
        neuron,
        "all",
        {"buffer.total": 0.02, "tabled.half": -35, "tabled.gbar": 0.002},
        record=(
            *("v", "cai", "ko", "ica", "eca", "dica_dv_", "dik_dv_", "buffer.bound"),
            *(f"follower.{name}" for name in ["x", "ik", "il", "runs", "first_eca"]),
            *("potassium_pool.peak", "potassium_pool.bin", "tabled.scale"),
            *("tabled_implicit.n", "tabled_implicit.tau"),
        ),
        celsius=20,
        pulses=[(0.1, 10, 50)],
    )
    assert np.ptp(v) > 40


@pytest.mark.parametrize("cell", ["hay2011_l5pc", "migliore2005_ca1"])
def test_published_soma_matches_its_files_in_neuron(data, neuron_for, tmp_path, cell):
    soma = Soma.read(data, cell)
    (tmp_path / "build").mkdir()
    v = run_both(
        neuron_for(cell),
        soma.mechanisms,
        Neuron([merge(soma.files, "soma", "neuron", tmp_path)], tmp_path / "build"),
        "soma",
        soma.parameters,
        celsius=soma.celsius,
        v_init=soma.v_init,
        pulses=[(0.1, 10, 80)],
    )
    assert count_spikes(v) >= 1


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


class Cable(arbor.recipe):
    """One CV, of which the `painted` cover the `share`, and `everywhere` all."""

    def __init__(self, catalogues, painted, everywhere, share, state):
        super().__init__()
        tree = arbor.segment_tree()
        end = arbor.mpoint(1000 / (2 * math.pi * 5), 0, 0, 5)
        tree.append(arbor.mnpos, arbor.mpoint(0, 0, 0, 5), end, tag=1)
        decor = arbor.decor()
        for name, parameters in painted.items():
            decor.paint(f"(cable 0 0 {share})", arbor.density(name, parameters))
        for name in everywhere:
            decor.paint("(all)", arbor.density(name))
        decor.place("(location 0 0.5)", arbor.i_clamp(0.3 * units.nA))
        self._cell = arbor.cable_cell(tree, decor, arbor.label_dict(), arbor.cv_policy_single())
        self._properties = arbor.neuron_cable_properties()
        self._properties.set_ion("na", method="nernst/na")
        for catalogue in catalogues:
            self._properties.catalogue.extend(catalogue, "")
        self._state = state.rsplit(".", 1)

    def num_cells(self):
        return 1

    def cell_kind(self, gid):
        return arbor.cell_kind.cable

    def cell_description(self, gid):
        return self._cell

    def probes(self, gid):
        return [
            arbor.cable_probe_membrane_voltage("(location 0 0.1)", "v"),
            arbor.cable_probe_density_state("(location 0 0.1)", *self._state, "state"),
        ]

    def global_properties(self, kind):
        return self._properties


def arbor_traces(catalogues, painted, state, everywhere=(), share=1.0):
    recipe = Cable(catalogues, painted, everywhere, share, state)
    simulation = arbor.simulation(recipe, arbor.context(threads=1))
    schedule = arbor.regular_schedule(DT * units.ms)
    probes = [simulation.sample((0, tag), schedule) for tag in ("v", "state")]
    simulation.run(STEPS * DT * units.ms, DT * units.ms)
    return np.array([simulation.samples(probe)[0][0][:, 1] for probe in probes])


def test_awkward_mechanisms_keep_their_meaning_in_arbor(tmp_path):
    files = [CASES / "arbor/scheme.mod", CASES / "arbor/sodium_pool.mod"]
    foreign = [CASES / "arbor/foreign.mod", EXAMPLES / "leak.mod"]
    merged = [merge(files, "both", "arbor", tmp_path), merge(foreign, "other", "arbor", tmp_path)]
    own = [modcc_catalogue(files + merged, tmp_path)]

    members = {"scheme/q10=2": {"gbar": 0.004}, "sodium_pool": {"decay": 20}}
    together = {"both/q10_scheme=2": {"gbar_scheme": 0.004, "decay_sodium_pool": 20}}
    expected = arbor_traces(own, members, "scheme/q10=2.open", ["hh"], 0.6)
    actual = arbor_traces(own, together, "both/q10_scheme=2.open_scheme", ["hh"], 0.6)
    assert count_spikes(expected[0]) >= 2
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)

    cells = mf.Population(mf.load(*foreign), backend="interpreter")
    cells.current_clamp(0.3)
    v = cells.run(steps=STEPS - 1, record="v")["v"][:, 0]
    assert np.ptp(v) > 20
    actual = arbor_traces(own, {"other": {}}, "other.n0_foreign")
    np.testing.assert_allclose(actual[0], v, rtol=0, atol=1e-6)


def test_bbp_apical_set_matches_arbors_own_catalogue(data, cells, tmp_path):
    model = cells["bbp_l5pc"]
    densities = model["regions"]["apic"]["mechanisms"]
    files = [data / "corpus" / model["files"][name] for name in densities]
    own = modcc_catalogue([merge(files, "apical", "arbor", tmp_path)], tmp_path)

    members = {
        name: {key: x["typical"] if isinstance(x, dict) else x for key, x in values.items()}
        for name, values in densities.items()
    }
    leak = members["pas"].pop("e")
    parameters = {f"{key}_{name}": x for name in members for key, x in members[name].items()}
    members[f"pas/e={leak}"] = members.pop("pas")
    name = f"apical/e_pas={leak}"
    expected = arbor_traces([arbor.bbp_catalogue()], members, "NaTs2_t.h")
    actual = arbor_traces([own], {name: parameters}, f"{name}.h_NaTs2_t")
    assert count_spikes(expected[0]) >= 1
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)
