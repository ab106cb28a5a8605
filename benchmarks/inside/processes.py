"""Published scripts and frameworks, unchanged and as whole processes, with a warm cache."""

import dataclasses
import functools
import importlib.util
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from inside import agreement
from inside.choices import PROGRAMS, Setup, skip
from inside.commands import MECHFUSE_NEURON, SCRIPTS, Finished, execute
from suite.measure import Arrays, require_agreement
from suite.tables import NUMBER, RATIO, TEXT, Table, Target
from suite.toolchain import BenchmarkError, build_for_neuron

HAY_SCRIPT = "simulationcode/Step_current_firing.hoc"
L5PC_THRESHOLD = -20

Run = Callable[[Setup, Path, bool, str], tuple[Finished, Arrays]]
"""Takes an empty folder, whether to accelerate, and "whole", or "brief" to fill the cache only."""


def _run_hay(setup: Setup, work: Path, accelerated: bool, extent: str) -> tuple[Finished, Arrays]:
    """The script has no brief form. It must run in its own folder, beside the built mechanisms."""
    for name in ("models", "morphologies"):
        (work / name).symlink_to(setup.hay / name)
    script = work / HAY_SCRIPT
    build = build_for_neuron(setup.cache, sorted(setup.hay.glob("mod/*.mod")))
    shutil.copytree(build, script.parent)
    shutil.copy(setup.hay / HAY_SCRIPT, script)
    program = MECHFUSE_NEURON if accelerated else [PROGRAMS / "nrniv"]
    done = execute(script.parent, *program, script.name, SCRIPTS / "print_spikes.hoc")
    return done, {"spikes": np.array(re.findall(r"spike at (\S+)", done.output), float)}


def _compare_hay(label: str, actual: Arrays, expected: Arrays) -> str:
    early, late = agreement.require_same_spikes(
        label, actual["spikes"], expected["spikes"], agreement.HAY_EARLY
    )
    return f"{len(actual['spikes'])} spikes, the early ones to {early:.0e} ms, all to {late:.0e}"


def _run_python(
    script: str, folder: Path, work: Path, accelerated: bool, extent: str, *arguments: object
) -> tuple[Finished, Arrays]:
    program = MECHFUSE_NEURON if accelerated else [sys.executable]
    results = work / "results.npz"
    done = execute(folder, *program, SCRIPTS / script, results, extent, *arguments)
    return done, dict(np.load(results)) if extent == "whole" else {}


def _run_l5pc(
    method: str, setup: Setup, work: Path, accelerated: bool, extent: str
) -> tuple[Finished, Arrays]:
    build = build_for_neuron(setup.cache, sorted(setup.l5pc.glob("mechanisms/*.mod")))
    return _run_python("evaluate_l5pc.py", build, work, accelerated, extent, setup.l5pc, method)


def _spike_times(trace: agreement.Values) -> agreement.Values:
    """Where the voltage rises through the threshold that l5pc's features use."""
    t, v = trace[0], trace[1] - L5PC_THRESHOLD
    last = np.flatnonzero((v[:-1] < 0) & (v[1:] >= 0))
    return t[last] - v[last] * (t[last + 1] - t[last]) / (v[last + 1] - v[last])


def _compare_l5pc_cvode(label: str, actual: Arrays, expected: Arrays) -> str:
    """The scores follow the spikes, so their difference is shown and has no bound of its own."""
    count, shifts = 0, []
    for name in expected:
        if name.endswith(".soma.v"):
            spikes = _spike_times(actual[name]), _spike_times(expected[name])
            shifts.append(agreement.require_same_spikes(f"{label}, {name}", *spikes))
            count += len(spikes[0])
    first, late = np.max(shifts, axis=0)
    scores = np.abs(actual["scores"] - expected["scores"]).max()
    return (
        f"{count} spikes, each first to {first:.0e} ms, all to {late:.0e}; scores to {scores:.0e}"
    )


