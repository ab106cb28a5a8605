"""Fits and sweeps of branched cells, with the libraries that modellers use for them."""

import ctypes.util
import importlib
import re
import sys

import numpy as np
import pytest

import mechfuse as mf
from neuron_scripts import Scripts
from support import ROOT, run_process
from workloads.neuron_cells import in_neuron

EXAMPLES = ROOT / "examples"
SITES = ["soma", "dend[6]"]


def example(name):
    """Only for a process that `in_neuron` has started."""
    sys.path.insert(0, str(EXAMPLES))
    return importlib.import_module(name)


def test_a_fit_recovers_the_conductances(tmp_path):
    picture = tmp_path / "fit.png"
    output = run_process(sys.executable, EXAMPLES / "fit_cell.py", picture, "--generations", 25)
    fitted, true = np.array(re.findall(r"fitted (\S+), true (\S+)", output), float).T
    assert len(true) == 4
    np.testing.assert_allclose(fitted, true, rtol=0.02)
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_generation_has_bluepyopts_own_scores():
    output = run_process(sys.executable, EXAMPLES / "bluepyopt_generation.py")
    count, highest = re.search(r"(\d+) scores from \S+ to (\S+)", output).groups()
    assert int(count) == 4 * 9
    assert 1 < float(highest) < 250  # That is the score of a missing feature.
    assert float(re.search(r"at most (\S+)", output)[1]) < 1e-6


def other_evaluators(h):
    from bluepyopt import ephys
    from bluepyopt.deapext.optimisations import DEAPOptimisation

    adapter = example("bluepyopt_generation")
    individual = [0.2, 0.03, 120, 1e-4]

    # Nested protocols, a site that the cell lacks, and a duration of no whole number of steps.
    evaluator = adapter.make_evaluator()
    weak, strong, dendritic = evaluator.fitness_protocols.values()
    strong.recordings[1].location = ephys.locations.NrnSomaDistanceCompLocation("", 900, "apical")
    dendritic.stimuli[0].total_duration = 60.04
    evaluator.fitness_protocols = {
        "both": ephys.protocols.SequenceProtocol("both", [strong, dendritic]),
        "weak": ephys.protocols.StepProtocol("weak", *weak.stimuli, weak.recordings),
    }
    del evaluator.objectives[:6]
    expected = evaluator.evaluate_with_lists(individual)
    assert expected.count(250) == 1
    found = adapter.evaluate_generation(evaluator, [individual])
    np.testing.assert_allclose(found, [expected], rtol=0, atol=1e-6)
    assert adapter.evaluate_generation(evaluator, []) == []

    evaluator.params[0].bounds = (0.1, np.inf)
    with pytest.warns(RuntimeWarning, match="not finite"):
        found = adapter.evaluate_generation(evaluator, [[np.inf, *individual[1:]], individual])
    np.testing.assert_allclose(found, [[250] * len(expected), expected], rtol=0, atol=1e-6)

    evaluator.params[0].bounds = (0.1, 0.3)
    population, *_ = DEAPOptimisation(
        evaluator,
        offspring_size=2,
        map_function=lambda _, group: adapter.evaluate_generation(evaluator, group),
    ).run(max_ngen=1)
    expected = evaluator.evaluate_with_lists(population[0])
    np.testing.assert_allclose(population[0].fitness.values, expected, rtol=0, atol=1e-6)

    for part, attribute, value, message in [
        (evaluator.sim, "cvode_active", True, "uses CVODE"),
        (strong, "cvode_active", True, "'strong' uses CVODE"),
        (strong, "stimuli", [ephys.stimuli.NrnRampPulse()], "cannot run NrnRampPulse"),
        (strong.recordings[0], "variable", "ina", "records ina"),
        (strong.recordings[0], "name", "weak.soma.v", "several recordings"),
        (evaluator.cell_model.mechanisms[0], "deterministic", False, "stochastic"),
        (evaluator, "param_names", ["Ra"], "needs a value for each"),
    ]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(part, attribute, value)
            with pytest.raises(ValueError, match=message):
                adapter.evaluate_generation(evaluator, [individual])


