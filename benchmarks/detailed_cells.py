"""Times populations of Hay's pyramidal cell against NEURON and Jaxley, and their instruments.

Needs MECHFUSE_DATA, and `pip install --group benchmark`. Exits with 1 if results differ or a
target is missed.
"""

import argparse
import dataclasses
import functools
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mechfuse as mf
from detailed import variants
from mechfuse import _core
from suite import ROOT
from suite.measure import best_of, environment, in_new_process, new_process, seconds_of
from suite.tables import COUNT, ERROR, NUMBER, RATIO, TEXT, Table, Target, verdict
from suite.toolchain import CORES, BenchmarkError

Results = Iterator[Table | Target]

VARIANTS, CHECKED = 256, [0, 101, 255]
TIMED_STEPS = 100
OVER_NEURON = {"avx512": 14, "avx2": 9}
JAXLEY_BATCH = 16
# Its model is not quite the same: for one, it advances calcium before the first step.
JAXLEY_MILLIVOLTS = 1e-2
GROWTH_SIZES, GROWTH_STEPS = (256, 2048, 16384), 20
LINEAR = 0.8
"""The least speed per cell, relative to that of the smallest population, that counts as linear."""
SOMA_FILES = ("Ca_HVA", "Ca_LVAst", "Ih", "SK_E2", "SKv3_1", "NaTs2_t")
SAMPLES = 40_000


@dataclasses.dataclass
class Setup:
    data: Path
    cache: Path
    rounds: int

    @functools.cached_property
    def hay(self) -> Any:
        from detailed.neuron_peer import Hay  # After `suite`, which puts `workloads` on the path.

        return Hay(self.data, self.cache)

    @functools.cached_property
    def cell(self) -> mf.Cell:
        return self.hay.read()

    def compartments(self, size: int) -> mf.Population:
        files = [self.data / f"corpus/arbor/bbp/{name}.mod" for name in SOMA_FILES]
        return mf.Population(mf.load(files, semantics="arbor"), size, threads=1)


def require_within(label: str, actual: Any, expected: Any, millivolts: float) -> float:
    error = float(np.abs(actual - expected).max())
    if not error <= millivolts:
        raise BenchmarkError(f"{label} disagrees by {error:.1e} mV, where {millivolts} is allowed")
    return error


def microseconds(
    cells: mf.Population, steps: int = TIMED_STEPS, clock: Callable[[], float] = time.process_time
) -> float:
    """Per cell and step, recording the soma of each cell."""
    start = clock()
    cells.run(steps=steps, record="v", progress=False)
    return 1e6 * (clock() - start) / steps / cells.size


def against_neuron(setup: Setup) -> Results:
    factors = variants.factors_of(VARIANTS)
    expected = np.stack([setup.hay.voltages(factors[k]) for k in CHECKED], axis=-1)
    if expected[:, 0].max(axis=0).min() < 0:
        raise BenchmarkError("a variant does not fire, so its agreement would prove little")
    steps, errors = 10 * TIMED_STEPS, {}
    contenders = {"NEURON": lambda: 1e6 * setup.hay.seconds(factors[0], steps) / steps}
    for name in filter(_core.instruction_sets().get, OVER_NEURON):
        cells = variants.population(setup.cell, VARIANTS, threads=1, instruction_set=name)
        found = variants.voltages(cells, cells=CHECKED)
        errors[name] = require_within(name, found, expected, variants.MILLIVOLTS)
        contenders[name] = functools.partial(microseconds, cells)
    if not errors:
        raise BenchmarkError("this processor has neither AVX2 nor AVX-512")
    times = best_of(setup.rounds, contenders)
    yield Table(
        f"{VARIANTS} variants on one thread, us per cell and step",
        {"Contender": TEXT, "Time": NUMBER, "Speed-up": RATIO, "Error, mV": ERROR},
        [[name, one, times["NEURON"] / one, errors.get(name)] for name, one in times.items()],
    )
    for name in errors:
        ratio = times["NEURON"] / times[name]
        yield Target(f"{VARIANTS} variants, {name}", "NEURON", ratio, OVER_NEURON[name])


