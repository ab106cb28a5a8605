"""One contender's simulation. Each has a process of its own, so stock NEURON's is untouched."""

import dataclasses
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mechfuse as mf
from inside.models import Instance, Model
from suite.measure import Arrays

TIME_STEP = 0.025
THRESHOLD = -10


@dataclasses.dataclass(frozen=True)
class Contender:
    accelerated: bool = False
    exclude: tuple[str, ...] = ()
    coreneuron: bool = False
    variables: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Of its environment."""


class Simulation:
    def __init__(
        self, contender: Contender, model: Model, data: Path | None, build: Path, cvode: bool
    ) -> None:
        os.environ.update(contender.variables, NEURON_MODULE_OPTIONS="-nogui")
        os.chdir(build)  # NEURON loads the mechanisms that it finds here.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Its lines would land among the tables.
        from neuron import coreneuron, h

        self._h, self._contender = h, contender
        self._model = Instance(model, data)
        h.dt = TIME_STEP
        self._cvode, self._context = h.CVode(), h.ParallelContext()
        self._cvode.active(cvode)
        self._context.set_maxstep(10)
        if contender.coreneuron:
            coreneuron.enable, coreneuron.verbose = True, 0
        if contender.accelerated:
            mf.neuron.accelerate(exclude=contender.exclude)

    def seconds(self, duration: float, nudge: float = 0) -> float:
        """The processor time of a run, after its initialisation. `nudge` is added to v_init."""
        self._h.finitialize(self._model.v_init + nudge)
        start = time.process_time()
        self._context.psolve(duration)
        return time.process_time() - start

    def voltages(self, duration: float) -> Arrays:
        """Those of each soma at each step, and of every segment at the end."""
        traces = [self._h.Vector().record(soma(0.5)._ref_v) for soma in self._model.somata]
        self.seconds(duration)
        # Its results can equal NEURON's to the bit, so they do not show that it ran.
        library = self._contender.variables.get("CORENEURONLIB")
        if library and library not in Path("/proc/self/maps").read_text():
            raise RuntimeError(f"NEURON did not load {library}")
        last = [segment.v for section in self._h.allsec() for segment in section]
        return {"somata": np.array([np.array(one) for one in traces]), "segments": np.array(last)}

    def spikes(self, duration: float, nudge: float) -> tuple[NDArray[np.float64], float]:
        """The times of the first soma's spikes, and the processor time of the run."""
        soma, times = self._model.somata[0], self._h.Vector()
        detector = self._h.NetCon(soma(0.5)._ref_v, None, sec=soma)
        detector.threshold = THRESHOLD
        detector.record(times)
        seconds = self.seconds(duration, nudge)
        return np.array(times), seconds

    def state(self, t: float) -> NDArray[np.float64]:
        """CVODE's state at that time."""
        self.seconds(t)
        state = self._h.Vector()
        self._cvode.states(state)
        return np.array(state)

    def derivatives(self, t: float, state: NDArray[np.float64]) -> NDArray[np.float64]:
        self.seconds(t)
        derivatives = self._h.Vector(len(state))
        self._cvode.f(t, self._h.Vector(state), derivatives)
        return np.array(derivatives)

    def report(self) -> mf.neuron.Report:
        return mf.neuron.report()


_simulations: list[Simulation] = []


def create(*arguments: Any) -> None:
    _simulations.append(Simulation(*arguments))


def call(method: Callable[..., Any], *arguments: object) -> Any:
    """Calls a method of this process's simulation."""
    return method(_simulations[0], *arguments)
