"""Arbor's own files, under Arbor's semantics, against Arbor's builds of them."""

import json
import math

import arbor
import numpy as np
import pytest
from arbor import units

import mechfuse as mf
from support import count_spikes

DT = 0.025
STEPS = 4000
AREA = 1000.0
CELSIUS = 34.0


class OneCompartment(arbor.recipe):
    def __init__(self, catalogue, densities, current, celsius, synapse, train):
        super().__init__()
        tree = arbor.segment_tree()
        radius = 5.0
        end = arbor.mpoint(AREA / (2 * math.pi * radius), 0, 0, radius)
        tree.append(arbor.mnpos, arbor.mpoint(0, 0, 0, radius), end, tag=1)
        decor = arbor.decor().set_property(tempK=(celsius + 273.15) * units.Kelvin)
        for name, parameters in densities.items():
            decor.paint("(all)", arbor.density(name, parameters))
        decor.place("(location 0 0.5)", arbor.i_clamp(current * units.nA))
        if synapse:
            decor.place("(location 0 0.5)", arbor.synapse(synapse), "synapse")
            decor.place("(location 0 0.5)", arbor.threshold_detector(-10 * units.mV), "spike")
        self._cell = arbor.cable_cell(tree, decor, arbor.label_dict(), arbor.cv_policy_single())
        self._train = train
        self._properties = arbor.neuron_cable_properties()
        self._properties.catalogue.extend(catalogue, "")
        self._properties.set_ion("ca", method="nernst/ca")

    def num_cells(self):
        return 1

    def cell_kind(self, gid):
        return arbor.cell_kind.cable

    def cell_description(self, gid):
        return self._cell

    def event_generators(self, gid):
        return [
            arbor.event_generator("synapse", weight, arbor.explicit_schedule([time * units.ms]))
            for time, weight in self._train
        ]

    def probes(self, gid):
        return [arbor.cable_probe_membrane_voltage("(location 0 0.5)", "v")]

    def global_properties(self, kind):
        return self._properties


def arbor_trace(catalogue, densities, current, celsius, synapse=None, train=()):
    """The voltage before each step."""
    simulation = arbor.simulation(
        OneCompartment(catalogue, densities, current, celsius, synapse, train),
        arbor.context(threads=1),
    )
    probe = simulation.sample((0, "v"), arbor.regular_schedule(DT * units.ms))
    simulation.run(STEPS * DT * units.ms, DT * units.ms)
    t, v = simulation.samples(probe)[0][0].T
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
def test_soma_follows_arbor(data, cell, catalogue):
    corpus = data / "corpus"
    model = json.loads((corpus / "cells.json").read_text())["cells"][cell]
    densities = model["regions"]["soma"]["mechanisms"]
    # Arbor takes the leak's reversal potential, a GLOBAL, only in a derived name.
    densities["pas"].pop("e", None)
    mechanisms = mf.load(*(corpus / model["files"][name] for name in densities), semantics="arbor")
    nernst = mf.load(corpus / "arbor/default/nernst.mod")["nernst"].derive("nernst_ca", {"x": "ca"})
    population = mf.Population([*mechanisms.values(), nernst], celsius=CELSIUS, area=AREA)
    for name, parameters in densities.items():
        for key, value in parameters.items():
            population[f"{name}.{key}"] = value
    population.current_clamp(0.3)
    expect_trace(population, arbor_trace(catalogue(), densities, 0.3, CELSIUS))


@pytest.mark.parametrize("synapse", ["exp2syn", "expsyn_stdp"])
def test_synapse_follows_arbor(data, synapse):
    train = [(5.01, 0.01), (20.005, 0.003), (20.02, 0.002), (45.123, 0.01), (70.04, 0.01)]
    files = [data / f"corpus/arbor/default/{name}.mod" for name in ["hh", synapse]]
    population = mf.Population(mf.load(*files, semantics="arbor"), area=AREA)
    for time, weight in train:
        population.connect(synapse, time, weight)
    expect_trace(population, arbor_trace(arbor.catalogue(), {"hh": {}}, 0.0, 6.3, synapse, train))
