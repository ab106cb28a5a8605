"""Times examples/stencils beside NumPy and DaCe's auto_optimize, on one thread.

Needs `pip install dace "networkx<3.6"`. Exits with 1 if the results differ, if a kernel is slower
than DaCe's, or if the optimiser takes more than a twentieth of DaCe's time.
"""

import argparse
import copy
import functools
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import mechfuse as mf
from stencil_peers import Case, cases

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/stencils"
OPTIMISER_TARGET = 20

Kernel = Callable[..., object]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def ours(name: str) -> tuple[float, Kernel]:
    graph = mf.Graph.parse((EXAMPLES / f"{name}.sdfg").read_text())
    seconds, best = timed(lambda: mf.auto_optimize(graph))
    return seconds, mf.compile(best)


def daces(name: str, side: int, levels: int, folder: str) -> list[tuple[float, Kernel]]:
    import dace
    from dace.transformation.auto.auto_optimize import auto_optimize

    import stencil_dace

    results: list[tuple[float, Kernel]] = []
    for program in stencil_dace.PROGRAMS[name]:
        sdfg = program.to_sdfg(simplify=True)
        sdfg.build_folder = f"{folder}/{sdfg.name}"
        seconds, _ = timed(functools.partial(auto_optimize, sdfg, dace.DeviceType.CPU))
        sizes = stencil_dace.symbols(side, levels)
        needed = {symbol: sizes[symbol] for symbol in sdfg.arglist() if symbol in sizes}
        results.append((seconds, functools.partial(sdfg.compile(), **needed)))
    return results


def agrees(kernel: Kernel, case: Case) -> bool:
    expected, actual = copy.deepcopy(case.arguments), copy.deepcopy(case.arguments)
    case.numpy(**expected)
    kernel(**actual)
    return bool(np.allclose(actual[case.output], expected[case.output], rtol=0, atol=1e-12))


def best_seconds(kernels: list[Kernel], case: Case, rounds: int) -> list[float]:
    """The kernels take turns, so that a spell of noise does not fall on one alone."""
    times = [
        [timed(functools.partial(kernel, **case.arguments))[0] for kernel in kernels]
        for _ in range(rounds)
    ]
    return list(np.min(times, axis=0))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--levels", type=int, default=80, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=15, help="default: %(default)s")
    given = parser.parse_args()
    os.environ["MECHFUSE_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

    print(f"{given.side} x {given.side} x {given.levels} points; ms, best of {given.rounds}")
    print(f"{'':22}{'kernel':^36}{'optimiser':^27}")
    columns = ["NumPy", "DaCe", "ours", "ratio", "DaCe", "ours", "ratio"]
    print(" " * 22 + "".join(f"{column:>9}" for column in columns))
    met = True
    with tempfile.TemporaryDirectory() as folder:
        for name, case in cases(given.side, given.levels).items():
            our_optimiser, our_kernel = ours(name)
            forms = daces(name, given.side, given.levels, folder)
            peers = [form for form in forms if agrees(form[1], case)]
            if not peers or not agrees(our_kernel, case):
                sys.exit(f"{name}: {'mechfuse' if peers else 'DaCe'} disagrees with NumPy")
            if len(peers) < len(forms):
                print(f"(left out: a form of {name} for which DaCe's result is wrong)")
            kernels = [case.numpy, our_kernel, *(kernel for _, kernel in peers)]
            numpy_time, our_time, *dace_times = best_seconds(kernels, case, given.rounds)
            dace_optimiser = min(seconds for seconds, _ in peers)
            speed, haste = min(dace_times) / our_time, dace_optimiser / our_optimiser
            print(
                f"{name:22}{1e3 * numpy_time:9.1f}{1e3 * min(dace_times):9.1f}"
                f"{1e3 * our_time:9.1f}{speed:8.2f}x"
                f"{1e3 * dace_optimiser:9.0f}{1e3 * our_optimiser:9.1f}{haste:8.0f}x"
            )
            met = met and speed >= 1 and haste >= OPTIMISER_TARGET
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
