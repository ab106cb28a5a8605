"""Published cells, with mechfuse's catalogue in place of Arbor's."""

import dataclasses
import importlib.util
import sys

import arbor
import numpy as np
import pytest

import mechfuse as mf
from arbor_models import Network, Simulation, assert_same, compare, density_probes

DENDRITE = ("Ih", "Im", "NaTs2_t", "SKv3_1", "pas")
FUSED = {
    "hh": [],
    "dendrite": [DENDRITE],
    "l5pc": [DENDRITE, ("Ih", "pas")],
    "allen": [("Ih", "Im_v2", "Kv3_1", "NaV", "pas")],
}


@pytest.fixture(scope="module")
def bench(data):
    spec = importlib.util.spec_from_file_location("bench_cells", data / "bench/cells.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        spec.loader.exec_module(module)
    return module


def network_of(model, copies=1, **options):
    cell = arbor.cable_cell(model.morphology, model.decor, model.labels, model.policy)
    return Network([cell] * copies, **options)


@pytest.fixture(scope="module")
def l5pc(bench):
    model = bench.l5pc()
    network = network_of(model)
    return (
        network,
        mf.arbor.catalogue(*model.mod_dirs),
        Simulation(network, model.catalogue).run(40),
    )


@pytest.mark.parametrize("name", FUSED)
@pytest.mark.parametrize("coarse", [False, True], ids=["as_published", "one_cv_per_branch"])
def test_a_cell_matches_and_runs_fused(bench, name, coarse):
    model = bench.MODELS[name]()
    if coarse:
        model.policy = arbor.cv_policy_fixed_per_branch(1)
    wanted = bench.run(model)
    mf.arbor.report(clear=True)
    got = bench.run(dataclasses.replace(model, catalogue=mf.arbor.catalogue(*model.mod_dirs)))
    assert coarse or len(wanted.spikes) >= 5
    np.testing.assert_allclose(got.voltage, wanted.voltage, rtol=0, atol=1e-6)
    report = mf.arbor.report()
    assert set(FUSED[name]) <= set(report.groups)
    assert set(report.singles) <= {"hh", "nernst"}
    assert not report.reasons


@pytest.mark.parametrize("name", ["l5pc", "allen"])
def test_state_probes_match(bench, name):
    model = bench.MODELS[name]()
    painted = {item.mech.name for _, item in model.decor.paintings() if hasattr(item, "mech")}
    probes = {}
    for mechanism in painted:
        probes |= density_probes(model.catalogue, mechanism)
    assert len(probes) > 15
    ours = mf.arbor.catalogue(*model.mod_dirs)
    compare(network_of(model, probes=probes), ours, model.catalogue, 30, every=40)


@pytest.mark.parametrize(("threads", "group_size"), [(2, 1), (1, 5), (2, 2)])
def test_threads_and_groups_of_cells(bench, threads, group_size):
    models = [bench.l5pc(), bench.dendrite(), bench.l5pc(), bench.hh(), bench.l5pc()]
    network = Network([network_of(model).cells[0] for model in models])
    ours = mf.arbor.catalogue(*models[0].mod_dirs)
    report = compare(network, ours, models[0].catalogue, threads=threads, group_size=group_size)
    assert report.groups[DENDRITE] > 2000
    assert report.singles == {"hh": 1024}


def test_simulations_and_catalogues_live_side_by_side(bench, l5pc):
    network, ours, wanted = l5pc
    unfused = mf.arbor.catalogue(*bench.l5pc().mod_dirs, groups=[])
    simulations = [Simulation(network, catalogue) for catalogue in (ours, unfused, ours)]
    for until in (10, 20, 30):
        for simulation in simulations:
            simulation.run(until)
    for simulation in simulations:
        assert_same(simulation.run(40), wanted)


def test_reset_repeats_the_run(l5pc):
    network, ours, wanted = l5pc
    simulation = Simulation(network, ours)
    for until in (0.1, 17):
        simulation.run(until)
        simulation.arbor.reset()
    simulation.arbor.reset()
    assert_same(simulation.run(40), wanted)


@pytest.mark.parametrize("is_fresh", [False, True])
def test_a_checkpoint_continues_as_in_arbor(bench, l5pc, is_fresh):
    network, ours, _ = l5pc

    def resumed(catalogue):
        simulation = Simulation(network, catalogue)
        simulation.run(15)
        checkpoint = simulation.arbor.serialize()
        simulation.run(25)
        if is_fresh:
            simulation = Simulation(network, catalogue)
        simulation.arbor.deserialize(checkpoint)
        return simulation.run(40)

    assert_same(resumed(ours), resumed(bench.l5pc().catalogue))
