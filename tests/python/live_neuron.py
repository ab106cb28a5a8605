"""Runs one compartment in NEURON, as a reference.

NEURON can load a mechanism only once and is full of global state, so each run gets its own
process, in which this file is the script.
"""

import importlib.util
import json
import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# NEURON's translator allocates without end on some files.
ADDRESS_SPACE_BYTES = 4 << 30
BUILT_IN = {"exp2syn.mod", "expsyn.mod", "hh.mod", "passive.mod"}
# Nearly all of a translated file's compile time goes to these, which start each one.
HEADERS = """#include <stdio.h>
#include <stdlib.h>
#include <math.h>
#include "mech_api.h"
#undef PI
#define nil 0
#define _pval pval
#include "md1redef.h"
#include "section_fwd.hpp"
#include "nrniv_mf.h"
#include "md2redef.h"
#include "nrnconf.h"
#include "neuron/cache/mechanism_range.hpp"
"""
# Those of nrnivmodl's flags on which the headers depend.
FLAGS = "-std=c++17 -fPIC -DUSE_PYTHON -DNRN_ENABLE_THREADS -DCORENRN_BUILD=0 -DHAVE_CONFIG_H"
COMPILER = os.environ.get("CXX", "c++")


def _installation():
    return Path(importlib.util.find_spec("neuron").origin).parent / ".data"


def translates(file, folder):
    """Whether NEURON's translator takes the file. It aborts at some that are valid."""
    result = subprocess.run(
        [_installation() / "bin/nocmodl", "-o", folder, file],
        env={"MODLUNIT": _installation() / "share/nrn/lib/nrnunits.lib"},
        preexec_fn=_limit_address_space,
        capture_output=True,
        check=False,
    )
    return result.returncode == 0


def precompile_headers(folder):
    (folder / "headers.h").write_text(HEADERS)
    include = _installation() / "include"
    _run(COMPILER, *FLAGS.split(), f"-I{include}", "-xc++-header", "headers.h", cwd=folder)


def build(files, folder, headers):
    """Compiles copies of `files` in the empty `folder`, given that of `precompile_headers`."""
    for file in files:
        if file.parent.name != "builtin" or file.name not in BUILT_IN:
            shutil.copyfile(file, folder / file.name)
    tools = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    _run(
        *("nrnivmodl", "-incflags", f"-O0 -include {headers / 'headers.h'}"),
        cwd=folder,
        # The shell's order of the files decides the order of the mechanisms.
        env=os.environ | {"PATH": tools, "LC_ALL": "C", "CXX": COMPILER},
        preexec_fn=_limit_address_space,
    )


class Neuron:
    """NEURON with the mechanisms that `build` has left in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self._printed = ""

    def simulate(self, mechanisms, *, steps, record=("v",), **settings):
        """Maps each name in `record` to its values after initialisation and after each step.

        Names are mechfuse's. See `_simulate` for the settings.
        """
        request = {"mechanisms": mechanisms, "steps": steps, "record": record} | settings
        (values,) = self.simulate_each([request])
        assert values is not None, f"NEURON failed:\n{self._printed}"
        return values

    def simulate_each(self, requests):
        """Each request has the arguments of `simulate`, and gives None if NEURON fails."""
        with tempfile.TemporaryDirectory() as folder:
            self._printed = _run(
                sys.executable, __file__, folder, input=json.dumps(requests), cwd=self.folder
            )
            files = [Path(folder, f"{k}.npy") for k in range(len(requests))]
            return [
                dict(zip(request["record"], np.load(file).T, strict=True))
                if file.exists()
                else None
                for request, file in zip(requests, files, strict=True)
            ]


def _run(*arguments, **options):
    # Imported here, to keep mechfuse out of NEURON's process.
    from support import run_process

    return run_process(*arguments, **options)


def _limit_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))


def _simulate(
    mechanisms,
    steps,
    record,
    parameters=None,
    pulses=(),
    celsius=6.3,
    v_init=-65.0,
    dt=0.025,
    area=1000.0,
    diam=10.0,
    cm=1.0,
    connections=(),
    as_vectors=False,
    hoc=(),
):
    """`pulses` are (amplitude, start, duration), and `connections` (mechanism, times, weight).

    With `as_vectors`, each row comes before the events of its step's second half, as in
    `Vector.record`. `hoc` has statements to run before initialisation. NEURON loads
    the working folder's library.
    """
    from neuron import h

    soma = h.Section()
    soma.diam, soma.cm = diam, cm
    soma.L = area / (np.pi * soma.diam)
    # No current flows along one compartment, but NEURON's solver adds and then subtracts the
    # conductance to its two ends. At the default Ra that costs each step six digits.
    soma.Ra = 1e12
    segment = soma(0.5)
    points = {}
    for mechanism in mechanisms:
        try:
            soma.insert(mechanism)
        except ValueError:
            points[mechanism] = getattr(h, mechanism)(segment)

    def locate(name):
        owner, _, variable = name.partition(".")
        if hasattr(points.get(owner), variable):
            return points[owner], variable
        spelled = "_".join(reversed(name.split(".")))
        return (segment if hasattr(segment, spelled) else h), spelled

    for name, value in (parameters or {}).items():
        setattr(*locate(name), value)
    clamps = [h.IClamp(segment) for _ in pulses]
    for clamp, pulse in zip(clamps, pulses, strict=True):
        clamp.amp, clamp.delay, clamp.dur = pulse
    links = [h.NetCon(None, points[mechanism]) for mechanism, _, _ in connections]
    h.celsius, h.dt = celsius, dt
    for statement in hoc:
        assert h(statement), statement

    places = [locate(name) for name in record]
    vectors = [h.Vector() for _ in places] if as_vectors else []
    for vector, (owner, name) in zip(vectors, places, strict=False):
        vector.record(getattr(owner, f"_ref_{name}"))
    rows = []
    for step in range(steps + 1):
        if step == 0:
            h.finitialize(v_init)
            for link, (_, times, weight) in zip(links, connections, strict=True):
                link.weight[0] = weight
                for time in times:
                    link.event(time)
        else:
            h.fadvance()
        rows.append([getattr(*place) for place in places])
    return np.transpose([list(vector) for vector in vectors]) if as_vectors else rows


def _serve(requests, folder):
    """Runs each request in a copy of this process, in which NEURON has run nothing yet."""
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    importlib.import_module("neuron")
    for k, request in enumerate(requests):
        child = multiprocessing.get_context("fork").Process(
            target=lambda k=k, request=request: np.save(f"{folder}/{k}", _simulate(**request))
        )
        child.start()
        child.join()


if __name__ == "__main__":
    _serve(json.load(sys.stdin), sys.argv[1])
