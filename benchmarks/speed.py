"""Times mechfuse beside modcc, NEURON and the machine's limits, and prints Markdown tables.

Needs arbor and neuron; docs/performance.md has the method. It runs the published models of
$MECHFUSE_DATA, or else the project's examples. Exits with 1 if any results disagree, and with 0
whether or not the targets are met.
"""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import sys
import time
from pathlib import Path

from mechfuse import _core
from suite import arbor_runs, compile_times, kernels, limits, passes, populations, scaling
from suite.cases import all_cases, data_folder
from suite.measure import Isa, Settings
from suite.tables import Table, table_of_targets
from suite.toolchain import CORES, compiler_version

SECTIONS = {
    "kernels": kernels.section,
    "limits": limits.section,
    "passes": passes.section,
    "arbor": arbor_runs.section,
    "population": populations.section,
    "scaling": scaling.section,
    "compile": compile_times.section,
}
QUICK_SECTIONS = ["kernels", "limits", "arbor"]
WIDTHS = (16, 1024, 1_000_000)
AVX2 = Isa("avx2", "x86-64-v3")


def parse_arguments() -> tuple[list[str], Settings, Path | None]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} (default: all)")
    add(
        "--quick",
        action="store_true",
        help=f"fewer repeats and smaller sizes; by default only {', '.join(QUICK_SECTIONS)}",
    )
    add("--cases", nargs="+", metavar="NAME", help="such as hh, l5pc or allen/soma (default: all)")
    add("--widths", nargs="+", type=int, metavar="CVS", help=f"of kernels (default: {WIDTHS})")
    add("--avx2", action="store_true", help="also build for AVX2 (the default with AVX-512)")
    add(
        "--release",
        type=Path,
        metavar="FOLDER",
        help="also time the kernels of the release that `pip install --target FOLDER` put there",
    )
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    add(
        "--cache",
        type=Path,
        default=Path.home() / ".cache/mechfuse-benchmarks",
        metavar="FOLDER",
        help="keeps the peers' builds (default: %(default)s)",
    )
    given = parser.parse_args()

    data = data_folder("corpus/cells.json", "bench/cells.py")
    for name in set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section '{name}'; choose from {', '.join(SECTIONS)}")
    cases = all_cases(data)
    wanted = set(given.cases or cases)
    for name in wanted - set(cases) - {case.cell for case in cases.values()}:
        parser.error(f"there is no case '{name}'; choose from {', '.join(cases)}")
    widths = given.widths or WIDTHS[: 2 if given.quick else None]
    if min(widths) < 1:
        parser.error("--widths must be at least 1")
    if given.release and not (given.release / "mechfuse").is_dir():
        parser.error(f"{given.release} has no package mechfuse")
    if given.json and not given.json.resolve().parent.is_dir():
        parser.error(f"there is no folder for {given.json}")

    best = [name for name, runs in _core.instruction_sets().items() if runs][-1]
    isas = (Isa(best, "native"), *([AVX2] if given.avx2 or best == "avx512" else []))
    chosen = tuple(name for name, case in cases.items() if wanted & {name, case.cell})
    settings = Settings(data, given.cache, given.quick, chosen, tuple(widths), isas, given.release)
    return given.sections or list(QUICK_SECTIONS if given.quick else SECTIONS), settings, given.json


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {found.name.lower(): found.version for found in importlib.metadata.distributions()}
    peers = [f"{name} {versions[name]}" for name in ("arbor", "neuron") if name in versions]
    machine = f"{model[1] if model else platform.machine()}, {CORES} cores"
    load = f"load {os.getloadavg()[0]:.1f}"
    return "; ".join([machine, load, compiler_version(), f"mechfuse {_core.version}", *peers])


def main() -> int:
    sections, settings, json_file = parse_arguments()
    machine = describe_machine()
    print(machine, end="\n\n", flush=True)
    tables, targets = [], []
    for name in sections:
        start = time.perf_counter()
        for result in SECTIONS[name](settings):
            if isinstance(result, Table):
                print(result, flush=True)
            (tables if isinstance(result, Table) else targets).append(result)
        print(f"({name} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)
    if targets:
        tables.append(table_of_targets(targets))
        print(tables[-1])
    if json_file:
        document = {"version": 1, "machine": machine, "tables": [one.to_json() for one in tables]}
        json_file.write_text(json.dumps(document, indent=1) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
