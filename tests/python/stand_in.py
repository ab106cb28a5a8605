"""Calls the hooks of Arbor catalogues without Arbor, through tests/stand_in/stand_in.cc."""

import ctypes
import os
import shlex
from pathlib import Path
from typing import NamedTuple

from mechfuse import _core, _mechanism, _program
from support import ROOT, run_process

SOURCES = ROOT / "tests/stand_in"
MODELS = SOURCES / "models"
HEADERS = ["mechanisms/arbor/host/abi.h", "runtime/cuda/driver_api.h"]
"""Those of mechfuse that stand_in.cc includes."""

OWN_TOLERANCE = 1e-9
MODCC_TOLERANCE = 1e-7
"""modcc solves a kinetic scheme in another order, which moves the Allen cells' NaV by 4e-8."""


class Hooks(NamedTuple):
    library: Path
    on_gpu: bool


def live_catalogue(*paths: Path) -> Path:
    """The library that now gives what `mf.arbor.catalogue(*paths)` would give to Arbor."""
    options = _core.CatalogueOptions(None, "fast", True, [], _program.nvrtc_wheel_folders())
    _core.stage_catalogue(_mechanism.load_for_arbor(paths, "auto"), options)
    return Path(_core.__file__)


class StandIn:
    """A model is a file in the format of model.h, and `cells` is the number of its copies."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._library = ctypes.CDLL(str(folder / "stand_in.so"))
        self._library.CompareHooks.restype = self._library.TimeHooks.restype = ctypes.c_char_p

    @staticmethod
    def build(folder: Path) -> None:
        includes = [f"-I{(ROOT / header).parent}" for header in HEADERS]
        flags = ["-std=c++20", "-O1", "-shared", "-fPIC", *includes]
        compiler = shlex.split(os.environ.get("CXX") or "c++")
        run_process(
            *compiler, *flags, SOURCES / "stand_in.cc", "-ldl", "-o", folder / "stand_in.so"
        )

    def compare(
        self,
        model: Path,
        cells: int,
        steps: int,
        reference: Hooks,
        checked: Hooks,
        tolerance: float = OWN_TOLERANCE,
    ) -> str:
        """What went wrong; empty if all arrays agree after each step and each of two resets.

        The tolerance is relative to an array's largest magnitude.
        """
        complaint = self._library.CompareHooks(
            os.fsencode(model),
            cells,
            steps,
            os.fsencode(reference.library),
            reference.on_gpu,
            os.fsencode(checked.library),
            checked.on_gpu,
            ctypes.c_double(tolerance),
        )
        return os.fsdecode(complaint)

    def seconds_per_step(self, model: Path, cells: int, steps: int, library: Path) -> float:
        """On the GPU: the least of five spans of `steps` steps between CUDA events."""
        milliseconds = ctypes.c_double()
        if complaint := self._library.TimeHooks(
            os.fsencode(model), cells, steps, os.fsencode(library), ctypes.byref(milliseconds)
        ):
            raise RuntimeError(os.fsdecode(complaint))
        return milliseconds.value / 1e3
