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


def published_tree(h, model, parents):
    """Sections by name, painted with the regions of an entry of the corpus's cells.json.

    `parents` gives each section's region, parent (or None) and nseg. Where the entry has no
    geometry, the tree is made up.
    """

    def typical(value):
        return value["typical"] if isinstance(value, dict) else value

    h.celsius = model["celsius"]
    sections = {}
    for name, (kind, parent, nseg) in parents.items():
        region = model["regions"][kind]
        section = sections[name] = h.Section(name=name)
        section.nseg, section.Ra, section.cm = nseg, region["Ra"], typical(region["cm"])
        section.L = region.get("L", 60 if parent else 20)
        section.diam = typical(region.get("diam", 1.5 if parent else 20))
        if parent:
            section.connect(sections[parent])
        for mechanism, values in region["mechanisms"].items():
            section.insert(mechanism)
            for key, value in values.items():
                owner = section if hasattr(section, f"{key}_{mechanism}") else h
                setattr(owner, f"{key}_{mechanism}", typical(value))
        for ion, potential in region["erev"].items():
            setattr(section, f"e{ion}", potential)
    return sections


def follow(h, references, steps, v_init=-65):
    """What NEURON's fixed step gives from the start: a row per time, a column per reference."""
    vectors = [h.Vector().record(reference) for reference in references]
    h.finitialize(v_init)
    for _ in range(steps):
        h.fadvance()
    return np.column_stack([vector.as_numpy() for vector in vectors])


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
