"""The sets of mechanisms that are timed.

They are the published ones of $MECHFUSE_DATA (docs/published-models.md) or, without that folder,
the project's own. `data` is then None.
"""

import dataclasses
import functools
import importlib.util
import json
import os
import sys
from pathlib import Path
from types import ModuleType

import mechfuse as mf
from suite import ROOT
from suite.toolchain import BenchmarkError
from workloads.soma import Soma

PUBLISHED = {"allen": "allen_488683425", "l5pc": "bbp_l5pc"}
"""The names in corpus/cells.json of two of the cells of bench/cells.py."""
EXAMPLE = "example"
"""The only case without data: the mechanisms of examples/arbor_cell.py."""


def data_folder(*needed: str) -> Path | None:
    """$MECHFUSE_DATA, which must hold the `needed` paths; None if it is not set."""
    if not os.environ.get("MECHFUSE_DATA"):
        print("MECHFUSE_DATA is not set, so this runs the project's examples.", file=sys.stderr)
        return None
    data = Path(os.environ["MECHFUSE_DATA"]).resolve()
    if missing := [name for name in needed if not (data / name).exists()]:
        raise BenchmarkError(f"{data} lacks {', '.join(missing)}; see docs/published-models.md")
    return data


def usual_soma(data: Path | None) -> Soma:
    """That of Hay et al. (2011), or of the example mechanisms."""
    return Soma.read(data) if data else Soma.of_examples()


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
def published_cells(data: Path) -> ModuleType:
    """The module bench/cells.py."""
    spec = importlib.util.spec_from_file_location("published_cells", data / "bench/cells.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _cable(data: Path, name: str, celsius: float, reversals: dict[str, float]) -> Case:
    """A decor gives back its mechanisms, but neither its temperature nor its ions."""
    model = published_cells(data).MODELS[name]()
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
def all_cases(data: Path | None) -> dict[str, Case]:
    if data is None:
        # modcc cannot read examples/mechanisms, which are in NEURON's dialect.
        files = {name: ROOT / f"mechanisms/arbor/builtin/{name}.mod" for name in ("hh", "pas")}
        return {EXAMPLE: Case(EXAMPLE, files, {"hh": {}, "pas": {"g": 1e-4}}, 6.3, {})}
    cases = [_cable(data, "hh", 6.3, {}), _cable(data, "dendrite", 34, {"na": 50, "k": -85})]
    cases += [case for name in PUBLISHED for case in _regions(data, name)]
    return {case.name: case for case in cases}


def files_of_cell(data: Path | None, cell: str) -> list[Path]:
    """Those of its density mechanisms."""
    cases = [case for case in all_cases(data).values() if case.cell == cell]
    return sorted({file for case in cases for file in case.files.values()})
