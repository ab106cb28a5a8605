"""Counts what one step of each Arbor region does on a GPU, in our PTX and in modcc's.

It needs nvcc, but no GPU. usage: cuda_static.py [CASE]...
"""

import collections
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from mechfuse import _core
from mechfuse._mechanism import load_for_arbor
from suite.cases import Case, all_cases, data_folder
from suite.tables import TEXT, Table
from suite.toolchain import arbor_folder, run, write_modcc_sources

ARCHITECTURE = "-arch=sm_90"
OUR_FLAGS = ["-std=c++17", "--fmad=false"]
MODCC_FLAGS = ["-std=c++20", "-O3", "-DNDEBUG", "-DARB_CUDA", f"-I{arbor_folder()}/include"]
OUR_KERNELS = r"^(currents|states|write_ions)$"
MODCC_KERNELS = r"compute_currents|advance_state|write_ions"
# A load or store that names no state space is of global memory too.
INSTRUCTIONS = {
    "loads": r"\bld\.(?!param|local|const|shared)",
    "stores": r"\b(?:st|atom|red)\.(?!param|local|shared)",
    "divisions": r"\b(?:div|rcp)\.[\w.]*f64",
}
INSTRUCTION_BYTES = 16
DENDRITE_GOALS = {"launches": 2, "loads": 45, "stores": 9, "divisions": 7}

Counts = collections.Counter[str]


def count(source: Path, flags: list[str], kernels: str) -> Counts:
    """Of the kernels whose names match. "registers" is the most that any takes."""
    ptx = source.with_suffix(".ptx")
    run("nvcc", ARCHITECTURE, *flags, "-ptx", source, "-o", ptx)
    counts = Counts()
    for name, body in re.findall(r"\.entry (\w+)(.*?)^}$", ptx.read_text(), re.S | re.M):
        if re.search(kernels, name):
            counts["launches"] += 1
            counts.update({what: len(re.findall(op, body)) for what, op in INSTRUCTIONS.items()})
    report = run("sh", "-c", 'ptxas "$@" 2>&1', "-", ARCHITECTURE, "-v", ptx, "-o", os.devnull)
    pattern = r"entry function '(\w+)'.*?(\d+) bytes stack frame.*?Used (\d+) registers"
    for name, stack, registers in re.findall(pattern, report, re.S):
        if re.search(kernels, name):
            counts["stack"] += int(stack)
            counts["registers"] = max(counts["registers"], int(registers))
    return counts


def source_of(*cases: Case) -> str:
    groups = [[case.files[name] for name in sorted(case.files)] for case in cases]
    return _core.arbor_cuda_source([load_for_arbor(files, "arbor") for files in groups], "fast")


def ordinary_path(text: str) -> str:
    """With a trap in place of the formulas that guards fall back to."""
    rare = r"if \(__builtin_expect\(.*, false\)\) \{"
    return re.sub(rare, r"\g<0> __trap(); __builtin_unreachable();", text)


def count_ours(case: Case, folder: Path) -> tuple[Counts, Counts]:
    """Of the ordinary path, on which no guard fails, and of the whole kernels."""
    text = source_of(case)
    (folder / "ordinary.cu").write_text(ordinary_path(text))
    (folder / "whole.cu").write_text(text)
    return (
        count(folder / "ordinary.cu", OUR_FLAGS, OUR_KERNELS),
        count(folder / "whole.cu", OUR_FLAGS, OUR_KERNELS),
    )


def count_modcc(files: Iterable[Path], folder: Path, known: dict[Path, Counts]) -> Counts:
    total = Counts()
    for file in files:
        if file not in known:
            place = folder / str(len(known))
            write_modcc_sources([file], place, "-t", "gpu")
            known[file] = count(next(place.glob("*.cu")), MODCC_FLAGS, MODCC_KERNELS)
        registers = max(total["registers"], known[file]["registers"])
        total.update(known[file])
        total["registers"] = registers
    return total


def machine_code(text: str, folder: Path) -> dict[str, list[int]]:
    """For each kernel: its registers, machine instructions, branches and bytes of arguments."""
    source, ptx, cubin = (folder / f"cell.{suffix}" for suffix in ("cu", "ptx", "cubin"))
    source.write_text(ordinary_path(text))
    run("nvcc", ARCHITECTURE, *OUR_FLAGS, "-ptx", source, "-o", ptx)
    report = run("sh", "-c", 'ptxas "$@" 2>&1', "-", ARCHITECTURE, "-v", ptx, "-o", cubin)
    registers = dict(re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", report, re.S))
    sections = run("readelf", "--sections", "--wide", cubin)
    sizes = dict(re.findall(r"\.text\.(\w+) +PROGBITS +\w+ \w+ (\w+)", sections))
    return {
        name: [
            int(registers[name]),
            int(sizes[name], 16) // INSTRUCTION_BYTES,
            # ptxas gives each of these divisions a branch for extreme operands.
            len(re.findall(r"@\S+ bra\b|\b(?:div|rcp)\.rn\.f64", body)),
            sum(map(int, re.findall(r"\.param .*\[(\d+)\]", body.partition(")")[0]))),
        ]
        for name, body in re.findall(r"\.entry (\w+)(.*?)^}$", ptx.read_text(), re.S | re.M)
    }


def table_of_cell(cell: str, regions: list[Case], folder: Path) -> Table:
    text = source_of(*regions)
    plain = re.sub(r"mf::quotient\((\w+), (\w+), \w+\)", r"\1 / \2", text)
    plain = plain.replace("mf::exp2(", "::exp2(")
    headings = ["Kernel", "Registers", "Instructions", "Branches", "Bytes of arguments"]
    table = Table(f"All regions of `{cell}` in one module", dict.fromkeys(headings, TEXT))
    table.note = "In brackets: with CUDA's own division and `exp2`."
    ours, theirs = machine_code(text, folder), machine_code(plain, folder)
    for name in sorted(ours):
        if re.fullmatch("(currents|states)(_light)?", name):
            both = [f"{a:,} ({b:,})" for a, b in zip(ours[name], theirs[name], strict=True)]
            table.rows.append([f"`{name}`", *both[:3], f"{ours[name][3]:,}"])
    return table


def main(names: list[str]) -> int:
    cases = all_cases(data_folder("corpus/cells.json", "bench/cells.py"))
    if set(names) - set(cases):
        sys.exit(f"the cases are {', '.join(cases)}")
    headings = ["Region", "Launches", "Loads", "Stores", "Divisions", "Registers", "Stack bytes"]
    table = Table("One step on a GPU", dict.fromkeys(headings, TEXT))
    table.note = (
        "modcc's count → ours. In brackets: ours with the formulas that guards fall back to."
    )
    missed = []
    known: dict[Path, Counts] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in names or cases:
            theirs = count_modcc(cases[name].files.values(), Path(folder), known)
            ours, whole = count_ours(cases[name], Path(folder))
            row = [f"`{name}`", f"{theirs['launches']} → {whole['launches']}"]
            row += [f"{theirs[key]} → {ours[key]} ({whole[key]})" for key in INSTRUCTIONS]
            row += [f"{theirs[key]} → {whole[key]}" for key in ("registers", "stack")]
            table.rows.append(row)
            if name == "dendrite":
                missed = [key for key, most in DENDRITE_GOALS.items() if not 0 < ours[key] <= most]
        print(table)
        if regions := [case for name, case in cases.items() if name.startswith("l5pc/")]:
            print(table_of_cell("l5pc", regions, Path(folder)))
    for key in missed:
        print(f"dendrite misses its target of {DENDRITE_GOALS[key]} {key}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
