"""Random NMODL files give their simulator's numbers, or are refused at a line.

For a long run, set MECHFUSE_SEEDS to a range such as 1000:3000.
"""

import collections
import os
import re
import subprocess
from pathlib import Path

import arbor
import numpy as np
import pytest

import arbor_models
import live_neuron
import mechfuse as mf
from random_mechanisms import ASSIGNED, EVENT_TIMES, STATES, WEIGHT, sample
from support import command

pytestmark = pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")

STEPS = 20
FILES_PER_BUILD = 250


def batches(quick):
    seeds = range(*map(int, os.environ.get("MECHFUSE_SEEDS", f"0:{quick}").split(":")))
    return [seeds[k : k + FILES_PER_BUILD] for k in range(0, len(seeds), FILES_PER_BUILD)]


def run_ours(one, file, dialect, names, backend):
    """The recording, or None if the file is refused."""
    try:
        cells = mf.Population(mf.load(file, semantics=dialect), backend=backend)
        if one.takes_events:
            cells.connect(one.name, EVENT_TIMES, WEIGHT)
        return cells.run(steps=STEPS, record=names)
    except mf.Error as error:
        if not re.search(rf"{file.name}:\d+", str(error)):
            raise
        return None


def accepted(dialect, seeds, folder, names_of, compiles=True):
    """Maps each sample that we run to its file and our values. A few are compiled."""
    results = {}
    for seed in seeds:
        one = sample(dialect, seed)
        file = folder / f"{one.name}.mod"
        file.write_text(one.text)
        backend = "optimized" if compiles and seed % 11 == 0 else "interpreter"
        if (recording := run_ours(one, file, dialect, names_of(one), backend)) is not None:
            results[one] = file, {name: values[:, 0] for name, values in recording.items()}
    return results


def judge(seeds, ours, theirs, least=1 / 3):
    """`theirs` has no values where the simulator fails, and there any outcome is right.

    The share `least` must match, so that refusing everything does not pass.
    """
    outcomes = collections.defaultdict(list)
    for one, (file, got) in ours.items():
        right = theirs.get(one)
        if right is None:
            outcomes["the simulator fails"].append(file)
        elif all(np.allclose(got[k], right[k], 1e-6, 1e-7, equal_nan=True) for k in got):
            outcomes["match"].append(file)
        else:
            outcomes["differ"].append(file)
    print({outcome: len(files) for outcome, files in outcomes.items()}, "of", len(seeds))
    assert not outcomes["differ"], " ".join(map(str, outcomes["differ"]))
    assert len(outcomes["match"]) >= least * len(seeds)


@pytest.mark.parametrize("seeds", batches(60), ids=str)
def test_against_neuron(seeds, neuron_with, tmp_path, tmp_path_factory):
    def names_of(one):
        return ["v", *(f"{one.name}.{name}" for name in (*STATES, ASSIGNED[0]))]

    ours = accepted("neuron", seeds, tmp_path, names_of)
    trials = tmp_path_factory.mktemp("trials")
    files = {one: file for one, (file, _) in ours.items() if live_neuron.translates(file, trials)}
    runs = [
        {
            "mechanisms": [one.name],
            "steps": STEPS,
            "record": names_of(one),
            "connections": [(one.name, EVENT_TIMES, WEIGHT)] * one.takes_events,
            "as_vectors": True,
        }
        for one in files
    ]
    results = neuron_with(files.values()).simulate_each(runs)
    judge(seeds, ours, dict(zip(files, results, strict=True)))


def modcc_accepts(file, folder):
    modcc = Path(arbor.__path__[0]) / "bin/modcc"
    arguments = [modcc, "-t", "cpu", "-o", folder, file]
    if subprocess.run(arguments, capture_output=True, check=False).returncode != 0:
        return False
    # modcc inlines only one call of a PROCEDURE in a block, and another one does not compile.
    return "(pp, i_" not in (folder / f"{file.stem}_cpu.cpp").read_text()


def run_in_arbor(one, catalogue):
    decor = arbor.decor()
    if one.is_point:
        decor.place(arbor_models.MIDDLE, arbor.synapse(one.name), "synapse")
    else:
        decor.paint("(all)", arbor.density(one.name))
    events = arbor_models.events("synapse", [WEIGHT], EVENT_TIMES) if one.takes_events else []
    network = arbor_models.Network([arbor_models.compartment(decor)], generators=events)
    samples = arbor_models.Simulation(network, catalogue, every=1).run((STEPS + 1.5) * 0.025)
    return {"v": samples[0, "v"][: STEPS + 1, 1]}


@pytest.mark.parametrize("seeds", batches(100), ids=str)
def test_against_modcc(seeds, tmp_path, tmp_path_factory):
    ours = accepted("arbor", seeds, tmp_path, lambda one: ["v"])
    trials, build = (tmp_path_factory.mktemp(name) for name in ("trials", "build"))
    files = {one: file for one, (file, _) in ours.items() if modcc_accepts(file, trials)}
    catalogue = arbor_models.modcc_catalogue(files.values(), build)
    judge(seeds, ours, {one: run_in_arbor(one, catalogue) for one in files})


def run_merged(file, dialect):
    outcome = command("merge", file, "--name", "all", "--for", dialect, "-o", "-")
    if outcome.status != 0:
        assert re.search(rf"{file.name}:\d+|would not load.*\(at '", outcome.stderr), outcome.stderr
        return None
    merged = mf.Mechanism.parse(outcome.stdout, semantics=dialect)
    return {
        "v": mf.Population(merged, backend="interpreter").run(steps=STEPS, record="v")["v"][:, 0]
    }


@pytest.mark.parametrize("seeds", batches(60), ids=str)
@pytest.mark.parametrize("dialect", ["neuron", "arbor"])
def test_merged_files(dialect, seeds, tmp_path):
    alone = accepted(dialect, seeds, tmp_path, lambda one: ["v"], compiles=False)
    judge(seeds, alone, {one: run_merged(file, dialect) for one, (file, _) in alone.items()}, 1 / 8)