def test_the_adapter_scores_other_evaluators_or_refuses_them():
    in_neuron(other_evaluators)


def show_mpich_to_mpi4py(scripts):
    """mpi4py's wheel asks for libmpi.so.12, which Debian calls libmpich.so.12."""
    if name := ctypes.util.find_library("mpich"):
        listing = run_process("/sbin/ldconfig", "-p")
        path = re.search(rf"{re.escape(name)} .* => (.*)", listing)[1]
        (scripts.folder / "libmpi.so.12").symlink_to(path)
        others = scripts.env.get("LD_LIBRARY_PATH")
        scripts.env["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(scripts.folder), others]))


def test_a_sweep_on_two_ranks_equals_that_in_one_process(tmp_path):
    scripts = Scripts(tmp_path)
    show_mpich_to_mpi4py(scripts)
    scripts.env["MPIEXEC_TIMEOUT"] = "200"  # A rank that waits for another keeps a core busy.
    sweep = EXAMPLES / "mpi_sweep.py"
    scripts.run(sys.executable, sweep, "one.png", "--one-process")
    done = scripts.run(*scripts.mpiexec(), sys.executable, "-m", "mpi4py.futures", sweep, "two.png")
    assert "3 tasks for 1 worker" in done.stdout
    one, two = (np.load(tmp_path / f"{name}.npz") for name in ("one", "two"))
    assert len(np.unique(one["counts"])) > 5
    np.testing.assert_array_equal(two["counts"], one["counts"])
    np.testing.assert_array_equal(two["times"], one["times"])


def small_cell(h):
    return example("small_cell").read_small_cell()


@pytest.fixture(scope="module")
def population():
    cells = mf.Population(in_neuron(small_cell), 4)
    cells.current_clamp([0, 0.2, 0.5, 0.9], start=5, duration=50)
    cells.detect_spikes(-20)
    return cells


@pytest.fixture(scope="module")
def recording(population):
    population.initialize()
    return population.run(60, record=["v", "hh.n"], at=SITES, cells=[3, 0, 2])


def test_a_recording_converts_to_xarray(recording):
    dataset = recording.to_xarray()
    chosen = dataset.sel(site="dend[6](0.5)", cell=2)
    np.testing.assert_array_equal(chosen["v"], recording["v"][:, 1, 2])
    np.testing.assert_array_equal(chosen["hh.n"], recording["hh.n"][:, 1, 2])
    np.testing.assert_array_equal(chosen["t"], recording.t)
    assert (dataset["v"].units, dataset["t"].units) == ("mV", "ms")


def test_a_recording_converts_to_pandas(recording):
    chosen = recording.to_pandas().query("site == 'soma(0.5)' and cell == 3")
    np.testing.assert_array_equal(chosen["v"], recording["v"][:, 0, 0])
    np.testing.assert_array_equal(chosen["hh.n"], recording["hh.n"][:, 0, 0])
    np.testing.assert_array_equal(chosen["t"], recording.t)


def test_a_recording_of_one_site_converts_without_that_axis(population):
    recording = population.run(1, record="v", every=4)
    np.testing.assert_array_equal(recording.to_xarray()["v"].transpose("t", "cell"), recording["v"])
    table = recording.to_pandas().pivot(index="t", columns="cell", values="v")
    np.testing.assert_array_equal(table, recording["v"])


def test_efel_finds_the_spikes_that_were_detected(recording):
    import efel

    found = efel.get_feature_values(
        recording.efel_traces(5, [55, 56, 57]), ["peak_time"], raise_warnings=False
    )
    assert len(recording.spikes[0]) > len(recording.spikes[1]) == 0
    for features, crossings in zip(found, recording.spikes, strict=True):
        peaks = [] if features["peak_time"] is None else features["peak_time"]
        np.testing.assert_allclose(peaks, crossings + 0.5, rtol=0, atol=0.5)


def test_a_recording_plots(recording):
    import matplotlib.pyplot as plt

    ax = recording.plot(site=1)
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    assert ax.get_ylabel() == "v at dend[6](0.5) (mV)"
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], recording["v"][:, 1].T)
