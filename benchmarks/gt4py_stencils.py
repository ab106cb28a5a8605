"""Times three GT4Py stencils beside NumPy and GT4Py's gt_auto_optimize, on one thread.

Needs `pip install gt4py==1.2.6`. Both optimisers start from the graph of GT4Py's own lowering,
and both are told which strides are 1. Exits with 1 if the results differ, if a kernel is slower
than GT4Py's, or if the optimiser takes more than a twentieth of GT4Py's time.
"""

import argparse
import functools
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import dace
import gt4py.next as gtx
import numpy as np
from gt4py.next.program_processors.runners.dace import transformations
from gt4py.next.program_processors.runners.dace.workflow.common import dace_context

import mechfuse as mf
from gt4py_programs import CASES
from suite.measure import best_of, seconds_of
from suite.tables import NUMBER, TEXT, Table, Target, verdict
from suite.toolchain import BenchmarkError

Kernel = Callable[[], object]


def unit_strides(arguments: dict[str, Any]) -> dict[str, int]:
    return {name: 1 for name, value in arguments.items() if name.endswith("_stride") and value == 1}


def ours(graph: mf.Graph, arguments: dict[str, Any]) -> tuple[float, Kernel]:
    """The optimiser's seconds, and the kernel with its arguments."""
    needed = {name: arguments[name] for name in [*graph.arguments, *graph.symbols]}
    start = time.process_time()
    best = mf.auto_optimize(graph, constants=unit_strides(needed))
    return time.process_time() - start, functools.partial(mf.compile(best), **needed)


def theirs(sdfg: Any, arguments: dict[str, Any], folder: str) -> tuple[float, Kernel]:
    with dace_context(device_type=gtx.DeviceType.CPU):
        seconds = seconds_of(
            transformations.gt_auto_optimize,
            sdfg,
            gpu=False,
            constant_symbols=unit_strides(arguments),
            unit_strides_kind=gtx.DimensionKind.HORIZONTAL,
        )
        sdfg.build_folder = f"{folder}/{sdfg.name}"
        compiled = sdfg.compile()
    # GT4Py too converts the arguments ahead of its calls.
    with dace.config.set_temporary("compiler", "allow_view_arguments", value=True):
        converted = compiled.construct_arguments(**{x: arguments[x] for x in sdfg.arglist()})
    return seconds, functools.partial(compiled.fast_call, *converted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--levels", type=int, default=80, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=15, help="default: %(default)s")
    given = parser.parse_args()
    os.environ["MECHFUSE_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    warnings.filterwarnings("ignore", module="dace")

    headings = ["NumPy", "GT4Py", "mechfuse", "GT4Py's optimiser", "from_dace", "auto_optimize"]
    table = Table(
        f"{given.side} x {given.side} x {given.levels} points, ms",
        {"Stencil": TEXT} | dict.fromkeys(headings, NUMBER),
    )
    targets = []
    with tempfile.TemporaryDirectory() as folder:
        for name, make in CASES.items():
            case = make(given.side, given.levels)
            sdfg = case.lower()
            arguments = case.arguments(sdfg)
            start = time.process_time()
            graph = mf.from_dace(sdfg)
            importer = time.process_time() - start
            our_optimiser, our_kernel = ours(graph, arguments)
            their_optimiser, their_kernel = theirs(sdfg, arguments, folder)
            expected = case.numpy()
            for who, kernel in [("mechfuse", our_kernel), ("GT4Py", their_kernel)]:
                arguments["out"][...] = np.nan
                kernel()
                if not np.allclose(arguments["out"], expected, rtol=0, atol=1e-12):
                    raise BenchmarkError(f"{name}: {who} is wrong")
            runs = [
                functools.partial(seconds_of, f) for f in (case.numpy, their_kernel, our_kernel)
            ]
            numpy, gt4py, mechfuse = best_of(given.rounds, dict(enumerate(runs))).values()
            times = numpy, gt4py, mechfuse, their_optimiser, importer, our_optimiser
            table.rows.append([name, *(1e3 * seconds for seconds in times)])
            targets.append(Target(f"{name}: kernel", "GT4Py", gt4py / mechfuse, 1))
            targets.append(
                Target(f"{name}: optimiser", "GT4Py", their_optimiser / our_optimiser, 20)
            )
    print(table)
    return verdict(targets)


if __name__ == "__main__":
    sys.exit(main())
