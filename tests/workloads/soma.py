"""A soma: that of a published cell (docs/published-models.md), or of the example mechanisms."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import mechfuse as mf


@dataclasses.dataclass(frozen=True)
class Soma:
    name: str
    files: list[Path]
    """In the order in which NEURON loads them: its own first, and then by name."""
    mechanisms: list[str]
    parameters: dict[str, float]
    celsius: float
    v_init: float

    @staticmethod
    def read(data: Path, cell_name: str = "hay2011_l5pc") -> "Soma":
        corpus = data / "corpus"
        cell = json.loads((corpus / "cells.json").read_text())["cells"][cell_name]
        region = cell["regions"]["soma"]
        files = [corpus / cell["files"][name] for name in region["mechanisms"]]
        parameters = {
            f"{mechanism}.{name}": value["typical"] if isinstance(value, dict) else value
            for mechanism, values in region["mechanisms"].items()
            for name, value in values.items()
        }
        parameters |= {f"e{ion}": value for ion, value in region["erev"].items()}
        return Soma(
            cell_name,
            sorted(files, key=lambda file: (file.parent.name != "builtin", file.name)),
            list(region["mechanisms"]),
            parameters | {"cm": region["cm"]},
            cell["celsius"],
            cell["v_init"],
        )

    @staticmethod
    def of_examples() -> "Soma":
        files = sorted(Path(__file__).resolve().parents[2].glob("examples/mechanisms/*.mod"))
        return Soma("examples", files, [file.stem for file in files], {}, 6.3, -65)

    def population(self, size: int, **options: Any) -> mf.Population:
        cells = mf.Population(
            mf.load(*self.files), size, celsius=self.celsius, v_init=self.v_init, **options
        )
        for name, value in self.parameters.items():
            cells[name] = value
        return cells
