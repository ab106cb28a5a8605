"""The time that a model's steps take, with a fixed step and under CVODE."""

import contextlib
import dataclasses
import functools
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from inside import agreement, simulation
from inside.choices import CORENEURON_FLAGS, Setup, skip
from inside.models import CELL, HAY_SOMA, HH, Model
from inside.simulation import TIME_STEP, Contender, Simulation
from suite.measure import best_of, new_process
from suite.tables import COUNT, ERROR, NUMBER, RATIO, TEXT, Table, Target
from suite.toolchain import BenchmarkError

NEURON, CORENEURON, MECHFUSE = "NEURON", "CoreNEURON", "mechfuse"
AVX2, NO_SOLVER = "mechfuse with AVX2", 'mechfuse, `exclude=["solver"]`'
CHECKED_MS = 100
ENTRY_STEPS = 4
NUDGE_MV = 1e-13


@dataclasses.dataclass(frozen=True)
class Row:
    title: str
    model: Model
    duration: float
    """Of a timed run, in ms."""
    rounds: int
    goals: tuple[float, float]
    """The speed-ups to reach with AVX-512 and with AVX2."""
    has_ablation: bool = False


_NO_LOSS = (0.95, 0.95)
_HH, _SOMA = Model(HH, 0.2), Model(HAY_SOMA, 1.0)
FIXED = {
    "cell": Row("{}", Model(CELL, 1.5), 40, 9, (5, 4), has_ablation=True),
    "synapses": Row("{}, 5,000 synapses", Model(CELL, 1.5, 1, 5000), 25, 7, (4.5, 3.5)),
    "twenty": Row("{}, twenty times", Model(CELL, 1.5, 20), 10, 5, (4, 3)),
    "twenty-synapses": Row(
        "{}, 5,000 synapses, twenty times", Model(CELL, 1.5, 20, 5000), 5, 3, (4, 3)
    ),
    "hh": Row("One compartment of `hh`", _HH, 500, 21, _NO_LOSS),
    "soma": Row("Hay's soma alone", _SOMA, 200, 21, _NO_LOSS),
}
VARIABLE = {
    "cell-cvode": Row("{}", Model(CELL, 0.793), 500, 7, (4, 3), has_ablation=True),
    "hh-cvode": Row("One compartment of `hh`", _HH, 500, 21, _NO_LOSS),
    "soma-cvode": Row("Hay's soma alone", _SOMA, 200, 41, _NO_LOSS),
}


class _Race:
    """A row's contenders, each in its process."""

    def __init__(self, setup: Setup, row: Row, cvode: bool, stack: contextlib.ExitStack) -> None:
        self.title = row.title.format(setup.cell_name)
        self._setup, self._row, self._cvode = setup, row, cvode
        self._contenders = self._choose_contenders()
        self._processes = {name: stack.enter_context(new_process()) for name in self._contenders}
        model = row.model, setup.data, setup.neuron_build(), cvode
        for created in [
            self._processes[name].submit(simulation.create, contender, *model)
            for name, contender in self._contenders.items()
        ]:
            created.result()

    @property
    def names(self) -> list[str]:
        return list(self._contenders)

    def one(self, name: str, method: Callable[..., Any], *arguments: object) -> Any:
        return self._processes[name].submit(simulation.call, method, *arguments).result()

    def together(self, method: Callable[..., Any], *arguments: object) -> dict[str, Any]:
        """For work that is not timed."""
        futures = {
            name: process.submit(simulation.call, method, *arguments)
            for name, process in self._processes.items()
        }
        return {name: future.result() for name, future in futures.items()}

    def finish(self, seconds: Mapping[str, float]) -> Iterator[Target]:
        """The targets, once it is sure that mechfuse took part. They are for published cells."""
        work = f"{self.title}, {'CVODE' if self._cvode else 'fixed step'}"
        for name, report in self.together(Simulation.report).items():
            if self._contenders[name].accelerated and report.note:
                raise BenchmarkError(f"{work}: {name} had no effect: {report.note}")
            if name == MECHFUSE:
                self._setup.show_report(work, report)
        if self._row.model.kind == CELL and not self._setup.data:
            return
        wide, narrow = self._row.goals
        goal = wide if self._setup.instruction_set == "avx512" else narrow
        yield Target(work, NEURON, seconds[NEURON] / seconds[MECHFUSE], goal)
        if AVX2 in seconds:
            yield Target(f"{work}, AVX2", NEURON, seconds[NEURON] / seconds[AVX2], narrow)

    def _choose_contenders(self) -> dict[str, Contender]:
        contenders = {NEURON: Contender()}
        is_cell = self._row.model.kind == CELL
        if self._setup.coreneuron and is_cell and not self._cvode:
            library = {"CORENEURONLIB": str(self._setup.coreneuron_library())}
            contenders[CORENEURON] = Contender(coreneuron=True, variables=library)
        contenders[MECHFUSE] = Contender(accelerated=True)
        if self._setup.instruction_set == "avx512" and is_cell:
            contenders[AVX2] = Contender(accelerated=True, variables={"MECHFUSE_ISA": "avx2"})
        if self._row.has_ablation:
            contenders[NO_SOLVER] = Contender(accelerated=True, exclude=("solver",))
        return contenders


