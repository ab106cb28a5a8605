"""Prepares a folder whose run.sh checks and times Arbor's GPU hooks, with only nvcc and a driver.

The cases come from $MECHFUSE_DATA.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from suite.abi import IONS
from suite.cases import Case, all_cases
from suite.toolchain import ARBOR, run

_HERE = Path(__file__).resolve().parent
STAND_IN = _HERE / "gpu/stand_in.cc"
MODELS = _HERE / "gpu/models"
HEADERS = [_HERE.parent / "mechanisms/arbor/host/abi.h", _HERE.parent / "runtime/cuda/driver_api.h"]


def _build(output: Path, architectures: str, *arguments: object) -> None:
    target = ["--target", "cuda", "--cuda-architectures", architectures]
    run(sys.executable, "-m", "mechfuse", "build", *arguments, *target, "-o", output)


def write_modcc_sources(files: Sequence[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    targets = ["-t", "cpu", "-t", "gpu"]
    run(ARBOR / "bin/modcc", *targets, "-N", "arb", "-c", "peer", "-o", folder, *files)


def prepare_checks(folder: Path, architectures: str) -> None:
    shutil.copytree(STAND_IN.parent, folder, dirs_exist_ok=True)
    for header in HEADERS:
        shutil.copy(header, folder)
    groups = ["--group", "hh,pas,tabled", "--group", "pas,tabled"]
    _build(folder / "models/catalogue.so", architectures, MODELS, *groups)


def _model_of(case: Case) -> str:
    """A cell of one CV, in the format of gpu/model.h."""
    lines = ["cvs 1", f"celsius {case.celsius} 0 1"]
    for ion in case.ions:
        charge, reversal, inside, outside = IONS[ion]
        lines.append(f"ion {ion} {charge} {case.reversals.get(ion, reversal)} {inside} {outside}")
    for name in sorted(case.files):
        values = " ".join(f"{key} {value}" for key, value in case.parameters[name].items())
        lines.append(f"add {name} 0 1 1 {values}")
    return "\n".join(lines) + "\n"


def prepare_case(case: Case, folder: Path, architectures: str) -> None:
    files = list(case.files.values())
    write_modcc_sources(files, folder / "modcc")
    (folder / "model.cell").write_text(_model_of(case))
    group = ["--group", ",".join(case.files)] if len(files) > 1 else []
    _build(folder / "fused.so", architectures, *files, "--no-built-ins", *group)
    _build(folder / "unfused.so", architectures, *files, "--no-built-ins")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("--cases", nargs="+", default=["dendrite"], metavar="NAME")
    parser.add_argument("--cuda-architectures", default="sm_80,sm_90,compute_90", metavar="A,B")
    given = parser.parse_args()
    if not os.environ.get("MECHFUSE_DATA"):
        parser.error("set MECHFUSE_DATA to the folder of published mechanisms")
    cases = all_cases(Path(os.environ["MECHFUSE_DATA"]))
    if unknown := set(given.cases) - set(cases):
        parser.error(f"no case {', '.join(sorted(unknown))}; there are {', '.join(cases)}")
    if given.folder.exists():
        parser.error(f"{given.folder} exists already")
    prepare_checks(given.folder, given.cuda_architectures)
    shutil.copytree(ARBOR / "include", given.folder / "include")
    for name in given.cases:
        place = given.folder / "cases" / name.replace("/", "-")
        prepare_case(cases[name], place, given.cuda_architectures)
    size = sum(path.stat().st_size for path in given.folder.rglob("*"))
    print(f"{size / 1e6:.0f} MB. On a machine with a GPU, run {given.folder / 'run.sh'}")


if __name__ == "__main__":
    main()
