"""A `Population` of somata, beside NEURON and CoreNEURON."""

import functools
import importlib.util
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from suite import neuron_peer
from suite.cases import usual_soma
from suite.measure import Settings, new_process, require_agreement
from suite.tables import COUNT, ERROR, NUMBER, RATIO, TEXT, Table, Target
from suite.toolchain import CORES, BenchmarkError, build_for_neuron
from workloads.soma import Soma

SIZE = 4096
AMPLITUDES = np.linspace(0.02, 0.5, SIZE)
TOLERANCES = {"`mixed`": 1e-2}
TOLERANCE = 1e-6


class _Neuron:
    def __init__(self, process: Executor, soma: Soma, threads: int, core: bool) -> None:
        self._process = process
        self._run = functools.partial(neuron_peer.simulate, soma.v_init, threads=threads, core=core)

    def simulate(self, steps: int) -> tuple[float, float]:
        return self._process.submit(self._run, steps).result()

    def voltages(self) -> NDArray[np.float64]:
        return self._process.submit(neuron_peer.voltages).result()


class _Mechfuse:
    def __init__(self, soma: Soma, **options: object) -> None:
        self._cells = soma.population(SIZE, **options)
        self._cells.current_clamp(AMPLITUDES)

    def simulate(self, steps: int) -> tuple[float, float]:
        self._cells.initialize()
        processor, wall = time.process_time(), time.perf_counter()
        self._cells.run(steps=steps, progress=False)
        return time.process_time() - processor, time.perf_counter() - wall

    def voltages(self) -> NDArray[np.float64]:
        return np.array(self._cells["v"])


def has_coreneuron() -> bool:
    package = Path(importlib.util.find_spec("neuron").origin).parent
    return any(package.glob(".data/bin/nrnivmodl-core"))


def _nanoseconds(
    simulators: dict[tuple[str, int], Callable[[int], tuple[float, float]]], steps: int, rounds: int
) -> dict[tuple[str, int], NDArray[np.float64]]:
    """By both clocks. A run of one step is subtracted, since CoreNEURON first copies the model."""
    seconds = {key: [] for key in simulators}
    for _ in range(rounds):
        for key, simulate in simulators.items():
            seconds[key].append([simulate(1), simulate(1 + steps)])
    best = {key: np.min(runs, axis=0) for key, runs in seconds.items()}
    return {key: 1e9 * (long - short) / (SIZE * steps) for key, (short, long) in best.items()}


def section(settings: Settings) -> Iterator[Table | Target]:
    soma = usual_soma(settings.data)
    folder = build_for_neuron(settings.cache, soma.files, has_coreneuron())
    steps, rounds = (100, 1) if settings.quick else (200, 3)
    best, *others = (isa.name for isa in settings.isas)
    with new_process() as process:
        description = soma.mechanisms, soma.parameters, soma.celsius, AMPLITUDES
        process.submit(neuron_peer.create, folder, *description).result()
        peers = {"NEURON": False} | ({"CoreNEURON": True} if has_coreneuron() else {})
        simulators = {
            (name, threads): _Neuron(process, soma, threads, core)
            for name, core in peers.items()
            for threads in (1, 2)
        }
        for threads in (1, 2):
            simulators["mechfuse", threads] = _Mechfuse(soma, threads=threads, instruction_set=best)
        simulators["`mixed`", 1] = _Mechfuse(soma, threads=1, instruction_set=best, math="mixed")
        for name in others:
            simulators[f"mechfuse, {name}", 1] = _Mechfuse(soma, threads=1, instruction_set=name)

        voltages = {}
        for key, simulator in simulators.items():
            simulator.simulate(steps)
            voltages[key] = simulator.voltages()
        expected = voltages["NEURON", 1]
        if not expected.max() > 0:
            raise BenchmarkError("no soma is spiking, so agreement would mean little")
        for (name, _), v in voltages.items():
            require_agreement(name, {"v": v}, {"v": expected}, TOLERANCES.get(name, TOLERANCE))
        costs = _nanoseconds({key: one.simulate for key, one in simulators.items()}, steps, rounds)

    table = Table(
        f"{SIZE:,} somata of `{soma.name}`, {best}, ns per cell and step",
        {"Simulator": TEXT, "Threads": COUNT, "Processor time": NUMBER, "Wall time": NUMBER}
        | {"Over NEURON": RATIO, "Over one thread": RATIO, "Largest difference, mV": ERROR},
        note="" if has_coreneuron() else "This NEURON comes without CoreNEURON.",
    )
    for (name, threads), (processor, wall) in costs.items():
        over_neuron = costs["NEURON", 1][0] / processor if threads == 1 else None
        over_one = costs[name, 1][1] / wall if threads > 1 else None
        difference = np.abs(voltages[name, threads] - expected).max()
        table.rows.append([name, threads, processor, wall, over_neuron, over_one, difference])
    yield table
    work, one, two = f"`Population` of {SIZE:,} somata", costs["mechfuse", 1], costs["mechfuse", 2]
    yield Target(f"{work}, one thread", "NEURON", costs["NEURON", 1][0] / one[0], 15)
    if CORES > 1:
        yield Target(f"{work}, two threads", "one thread", one[1] / two[1], 1.8)
