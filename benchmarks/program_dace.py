"""The programs of $MECHFUSE_DATA/programs/kernels_dace.py, parsed and built through a cache."""

import functools
import hashlib
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import dace
from dace.codegen.compiler import load_precompiled_sdfg
from dace.transformation.auto.auto_optimize import auto_optimize

from suite.measure import seconds_of
from workloads.array_programs import Arguments, load_module


class DaceProgram:
    def __init__(self, name: str, data: Path, cache: Path) -> None:
        source = data / "programs/kernels_dace.py"
        digest = hashlib.sha256(source.read_bytes()).hexdigest()[:12]
        self._name, self._module = name, load_module("kernels_dace", source)
        self._folder = cache / f"{name}-{dace.__version__}-{digest}"
        self._folder.mkdir(parents=True, exist_ok=True)

    def parsed(self) -> dace.SDFG:
        """A fresh copy of what `to_sdfg` gives."""
        file = self._folder / "parsed.sdfg"
        if not file.exists():
            partial = file.with_suffix(".partial")
            getattr(self._module, self._name).to_sdfg().save(str(partial))
            partial.replace(file)
        return dace.SDFG.from_file(str(file))

    def optimised(self) -> tuple[float, Any]:
        """The seconds that DaCe's auto_optimize took, and its result, compiled."""
        build, seconds = self._folder / "build", self._folder / "seconds"
        if seconds.exists():
            return float(seconds.read_text()), load_precompiled_sdfg(build)
        sdfg = self.parsed()
        sdfg.build_folder = str(build)
        taken = seconds_of(auto_optimize, sdfg, dace.DeviceType.CPU)
        compiled = sdfg.compile()
        seconds.write_text(repr(taken))
        return taken, compiled

    def bind(
        self, sdfg: dace.SDFG, inputs: Arguments, run: Callable[..., object], takes: Container[str]
    ) -> Callable[..., object]:
        """Lets `run`, which `takes` DaCe's names, be called as the NumPy reference is.

        The symbols are found here, from `inputs`, since that is too slow to be part of a call.
        """
        keywords = self._module.keywords(sdfg, inputs)
        symbols = {key: one for key, one in keywords.items() if key in takes and key not in inputs}
        bound = functools.partial(run, **symbols)
        return lambda **given: bound(**{key: one for key, one in given.items() if key in takes})
