"""What a search runs: a graph, its arguments, and the calls that make up one measurement."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mechfuse import _core, _program, _schedule
from mechfuse._errors import InputError
from mechfuse._graph import Graph
from mechfuse._mechanism import Mechanisms, handles_of, lower_options

_CELLS_ON_A_CPU = 4096
_THREADS_PER_MULTIPROCESSOR = 2048
_STEPS = 40
_VOLTAGES = (-80.0, -40.0)


@dataclasses.dataclass(frozen=True)
class Workload:
    graph: Graph
    arguments: Mapping[str, Any]
    """Never changed."""
    calls: tuple[Mapping[str, int], ...]
    """The symbols that each call sets."""
    instances: float
    origin: Mapping[str, str]
    mechanisms: Sequence[_core.Mechanism] = ()
    """Those from which the graph was lowered, if any."""

    def copy_of_arguments(self) -> dict[str, Any]:
        return _allocate(self.graph, self.arguments)

    def results_of(self, program: _program.Program) -> dict[str, Any]:
        arguments = self.copy_of_arguments()
        for symbols in self.calls:
            program(**{**arguments, **symbols})
        return {name: arguments[name] for name, one in self.graph.arguments.items() if one.written}

    def counts_of(self, graph: Graph) -> tuple[float, float]:
        """The bytes and the operations of the calls, by a graph with the same arguments."""
        counts = [_count(graph, {**self.arguments, **symbols}) for symbols in self.calls]
        return sum(one[0] for one in counts), sum(one[1] for one in counts)

    def identify_arguments(self) -> str:
        parts = (
            f"{name}:{_schedule.digest(np.asarray(value).tobytes())}"
            for name, value in sorted(self.arguments.items())
        )
        return _schedule.digest(" ".join(parts))


def compile_reference(graph: Graph) -> _program.Program:
    """Unoptimised scalar code: close to the interpreter, but fast enough for real sizes."""
    return _program.compile(graph, target="cpu", instruction_set="scalar")


def of_graph(graph: Graph, given: Mapping[str, Any]) -> Workload:
    if given.keys() >= graph.arguments.keys() and not given.keys() >= set(graph.symbols):
        given = {**given, **_core.bound_symbols(graph._handle, *graph._signature.split(given))}
    arguments = _allocate(graph, given)
    generator = np.random.default_rng(0)
    for name, argument in graph.arguments.items():
        if name not in given and argument.default is None and argument.dtype.kind == "f":
            arguments[name][...] = generator.uniform(0.5, 1.5, arguments[name].shape)
    origin = {"graph": _schedule.identify_graph(graph._handle)}
    return Workload(graph, arguments, ({},), _count(graph, arguments)[2], origin)


def of_mechanisms(
    mechanisms: Mechanisms, given: Mapping[str, Any], stand_alone: bool, target: str
) -> Workload:
    if "phase" in given:
        raise InputError("tuning sets the phase itself; leave it out")
    handles = handles_of(mechanisms)
    graph = Graph(_core.lower(handles, stand_alone, lower_options(True, False, None)))
    # The other symbols are the sizes of function tables.
    usual = {"n": _usual_cells(target), "steps": _STEPS, "phase": 0}
    arguments = _allocate(graph, {name: usual.get(name, 1) for name in graph.symbols} | dict(given))
    if "v" not in given:
        arguments["v"][...] = np.linspace(*_VOLTAGES, arguments["n"])
    compile_reference(graph)(**arguments)
    origin = {
        "graph": _schedule.identify_graph(graph._handle),
        "mechanisms": " ".join(_schedule.identify_mechanisms(handles)),
    }
    calls = ({"phase": 1},) if stand_alone else ({"phase": 1}, {"phase": 2})
    instances = arguments["n"] * arguments.get("steps", 1)
    return Workload(graph, arguments, calls, instances, origin, handles)


def _usual_cells(target: str) -> int:
    """Enough to fill a GPU: what wins on an idle one says little about a large model."""
    if target == "cpu":
        return _CELLS_ON_A_CPU
    _, multiprocessors = _core.describe_gpu()
    return multiprocessors * _THREADS_PER_MULTIPROCESSOR


def _allocate(graph: Graph, given: Mapping[str, Any]) -> dict[str, Any]:
    if missing := [name for name in graph.symbols if name not in given]:
        raise InputError(f"the sizes to tune for are not known; give {', '.join(missing)}")
    arguments = graph.allocate(**{name: given[name] for name in graph.symbols})
    for name, value in given.items():
        if name not in arguments:
            hint = _core.did_you_mean(name, list(arguments), "leave it out")
            raise InputError(f"the graph has no argument '{name}'; {hint}")
        if name in graph.arguments:
            _fill(name, arguments[name], value)
    return arguments


def _fill(name: str, array: Any, value: Any) -> None:
    if np.shape(value) not in ((), array.shape):
        raise InputError(f"'{name}' has shape {np.shape(value)}, and must have {array.shape}")
    try:
        np.copyto(array, value)
    except (TypeError, OverflowError):
        raise InputError(f"'{name}' must hold {array.dtype}") from None
    if array.dtype.kind == "i" and np.any(array != value):
        raise InputError(f"'{name}' has a value that {array.dtype} cannot hold")


def _count(graph: Graph, arguments: Mapping[str, Any]) -> tuple[float, float, float]:
    """The bytes, the operations and the instances of one call."""
    return _core.count_call(graph._handle, *graph._signature.split(arguments))[:3]
