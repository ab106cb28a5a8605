"""Pickles and copies."""

import copy
import pickle

import numpy as np
import pytest

import mechfuse as mf
from mechfuse import _core
from mechfuse._cli import opt
from support import AXPY

SYNAPSE = """NEURON { POINT_PROCESS synapse NONSPECIFIC_CURRENT i RANGE tau }
PARAMETER { tau = 2 }
ASSIGNED { v i }
STATE { g }
INITIAL { g = 0 }
BREAKPOINT { SOLVE decay METHOD cnexp  i = g*scale(v)*v }
DERIVATIVE decay { g' = -g/tau }
FUNCTION_TABLE scale(v)
NET_RECEIVE(w, left) {
    INITIAL { left = 1 }
    if (flag == 0) { net_send(1.5, 1) }
    g = g + w*left*exprand(1)
    left = left/2
    net_event(t)
}
"""

every_copier = pytest.mark.parametrize(
    "copier",
    [copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))],
    ids=["copy", "deepcopy", "pickle"],
)


@every_copier
def test_a_mechanism_needs_its_files_no_more(copier, tmp_path):
    (tmp_path / "rate.inc").write_text("PARAMETER { g = 0.00123456789 }\n")
    (tmp_path / "k.mod").write_text(
        'NEURON { SUFFIX k USEION k READ ek WRITE ik RANGE g }\nINCLUDE "rate.inc"\n'
        "ASSIGNED { v }\nBREAKPOINT { ik = g*(v - ek) }\n"
    )
    original = mf.load(tmp_path, semantics="arbor")["k"].derive("other", {"k": "na"})
    for file in tmp_path.iterdir():
        file.unlink()
    twin = copier(original)
    assert vars(twin) | {"_handle": None} == vars(original) | {"_handle": None}
    assert str(mf.lower(twin)) == str(mf.lower(original))


@every_copier
@pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")
@pytest.mark.parametrize("steps", [None, 50])
def test_a_population_goes_on_as_the_original(copier, steps, examples):
    mechanisms = [*examples.values(), mf.Mechanism.parse(SYNAPSE)]
    cells = mf.Population(mechanisms, 3, celsius=30, dt=0.02, v_init=-70, area=900, seed=7)
    cells.set_function_table("synapse.scale", [1, 2], [[-100, 50]])
    cells["synapse.tau"] = [1, 2, 3]
    cells["sodium.m"] = 0.3
    cells.current_clamp([0.0, 0.2, 0.4], start=0.5, duration=2)
    cells.voltage_clamp(-30, start=3, duration=0.5)
    cells.connect("synapse", [0.4, 2.0], 0.01, cells=[0, 2])
    if steps:
        cells.run(steps=steps)
    twin = copier(cells)

    def history(one):
        values = [*one.run(4, record=["v", "cai", "synapse.g"]).values(), one.t]
        events = one.emitted_events
        one.initialize()
        return [*values, one.run(1, record="v")["v"], events]

    expected = history(cells)
    assert len(expected[-1]) == 8
    cells["leak.g"] = 1
    np.testing.assert_equal(history(twin), expected)


def test_a_population_of_another_release_is_refused(leak, monkeypatch):
    pickled = pickle.dumps(mf.Population(leak, backend="interpreter"))
    monkeypatch.setattr(_core, "version", "99.0")
    with pytest.raises(mf.InputError, match="use the release that wrote it"):
        pickle.loads(pickled)


@every_copier
def test_a_program_keeps_its_options(copier):
    program = mf.compile(mf.Graph.parse(AXPY), instruction_set="scalar")
    twin = copier(program)
    y = np.zeros(2)
    twin(x=np.ones(2), y=y, a=3)
    assert (twin.source, twin.instruction_set, y.tolist()) == (program.source, "scalar", [3, 3])


@pytest.mark.parametrize("stand_alone", [False, True])
def test_a_pickled_graph_gives_the_same_code(examples, stand_alone):
    graph = mf.lower(examples, stand_alone=stand_alone)
    best = mf.auto_optimize(graph, schedule=mf.Schedule(interleave=4))
    twin = pickle.loads(pickle.dumps(best))
    assert opt._render(twin, "source", mf.Limits()) == opt._render(best, "source", mf.Limits())
