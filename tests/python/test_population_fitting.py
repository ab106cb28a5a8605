"""What a fit needs of single compartments: values, stimuli, recording, failures and states."""

import copy
import pickle
import warnings

import numpy as np
import pytest

import mechfuse as mf
from support import ctrl_c_when

DT = 0.025

# Transmitter is on for 1 ms after each event, as in Destexhe's synapses.
PULSE = """NEURON { POINT_PROCESS pulse NONSPECIFIC_CURRENT i RANGE on }
ASSIGNED { i on }
INITIAL { on = 0 }
BREAKPOINT { i = -on }
NET_RECEIVE(w) { if (flag == 0) { on = on + w  net_send(1, 1) } else { on = on - w } }
"""

WARM = """NEURON { SUFFIX warm NONSPECIFIC_CURRENT i GLOBAL tau }
PARAMETER { tau = 2  celsius }
ASSIGNED { v i rate }
STATE { m }
INITIAL { m = 0 }
BREAKPOINT { SOLVE open METHOD cnexp  i = 1e-3*m*v }
DERIVATIVE open { rates(v)  m' = rate*(1 - m) }
PROCEDURE rates(v) {
    TABLE rate DEPEND celsius, tau FROM -100 TO 100 WITH 20
    rate = exp(celsius/20 + v/100)/tau
}
"""

# It has no solution once t has passed `until`.
ROOT = """NEURON { SUFFIX root RANGE until }
PARAMETER { until = 1e9 }
STATE { x }
INITIAL { x = 1.5  SOLVE find }
BREAKPOINT { SOLVE find }
NONLINEAR find { ~ x*x = square() }
FUNCTION square() { if (t > until) { square = -1 } else { square = 4 } }
"""

DERIVED = """NEURON { SUFFIX derived NONSPECIFIC_CURRENT i RANGE resistance }
PARAMETER { resistance = 1000 }
ASSIGNED { v i g }
INITIAL { g = 1/resistance }
BREAKPOINT { i = g*v }
"""


def parsed(text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mf.MechanismWarning)
        return mf.Mechanism.parse(text, semantics="neuron")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def target(request):
    return request.param


@pytest.fixture
def passive(leak, target):
    def make(size, **options):
        return mf.Population([leak, parsed(PULSE)], size, v_init=-70, target=target, **options)

    return make


def interpreted(mechanisms, size=1, **options):
    return mf.Population(mechanisms, size, backend="interpreter", **options)


def backward_euler(nanoamps):
    """The v of a passive cell, for a row of currents in each step."""
    rows = [np.zeros(nanoamps.shape[1])]
    capacitance = 1e-3 / DT
    for current in nanoamps:
        rows.append((capacitance * rows[-1] + 0.1 * current) / (capacitance + 1e-4))
    return np.array(rows) - 70


def crossings(recording, threshold):
    above = recording["v"] > threshold
    return [recording.t[1:][column] for column in (above[1:] & ~above[:-1]).T]


def assert_same_spikes(ours, theirs):
    assert [times.tolist() for times in ours] == [times.tolist() for times in theirs]


def test_scale_starts_from_the_values_last_set(leak):
    cells = interpreted(leak, 3)
    cells.scale("leak.g", [1, 2, 3])
    cells.scale("leak.g", 2)
    np.testing.assert_allclose(cells["leak.g"], 2e-4)
    cells["leak.g"][1] = 1
    twin = copy.copy(cells)
    cells.set("leak.g", [4, 5, 6])
    for each in (cells, twin):
        each.scale("leak.g", [1, 2, 3])
    np.testing.assert_allclose(cells["leak.g"], [4, 10, 18])
    np.testing.assert_allclose(twin["leak.g"], [1e-4, 2, 3e-4])


def test_a_shared_value_that_is_set_through_its_view_stays_that_of_all_cells(leak):
    cells = interpreted(leak, 2, celsius=10)
    shared = cells["celsius"]
    cells.scale("celsius", 2)
    shared[()] = 5
    cells.scale("celsius", [1, 2])
    assert cells["celsius"].tolist() == [5, 10]
    shared[()] = 7
    assert cells["celsius"].tolist() == [7, 7]


