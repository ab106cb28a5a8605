"""What the benchmarks share: their settings, the check of agreement, and the way of timing."""

import contextlib
import dataclasses
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from suite.toolchain import BenchmarkError

Key = TypeVar("Key", bound=Hashable)
Arrays = Mapping[str, NDArray[np.float64]]


@dataclasses.dataclass(frozen=True)
class Isa:
    """An instruction set, as mechfuse and the C++ compiler name it."""

    name: str
    arch: str


@dataclasses.dataclass(frozen=True)
class Settings:
    data: Path | None
    cache: Path
    quick: bool
    cases: tuple[str, ...]
    widths: tuple[int, ...]
    isas: tuple[Isa, ...]
    """The targets apply to the first."""
    release: Path | None = None
    """A folder with another release of mechfuse, whose kernels are timed too."""


def require_agreement(label: str, actual: Arrays, expected: Arrays, tolerance: float) -> float:
    """The largest difference in any array, relative to that array's largest value."""
    largest = 0.0
    for name, values in expected.items():
        scale = np.abs(values).max() or 1.0
        error = float(np.abs(actual[name] - values).max() / scale)
        if not error <= tolerance:
            raise BenchmarkError(
                f"{label} disagrees: '{name}' is off by {error:.1e} of its scale, "
                f"where {tolerance:.0e} is allowed"
            )
        largest = max(largest, error)
    return largest


def seconds_of(work: Callable[..., object], /, *arguments: object, **options: object) -> float:
    """The processor time of one call. That of the process, since mechfuse may use a thread."""
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def best_of(rounds: int, contenders: Mapping[Key, Callable[[], float]]) -> dict[Key, float]:
    """The least that each returns. They take turns, so that noise does not fall on one alone."""
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(rounds):
        for key, contender in contenders.items():
            best[key] = min(best[key], contender())
    return best


@contextlib.contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = os.environ.copy()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with new_process() as process:
        return process.submit(function, *arguments).result()
