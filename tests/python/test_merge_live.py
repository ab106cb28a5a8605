"""Merged files against their members, both compiled and run by the simulator itself."""

import arbor
import numpy as np
import pytest

import mechfuse as mf
from arbor_models import Network, Simulation, compartment, modcc_catalogue, painted, stock
from support import EXAMPLES, ROOT, count_spikes, output_of
from workloads.soma import Soma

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


def test_awkward_mechanisms_keep_their_meaning_in_neuron(neuron_with, tmp_path):
    files = sorted((CASES / "neuron").iterdir())
    merged = merge(files, "all", "neuron", tmp_path)
    neuron = neuron_with([*files, merged])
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
def test_published_soma_matches_its_files_in_neuron(data, neuron_for, neuron_with, tmp_path, cell):
    soma = Soma.read(data, cell)
    v = run_both(
        neuron_for(cell),
        soma.mechanisms,
        neuron_with([merge(soma.files, "soma", "neuron", tmp_path)]),
        "soma",
        soma.parameters,
        celsius=soma.celsius,
        v_init=soma.v_init,
        pulses=[(0.1, 10, 80)],
    )
    assert count_spikes(v) >= 1


def arbor_traces(catalogues, densities, state, everywhere=(), share=1.0):
    """Of one CV, of which the `densities` cover the `share`, and those `everywhere` all."""
    decor = painted(densities, f"(cable 0 0 {share})").set_ion("na", method="nernst/na")
    for name in everywhere:
        decor.paint("(all)", arbor.density(name))
    place = ("(location 0 0.1)", *state.rsplit(".", 1))
    probes = {"state": lambda tag: arbor.cable_probe_density_state(*place, tag)}
    simulation = Simulation(Network([compartment(decor)], probes), stock(*catalogues), every=1)
    return np.array([samples[:, 1] for samples in simulation.run(STEPS * DT).values()])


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
