"""Builds branched cells in NEURON. Each builder takes `h`; keep what it returns alive.

NEURON is full of global state, so call them in a process of its own, as `in_neuron` does.
"""

import importlib
import os
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

_SERVE = "from workloads.neuron_cells import _serve; _serve()"


def random_tree(h, size, seed=0, active=True):
    """A list of `size` sections, of which the first is the root, "soma".

    The others join by either end, at either end of their parent or in its middle. All have pas
    and, if `active`, the soma and about half of the rest have hh.
    """
    random = np.random.default_rng(seed)
    sections = []
    for k in range(size):
        section = h.Section(name=f"dend[{k - 1}]" if k else "soma")
        section.nseg = int(random.integers(1, 6))
        length, diam = (random.uniform(20, 150), random.uniform(1, 3)) if k else (20, 15)
        if k and random.random() < 0.4:
            for x in (0, *np.sort(random.random(3)), 1):
                section.pt3dadd(x * length, random.uniform(-5, 5), 0, diam * random.uniform(0.6, 1))
        else:
            section.L = length
            for segment in section:
                segment.diam = diam * random.uniform(0.6, 1)
        if k:
            x = random.choice([0, 1, 1, 0.5, random.random()])
            section.connect(sections[random.integers(k)](x), int(random.random() < 0.3))
        section.Ra = random.uniform(50, 250)
        section.rallbranch = int(random.choice([1, 1, 2, 3]))
        section.insert("pas")
        has_channels = random.random() < 0.5 or k == 0
        for segment in section:
            segment.cm = random.uniform(0.7, 2)
            segment.pas.g, segment.pas.e = random.uniform(2e-5, 3e-4), random.uniform(-75, -60)
        if active and has_channels:
            section.insert("hh")
            for segment in section:
                segment.hh.gnabar *= 1 + 0.2 * np.sin(k + segment.x)
        sections.append(section)
    return sections


def hay_cell(h, data):
    """Hay's pyramidal cell. NEURON must have loaded the mechanisms of "hay2011"."""
    sys.path.append(str(Path(data, "bench")))
    return importlib.import_module("hay_cell").HayCell(Path(data, "cells/hay/cell1.asc"))


def in_neuron(scenario, *arguments, folder=None):
    """What `scenario(h, *arguments)` returns in a new process. Its assertions count.

    The scenario is a function at the top level of a module, and `folder` has compiled mechanisms.
    """
    from support import ROOT, run_process

    paths = [ROOT / "tests", ROOT / "tests/python", *filter(None, [os.environ.get("PYTHONPATH")])]
    with tempfile.TemporaryDirectory() as exchange:
        file = Path(exchange, "exchange")
        file.write_bytes(pickle.dumps((scenario, arguments)))
        run_process(
            *(sys.executable, "-c", _SERVE, file),
            cwd=folder or exchange,
            env=os.environ
            | {"NEURON_MODULE_OPTIONS": "-nogui", "PYTHONPATH": os.pathsep.join(map(str, paths))},
        )
        return pickle.loads(file.read_bytes())


def _serve():
    from neuron import h

    file = Path(sys.argv[1])
    scenario, arguments = pickle.loads(file.read_bytes())
    file.write_bytes(pickle.dumps(scenario(h, *arguments)))
