"""A catalogue leaves out the files that Arbor cannot run."""

import arbor
import pytest

import mechfuse as mf
from arbor_models import Network, Simulation, compartment, painted, write_files
from support import BROKEN, LEAK, command

POSTS = "NEURON {{ POINT_PROCESS {} }}\nNET_RECEIVE(w) {{ net_send(1, 1) }}\n"
FILES = {
    "timer": POSTS.format("Timer"),
    "typo": BROKEN,
    "c": "NEURON { ARTIFICIAL_CELL Player }\nVERBATIM\nvoid* vector;\nENDVERBATIM\n",
    "library": "NEURON { SUFFIX nothing }\n",
    "squid": POSTS.format("hh"),
    "axon": POSTS.format("nax"),
}
REASONS = {"Timer": "timer.mod:2", "broken": "typo.mod:5", "Player": "c.mod:3"}
REASONS |= {"nothing": "library.mod:1", "hh": "squid.mod:2", "nax": "axon.mod:2"}


def test_each_is_reported_and_nothing_stands_in_for_it(tmp_path):
    with pytest.warns(mf.MechanismWarning) as caught:
        catalogue = mf.arbor.catalogue(write_files(tmp_path, **FILES), LEAK)
    messages = [str(warning.message) for warning in caught]
    for name, place in REASONS.items():
        assert sum(f"'{name}' is left out" in text and place in text for text in messages) == 1
        assert name not in catalogue
    Simulation(Network([compartment(painted({"leak": {}, "default::hh": {}}))]), catalogue).run(1)
    with pytest.raises(RuntimeError, match="hh"):
        Simulation(Network([compartment(painted({"hh": {}}))]), catalogue)


def test_with_no_file_left_all_errors_are_raised(tmp_path):
    with pytest.raises(mf.InputError) as caught:
        mf.arbor.catalogue(write_files(tmp_path, **FILES))
    assert all(place in str(caught.value) for place in REASONS.values())


def test_another_file_may_not_take_the_name(tmp_path):
    with pytest.raises(mf.InputError, match=r"'leak' is already defined by .*other\.mod"):
        mf.arbor.catalogue(write_files(tmp_path, other=POSTS.format("leak")), LEAK)


def test_a_build_leaves_them_out_too(tmp_path):
    folder = write_files(tmp_path / "mod", **FILES)
    arguments = ("--no-built-ins", "-o", tmp_path / "own.so")
    outcome = command("build", folder, LEAK, *arguments)
    assert outcome.status == 1
    assert "would silently supply" in outcome.stderr
    outcome = command("build", folder / "timer.mod", LEAK, *arguments)
    assert outcome.status == 0
    assert "'Timer' is left out" in outcome.stderr
    assert list(arbor.load_catalogue(tmp_path / "own.so").keys()) == ["leak"]
