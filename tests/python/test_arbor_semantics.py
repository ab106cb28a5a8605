"""Arbor's own files, under Arbor's semantics, against Arbor's builds of them."""

import copy

import arbor
import numpy as np
import pytest
from arbor import units

import mechfuse as mf
from arbor_models import (
    MIDDLE,
    Network,
    Simulation,
    compartment,
    events,
    modcc_catalogue,
    painted,
    stock,
    write_files,
)
from support import count_spikes

DT = 0.025
STEPS = 4000
CELSIUS = 34.0


def arbor_trace(network, catalogue):
    """The voltage before each step."""
    t, v = Simulation(network, catalogue, every=1).run(STEPS * DT)[0, "v"].T
    np.testing.assert_allclose(t, DT * np.arange(STEPS))
    return v


def expect_trace(population, expected):
    v = population.run(steps=STEPS - 1, record="v")["v"][:, 0]
    assert count_spikes(expected) >= 2
    np.testing.assert_allclose(v, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("cell", "catalogue"),
    [("bbp_l5pc", arbor.bbp_catalogue), ("allen_488683425", arbor.allen_catalogue)],
)
def test_soma_follows_arbor(data, cells, cell, catalogue):
    corpus = data / "corpus"
    model = cells[cell]
    densities = copy.deepcopy(model["regions"]["soma"]["mechanisms"])
    # Arbor takes the leak's reversal potential, a GLOBAL, only in a derived name.
    densities["pas"].pop("e", None)
    mechanisms = mf.load(*(corpus / model["files"][name] for name in densities))
    nernst = mf.load(corpus / "arbor/default/nernst.mod")["nernst"].derive("nernst_ca", {"x": "ca"})
    population = mf.Population([*mechanisms.values(), nernst], celsius=CELSIUS)
    for name, parameters in densities.items():
        for key, value in parameters.items():
            population[f"{name}.{key}"] = value
    population.current_clamp(0.3)
    decor = painted(densities).set_ion("ca", method="nernst/ca")
    network = Network([compartment(decor, CELSIUS)])
    expect_trace(population, arbor_trace(network, stock(catalogue())))


@pytest.mark.parametrize("synapse", ["exp2syn", "expsyn_stdp"])
def test_synapse_follows_arbor(data, synapse):
    train = [(5.01, 0.01), (20.005, 0.003), (20.02, 0.002), (45.123, 0.01), (70.04, 0.01)]
    files = [data / f"corpus/arbor/default/{name}.mod" for name in ["hh", synapse]]
    population = mf.Population(mf.load(*files, semantics="arbor"))
    decor = painted({"hh": {}}, nanoamps=0).place(MIDDLE, arbor.synapse(synapse), "in")
    decor.place(MIDDLE, arbor.threshold_detector(-10 * units.mV), "spike")
    network = Network([compartment(decor)])
    for time, weight in train:
        population.connect(synapse, time, weight)
        network.generators += events("in", [weight], [time])
    expect_trace(population, arbor_trace(network, stock()))


SLIPPERY = """NEURON { SUFFIX m USEION k READ ko, ik }
STATE { a b }
BREAKPOINT {
    %s
}
KINETIC k {
    %s
}
FUNCTION f(x) { f = x }
INITIAL { a = 1 b = 0 }
"""
SOLVE = "SOLVE k METHOD sparse"
REACTION = "~ a <-> b (2, 1)"


@pytest.mark.parametrize(
    ("breakpoint", "reaction", "error"),
    [
        (SOLVE, "~ a <-> b (f(exprelr(v)), 1)", ":7:.*cannot differentiate"),
        (SOLVE, "~ a <-> ko (2, 1)", ":7:.*'ko' is no STATE"),
        (f"{SOLVE}\nik = v", REACTION, ":5:.*not listed under WRITE"),
    ],
)
def test_what_modcc_gets_wrong_in_a_scheme_is_refused(breakpoint, reaction, error):
    with pytest.raises(mf.InputError, match=error):
        mf.Mechanism.parse(SLIPPERY % (breakpoint, reaction), semantics="arbor")


def test_an_unset_variable_is_nan_and_dt_starts_at_0_in_a_catalogue_too(tmp_path):
    text = """NEURON { SUFFIX m NONSPECIFIC_CURRENT i RANGE use }
    PARAMETER { use = 0 } ASSIGNED { unset g }
    INITIAL { g = 1e-3 + dt }
    BREAKPOINT { if (use > 0) { g = unset }
        i = g*v }"""
    folder = write_files(tmp_path / "mod", m=text)
    cells = [
        compartment(arbor.decor().paint("(all)", arbor.density("m", use=use))) for use in (0, 1)
    ]
    ours, theirs = (
        Simulation(Network(cells), catalogue).run(1)
        for catalogue in (
            mf.arbor.catalogue(folder),
            modcc_catalogue([folder / "m.mod"], tmp_path),
        )
    )
    assert np.isnan(theirs[1, "v"][-1, 1])
    for cell in (0, 1):
        np.testing.assert_allclose(ours[cell, "v"], theirs[cell, "v"], rtol=1e-9)


def test_a_parameter_with_no_default_must_be_set(tmp_path):
    text = (
        "NEURON { SUFFIX m NONSPECIFIC_CURRENT i RANGE g }\nPARAMETER { g }\nBREAKPOINT { i = g*v }"
    )
    folder = write_files(tmp_path, m=text)
    assert np.isnan(mf.arbor.catalogue(folder)["m"].parameters["g"].default)
    cells = mf.Population(mf.load(folder, semantics="arbor"), backend="interpreter")
    with pytest.raises(mf.Error, match="no default"):
        cells.run(steps=1)
    cells["m.g"] = 1e-3
    assert cells.run(steps=1, record="v")["v"][1, 0] > -65
