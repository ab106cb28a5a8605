"""How near each kernel comes to what the machine can do, by operations or by bytes."""

import ctypes
import functools
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import mechfuse as mf
from mechfuse import _core
from suite.cases import all_cases
from suite.kernels import FAST, TARGET_WIDTH, time_case
from suite.measure import Settings, best_of
from suite.tables import COUNT, NUMBER, SHARE, TEXT, Table
from suite.toolchain import own_library

OPERATION, DIVISION, MEMORY = "Multiply-add", "Division", "Load or store, from memory"
# Not a power of two, so that the streams do not compete for the same lines of the caches.
STREAM_SIZE = 8_000_200
BEYOND_THE_CACHES = 100_000
# Operations and divisions, with no checks of a function's argument. All else is one operation.
COSTS = {
    "neg": (0, 0),
    "div": (0, 1),
    "sqrt": (0, 1),
    "exp": (15, 0),
    "exp2": (13, 0),
    "expm1": (15, 0),
    "exprelr": (15, 1),
    "log": (20, 1),
    "log10": (20, 1),
    "pow": (35, 1),
}


class Work(NamedTuple):
    operations: float
    divisions: float
    bytes: float


def _nanoseconds_per_double(settings: Settings) -> dict[str, float]:
    flags = f"-march={settings.isas[0].arch}", "-ffp-contract=fast"
    library = ctypes.CDLL(str(own_library(settings.cache, "machine.cc", *flags)))
    data = np.linspace(0.3, 0.7, 8 * STREAM_SIZE)

    def cost(name: str, count: int) -> float:
        function = getattr(library, name)
        function.restype, function.argtypes = ctypes.c_int64, [ctypes.c_void_p, ctypes.c_int64]
        start = time.thread_time()
        doubles = function(data.ctypes.data, count)
        return 1e9 * (time.thread_time() - start) / doubles

    arithmetic = {
        OPERATION: functools.partial(cost, "MultiplyAdd", 500_000),
        DIVISION: functools.partial(cost, "Divide", 50_000),
    }
    return best_of(40, arithmetic) | best_of(5, {MEMORY: lambda: cost("Stream", STREAM_SIZE)})


def work_of_step(graph: mf.Graph) -> Work:
    """What one more CV adds to the currents and the states. So uniform work is left out."""

    def work(n: int, phase: int) -> NDArray[np.float64]:
        arguments = graph._signature.split(graph.allocate(n=n, phase=phase))
        moved, _, _, counts = _core.count_call(graph._handle, *arguments)
        costs = np.array([COSTS.get(op, (1, 0)) for op in counts]).reshape(-1, 2)
        return np.append(list(counts.values()) @ costs, moved)

    return Work(*sum(work(2, phase) - work(1, phase) for phase in (1, 2)))


def section(settings: Settings) -> Iterator[Table]:
    isa = settings.isas[0]
    costs = _nanoseconds_per_double(settings)
    yield Table(
        f"One core, {isa.name}",
        {"Work": TEXT, "Doubles per ns": NUMBER},
        [[label, 1 / cost] for label, cost in costs.items()],
    )
    table = Table(
        "Distance from the machine's limit in `fast` mode, per CV and step",
        {"Mechanisms": TEXT, "CVs": COUNT, "Operations": COUNT, "Divisions": COUNT, "Bytes": COUNT}
        | {"Bound by": TEXT, "Limit, ns": NUMBER, "Measured, ns": NUMBER, "Of the limit": SHARE},
    )
    works = {
        name: work_of_step(mf.auto_optimize(mf.lower(all_cases(settings.data)[name].mechanisms)))
        for name in settings.cases
    }
    for width in (width for width in settings.widths if width >= TARGET_WIDTH):
        for name, work in works.items():
            bounds = {
                "operations": work.operations * costs[OPERATION],
                "divisions": work.divisions * costs[DIVISION],
                "bytes": work.bytes / 8 * costs[MEMORY] * (width >= BEYOND_THE_CACHES),
            }
            bound, limit = max(bounds.items(), key=lambda item: item[1])
            measured = time_case(settings, name, isa, width).nanoseconds[FAST]
            table.rows.append([f"`{name}`", width, *work, bound, limit, measured, limit / measured])
    yield table