def _race_jaxley(data: Path, cache: Path, rounds: int) -> tuple[dict[str, float], float]:
    """In a process of its own, since XLA's threads must start after it is bound to one core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    from detailed import jaxley_peer

    setup = Setup(data, cache, rounds)
    jaxley = jaxley_peer.compile_for(setup.hay, cache)
    factors = variants.factors_of(JAXLEY_BATCH)
    cells = variants.population(setup.cell, VARIANTS, threads=1)
    expected = variants.voltages(cells, cells=range(JAXLEY_BATCH)).T
    error = max(
        require_within("Jaxley", np.array(jaxley.one(factors[0])), expected[0], JAXLEY_MILLIVOLTS),
        require_within("Jaxley", np.array(jaxley.batch(factors)), expected, JAXLEY_MILLIVOLTS),
    )

    def theirs(simulate: Any, given: Any, size: int) -> float:
        seconds = seconds_of(lambda: simulate(given).block_until_ready())
        return 1e6 * seconds / variants.SPIKING_STEPS / size

    contenders = {
        "Jaxley, one at a time": lambda: theirs(jaxley.one, factors[0], 1),
        f"Jaxley, vmap over {JAXLEY_BATCH}": lambda: theirs(jaxley.batch, factors, JAXLEY_BATCH),
        "mechfuse": lambda: microseconds(cells),
    }
    return best_of(rounds, contenders), error


def against_jaxley(setup: Setup) -> Results:
    times, error = in_new_process(_race_jaxley, setup.data, setup.cache, setup.rounds)
    yield Table(
        "Beside Jaxley in float64 on one core, us per cell and step",
        {"Contender": TEXT, "Time": NUMBER},
        list(map(list, times.items())),
        f"The voltages agree to {error:.0e} mV.",
    )
    ours = times.pop("mechfuse")
    yield Target(f"{VARIANTS} variants", "Jaxley, the faster way", min(times.values()) / ours, 10)


def two_threads(setup: Setup) -> Results:
    if CORES < 2:
        raise BenchmarkError("the part 'threads' needs two cores")
    pair = {count: variants.population(setup.cell, VARIANTS, threads=count) for count in (1, 2)}
    one, two = (variants.voltages(cells, TIMED_STEPS) for cells in pair.values())
    require_within("Two threads", two, one, 0)
    elapsed = functools.partial(microseconds, clock=time.perf_counter)
    times = best_of(setup.rounds, {n: functools.partial(elapsed, pair[n]) for n in pair})
    yield Table(
        "Threads, elapsed us per cell and step",
        {"Threads": COUNT, "Time": NUMBER},
        list(map(list, times.items())),
    )
    yield Target("Two threads", "One", times[1] / times[2], 1.8)


def _overhead(work: str, against: str, seconds: dict[str, float], most: float) -> Results:
    """`seconds` has the plain run first, and then the one that may take `most` longer."""
    plain, other = seconds.values()
    rows: list[Any] = [[name, 1e3 * one] for name, one in seconds.items()]
    note = f"That is {other / plain - 1:+.0%}, where {most:+.0%} is allowed."
    yield Table(f"{work}, ms", {"Run": TEXT, "Time": NUMBER}, rows, note)
    yield Target(work, against, plain / other, 1 / (1 + most))


def recording(setup: Setup) -> Results:
    size, steps = 65_536, 40
    plain, recorded = setup.compartments(size), setup.compartments(size)
    for cells in (plain, recorded):
        cells.current_clamp(np.linspace(0.2, 0, size))
    stepwise = []
    for _ in range(steps):
        plain.run(steps=1)
        stepwise.append(plain["v"][0])
    trace = recorded.run(steps=steps, record="v", cells=0)["v"][1:, 0]
    require_within("The recording", trace, np.array(stepwise), variants.MILLIVOLTS)
    require_within("The recorded population", recorded["v"], plain["v"], variants.MILLIVOLTS)
    run = functools.partial(seconds_of, steps=steps, progress=False)
    contenders = {
        "Not recording": lambda: run(plain.run),
        "Recording": lambda: run(recorded.run, record="v", cells=0),
    }
    seconds = best_of(3 * setup.rounds, contenders)
    yield from _overhead(f"Recording one of {size:,} compartments", "Not recording", seconds, 0.15)


def _race_waveform(setup: Setup, cells: mf.Population, nanoamps: float, steps: int) -> Any:
    """The samples spell the step, so that both runs do the same work and must agree."""
    quiet = 40
    samples = np.where(np.arange(SAMPLES) < quiet, 0, nanoamps)
    stimuli = {
        "A step": lambda: cells.current_clamp(nanoamps, start=quiet * variants.DT),
        "A waveform": lambda: cells.play_current(samples),
    }
    traces = {}

    def run(name: str) -> None:
        cells.clear_clamps()
        stimuli[name]()
        cells.initialize()
        traces[name] = cells.run(steps=steps, record="v", cells=0, progress=False)["v"]

    for name in stimuli:
        run(name)
    require_within("The waveform", *traces.values(), variants.MILLIVOLTS)
    return best_of(setup.rounds, {one: functools.partial(seconds_of, run, one) for one in stimuli})


def waveform(setup: Setup) -> Results:
    for what, cells, nanoamps, steps in [
        ("256 compartments", setup.compartments(256), 0.1, SAMPLES),
        ("8 of Hay's cells", variants.population(setup.cell, 8, threads=1), 1.5, 2000),
    ]:
        seconds = _race_waveform(setup, cells, nanoamps, steps)
        work = f"{steps:,} steps of a waveform of {SAMPLES:,} samples, {what}"
        yield from _overhead(work, "A current step", seconds, 0.25)


def _seconds_to_first_step(data: Path, cache: Path) -> float:
    hay = Setup(data, cache, 1).hay
    start = time.perf_counter()
    variants.population(hay.read(), VARIANTS).run(steps=1, record="v")
    return time.perf_counter() - start


def start(setup: Setup) -> Results:
    """Each in a new process, by the wall clock."""
    with tempfile.TemporaryDirectory() as empty, environment(MECHFUSE_CACHE_DIR=empty):
        for cache, goal in (("cold", 30), ("warm", 1)):
            seconds = in_new_process(_seconds_to_first_step, setup.data, setup.cache)
            work = f"From from_neuron to the first step, {cache}"
            yield Target(work, "", seconds, goal, in_seconds=True)


def _resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _grow(cell: mf.Cell, size: int) -> tuple[float, float, int, Any]:
    """The seconds of set-up, the us per cell and step, the bytes at the peak, and some voltages."""
    microseconds(variants.population(cell, 8, threads=1), 1)  # What does not grow is now loaded.
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before, began = _resident_bytes("VmRSS"), time.process_time()
    cells = variants.population(cell, size, threads=1)
    cells.initialize()
    seconds = time.process_time() - began
    v = cells.run(steps=2, record="v", cells=CHECKED)["v"]
    step = min(microseconds(cells, GROWTH_STEPS) for _ in range(min(5, max(GROWTH_SIZES) // size)))
    return seconds, step, _resident_bytes("VmHWM") - before, v


def growth(setup: Setup) -> Results:
    states = [
        name if name in ("cai", "cao") else f"{mechanism.name}.{name}"
        for mechanism in setup.cell.mechanisms.values()
        for name in mechanism.states
    ]
    small = variants.population(setup.cell, 8, threads=1)
    small.run(steps=1)  # Compiles, so that no measured process does.
    needed = 8 * sum(len(small.sites(name)) for name in ["v", *states, *variants.SCALED])
    table = Table(
        "Growth on one thread",
        {"Cells": COUNT, "Set-up, s": NUMBER, "us per cell and step": NUMBER}
        | {"Peak, MB": NUMBER, "Over the bytes needed": RATIO},
        note=f"A cell needs {needed:,} bytes for its states and the parameters that vary.",
    )
    results = {}
    for size in GROWTH_SIZES:
        with new_process() as process:
            results[size] = process.submit(_grow, setup.cell, size).result()
    _, first_step, _, expected = results[GROWTH_SIZES[0]]
    for size, (seconds, step, peak, v) in results.items():
        require_within(f"{size:,} cells", v, expected, 0)
        table.rows.append([size, seconds, step, peak / 1e6, peak / (size * needed)])
        if size != GROWTH_SIZES[0]:
            against = f"{GROWTH_SIZES[0]} cells"
            yield Target(f"{size:,} cells, time per cell", against, first_step / step, LINEAR)
        yield Target(f"{size:,} cells, memory", "The bytes needed", size * needed / peak, 0.5)
    yield table


PARTS = {
    "neuron": against_neuron,
    "jaxley": against_jaxley,
    "threads": two_threads,
    "recording": recording,
    "waveform": waveform,
    "start": start,
    "growth": growth,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; or all")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument(
        "--cache",
        type=Path,
        default=ROOT / ".cache/detailed",
        help="for NEURON's and JAX's builds; default: %(default)s",
    )
    given = parser.parse_args()
    if unknown := sorted(set(given.parts) - set(PARTS)):
        parser.error(f"no part is called {unknown[0]}; there are {', '.join(PARTS)}")
    data = Path(os.environ.get("MECHFUSE_DATA") or "").resolve()
    if not (data / "cells/hay").is_dir():
        parser.error("set MECHFUSE_DATA to the folder that holds cells/hay")
    if given.rounds < 1:
        parser.error("--rounds must be at least 1")

    setup, targets = Setup(data, given.cache.resolve(), given.rounds), []
    for part in given.parts or PARTS:
        for result in PARTS[part](setup):
            if isinstance(result, Target):
                targets.append(result)
            else:
                print(result, flush=True)
    return verdict(targets)


if __name__ == "__main__":
    sys.exit(main())
