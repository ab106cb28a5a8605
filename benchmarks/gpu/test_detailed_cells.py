"""Variants of Hay's whole cell as a Population: on the GPU, and on one core of the CPU."""

import functools
import pickle

import numpy as np
import pytest

from detailed import variants
from gpu.timing import median_seconds
from workloads.hay import read_hay_cell
from workloads.neuron_cells import in_neuron

ON_THE_GPU, ON_ONE_CORE, TIMED_STEPS, TARGET = 16_384, 256, 100, 70


@pytest.fixture(scope="module")
def hay(request, prepared, data):
    def read(folder):
        mechanisms = request.getfixturevalue("neuron_for")("hay2011_l5pc").folder
        cell = in_neuron(read_hay_cell, data, folder=mechanisms)
        (folder / "cell.pickle").write_bytes(pickle.dumps(cell))

    return pickle.loads((prepared("hay-cell", read) / "cell.pickle").read_bytes())


def checked_pair(hay, size, on_one_core, steps):
    """On the GPU and on the CPU, which has the first variants; and the CPU's voltages."""
    gpu = variants.population(hay, size, target="cuda")
    cpu = variants.population(hay, on_one_core, threads=1)
    expected = variants.voltages(cpu, steps)
    found = variants.voltages(gpu, steps, cells=range(on_one_core))
    np.testing.assert_allclose(found, expected, rtol=0, atol=variants.MILLIVOLTS)
    assert not gpu.failures
    return gpu, cpu, expected


@pytest.mark.gpu
def test_spikes_as_on_the_cpu(hay, on_gpu):
    size, steps = (257, variants.SPIKING_STEPS) if on_gpu else (2, 120)
    *_, v = checked_pair(hay, size, size, steps)
    assert v[:, 0].max(axis=0).min() > 0
    assert len(np.unique(v[-1, 1])) == size


@pytest.mark.gpu("timings")
def test_times_a_step(driver, on_gpu, hay, figure):
    sizes = (ON_THE_GPU, ON_ONE_CORE) if on_gpu else (3, 2)
    gpu, cpu, _ = checked_pair(hay, *sizes, variants.SPIKING_STEPS if on_gpu else 2)
    steps = TIMED_STEPS if on_gpu else 2
    row = {"Cells": gpu.size}
    for name, cells in {"One core": cpu, "GPU": gpu}.items():
        run = functools.partial(cells.run, steps=steps, record="v", progress=False)
        run()
        row[name] = 1e6 * median_seconds(driver, run) / steps / cells.size
    ratio = row["One core"] / row["GPU"]
    verdict = {"Speed-up": ratio, "Target": TARGET, "Met": "yes" if ratio >= TARGET else "no"}
    figure("Variants of Hay's cell, us per cell and step", row | verdict)
