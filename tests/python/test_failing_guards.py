"""Every host counts the guards that fail, and stops trying those that keep failing."""

import pickle

import numpy as np
import pytest

import arbor_models
import inside_neuron
import mechfuse as mf
from support import EXAMPLES
from trace_checks import counts

# With k = 0.01, the exponent on line 10 is in the thousands.
STEEP = """NEURON { SUFFIX steep NONSPECIFIC_CURRENT i RANGE k }
PARAMETER { k = 5 }
ASSIGNED { v i }  STATE { m h }
INITIAL { m = 0.5  h = 0.5 }
BREAKPOINT {
    SOLVE gates METHOD cnexp
    i = 1e-3*m*h*(v + 70)
}
DERIVATIVE gates {
    m' = (1/(1 + exp((v - 30)/k)) - m)/(1 + 1/(exp(v/20) + exp(-v/20)))
    h' = (1/(1 + exp((v + 60)/10)) - h)/(2 + 1/(exp(v/40) + exp(-v/20)))
}
"""
STEPS_PER_VERDICT = 256
CELLS = 40


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("steep") / "steep.mod"
    path.write_text(STEEP)
    return path


def population(file, steep_cells, **options):
    cells = mf.Population(mf.load(file), CELLS, **options)
    cells["steep.k"] = np.where(np.arange(CELLS) < steep_cells, 0.01, 5)
    cells.current_clamp(np.linspace(0, 0.05, CELLS))
    return cells


@pytest.mark.parametrize(
    ("steep_cells", "steps_tried"), [(0, 0), (1, 1000), (2, STEPS_PER_VERDICT)]
)
def test_a_population_gives_up_only_if_many_cells_fail(file, steep_cells, steps_tried):
    cells, exact = population(file, steep_cells), population(file, steep_cells, math="strict")
    found, wanted = (one.run(steps=1000, record="v")["v"] for one in (cells, exact))
    np.testing.assert_allclose(found, wanted, rtol=1e-11)
    expected = {f"{file}:10": steep_cells * steps_tried} if steep_cells else {}
    assert cells.report.guard_failures == expected
    assert (f"{file}:10: a guard failed" in str(cells.report)) == bool(steep_cells)


def test_giving_up_has_the_same_bits_however_a_run_is_divided(file):
    whole = population(file, CELLS // 2, threads=1)
    whole.run(steps=700)
    parts = population(file, CELLS // 2, threads=2)
    for steps in (100, 155, 2, 443):
        parts.run(steps=steps)
        parts = pickle.loads(pickle.dumps(parts))
    assert parts["v"].tolist() == whole["v"].tolist()
    parts.initialize()
    parts.run(steps=200)
    state = parts.save_state()
    parts.run(steps=300)
    parts.restore_state(state)
    parts.run(steps=500)
    assert parts["v"].tolist() == whole["v"].tolist()


def test_a_trace_counts_them_by_line(file, tmp_path):
    cells = population(file, 3)
    with mf.trace(tmp_path / "run.json") as trace:
        cells.run(steps=10)
    assert list(counts(trace.summary, "guard")) == [f"{file}:10"]
    assert f"{file}:10: a guard failed 30 times" in str(trace.summary)


def test_a_nan_that_is_only_passed_on_fails_no_guard():
    cells = mf.Population(mf.load(EXAMPLES), 8)
    cells.current_clamp(np.linspace(0, 0.1, 8))
    cells.run(20, record="v")
    assert cells.report.guard_failures == {}


def test_arbor_gives_up_and_tries_again_after_a_reset(file):
    cell = arbor_models.compartment(arbor_models.painted({"steep": {"k": 0.01}}, nanoamps=0.02))
    network = arbor_models.Network([cell])
    wanted = arbor_models.Simulation(network, mf.arbor.catalogue(file, math="strict")).run(20)
    simulation = arbor_models.Simulation(network, mf.arbor.catalogue(file))
    runs = []
    for _ in range(2):
        mf.arbor.report(clear=True)
        runs.append(simulation.run(20))
        assert mf.arbor.report().guard_failures == {f"{file}:10": STEPS_PER_VERDICT}
        simulation.arbor.reset()
    arbor_models.assert_same(runs[0], wanted)
    assert runs[0][0, "v"].tolist() == runs[1][0, "v"].tolist()


def steep_cable(h):
    section = inside_neuron.cable(h, ["steep"], nseg=11)
    section.k_steep = 0.01
    electrode = inside_neuron.clamp(h, section(0.5), 0.02)
    voltage = h.Vector().record(section(0.5)._ref_v)
    h.finitialize(-65)
    for _ in range(800):
        h.fadvance()
    return {"v": np.array(voltage), "i": electrode.i}


def test_neuron_gives_up(file, neuron_with):
    runs = inside_neuron.compare(steep_cable, folder=neuron_with([file]).folder)
    runs.assert_agree()
    ((line, count),) = runs.report.guard_failures.items()
    assert line.endswith("steep.mod:10")
    assert count == 11 * STEPS_PER_VERDICT
