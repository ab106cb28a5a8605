"""How near each kernel comes to what the machine can do, by operations or by bytes."""

import ctypes
import functools
import re
import time
from collections.abc import Iterator

import numpy as np

import mechfuse as mf
from suite.cases import Case, all_cases
from suite.kernels import FAST, TARGET_WIDTH, time_case
from suite.measure import Settings, best_of
from suite.tables import COUNT, NUMBER, SHARE, TEXT, Table
from suite.toolchain import own_library
from suite.work_counts import Work, count_work

OPERATION, DIVISION, MEMORY = "Multiply-add", "Division", "Load or store, from memory"
# Not a power of two, so that the streams do not compete for the same lines of the caches.
STREAM_SIZE = 8_000_200
BEYOND_THE_CACHES = 100_000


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


def work_of_step(case: Case) -> Work:
    best = mf.auto_optimize(mf.lower(case.mechanisms))
    _, _, *phases = re.split(r"if phase == \d+ \{", str(best))
    parts = [count_work(phase, set(best.arguments)) for phase in phases]
    return Work(
        sum(part.operations for part in parts),
        sum(part.divisions for part in parts),
        sum(part.bytes for part in parts),
    )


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
    works = {name: work_of_step(all_cases(settings.data)[name]) for name in settings.cases}
    for width in (width for width in settings.widths if width >= TARGET_WIDTH):
        for name, work in works.items():
            bounds = {
                "operations": work.operations * costs[OPERATION],
                "divisions": work.divisions * costs[DIVISION],
                "bytes": work.bytes / 8 * costs[MEMORY] * (width >= BEYOND_THE_CACHES),
            }
            bound, limit = max(bounds.items(), key=lambda item: item[1])
            measured = time_case(settings, name, isa, width).nanoseconds[FAST]
            counts = work.operations, work.divisions, work.bytes
            table.rows.append(
                [f"`{name}`", width, *counts, bound, limit, measured, limit / measured]
            )
    yield table