def test_globals_and_celsius_for_each_cell_give_the_numbers_of_separate_runs(target):
    warm, celsius, tau = parsed(WARM), [6, 20, 37], [1, 2, 3]
    cells = mf.Population(warm, 3, target=target, backend="unoptimized")
    cells.run(steps=2)
    cells["celsius"] = celsius
    cells.scale("warm.tau", np.divide(tau, 2))
    cells.initialize()
    cells.run(steps=10)
    v = pickle.loads(pickle.dumps(cells)).run(steps=30, record="v")["v"]
    for k in range(3):
        alone = interpreted(warm, celsius=celsius[k])
        alone["warm.tau"] = tau[k]
        np.testing.assert_allclose(v[:, k], alone.run(1, record="v")["v"][10:, 0], rtol=1e-12)


@pytest.mark.parametrize("size", [1, 37])
def test_clamps_and_waveforms_add_up_in_each_cell(passive, size):
    random = np.random.default_rng(size)
    start, duration, level = random.uniform(0, 2, (3, size))
    shared, own = random.normal(size=30), random.normal(size=(size, 50)).T
    cells = passive(size)
    cells.current_clamp(level, start=start, duration=duration)
    cells.current_clamp(0.1, start=start)
    cells.play_current(shared, dt=4 * DT, start=20 * DT)
    cells.play_current(own)
    v = np.vstack([cells.run(steps=33, record="v")["v"], cells.run(steps=167, record="v")["v"][1:]])

    midpoints = (np.arange(200)[:, None] + 0.5) * DT
    currents = (midpoints >= start) * (0.1 + level * (midpoints < start + duration))
    currents[20:140] += np.repeat(shared, 4)[:, None]
    currents[:50] += own
    np.testing.assert_allclose(v, backward_euler(currents), rtol=0, atol=1e-10)

    cells.clear_clamps()
    cells.initialize()
    assert (cells.run(1, record="v")["v"] == -70).all()


def test_a_voltage_clamp_holds_each_cell_in_its_own_window(passive):
    cells = passive(3)
    cells.voltage_clamp([0, 10, 20], start=[0, 1, 2], duration=[0.5, 0, np.inf])
    v = cells.run(3, record="v")["v"]
    assert (v[1:21, 0] == 0).all()
    np.testing.assert_allclose(v[20:, 0] + 70, 70 / (1 + 0.1 * DT) ** np.arange(101))
    assert (v[:, 1] == -70).all()
    assert v[:, 2].tolist() == [-70] * 81 + [20] * 40


def test_v_from_the_graph_is_v_from_the_host_whatever_ran_before(passive):
    cells = passive(19)
    cells.current_clamp(np.linspace(0, 1, 19), start=0.31, duration=4)
    cells.connect("pulse", [0.7, 2.2], 0.1, cells=[3, 18])
    slow = copy.copy(cells)
    for steps, every, chosen in [
        (50, 1, [18]),
        (0, 1, None),
        (77, 7, None),
        (5, 9, [4, 2, 4]),
        (40, 3, []),
        (300, 1, [0, 17]),
        (64, 32, 3),
    ]:
        options = {"steps": steps, "every": every, "cells": chosen}
        ours, theirs = cells.run(record="v", **options), slow.run(record=["v", "i"], **options)
        assert len(ours.t) == steps // every + 1
        np.testing.assert_array_equal(ours.t, theirs.t)
        np.testing.assert_allclose(ours["v"], theirs["v"], rtol=1e-13)
        cells = pickle.loads(pickle.dumps(cells)) if steps == 5 else cells


@pytest.mark.parametrize("every", [16_383, 16_385, 40_000])
def test_rows_may_lie_further_apart_than_a_call_is_long(passive, every):
    cells = passive(2)
    cells["leak.g"] = 0
    cells.play_current(np.full((80_000, 2), [1e-4, 2e-4]))
    cells.detect_spikes(-60.0001)
    recording = cells.run(steps=80_000, record="v", every=every)
    np.testing.assert_allclose(recording.t, np.arange(0, 80_001, every) * DT)
    np.testing.assert_allclose(recording["v"], recording.t[:, None] * [0.01, 0.02] - 70)
    np.testing.assert_allclose(recording.spikes, [[1000], [500]])


def test_a_population_of_no_cells_takes_every_instrument(passive):
    cells = passive(0)
    cells.scale("leak.g", 2)
    cells.current_clamp([], start=[], duration=[])
    cells.play_current(np.zeros((5, 0)))
    cells.play_current([1, 2])
    cells.detect_spikes()
    cells.restore_state(cells.save_state())
    recording = cells.run(steps=40, record="v")
    assert (recording["v"].shape, recording.spikes, recording.failures) == ((41, 0), [], {})


