"""Checkpoints between Arbor's catalogues, an earlier release's and ours."""

import json

import arbor
import numpy as np
import pytest
from arbor import units

import mechfuse as mf
from arbor_models import (
    Network,
    Simulation,
    clamp,
    events,
    modcc_catalogue,
    stock,
    write_files,
)
from support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")

STORED = ROOT / "tests/python/stored"
SAVED_AT = 3
FILES = {
    "slow": """NEURON { SUFFIX slow NONSPECIFIC_CURRENT i RANGE g, i }
PARAMETER { g = 0  e = -80 } STATE { w } ASSIGNED { k }
INITIAL { w = 0  k = 0.3 }
BREAKPOINT { SOLVE move METHOD cnexp
    i = (g + 1e-3)*w*(v - e) }
DERIVATIVE move { w' = k*(v + 70)/50 - w }
""",
}
TABLED = """NEURON { SUFFIX tabled NONSPECIFIC_CURRENT i }
PARAMETER { a=1 b=2 c=3 d=4 e=5 f=6 g=7 h=8 j=9 k=10 }
ASSIGNED { v i rate speed } STATE { m }
INITIAL { speed = a + b + c  rates(v)  m = 0 }
BREAKPOINT { SOLVE gate METHOD cnexp  i = 1e-5*m*(v + d + e + f + g + h + j + k + t) }
DERIVATIVE gate { rates(v)  m' = rate*(1 - m) }
PROCEDURE rates(v) { TABLE rate FROM -100 TO 100 WITH 20  rate = speed/(200 + v) }
"""


def network(cvs, densities, synapses=("expsyn", "exp2syn")):
    tree = arbor.segment_tree()
    tree.append(arbor.mnpos, arbor.mpoint(0, 0, 0, 1), arbor.mpoint(200, 0, 0, 1), tag=1)
    decor = clamp(arbor.decor(), "(root)", 0.15 * units.nA).set_ion("k", method="nernst/k")
    for name in densities:
        decor.paint("(all)", arbor.density(name))
    for name in synapses:
        decor.place("(location 0 0.7)", arbor.synapse(name), name)
    cell = arbor.cable_cell(tree, decor, arbor.label_dict(), arbor.cv_policy_fixed_per_branch(cvs))
    inputs = [one for name in synapses for one in events(name, [0.002], [2.5])]
    return Network([cell], generators=inputs)


def checkpoint_and_rest(model, catalogue):
    simulation = Simulation(model, catalogue)
    simulation.run(SAVED_AT)
    saved = simulation.arbor.serialize()
    return saved, simulation.run(8)[0, "v"][-10:]


def resumed(model, catalogue, saved, after=0):
    simulation = Simulation(model, catalogue)
    if after:
        simulation.run(after)
    simulation.arbor.deserialize(saved)
    return simulation.run(8)[0, "v"][-10:]


@pytest.mark.parametrize("cvs", [1, 3, 4, 8, 13, 20, 23])
def test_arbors_own_checkpoint_goes_on(cvs):
    model = network(cvs, ["hh", "pas/e=-60", "kamt"])
    saved, wanted = checkpoint_and_rest(model, stock())
    for after in (0, SAVED_AT):
        got = resumed(model, mf.arbor.catalogue(), saved, after)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6)


def test_one_from_scalar_modcc_code_goes_on_and_can_be_saved_again(tmp_path):
    folder = write_files(tmp_path / "mod", **FILES)
    theirs = stock(modcc_catalogue(folder.iterdir(), tmp_path))
    ours = mf.arbor.catalogue(folder)
    for cvs in (1, 5, 8, 17):
        model = network(cvs, ["hh", "slow"])
        saved, wanted = checkpoint_and_rest(model, theirs)
        simulation = Simulation(model, ours)
        simulation.arbor.deserialize(saved)
        simulation.run(5)
        got = resumed(model, ours, simulation.arbor.serialize())
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6)


@pytest.mark.parametrize("cvs", [5, 8])
def test_a_stored_checkpoint_goes_on(tmp_path, cvs):
    model = network(cvs, ["hh", "pas/e=-60", "slow", "tabled"])
    catalogue = mf.arbor.catalogue(write_files(tmp_path, tabled=TABLED, **FILES))
    saved = (STORED / f"format-1.{cvs}-cvs.checkpoint.json").read_text()
    wanted = checkpoint_and_rest(model, catalogue)[1]
    np.testing.assert_allclose(resumed(model, catalogue, saved), wanted, rtol=0, atol=1e-6)


def test_one_of_another_model_is_refused_at_each_attempt():
    saved, _ = checkpoint_and_rest(network(3, ["hh", "pas/e=-60"]), stock())
    simulation = Simulation(network(3, ["hh", "pas/e=-50"]), mf.arbor.catalogue())
    simulation.arbor.deserialize(saved)
    for attempt in (lambda: simulation.run(8), simulation.arbor.reset):
        with pytest.raises(RuntimeError, match=r"another catalogue.*'pas'"):
            attempt()


def test_arbors_own_catalogue_refuses_ours():
    model = network(20, ["hh"])
    saved, _ = checkpoint_and_rest(model, mf.arbor.catalogue())
    with pytest.raises(RuntimeError, match="null pointer"):
        Simulation(model, stock()).arbor.deserialize(saved)


def test_arbor_draws_no_idle_random_numbers():
    saved, _ = checkpoint_and_rest(network(20, ["hh"], ()), mf.arbor.catalogue())
    for block in json.loads(saved)["cell_groups_"][0]["lowered_"]["state_"]["storage"]:
        assert block["random_numbers_"] == [[0]] * 4
