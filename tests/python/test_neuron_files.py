"""What a file shares among instances, or hides from its text, is matched or left to NEURON."""

import multiprocessing
from pathlib import Path

import numpy as np
import pytest

import live_neuron
import mechfuse as mf
from inside_neuron import cable, clamp, compare, visible_values
from random_mechanisms import EVENT_TIMES, WEIGHT, sample
from support import EXAMPLES
from test_random_mechanisms import batches

CASES = Path(__file__).parent / "neuron_cases"


@pytest.fixture(scope="module")
def folder(neuron_with):
    channels = (EXAMPLES / f"{name}.mod" for name in ("calcium", "m_current"))
    return neuron_with([*CASES.glob("*.mod"), *channels]).folder


class Cables:
    """Spiking cables, each with these mechanisms beside hh."""

    def __init__(self, h, mechanisms, count=2):
        self.h, self.rows = h, []
        self.sections = [cable(h, ["hh", *mechanisms], name=f"cable{k}") for k in range(count)]
        self.first, self.last = self.sections[0], self.sections[-1]
        self.keep = [clamp(h, one(0), 0.2 + 0.1 * k) for k, one in enumerate(self.sections)]

    def run(self, duration=5, *, initializes=True):
        if initializes:
            self.h.finitialize(-65)
        for _ in range(round(duration / self.h.dt)):
            self.h.fadvance()
            self.rows.append([section(0.8).v for section in self.sections])

    def recorded(self):
        return {"trace": self.rows} | visible_values(self.h)


def assert_accelerated(runs, *names):
    assert set(names) <= set(runs.report.accelerated), str(runs.report)


def run_plainly(h, mechanisms, threads=1, second_order=0):
    h.ParallelContext().nthread(threads)
    h.secondorder = second_order
    model = Cables(h, mechanisms)
    model.last.diam = 3
    model.run()
    model.run()
    return model.recorded()


@pytest.mark.parametrize("settings", [(1, 0), (2, 0), (1, 2)], ids=["plain", "threads", "order 2"])
def test_solvers_arrays_and_shared_variables(folder, settings):
    names = ["tabled", "shells", "implicit", "calcium", "charged"]
    runs = compare(run_plainly, names, *settings, folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, *names)
    assert any("charged" in group for group in runs.report.groups)


def integrate(h, mechanisms, is_local, threads):
    """A few steps, whose lengths and results depend on the Newton iteration's matrix too."""
    h.ParallelContext().nthread(threads)
    model = Cables(h, mechanisms, count=3)
    cvode = h.CVode()
    cvode.active(True)
    cvode.use_local_dt(is_local)
    h.finitialize(-40)
    cvode.solve(0.5)
    return visible_values(model.h)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("is_local", [False, True])
def test_variable_step_takes_the_same_steps(folder, is_local, threads):
    names = ["tabled", "shells", "implicit", "calcium"]
    runs = compare(integrate, names, is_local, threads, folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, *names)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("running", "running.mod:4: 'total' is shared"),
        ("opaque", "opaque.mod:6: C code in VERBATIM"),
        ("disguised", "in a check of its states, 'n' differs"),
    ],
)
def test_what_cannot_be_matched_stays_neurons(folder, name, reason):
    runs = compare(run_plainly, [name], folder=folder)
    runs.assert_agree()
    assert reason in runs.report.reasons[name]
    assert runs.report.costliest in (name, "IClamp")
    assert_accelerated(runs, "hh")


def change_table_inputs(h, name):
    model = Cables(h, [name])
    model.run()
    setattr(h, f"half_{name}", -30)  # The table goes stale,
    model.run()
    h.celsius = 10  # is filled again within a run,
    model.run(initializes=False)
    h.dt = 0.02
    model.run(initializes=False)
    h.celsius = 8  # and between two.
    model.run()
    setattr(h, f"half_{name}", -45)
    h.celsius = 9  # Here a script has it filled, and then hides that.
    getattr(model.first(0.5), name).rates(0)
    h.celsius = 8
    model.run()
    return model.recorded()


@pytest.mark.parametrize("name", ["tabled", "lazy"])
def test_tables_are_as_stale_as_neurons(folder, name):
    runs = compare(change_table_inputs, name, folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, name)