def test_each_spike_is_reported_once_wherever_a_run_ends(passive):
    thresholds = np.linspace(-70.5, -68, 11)
    cells = passive(11)
    cells.play_current(np.resize([1.0, 1, -1, -1, 1, -1, 0], 400) * 10)
    cells.connect("pulse", np.arange(0.1, 9, 0.8), 0.01)
    cells.detect_spikes(thresholds)
    whole = cells.run(steps=400, record="v")
    assert sum(map(len, whole.spikes)) > 100
    assert_same_spikes(whole.spikes, crossings(whole, thresholds))

    cells.initialize()
    parts = []
    for steps in [1, 1, 0, 31, 32, 33, 2, 300]:
        parts.append(cells.run(steps=steps, cells=[9, 4]).spikes)
        cells = copy.copy(cells) if steps == 32 else cells
    joined = [np.concatenate(times) for times in zip(*parts, strict=True)]
    assert_same_spikes(joined, [whole.spikes[9], whole.spikes[4]])


def test_ctrl_c_leaves_nothing_behind_in_the_buffers(leak):
    cells = mf.Population([leak, parsed(PULSE)], 3, v_init=-70)
    cells.play_current(np.resize([10.0, -10], 20_000))
    cells.detect_spikes(-69)
    seen = []
    with pytest.raises(KeyboardInterrupt), ctrl_c_when(lambda: any(seen)):
        cells.run(steps=10**11, record="v", every=10**7, progress=lambda done, _: seen.append(done))
    cells.play_current([10, -10, 10], start=cells.t)
    recording = cells.run(steps=100, record="v")
    assert_same_spikes(recording.spikes, crossings(recording, -69))
    assert len(recording.spikes[0]) >= 1


def test_clear_events_drops_what_has_not_arrived(passive):
    cells = passive(2)
    cells.connect("pulse", [0.1, 3], 0.1)
    cells.run(2)
    cells.clear_events()
    assert not cells.run(2, record="pulse.on")["pulse.on"].any()
    cells.initialize()
    assert (cells.run(4, record="v")["v"] == -70).all()


def test_clear_events_lets_a_synapse_finish_what_an_event_began():
    cells = interpreted(parsed(PULSE))
    cells.connect("pulse", 0.1, 0.3)
    cells.run(0.5)
    cells.clear_events()
    cells.run(2)
    assert cells["pulse.on"] == 0


def test_a_cell_that_blows_up_is_flagged_and_the_others_finish(passive):
    cells = passive(3)
    cells.current_clamp([0.1, 1e308, 0.1], start=1)
    with pytest.warns(RuntimeWarning, match="first in cell 1"):
        recording = cells.run(2, record="v")
    time = recording.t[np.argmin(np.isfinite(recording["v"][:, 1]))]
    assert recording.failures == cells.failures == {1: mf.Failure(time, "it blew up")}
    expected = backward_euler(np.repeat([[0], [0.1]], 40, axis=0))
    np.testing.assert_allclose(recording["v"][:, [0, 2]], np.tile(expected, 2))
    cells.initialize()
    assert cells.failures == {}


def test_a_solver_that_fails_is_an_error_only_in_the_last_cell(leak, target):
    cells = mf.Population([leak, parsed(ROOT)], 3, target=target)
    cells["root.until"] = [2.01, 0.51, 2.01]
    with pytest.warns(RuntimeWarning, match="converge"):
        recording = cells.run(1, record="v")
    assert list(recording.failures) == [1]
    assert recording.failures[1].time == pytest.approx(0.525)
    assert "text.mod:" in recording.failures[1].cause
    assert np.isnan(recording["v"][22:, 1]).all()
    np.testing.assert_allclose(recording["v"][:, 0], 5 / (1 + 0.1 * DT) ** np.arange(41) - 70)
    with pytest.raises(mf.RunError, match="converge"):
        cells.run(2)


def test_a_solver_that_fails_in_initialisation_is_reported_at_once():
    cells = interpreted(parsed(ROOT), 2)
    cells["root.until"] = [1, -1]
    with pytest.warns(RuntimeWarning, match="converge"):
        cells.initialize()
    assert list(cells.failures) == [1]


def test_a_voltage_clamp_does_not_hide_a_failed_solver(leak):
    cells = interpreted([leak, parsed(ROOT)], 2)
    cells["root.until"] = [9, 0.11]
    cells.voltage_clamp(-20)
    with pytest.warns(RuntimeWarning, match="converge"):
        i = cells.run(0.5, record="i")["i"]
    assert np.isnan(i[-1]).tolist() == [False, True]


