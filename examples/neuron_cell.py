"""Speeds up a NEURON model by adding one line."""

import time

import numpy as np
from neuron import h

import mechfuse as mf

# A soma with a binary tree of 62 active dendrites, and a synapse on each.
sections = [h.Section(name="soma")]
soma = sections[0]
soma.L = soma.diam = 20
for k in range(1, 63):
    dendrite = h.Section(name=f"dendrite{k}")
    dendrite.L, dendrite.diam, dendrite.nseg = 100, 1.5, 11
    dendrite.connect(sections[(k - 1) // 2])
    sections.append(dendrite)
for section in sections:
    section.insert("hh")
    section.insert("pas")

stimulus = h.NetStim()
stimulus.start, stimulus.interval = 5, 20
synapses = [h.ExpSyn(dendrite(0.5)) for dendrite in sections[1:]]
for synapse in synapses:
    synapse.tau = 2
connections = [h.NetCon(stimulus, synapse, 0, 1, 0.004) for synapse in synapses]
voltage = h.Vector().record(soma(0.5)._ref_v)
h.load_file("stdrun.hoc")


def simulate() -> tuple[np.ndarray, float]:
    """The soma's voltage, and the seconds that the steps took."""
    h.finitialize(-65)
    start = time.process_time()
    h.continuerun(100)
    return np.array(voltage), time.process_time() - start


before, seconds_before = simulate()
# It finds your own mechanisms too. The first run compiles, and later ones find the cache.
mf.neuron.accelerate()
after, seconds_after = simulate()

print(mf.neuron.report())
print(f"{seconds_before:.3f} s in NEURON alone, {seconds_after:.3f} s with mechfuse")
spikes = np.sum((after[:-1] < 0) & (after[1:] >= 0))
print(f"over {spikes} spikes, the voltages differ by at most {np.abs(after - before).max():.1e} mV")
