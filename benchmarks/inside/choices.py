"""What the user has chosen, and the builds that follow from it."""

import dataclasses
import importlib.metadata
import shutil
import sys
from pathlib import Path

from mechfuse import _core
from suite.toolchain import build_for_neuron, cached, macros_of, run

CORENEURON_FLAGS = "-O3 -march=native -ffast-math"
PROGRAMS = Path(sys.executable).parent
"""Where pip has put NEURON's programs."""


@dataclasses.dataclass(frozen=True)
class Setup:
    data: Path | None
    hay: Path | None
    l5pc: Path | None
    cache: Path
    coreneuron: bool
    quick: bool
    reports: bool

    @property
    def kernels(self) -> Path:
        """mechfuse's cache."""
        return self.cache / "kernels"

    @property
    def instruction_set(self) -> str:
        return [name for name, runs in _core.instruction_sets().items() if runs][-1]

    @property
    def cell_name(self) -> str:
        return "Hay's cell" if self.data else "A small cell"

    def neuron_build(self) -> Path:
        """The folder in which nrnivmodl, with its own flags, has built the models' mechanisms."""
        return build_for_neuron(self.cache, self._files())

    def coreneuron_library(self) -> Path:
        """It has a build of its own, since nrnivmodl gives the flags to NEURON's code too."""

        def build(folder: Path) -> Path:
            for file in self._files():
                shutil.copy(file, folder)
            run(
                PROGRAMS / "nrnivmodl",
                "-coreneuron",
                "-incflags",
                CORENEURON_FLAGS,
                ".",
                cwd=folder,
            )
            return next(folder.glob("*/libcorenrnmech.so"))

        inputs = [sys.prefix, importlib.metadata.version("neuron"), CORENEURON_FLAGS]
        inputs += [macros_of("native"), *(file.read_bytes() for file in self._files())]
        return cached(self.cache, "libcorenrnmech.so", inputs, build)

    def show_report(self, title: str, report: object) -> None:
        if self.reports:
            print(f"{title}:\n\n```\n{report}\n```\n", flush=True)

    def _files(self) -> list[Path]:
        published = sorted(self.data.glob("corpus/neuron/hay2011/*.mod")) if self.data else []
        # The cell does not use epsp, which CoreNEURON's translator turns into invalid C++.
        published = [file for file in published if file.stem != "epsp"]
        return [*published, Path(__file__).with_name("ampa_nmda.mod")]


def skip(row: str, why: str) -> None:
    print(f"Skipped `{row}`: {why}.\n", flush=True)
