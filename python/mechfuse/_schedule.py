"""Schedules, and whether one was made for the graph and the machine at hand."""

import hashlib
import os
import platform
import re
import types
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from mechfuse import _checks, _core, _output
from mechfuse._errors import Error

_CITATION = re.compile(r' @ "(?:[^"\\]|\\.)*":\d+')


class Schedule:
    """The choices that change a program's speed and not its meaning. `tune` finds them.

    Whatever takes a schedule takes the path of a saved one too.
    """

    def __init__(self, **parameters: int) -> None:
        self._handle = _core.Schedule(
            {name: _checks.integer(name, value) for name, value in parameters.items()}, {}
        )

    @staticmethod
    def load(path: _checks.PathLike) -> "Schedule":
        """Reads the file that `save` or `tune` wrote."""
        handle = _core.read_schedule(_checks.input_path("path", path))
        return made_for(handle.parameters(), handle.origin())

    def save(self, path: _checks.PathLike) -> None:
        """Replaces the file at once or not at all, and only if it is a schedule."""
        with _output.replacing(path, "schedule") as write:
            write(str(self).encode(errors="surrogateescape"))

    @property
    def parameters(self) -> Mapping[str, int]:
        """All of them, with their defaults where none was given."""
        return types.MappingProxyType(self._handle.parameters())

    def __str__(self) -> str:
        return self._handle.text()

    def __repr__(self) -> str:
        return f"<mechfuse.Schedule {describe(self.parameters)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return made_for, (dict(self.parameters), self._handle.origin())


ScheduleLike = Schedule | _checks.PathLike | None


def made_for(parameters: Mapping[str, int], origin: Mapping[str, str]) -> Schedule:
    schedule = Schedule()
    schedule._handle = _core.Schedule(parameters, origin)
    return schedule


def resolve(schedule: ScheduleLike) -> Schedule:
    if schedule is None or isinstance(schedule, Schedule):
        return schedule or Schedule()
    return Schedule.load(_checks.path("schedule", schedule))


def describe(parameters: Mapping[str, int]) -> str:
    defaults = Schedule().parameters
    changed = [f"{name}={value}" for name, value in parameters.items() if value != defaults[name]]
    return ", ".join(changed) or "default"


def digest(data: str | bytes) -> str:
    encoded = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return hashlib.sha256(encoded).hexdigest()[:16]


def identify_graph(graph: _core.Graph) -> str:
    """The graph's name and a digest, which does not depend on the paths of its sources."""
    return f"{graph.name()}:{digest(_CITATION.sub('', graph.text()))}"


def identify_mechanisms(mechanisms: Iterable[_core.Mechanism]) -> list[str]:
    return sorted(f"{one.describe()['name']}:{digest(_core.texts_of(one))}" for one in mechanisms)


def identify_machine(target: str) -> str:
    if target == "cuda":
        architecture, multiprocessors = _core.describe_gpu()
        return f"{architecture} with {multiprocessors} multiprocessors"
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*:(.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    model = " ".join(re.findall(r"[^\s#]+", found[1] if found else platform.machine()))
    supported = [name for name, is_there in _core.instruction_sets().items() if is_there]
    return f"{model} with {os.environ.get('MECHFUSE_ISA') or supported[-1]}"


def notice_graph(schedule: Schedule, target: str, graph: Callable[[], _core.Graph]) -> None:
    tuned = schedule._handle.origin().get("graph")
    if tuned is not None and tuned != (here := identify_graph(graph())):
        _warn(f"another graph ({tuned}, and this is {here})")
    _notice_machine(schedule, target)


def notice_mechanisms(
    schedule: Schedule, target: str, mechanisms: Iterable[_core.Mechanism]
) -> None:
    """A schedule suits any set of mechanisms that holds those for which it was tuned."""
    origin = schedule._handle.origin()
    if "mechanisms" in origin:
        missing = set(origin["mechanisms"].split()) - set(identify_mechanisms(mechanisms))
        if names := sorted(one.partition(":")[0] for one in missing):
            _warn(f"other mechanisms (missing or changed: {', '.join(names)})")
    elif "graph" in origin:
        _warn(f"another graph ({origin['graph']})")
    _notice_machine(schedule, target)


def _notice_machine(schedule: Schedule, target: str) -> None:
    origin = schedule._handle.origin()
    if origin.get("target", target) != target:
        _warn(f"another target ({origin['target']}, and this is {target})", 5)
    elif "machine" in origin:
        try:
            here = identify_machine(target)
        except Error:
            here = "no GPU"
        if here != origin["machine"]:
            _warn(f"another machine ({origin['machine']}, and here is {here})", 5)


def _warn(what: str, stacklevel: int = 4) -> None:
    warnings.warn(
        f"the schedule was tuned for {what}; it is used, and results are right, but it may be "
        "slower than none: tune again",
        RuntimeWarning,
        stacklevel=stacklevel,
    )