def fill_one_of_two_tables(h):
    model = Cables(h, ["two_tables"])
    model.run()
    h.top_two_tables = 200
    h.celsius = 10
    model.run()
    return model.recorded()


def test_each_table_is_filled_for_its_own_reasons(folder):
    runs = compare(fill_one_of_two_tables, folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, "two_tables")


def vary_what_a_table_reads(h):
    model = Cables(h, ["tabled"])
    for section in model.sections:
        for segment in section:
            segment.slope_tabled = 5 + 10 * segment.x
    model.run()
    return model.recorded()


def test_one_table_serves_all_instances(folder):
    runs = compare(vary_what_a_table_reads, folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, "tabled")


def start_with_a_stale_table(h):
    is_ours = not mf.neuron.report().note
    mf.neuron.restore()
    model = Cables(h, ["tabled"])
    h.finitialize(-65)
    h.half_tabled = -39.99
    if is_ours:
        mf.neuron.accelerate()
    model.run()
    return model.recorded()


def test_a_table_that_was_stale_before_stays_neurons(folder):
    runs = compare(start_with_a_stale_table, folder=folder)
    runs.assert_agree()
    assert "DEPEND" in runs.report.reasons["tabled"]


def point_elsewhere(h, last_target):
    model = Cables(h, ["calcium", "follower", "m_current"], count=1)
    segments = list(model.first)
    targets = ["_ref_m_hh", "_ref_n_hh", last_target]
    for k, target in enumerate(targets):
        for segment, other in zip(segments, np.roll(segments, 1), strict=True):
            segment.follower._ref_source = getattr(other, target)
        model.run(3, initializes=k == 0)
    return model.recorded()


def test_pointers_are_followed_within_a_run(folder):
    """The follower runs between the two channels, so it sees the second's old state."""
    runs = compare(point_elsewhere, "_ref_p_m_current", folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, "follower", "calcium", "m_current")
    assert not any("m_current" in group for group in runs.report.groups)


def test_a_pointer_to_a_neighbours_state_stays_neurons(folder):
    runs = compare(point_elsewhere, "_ref_x_follower", folder=folder)
    runs.assert_agree()
    assert "POINTER" in runs.report.reasons["follower"]


def sum_through_pointers(h, is_variable):
    model = Cables(h, ["meter"])
    sums = h.Vector(2)
    for k, section in enumerate(model.sections):
        for segment in section:
            segment.meter._ref_total = sums._ref_x[k]
    h.CVode().active(is_variable)
    h.finitialize(-50)
    found = []
    for _ in range(30):
        h.fadvance()
        found.append(list(sums))
    return {"sums": found} | visible_values(h)


@pytest.mark.parametrize("is_variable", [False, True])
def test_blocks_before_and_after(folder, is_variable):
    runs = compare(sum_through_pointers, is_variable, folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, "meter")


def drive_plastic_synapses(h):
    model = Cables(h, [])
    source = h.NetStim()
    source.start, source.interval = 0.5, 0.7
    for k, x in enumerate((0.1, 0.1, 0.1, 0.5, 0.9)):
        synapse = h.Plastic(model.first(x))
        synapse.noise.set_ids(k, 0, 0)
        model.keep += [synapse, h.NetCon(source, synapse, 0, 0, 1e-3)]
    model.run(8)
    return model.recorded()


def test_c_code_outside_the_step_is_no_obstacle(folder):
    runs = compare(drive_plastic_synapses, folder=folder)
    assert runs.stock["Plastic.g"].min() > 0
    runs.assert_agree()
    assert_accelerated(runs, "Plastic")


def send_late_events(h):
    model = Cables(h, [])
    source = h.NetStim()
    source.start, source.interval = 0.5, 40
    synapses = [h.Fading(segment) for segment in model.first]
    model.keep += [h.NetCon(source, synapse, 0, 0, 1e-3) for synapse in synapses]
    model.run(42)
    return model.recorded()


def test_events_see_tiny_states_and_the_last_voltage(folder):
    runs = compare(send_late_events, folder=folder)
    assert set(runs.stock["Fading.firsts"]) == {1}
    runs.assert_agree()
    assert_accelerated(runs, "Fading")


