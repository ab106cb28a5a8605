"""The sets of mechanisms that are timed, as the folder $MECHFUSE_DATA describes them."""

import dataclasses
import functools
import importlib.util
import json
import sys
from pathlib import Path
from types import ModuleType

import mechfuse as mf

PUBLISHED = {"allen": "allen_488683425", "l5pc": "bbp_l5pc"}
"""The names in corpus/cells.json of two of the cells of bench/cells.py."""


@dataclasses.dataclass(frozen=True)
class Case:
    """Mechanisms that share their CVs."""

    name: str
    files: dict[str, Path]
    parameters: dict[str, dict[str, float]]
    celsius: float
    reversals: dict[str, float]

    @property
    def cell(self) -> str:
        return self.name.split("/")[0]

    @functools.cached_property
    def mechanisms(self) -> list[mf.Mechanism]:
        loaded = mf.load(*self.files.values(), semantics="arbor")
        return [loaded[name] for name in sorted(loaded)]

    @property
    def ions(self) -> list[str]:
        return sorted({ion for mechanism in self.mechanisms for ion in mechanism.ions})

    @property
    def settings(self) -> dict[str, float]:
        """Under the names that graphs and populations use."""
        return {f"e{ion}": e for ion, e in self.reversals.items() if ion in self.ions} | {
            f"{mechanism}.{name}": value
            for mechanism, values in self.parameters.items()
            for name, value in values.items()
        }


@functools.cache
def arbor_cells(data: Path) -> ModuleType:
    """The module bench/cells.py."""
    spec = importlib.util.spec_from_file_location("arbor_cells", data / "bench/cells.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _cable(data: Path, name: str, celsius: float, reversals: dict[str, float]) -> Case:
    """A decor gives back its mechanisms, but neither its temperature nor its ions."""
    model = arbor_cells(data).MODELS[name]()
    available = {file.stem: file for folder in model.mod_dirs for file in folder.glob("*.mod")}
    parameters = {}
    for _, density in model.decor.paintings():
        mechanism, _, derivation = density.mech.name.partition("/")
        pairs = [pair.split("=") for pair in derivation.split(",") if pair]
        parameters[mechanism] = dict(density.mech.values) | {k: float(v) for k, v in pairs}
    return Case(
        name, {name: available[name] for name in parameters}, parameters, celsius, reversals
    )


def _regions(data: Path, name: str) -> list[Case]:
    cell = json.loads((data / "corpus/cells.json").read_text())["cells"][PUBLISHED[name]]
    return [
        Case(
            f"{name}/{label}",
            {name: data / "corpus" / cell["files"][name] for name in region["mechanisms"]},
            {
                name: {k: v["typical"] if isinstance(v, dict) else v for k, v in values.items()}
                for name, values in region["mechanisms"].items()
            },
            cell["celsius"],
            region["erev"],
        )
        for label, region in cell["regions"].items()
    ]


@functools.cache
def all_cases(data: Path) -> dict[str, Case]:
    cases = [_cable(data, "hh", 6.3, {}), _cable(data, "dendrite", 34, {"na": 50, "k": -85})]
    cases += [case for name in PUBLISHED for case in _regions(data, name)]
    return {case.name: case for case in cases}


def files_of_cell(data: Path, cell: str) -> list[Path]:
    """Those of its density mechanisms."""
    cases = [case for case in all_cases(data).values() if case.cell == cell]
    return sorted({file for case in cases for file in case.files.values()})