def _races(
    setup: Setup, rows: Mapping[str, Row], names: Sequence[str], cvode: bool
) -> Iterator[tuple[Row, _Race]]:
    for name in names:
        row = dataclasses.replace(rows[name], rounds=1) if setup.quick else rows[name]
        if row.model.kind == HAY_SOMA and not setup.data:
            skip(name, "it needs MECHFUSE_DATA")
            continue
        with contextlib.ExitStack() as stack:
            yield row, _Race(setup, row, cvode, stack)


def _check_voltages(race: _Race) -> dict[str, float]:
    voltages = race.together(Simulation.voltages, CHECKED_MS)
    expected = voltages.pop(NEURON)
    if not expected["somata"].max(axis=1).min() > 0:
        raise BenchmarkError(f"{race.title}: a soma gives no spike, so agreement would mean little")
    return {
        name: agreement.require_within(f"{race.title}: {name}", v, expected, agreement.MILLIVOLTS)
        for name, v in voltages.items()
    }


def _seconds_per_step(race: _Race, row: Row) -> dict[str, float]:
    """A run of a few steps is subtracted, since CoreNEURON first copies the model."""
    short = ENTRY_STEPS * TIME_STEP
    long = short + row.duration
    runs = {
        (name, duration): functools.partial(race.one, name, Simulation.seconds, duration)
        for name in race.names
        for duration in (short, long)
    }
    best = best_of(row.rounds, runs)
    steps = row.duration / TIME_STEP
    return {name: (best[name, long] - best[name, short]) / steps for name in race.names}


def fixed_section(setup: Setup, names: Sequence[str]) -> Iterator[Table | Target]:
    table = Table(
        f"A fixed step of {TIME_STEP} ms, {setup.instruction_set}",
        {"Model": TEXT, "Simulator": TEXT, "us per step": NUMBER, "Over NEURON": RATIO}
        | {"Largest difference, mV": ERROR},
        note=f"Times are the least of several rounds. Differences are over {CHECKED_MS} ms."
        + f" CoreNEURON is built with `{CORENEURON_FLAGS}`." * setup.coreneuron,
    )
    for row, race in _races(setup, FIXED, names, cvode=False):
        differences = _check_voltages(race)
        seconds = _seconds_per_step(race, row)
        for name, own in seconds.items():
            title = race.title * (name == NEURON)
            table.rows.append(
                [title, name, 1e6 * own, seconds[NEURON] / own, differences.get(name)]
            )
        yield from race.finish(seconds)
    yield table


def _check_derivatives(race: _Race) -> dict[str, float]:
    """At NEURON's state on the upstroke of the first spike."""
    spikes, _ = race.one(NEURON, Simulation.spikes, CHECKED_MS, 0)
    if len(spikes) == 0:
        raise BenchmarkError(f"{race.title} gives no spike, so agreement would mean little")
    state = race.one(NEURON, Simulation.state, spikes[0])
    derivatives = race.together(Simulation.derivatives, spikes[0], state)
    expected = derivatives.pop(NEURON)
    return {
        name: agreement.require_same_derivatives(f"{race.title}: {name}", own, expected, state)
        for name, own in derivatives.items()
    }


def variable_section(setup: Setup, names: Sequence[str]) -> Iterator[Table | Target]:
    table = Table(
        f"CVODE, {setup.instruction_set}",
        {"Model": TEXT, "Simulator": TEXT, "ms per run": NUMBER, "Over NEURON": RATIO}
        | {"Derivatives' error": ERROR, "Spikes": COUNT}
        | {"Early shift, ms": ERROR, "Any shift, ms": ERROR},
        note=f"Times are medians of runs whose first voltage is nudged by steps of {NUDGE_MV} mV. "
        "A shift is the largest in any run, from NEURON's spike in its run without a nudge.",
    )
    for row, race in _races(setup, VARIABLE, names, cvode=True):
        errors = _check_derivatives(race)
        runs = {name: [] for name in race.names}
        for turn in range(row.rounds):
            for name, own in runs.items():
                own.append(race.one(name, Simulation.spikes, row.duration, turn * NUDGE_MV))
        expected, _ = runs[NEURON][0]
        seconds = {name: statistics.median(s for _, s in own) for name, own in runs.items()}
        early = agreement.HAY_EARLY if row.model.kind == CELL and setup.data else 0
        for name, own in runs.items():
            label = f"{race.title}: {name}"
            shifts = [agreement.require_same_spikes(label, t, expected, early) for t, _ in own]
            times = [1e3 * seconds[name], seconds[NEURON] / seconds[name]]
            checks = [errors.get(name), len(expected), *np.max(shifts, axis=0)]
            table.rows.append([race.title * (name == NEURON), name, *times, *checks])
        yield from race.finish(seconds)
    yield table