def test_a_state_restores_time_and_events_but_not_parameters_or_clamps(passive):
    cells, other = passive(3), passive(3)
    cells.connect("pulse", [0.5, 2], 0.2)
    cells.run(1)
    state = pickle.loads(pickle.dumps(cells.save_state()))
    twin = copy.copy(cells)
    cells.run(5)
    for each in (cells, other, twin):
        each["leak.g"] = [1e-4, 1e-3, 1e-2]
        each.current_clamp(0.1, start=[0, 2, 3])
        each.detect_spikes(-50)
    expected = twin.run(4, record="v")
    for each in (cells, other, cells):
        each.restore_state(state)
        assert each.t == state.t == pytest.approx(1)
        recording = each.run(4, record="v")
        np.testing.assert_array_equal(recording["v"], expected["v"])
        assert_same_spikes(recording.spikes, crossings(expected, -50))


def test_a_state_does_not_bring_back_what_initialisation_derived_from_old_parameters():
    cells = interpreted(parsed(DERIVED))
    state = cells.save_state()
    cells["derived.resistance"] = 10
    cells.initialize()
    expected = cells.run(1, record="v")["v"]
    cells.restore_state(state)
    np.testing.assert_array_equal(cells.run(1, record="v")["v"], expected)


def test_the_state_of_another_population_is_refused(leak):
    cells = interpreted(leak, 2)
    for other in (
        interpreted(leak, 3),
        interpreted(leak, 2, dt=0.1),
        interpreted([leak, parsed(PULSE)], 2),
    ):
        with pytest.raises(mf.InputError, match="saved by a population with other"):
            cells.restore_state(other.save_state())


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda cells: cells.scale("leak.g", [1, 2]), "one for each of the 3"),
        (lambda cells: cells.scale("v", 2), "the simulation changes"),
        (lambda cells: cells.set("leak.g", 1, where="soma"), "single compartments"),
        (lambda cells: cells.current_clamp(1, start=[1, 2]), "one for each of the 3"),
        (lambda cells: cells.current_clamp(1, start=[]), "needs a start"),
        (lambda cells: cells.current_clamp(1, duration=[1, -1, 1]), "not negative"),
        (lambda cells: cells.play_current(np.ones((4, 2))), "one for each of the 3"),
        (lambda cells: cells.play_current([np.nan]), "finite"),
        (lambda cells: cells.play_current([1], dt=0), "above 0"),
        (lambda cells: cells.detect_spikes([1, 2]), "one for each of the 3"),
        (lambda cells: cells.run(1).spikes, "detect_spikes"),
        (lambda cells: cells.run(1, at="soma"), "single compartments"),
    ],
)
def test_misuse_is_refused(leak, use, message):
    with pytest.raises(mf.InputError, match=message):
        use(interpreted(leak, 3))


@pytest.fixture
def recording(leak):
    cells = interpreted(leak, 3, v_init=-70)
    cells.current_clamp([0.1, 0.2, 0.3], start=0.5, duration=0.2)
    return cells.run(1, record=["v", "t", "i"], every=4, cells=[2, 0])


def test_a_recording_converts_to_pandas(recording):
    pytest.importorskip("pandas")
    wide = recording.to_pandas().pivot(index="t", columns="cell", values="v")
    np.testing.assert_array_equal(wide[[2, 0]], recording["v"])


def test_a_recording_converts_to_xarray(recording):
    pytest.importorskip("xarray")
    v = recording.to_xarray()["v"]
    np.testing.assert_array_equal(v.sel(cell=0), recording["v"][:, 1])
    np.testing.assert_array_equal(v["t"], recording.t)
    assert v.attrs["units"] == "mV"


def test_efel_reads_the_traces(recording):
    efel = pytest.importorskip("efel")
    features = efel.get_feature_values(recording.efel_traces(0.5, [0.9, 1]), ["maximum_voltage"])
    peaks = [one["maximum_voltage"][0] for one in features]
    np.testing.assert_allclose(peaks, recording["v"].max(axis=0))


def test_a_recording_plots_a_line_for_each_cell(recording):
    axes = recording.plot("i", ax=pytest.importorskip("matplotlib.figure").Figure().subplots())
    np.testing.assert_array_equal([line.get_ydata() for line in axes.lines], recording["i"].T)
    assert axes.get_ylabel() == "i (mA/cm2)"
