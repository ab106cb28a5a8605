"""Builds, verifies and times one candidate."""

import abc
import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from mechfuse import _optimize, _schedule
from mechfuse._errors import Error
from mechfuse._graph import Graph
from mechfuse._tuning.journal import Measurement
from mechfuse._tuning.workload import Workload

Parameters = Mapping[str, int]
Candidate = TypeVar("Candidate")

CODE_PARAMETERS = frozenset({"block_size_x", "tiling_factor", "interleave"})
"""The parameters that affect only code generation, and no pass."""

_FLOAT32_TOLERANCE = 1e-4
_ROUNDS = (3, 200)
_SECONDS_FOR_ROUNDS = 0.05
_CONFIRMATIONS = 5


@dataclasses.dataclass
class Bench(abc.ABC, Generic[Candidate]):
    """A subclass says what a candidate is: whatever will run when the schedule is used."""

    workload: Workload
    target: str
    math: str
    threads: int | None
    tolerance: float

    timer: ClassVar[str]
    """Names the way of timing in the log, so that times of two ways are never compared."""

    def __post_init__(self) -> None:
        self._graphs: dict[tuple[int, ...], Graph] = {}
        self.default_graph = self.optimize({})
        self._expected = self.results_of(self.build_reference())

    @abc.abstractmethod
    def build(self, parameters: Parameters) -> Candidate: ...

    @abc.abstractmethod
    def build_reference(self) -> Candidate:
        """The one whose results every candidate must match."""

    @abc.abstractmethod
    def results_of(self, candidate: Candidate) -> Mapping[str, Any]:
        """The arrays that one run of the workload writes."""

    @abc.abstractmethod
    def identify_code(self, candidate: Candidate, block_size: int) -> str:
        """A digest that is the same only for candidates that run alike."""

    @abc.abstractmethod
    def least_seconds(self, candidate: Candidate, rounds: int) -> float:
        """The quickest of `rounds` runs of the workload, each from the same values."""

    def optimize(self, parameters: Parameters) -> Graph:
        schedule = _schedule.Schedule(
            **{name: value for name, value in parameters.items() if name not in CODE_PARAMETERS}
        )
        key = tuple(schedule.parameters.values())
        if key not in self._graphs:
            self._graphs[key] = _optimize.auto_optimize(
                self.workload.graph, target=self.target, math=self.math, schedule=schedule
            )
        return self._graphs[key]

    def measure(self, parameters: Parameters, earlier: Iterable[Measurement]) -> Measurement:
        """A candidate with the code of an earlier one gets its measurement."""
        chosen = dict(parameters)
        try:
            candidate = self.build(chosen)
            code = self.identify_code(candidate, chosen["block_size_x"])
            if twin := next((one for one in earlier if one.code == code), None):
                return dataclasses.replace(twin, parameters=chosen)
            if fault := self.fault_of(candidate):
                return Measurement(chosen, "wrong", code=code, note=fault)
            return Measurement(chosen, "verified", self.time(candidate), code)
        except Error as error:
            return Measurement(chosen, "failed", note=str(error))

    def fault_of(self, candidate: Candidate) -> str:
        """How its results differ from the reference's; empty if they agree."""
        for name, actual in self.results_of(candidate).items():
            expected = self._expected[name]
            wrong = ~_agree(actual, expected, self.tolerance)
            if wrong.any():
                at = tuple(map(int, np.argwhere(wrong)[0]))
                return f"{name}{list(at) or ''} is {actual[at]}, and should be {expected[at]}"
        return ""

    def has_finite_results(self) -> bool:
        return all(np.isfinite(values).all() for values in self._expected.values())

    def time(self, candidate: Candidate) -> float:
        """The least milliseconds that the workload takes."""
        first = max(self.least_seconds(candidate, 1), 1e-9)
        rounds = int(np.clip(math.ceil(_SECONDS_FOR_ROUNDS / first), *_ROUNDS))
        return 1e3 * min(first, max(self.least_seconds(candidate, rounds), 1e-9))

    def race(self, *candidates: Candidate) -> list[float]:
        """Their times, taken in turns, so that a slow spell of the machine hits them all."""
        turns = [[self.time(one) for one in candidates] for _ in range(_CONFIRMATIONS)]
        return [min(times) for times in zip(*turns, strict=True)]


def _agree(actual: Any, expected: Any, tolerance: float) -> Any:
    """Floats may differ by `tolerance` times the array's largest finite magnitude."""
    if expected.dtype.kind != "f":
        return np.asarray(actual == expected)
    if expected.dtype == np.float32:
        tolerance = max(tolerance, _FLOAT32_TOLERANCE)
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return np.asarray(np.isclose(actual, expected, 0, tolerance * scale, equal_nan=True))
