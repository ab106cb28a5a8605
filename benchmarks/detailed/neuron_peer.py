"""Hay's cell in this process's NEURON, with mechanisms from a plain nrnivmodl."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mechfuse as mf
from detailed import variants
from suite.measure import seconds_of
from suite.toolchain import build_for_neuron
from workloads.neuron_cells import hay_cell


class Hay:
    def __init__(self, data: Path, cache: Path) -> None:
        os.environ["NEURON_MODULE_OPTIONS"] = "-nogui"
        import neuron

        files = json.loads((data / "corpus/cells.json").read_text())["cells"]["hay2011_l5pc"]
        paths = sorted(data / "corpus" / file for file in files["files"].values())
        neuron.load_mechanisms(str(build_for_neuron(cache, paths)))
        self._h = neuron.h
        self._h.dt = variants.DT
        self._model = hay_cell(self._h, data)
        self.sections = self._model.all

    def read(self) -> mf.Cell:
        return mf.Cell.from_neuron(self._model.soma[0])

    def segment_at(self, site: tuple[str, float]) -> Any:
        return next(one for one in self.sections if one.name().endswith(f".{site[0]}"))(site[1])

    def voltages(self, factors: NDArray[np.float64]) -> NDArray[np.float64]:
        """Of one variant, by time and site."""
        with self._as_variant(factors):
            segments = map(self.segment_at, variants.SITES)
            traces = [self._h.Vector().record(segment._ref_v) for segment in segments]
            self._run(variants.SPIKING_STEPS)
            return np.transpose([np.array(trace) for trace in traces])

    def seconds(self, factors: NDArray[np.float64], steps: int) -> float:
        """Of the steps alone, recording the soma."""
        with self._as_variant(factors):
            _trace = self._h.Vector().record(self.segment_at(variants.SITES[0])._ref_v)
            return self._run(steps)

    def _run(self, steps: int) -> float:
        context = self._h.ParallelContext()  # Its loop is faster than that of stdrun.hoc.
        context.set_maxstep(10)
        self._h.finitialize(variants.V_INIT)
        return seconds_of(context.psolve, steps * variants.DT)

    @contextlib.contextmanager
    def _as_variant(self, factors: NDArray[np.float64]) -> Iterator[None]:
        before = []
        for scaled, factor in zip(variants.SCALED, factors, strict=True):
            mechanism, parameter = scaled.split(".")
            for section in self.sections:
                for segment in section if section.has_membrane(mechanism) else ():
                    owner = getattr(segment, mechanism)
                    before.append((owner, parameter, getattr(owner, parameter)))
                    setattr(owner, parameter, factor * getattr(owner, parameter))
        clamp = self._h.IClamp(self.segment_at(variants.SITES[0]))
        clamp.dur, clamp.amp = 1e9, variants.NANOAMPS
        yield
        for owner, parameter, value in before:
            setattr(owner, parameter, value)