def _compare_l5pc_fixed(label: str, actual: Arrays, expected: Arrays) -> str:
    traces = {name: values for name, values in expected.items() if name != "scores"}
    voltages = agreement.require_within(label, actual, traces, agreement.MILLIVOLTS)
    scores = agreement.require_within(label, actual, {"scores": expected["scores"]}, 1e-6)
    return f"voltages to {voltages:.0e} mV, scores to {scores:.0e}"


def _run_hnn(setup: Setup, work: Path, accelerated: bool, extent: str) -> tuple[Finished, Arrays]:
    return _run_python("simulate_hnn.py", work, work, accelerated, extent)


def _compare_hnn(label: str, actual: Arrays, expected: Arrays) -> str:
    spikes = {"spikes": expected["spikes"]}
    agreement.require_within(label, actual, spikes, 1e-9)
    dipoles = {name: values for name, values in expected.items() if name not in spikes}
    error = require_agreement(label, actual, dipoles, 1e-6)
    return f"the same {len(expected['spikes']):,} spikes, dipoles to {error:.0e} of their scale"


@dataclasses.dataclass(frozen=True)
class Row:
    title: str
    run: Run
    compare: Callable[[str, Arrays, Arrays], str]
    """Ends the benchmark unless the results agree, and says how well they do."""
    goal: float
    """With AVX-512. There is none for other processors."""
    option: str = ""
    package: str = ""

    def lacks(self, setup: Setup) -> str:
        if self.option and not getattr(setup, self.option):
            return f"--{self.option} FOLDER"
        if self.package and not importlib.util.find_spec(self.package):
            return f"the package {self.package}"
        return ""


_l5pc = functools.partial(Row, option="l5pc", package="bluepyopt")
ROWS = {
    "hoc": Row("Hay's `Step_current_firing.hoc`", _run_hay, _compare_hay, 2, option="hay"),
    "l5pc-cvode": _l5pc(
        "BluePyOpt's `l5pc`, CVODE", functools.partial(_run_l5pc, "cvode"), _compare_l5pc_cvode, 1.7
    ),
    "l5pc": _l5pc(
        "BluePyOpt's `l5pc`, fixed step",
        functools.partial(_run_l5pc, "fixed"),
        _compare_l5pc_fixed,
        2.8,
    ),
    "hnn": Row("hnn-core's default network", _run_hnn, _compare_hnn, 1.7, package="hnn_core"),
}


def _run(setup: Setup, row: Row, accelerated: bool, extent: str) -> tuple[Finished, Arrays]:
    with tempfile.TemporaryDirectory() as work:
        return row.run(setup, Path(work), accelerated, extent)


def section(setup: Setup, names: Sequence[str]) -> Iterator[Table | Target]:
    table = Table(
        f"Whole processes under `mechfuse neuron`, {setup.instruction_set}",
        {"Work": TEXT, "NEURON, s": NUMBER, "mechfuse, s": NUMBER, "Over NEURON": RATIO}
        | {"by the wall clock": RATIO, "Agreement": TEXT},
        note="Each is one run. Times are the processor's, with those of child processes.",
    )
    for name in names:
        row = ROWS[name]
        if lack := row.lacks(setup):
            skip(name, f"it needs {lack}")
            continue
        _run(setup, row, True, "brief")
        cached = set(setup.kernels.rglob("*.so"))
        ours, actual = _run(setup, row, True, "whole")
        if set(setup.kernels.rglob("*.so")) - cached:
            raise BenchmarkError(f"{row.title}: the timed run compiled kernels; run it again")
        setup.show_report(row.title, ours.report)
        stock, expected = _run(setup, row, False, "whole")
        agrees = row.compare(row.title, actual, expected)
        ratios = stock.processor / ours.processor, stock.wall / ours.wall
        table.rows.append([row.title, stock.processor, ours.processor, *ratios, agrees])
        if setup.instruction_set == "avx512":
            yield Target(f"{row.title}, whole process", "NEURON", ratios[0], row.goal)
    yield table
