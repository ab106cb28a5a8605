"""Published Arbor cells as models for the stand-in. Writing one needs Arbor; using it does not."""

import shutil
from pathlib import Path

from suite.abi import IONS
from suite.cases import all_cases

CVS_OF_REGIONS = {
    "dendrite": {"dendrite": 1},
    # As Arbor divides this cell, with CVs of at most 20 um.
    "l5pc": {"l5pc/soma": 2, "l5pc/axon": 3, "l5pc/dend": 237, "l5pc/apic": 554},
    "allen-soma": {"allen/soma": 1},
}


def count_cvs(cell: str) -> int:
    return sum(CVS_OF_REGIONS[cell].values())


def write_cell(data: Path, cell: str, folder: Path) -> None:
    """Writes model.cell, and copies the cell's .mod files into mod/."""
    regions = [(all_cases(data)[name], cvs) for name, cvs in CVS_OF_REGIONS[cell].items()]
    files = {name: file for case, _ in regions for name, file in case.files.items()}
    reversals = {ion: e for case, _ in regions for ion, e in case.reversals.items()}
    lines = [f"cvs {count_cvs(cell)}", f"celsius {regions[0][0].celsius} 0 1"]
    for ion, (charge, reversal, inside, outside) in IONS.items():
        lines.append(f"ion {ion} {charge} {reversals.get(ion, reversal)} {inside} {outside}")
    for mechanism in sorted(files):  # Arbor's order.
        first, is_placed = 0, False
        for case, cvs in regions:
            if mechanism in case.files:
                span = f"{first} {first + cvs}"
                values = [f"{name} {value}" for name, value in case.parameters[mechanism].items()]
                head = f"also {span}" if is_placed else f"add {mechanism} {span} 1"
                lines.append(" ".join([head, *values]))
                is_placed = True
            first += cvs
    (folder / "model.cell").write_text("\n".join(lines) + "\n")
    (folder / "mod").mkdir()
    for file in files.values():
        shutil.copyfile(file, folder / "mod" / file.name)
