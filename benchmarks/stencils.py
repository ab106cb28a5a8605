"""Times examples/stencils beside NumPy and DaCe's auto_optimize, on one thread.

Needs `pip install --group benchmark`. Exits with 1 if the results differ, if a kernel is slower
than DaCe's, or if the optimiser takes more than a twentieth of DaCe's time.
"""

import argparse
import copy
import functools
import os
import sys
import tempfile
from collections.abc import Callable

import numpy as np

import mechfuse as mf
from suite import ROOT
from suite.measure import best_of, seconds_of
from suite.tables import NUMBER, TEXT, Table, Target, verdict
from suite.toolchain import BenchmarkError
from workloads.stencils import Case, cases

Kernel = Callable[..., object]


def daces(name: str, side: int, levels: int, folder: str) -> list[tuple[float, Kernel]]:
    """The optimiser's seconds and the kernel, for each way of writing the program."""
    import dace
    from dace.transformation.auto.auto_optimize import auto_optimize

    import stencil_dace

    results: list[tuple[float, Kernel]] = []
    for program in stencil_dace.PROGRAMS[name]:
        sdfg = program.to_sdfg(simplify=True)
        sdfg.build_folder = f"{folder}/{sdfg.name}"
        seconds = seconds_of(auto_optimize, sdfg, dace.DeviceType.CPU)
        sizes = stencil_dace.symbols(side, levels)
        needed = {symbol: sizes[symbol] for symbol in sdfg.arglist() if symbol in sizes}
        results.append((seconds, functools.partial(sdfg.compile(), **needed)))
    return results


def agrees(kernel: Kernel, case: Case) -> bool:
    expected, actual = copy.deepcopy(case.arguments), copy.deepcopy(case.arguments)
    case.numpy(**expected)
    kernel(**actual)
    return bool(np.allclose(actual[case.output], expected[case.output], rtol=0, atol=1e-12))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--levels", type=int, default=80, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=15, help="default: %(default)s")
    given = parser.parse_args()
    os.environ["MECHFUSE_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

    headings = ["NumPy", "DaCe", "mechfuse", "DaCe's optimiser", "mechfuse's optimiser"]
    table = Table(
        f"{given.side} x {given.side} x {given.levels} points, ms",
        {"Program": TEXT} | dict.fromkeys(headings, NUMBER),
    )
    targets = []
    with tempfile.TemporaryDirectory() as folder:
        for name, case in cases(given.side, given.levels).items():
            graph = mf.Graph.load(ROOT / f"examples/stencils/{name}.sdfg")
            our_optimiser = seconds_of(mf.auto_optimize, graph)
            our_kernel = mf.compile(mf.auto_optimize(graph))
            forms = daces(name, given.side, given.levels, folder)
            peers = [form for form in forms if agrees(form[1], case)]
            if not peers or not agrees(our_kernel, case):
                raise BenchmarkError(f"{name}: {'mechfuse' if peers else 'DaCe'} is wrong")
            if len(peers) < len(forms):
                table.note += f"Left out: a form of {name} for which DaCe's result is wrong. "
            kernels = [case.numpy, our_kernel, *(kernel for _, kernel in peers)]
            runs = [functools.partial(seconds_of, kernel, **case.arguments) for kernel in kernels]
            numpy, ours, *theirs = best_of(given.rounds, dict(enumerate(runs))).values()
            their_optimiser = min(seconds for seconds, _ in peers)
            times = numpy, min(theirs), ours, their_optimiser, our_optimiser
            table.rows.append([name, *(1e3 * seconds for seconds in times)])
            targets.append(Target(f"{name}: kernel", "DaCe", min(theirs) / ours, 1))
            targets.append(
                Target(f"{name}: optimiser", "DaCe", their_optimiser / our_optimiser, 20)
            )
    print(table)
    return verdict(targets)


if __name__ == "__main__":
    sys.exit(main())
