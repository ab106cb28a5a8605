"""The main job on a GPU: the soma of Hay et al. (2011) spikes as it does in NEURON."""

import numpy as np
import pytest

from support import count_spikes

NANOAMPS = [0.1, 0.3, 0.6]
START, DURATION, STEPS = 10.0, 170.0, 8000


@pytest.fixture(scope="module")
def neurons_voltages(request, prepared, hay_soma):
    """A row for each step, and a column for each of NANOAMPS."""

    def simulate(folder):
        neuron = request.getfixturevalue("neuron_for")("hay2011_l5pc")
        runs = [
            neuron.simulate(
                hay_soma.mechanisms,
                steps=STEPS,
                parameters=hay_soma.parameters,
                pulses=[(amplitude, START, DURATION)],
                celsius=hay_soma.celsius,
                v_init=hay_soma.v_init,
            )["v"]
            for amplitude in NANOAMPS
        ]
        np.save(folder / "v.npy", np.transpose(runs))

    return np.load(prepared("hay-voltages", simulate) / "v.npy")


@pytest.mark.gpu("main")
@pytest.mark.parametrize("every", [1, 40], ids=["each_step", "blocked"])
def test_spikes_as_in_neuron(hay_soma, neurons_voltages, on_gpu, every, record_property):
    copies = 333 if on_gpu else 1  # Several blocks, and the last one partly filled.
    cells = hay_soma.population(copies * len(NANOAMPS), target="cuda")
    cells.current_clamp(np.tile(NANOAMPS, copies), start=START, duration=DURATION)
    v = cells.run(steps=STEPS, record="v", every=every)["v"]
    spikes = count_spikes(neurons_voltages)
    assert len(hay_soma.files) == 11
    assert spikes.min() >= 2
    error = np.abs(v - np.tile(neurons_voltages[::every], copies)).max()
    assert error <= 1e-6, f"the voltages differ from NEURON's by {error:.2g} mV"
    note = f"Hay's soma is within {error:.0e} mV of NEURON over {spikes.sum()} spikes"
    record_property("note", f"{note}, recorded every {every} step(s)")
