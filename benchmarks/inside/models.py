"""The models that are timed. Building one imports NEURON, and nothing here imports mechfuse."""

import dataclasses
import importlib
import random
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

CELL, HAY_SOMA, HH = "cell", "Hay's soma", "hh"
SYNAPSE_HZ = 5


@dataclasses.dataclass(frozen=True)
class Model:
    """Unconnected cells, each with a step of current into its soma."""

    kind: str
    nanoamperes: float
    cells: int = 1
    synapses: int = 0
    """On each cell. Four in five are AMPA/NMDA and the rest Exp2Syn, each with a Poisson train."""


class Instance:
    """A model in this process's NEURON. Without `data`, a small cell stands in for Hay's."""

    def __init__(self, model: Model, data: Path | None) -> None:
        from neuron import h

        self._h = h
        self._kept: list[Any] = []  # NEURON deletes what Python does not hold.
        self.v_init = -80 if data and model.kind != HH else -65
        self.somata = []
        for index in range(model.cells):
            soma, *dendrites = self._sections(model.kind, data)
            clamp = h.IClamp(soma(0.5))
            clamp.delay, clamp.dur, clamp.amp = 1, 1e9, model.nanoamperes * (1 + index / 100)
            self._add_synapses(dendrites, model.synapses, index)
            self._kept += [dendrites, clamp]
            self.somata.append(soma)

    def _sections(self, kind: str, data: Path | None) -> list[Any]:
        """The soma and then the dendrites."""
        if kind == CELL and data:
            cell = _hay_module(data).HayCell(data / "cells/hay/cell1.asc")
            self._kept.append(cell)
            return cell.soma + cell.dend + cell.apic
        soma = self._h.Section()
        soma.L = soma.diam = 20
        if kind == HAY_SOMA:
            _hay_module(data).HayCell._paint([soma], _hay_module(data).SOMA, cm=1)
            soma.ena, soma.ek = 50, -85
            return [soma]
        sections = [soma.insert("hh")]
        for index in range(14 if kind == CELL else 0):
            dendrite = self._h.Section().insert("hh").insert("pas")
            dendrite.L, dendrite.diam, dendrite.nseg, dendrite.g_pas = 100, 1.5, 11, 1e-4
            dendrite.connect(sections[index // 2])
            sections.append(dendrite)
        return sections

    def _add_synapses(self, dendrites: list[Any], count: int, cell: int) -> None:
        h, draw = self._h, random.Random(cell)
        segments = [segment for dendrite in dendrites for segment in dendrite]
        for index in range(count):
            if index % 5:
                synapse, weight = h.AmpaNmda(draw.choice(segments)), 1e-4
            else:
                synapse, weight = h.Exp2Syn(draw.choice(segments)), 5e-4
                synapse.tau1, synapse.tau2, synapse.e = 0.2, 8, -80
            train = h.NetStim()
            train.start, train.interval, train.number, train.noise = 0, 1000 / SYNAPSE_HZ, 1e9, 1
            train.noiseFromRandom123(cell, index, 0)
            self._kept += [synapse, train, h.NetCon(train, synapse, 0, 1, weight)]


def _hay_module(data: Path) -> ModuleType:
    if str(data / "bench") not in sys.path:
        sys.path.append(str(data / "bench"))
    return importlib.import_module("hay_cell")