def call_a_function_of_v(h, is_variable):
    model = Cables(h, ["static_v"])
    h.CVode().active(is_variable)
    h.finitialize(-50)
    goals = []
    for _ in range(30):
        goals.append(model.first(0.5).static_v.goal())
        h.fadvance()
    return {"goals": goals} | visible_values(h)


@pytest.mark.parametrize("is_variable", [False, True])
def test_a_script_sees_the_last_instances_voltage(folder, is_variable):
    runs = compare(call_a_function_of_v, is_variable, folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, "static_v")


def grow_a_soma(h):
    soma = cable(h, ["hh"], nseg=1)
    h.finitialize(-50)
    reason = mf.neuron.report().reasons.get("hh", "")
    soma.nseg = 9
    for _ in range(30):
        h.fadvance()
    return visible_values(h) | {"was too small": ["too small" in reason]}


def test_a_tiny_model_is_neurons_until_it_grows():
    runs = compare(grow_a_soma)
    assert runs.ours.pop("was too small") > runs.stock.pop("was too small")
    runs.assert_agree()
    assert_accelerated(runs, "hh")


def test_a_step_that_prints_is_undone_and_given_to_neuron(folder):
    runs = compare(run_plainly, ["talker"], folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, "talker")
    sides, runs_per_side, instances = 2, 2, 22
    assert runs.printed.count("talker at 2") == sides * runs_per_side * instances


def change_a_function_table(h):
    model = Cables(h, ["looked_up"])
    values, voltages = h.Vector([0, 0.2, 0.9]), h.Vector([-90, -50, 20])
    h.table_goal_looked_up(values, voltages)
    model.run()
    values.x[1] = 0.6
    model.run(initializes=False)
    return model.recorded()


def test_function_tables_are_neurons_own(folder):
    runs = compare(change_a_function_table, folder=folder)
    runs.assert_agree()
    assert_accelerated(runs, "looked_up")


def run_random_files(h, samples, method):
    """Each file has a section of its own, with unlike instances."""
    keep, links = [], []
    for one in samples:
        section = cable(h, [] if one.is_point else [one.name], nseg=6, name=one.name)
        section.Ra = 1e6
        keep.append(section)
        for k, segment in enumerate(section):
            owner = getattr(h, one.name)(segment) if one.is_point else getattr(segment, one.name)
            owner.p *= 1 - k / 20
            keep.append(owner)
            if one.takes_events:
                links.append(h.NetCon(None, owner, 0, 0, WEIGHT))
    h.secondorder = 2 if method == "order 2" else 0
    h.CVode().active(method == "variable")
    for _ in range(2):
        h.finitialize(-65)
        for link in links:
            for time in EVENT_TIMES:
                link.event(time)
        for _ in range(20):
            h.fadvance()
    return visible_values(h)


def survivors(h, samples, method):
    """The files that stock NEURON can run with this method."""
    found = []
    for one in samples:
        child = multiprocessing.get_context("fork").Process(
            target=run_random_files, args=(h, [one], method)
        )
        child.start()
        child.join(10)
        child.kill()
        found.append(child.exitcode == 0)
    return {"ran": found}


@pytest.mark.parametrize("method", ["fixed", "order 2", "variable"])
@pytest.mark.parametrize("seeds", batches(16), ids=str)
def test_random_files(seeds, method, neuron_with, tmp_path):
    """MECHFUSE_SEEDS=1000:1500 makes it a long run."""
    files = {}
    for one in (sample("neuron", seed) for seed in seeds):
        file = tmp_path / f"{one.name}.mod"
        file.write_text(one.text)
        # NEURON's numbers mean nothing where a LOCAL is read before it is set.
        if mf._core.check_file(file, "neuron")[0] and live_neuron.translates(file, tmp_path):
            files[one] = file
    folder = neuron_with(files.values()).folder
    ran = compare(survivors, list(files), method, folder=folder, sides=["stock"]).stock["ran"]
    samples = [one for one, has_run in zip(files, ran, strict=True) if has_run]
    runs = compare(run_random_files, samples, method, folder=folder)
    print(len(samples), "files;", runs.report.reasons)
    runs.assert_agree(1e-6, floor=1e-7)
    assert len(runs.report.accelerated) >= len(samples) / 2 > 0
