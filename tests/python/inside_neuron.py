"""Runs a scenario in stock NEURON and in an accelerated one, each in a process of its own.

A scenario is a function at the top level of a test file. It takes NEURON's `h` and any further
arguments, builds and runs a model, and returns what it has recorded as {name: numbers}.
"""

import dataclasses
import importlib
import multiprocessing
import os
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import mechfuse as mf
from support import run_process


@dataclasses.dataclass
class Runs:
    stock: dict
    ours: dict
    report: mf.neuron.Report
    printed: str

    def assert_agree(self, tolerance=1e-8, floor=0):
        """Each recording must agree to `tolerance` of its own largest value, or to `floor`."""
        assert self.stock
        assert self.ours.keys() == self.stock.keys()
        for name, expected in self.stock.items():
            expected, found = np.asarray(expected, float), np.asarray(self.ours[name], float)
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(
                found,
                expected,
                rtol=0,
                atol=max(tolerance * scale, floor),
                err_msg=f"{name}\n{self.report}",
            )


def compare(scenario, *arguments, folder=None, env=None, sides=("stock", "ours"), **options):
    """`folder` has the compiled mechanisms, and `options` are those of `accelerate`."""
    with tempfile.TemporaryDirectory() as exchange:
        request = (scenario.__module__, scenario.__name__, arguments, options)
        Path(exchange, "request").write_bytes(pickle.dumps(request))
        printed = run_process(
            *(sys.executable, __file__, exchange, *sides),
            cwd=folder or exchange,
            env=os.environ | {"NEURON_MODULE_OPTIONS": "-nogui"} | (env or {}),
        )
        results = [Path(exchange, side) for side in sides]
        assert [result.name for result in results if not result.exists()] == [], printed
        (stock, _), (ours, report) = (pickle.loads(results[k].read_bytes()) for k in (0, -1))
    return Runs(stock, ours, report, printed)


def cable(h, mechanisms, nseg=11, name="cable"):
    section = h.Section(name=name)
    section.L, section.diam, section.nseg = 300, 2, nseg
    for mechanism in mechanisms:
        section.insert(mechanism)
    return section


def clamp(h, segment, amplitude, start=1, duration=1e9):
    electrode = h.IClamp(segment)
    electrode.delay, electrode.dur, electrode.amp = start, duration, amplitude
    return electrode


def visible_values(h):
    """All that a script can read of every section's mechanisms and point processes, by name."""
    values = {}
    for section in h.allsec():
        for segment in section.allseg():
            values.setdefault("v", []).append(segment.v)
            owners = [(mechanism.name(), segment) for mechanism in segment]
            owners += [(point.hname().split("[")[0], point) for point in segment.point_processes()]
            for mechanism, owner in owners:
                for name, value in _variables(h, mechanism, owner, kinds=(1, 2, 3)):
                    values.setdefault(f"{mechanism}.{name}", []).append(value)
    for mechanism in {name.split(".")[0] for name in values} - {"v"}:
        values.update(_variables(h, mechanism, h, kinds=(-1,)))
    return {name: np.ravel(value) for name, value in values.items()}


def _variables(h, mechanism, owner, kinds):
    name = h.ref("")
    for kind in kinds:
        standard = h.MechanismStandard(mechanism, kind)
        for k in range(int(standard.count())):
            standard.name(name, k)
            try:
                value = getattr(owner, name[0])
                yield name[0], value if isinstance(value, float) else list(value)
            except (AttributeError, NameError, TypeError):  # A POINTER that is not set, say.
                continue


def _run(side, exchange, module, name, arguments, options):
    from neuron import h

    if side == "ours":
        mf.neuron.accelerate(**options)
    recorded = getattr(importlib.import_module(module), name)(h, *arguments)
    recorded = {key: np.array(value) for key, value in recorded.items()}
    Path(exchange, side).write_bytes(pickle.dumps((recorded, mf.neuron.report())))


def _serve(exchange, *sides):
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    request = pickle.loads(Path(exchange, "request").read_bytes())
    importlib.import_module("neuron")
    importlib.import_module(request[0])
    for side in sides:
        child = multiprocessing.get_context("fork").Process(
            target=_run, args=(side, exchange, *request)
        )
        child.start()
        child.join()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
