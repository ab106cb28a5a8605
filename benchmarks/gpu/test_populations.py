"""Hay's soma as a Population: on the GPU, optimised and not, and on one core of the CPU."""

import functools

import numpy as np
import pytest

from gpu.timing import median_seconds

SIZES = [1_000, 10_000, 100_000, 1_000_000]
CONTENDERS = {
    "One core": {"threads": 1},
    "Unoptimised": {"target": "cuda", "backend": "unoptimized"},
    "fast": {"target": "cuda"},
    "mixed": {"target": "cuda", "math": "mixed"},
}
AGREEMENT_STEPS = 20
# In mV. Those steps hold the upstrokes of spikes, which magnify float32's rounding.
TOLERANCES = {"Unoptimised": 1e-6, "fast": 1e-6, "mixed": 1e-2}


def start(soma, size, options):
    """A population in which many cells spike, and its voltages after the first steps."""
    cells = soma.population(size, **options)
    cells.current_clamp(np.linspace(0, 1, size))
    cells.initialize()
    cells["v"] = np.linspace(-90, 30, size)
    # Reading cells["v"] instead would make each later run copy it.
    return cells, cells.run(steps=AGREEMENT_STEPS, record="v", every=AGREEMENT_STEPS)["v"][-1]


@pytest.mark.gpu
@pytest.mark.parametrize("contender", TOLERANCES)
def test_agrees_with_the_interpreter(hay_soma, contender):
    _, expected = start(hay_soma, 101, {"backend": "interpreter"})
    _, v = start(hay_soma, 101, CONTENDERS[contender])
    np.testing.assert_allclose(v, expected, rtol=0, atol=TOLERANCES[contender])


@pytest.mark.gpu("timings")
@pytest.mark.parametrize("size", SIZES)
def test_times_a_step(driver, on_gpu, hay_soma, size, figure):
    steps = int(np.clip(2e7 / size, 20, 500))
    if not on_gpu:
        size, steps = size // 1000, 2
    unrecorded, recorded = ({"Cells": size, "Recorded": what} for what in ["nothing", "v"])
    for name, options in CONTENDERS.items():
        cells, v = start(hay_soma, size, options)
        if name == "One core":
            expected = v
        else:
            np.testing.assert_allclose(v, expected, rtol=0, atol=TOLERANCES[name], err_msg=name)
        for row, record in [(unrecorded, []), (recorded, ["v"])]:
            run = functools.partial(cells.run, steps=steps, record=record, progress=False)
            run()
            row[name] = 1e6 * median_seconds(driver, run) / steps
    for row in (unrecorded, recorded):
        ratios = {
            f"Over {name.lower()}": row[name] / row["fast"] for name in ["Unoptimised", "One core"]
        }
        figure("Hay's soma as a Population, us per step, and the speed-up of fast", row | ratios)
