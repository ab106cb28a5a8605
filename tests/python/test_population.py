import gc
import io
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mechfuse as mf
from mechfuse import _progress
from support import EXAMPLES, count_spikes, ctrl_c_when

FOREVER = 10**12

SYNAPSE = """NEURON { POINT_PROCESS synapse NONSPECIFIC_CURRENT i }
ASSIGNED { i }
STATE { g }
BREAKPOINT { SOLVE decay METHOD cnexp  i = g*v }
DERIVATIVE decay { g' = -g }
NET_RECEIVE(weight) { g = g + weight  net_event(t) }
"""

TABULATED = """NEURON { SUFFIX tabulated }
STATE { x }
INITIAL { x = level(v) }
FUNCTION_TABLE level(v)
"""


@pytest.fixture
def cells(leak):
    return mf.Population(leak, size=3, v_init=-70)


def test_per_cell_parameters_and_currents_follow_ohms_law(cells):
    cells["leak.g"] = [1e-3, 2e-3, 4e-3]
    cells.current_clamp([0.1, 0.1, -0.1])
    cells.run(50)
    # 0.1 nA over 1000 um2 is 0.01 mA/cm2.
    np.testing.assert_allclose(cells["v"], [-60, -65, -72.5])
    assert cells.t == pytest.approx(50)


def test_clamps_act_in_their_window_until_cleared(cells):
    cells.voltage_clamp([-20, 0, 20], start=1, duration=1)
    v = cells.run(3, record="v", every=20)["v"]
    assert (v[:3] == -70).all()
    assert (v[3:5] == [-20, 0, 20]).all()
    assert (v[5] < v[4]).all()
    cells.clear_clamps()
    cells.initialize()
    assert (cells.run(3, record="v")["v"] == -70).all()


def test_records_chosen_cells_and_times(cells):
    cells.current_clamp([0.1, 0.2, 0.3])
    everything = cells.run(steps=6, record=["v", "i"])
    cells.initialize()
    some = cells.run(steps=6, record="v", every=3, cells=[2, 0])
    assert list(everything) == ["v", "i"]
    np.testing.assert_allclose(some.t, [0, 0.075, 0.15])
    np.testing.assert_array_equal(some["v"], everything["v"][::3, [2, 0]])
    assert "i" not in some
    with pytest.raises(mf.NotFoundError, match="'i' was not recorded"):
        some["i"]


def test_variables_are_views_that_outlive_the_population(leak):
    cells = mf.Population(leak, size=2)
    v = cells["v"]
    cells.voltage_clamp(5)
    recording = cells.run(steps=1, record="v")
    assert np.shares_memory(v, cells["v"])
    del cells
    gc.collect()
    assert v.tolist() == recording["v"][-1].tolist() == [5, 5]


def test_views_take_items_and_in_place_arithmetic(cells):
    cells["leak.e"] = [1, 2, 3]
    cells["leak.e"] *= 2
    cells["leak.e"][0] = 7
    cells["leak.e"][1:] += 1
    e = cells["leak.e"]
    e[::-1][0] = 9
    e[e == 5] *= -1
    np.add.at(e, [0, 0], 1)
    cells["celsius"] += 1
    assert e.tolist() == [9, -5, 9]
    assert cells["celsius"] == 7.3


def test_writes_to_a_view_are_checked(cells):
    area = cells["area"]
    with pytest.raises(mf.InputError, match="above 0"):
        area[1] = 0
    with pytest.raises(mf.InputError, match="above 0"):
        area *= -1
    with pytest.raises(mf.InputError, match="fixed"):
        cells["dt"] *= 2
    assert area.tolist() == [1000] * 3


def test_a_state_has_no_value_to_change_before_initialisation(examples):
    cells = mf.Population(examples, size=2, v_init=-70, backend="interpreter")
    for name in ("sodium.m", "cai"):
        with pytest.raises(mf.InputError, match="give every cell a number"):
            cells[name][0] = 0.5
    cells["v"][0] += 5
    cells["cao"] *= 2
    cells.initialize()
    assert cells["v"].tolist() == [-65, -70]
    assert cells["cao"].tolist() == [4, 4]


def test_says_how_to_expose_a_variable():
    text = "NEURON { SUFFIX s } ASSIGNED { mInf } STATE { m } INITIAL { mInf = 1  m = mInf }"
    cells = mf.Population(mf.Mechanism.parse(text), backend="interpreter")
    with pytest.raises(mf.NotFoundError, match="list it under RANGE"):
        cells["s.mInf"]


def test_arrays_made_from_a_view_are_independent(cells):
    area = cells["area"]
    for made in (area.copy(), area + 1, area[[0, 1]], np.sort(area), np.array(area)):
        made[0] = -1
        made *= 2
        assert made[0] == -2
    assert area.mean() == 1000


@pytest.mark.parametrize(
    ("name", "advice"),
    [("celsius", r"cells\['celsius'\] ="), ("dt", "new Population"), ("warmth", "variables")],
)
def test_refuses_attributes(cells, name, advice):
    with pytest.raises(mf.InputError, match=advice):
        setattr(cells, name, 20)


def test_a_variable_may_be_set_from_itself(cells):
    cells["leak.e"] = [1, 2, 3]
    cells["leak.e"] = cells["leak.e"][::-1]
    assert cells["leak.e"].tolist() == [3, 2, 1]


def test_lists_its_variables(cells):
    assert cells.variables["leak.g"] == "S/cm2"
    assert "v" in cells
    assert cells["celsius"].shape == ()
    with pytest.raises(mf.NotFoundError, match=r"did you mean 'leak\.g'"):
        cells["leak.gg"]


@pytest.mark.parametrize("values", [[1, 2], [], [[1, 2, 3]], "1", None, 1j, [1, [2], 3], np.nan])
def test_refuses_bad_values(cells, values):
    with pytest.raises(mf.InputError):
        cells["leak.g"] = values
    assert cells["leak.g"].tolist() == [1e-4] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"size": -1},
        {"size": 1.5},
        {"size": 2**60},
        {"dt": 0},
        {"dt": np.nan},
        {"celsius": "warm"},
        {"backend": "gpu"},
        {"math": "loose"},
        {"seed": -1},
    ],
)
def test_refuses_bad_options(leak, options):
    with pytest.raises(mf.Error):
        mf.Population(leak, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"duration": 1, "steps": 40},
        {"duration": 0.03},
        {"duration": -1},
        {"duration": np.inf},
        {"steps": -1},
        {"steps": 1, "every": 0},
        {"steps": 1, "record": "w"},
        {"steps": 1, "record": "v", "cells": [3]},
        {"steps": FOREVER, "record": "v"},
    ],
)
def test_refuses_bad_runs(cells, options):
    with pytest.raises(mf.Error):
        cells.run(**options)
    assert cells.t == 0


def test_events_reach_their_cell():
    cells = mf.Population(mf.Mechanism.parse(SYNAPSE, semantics="neuron"), size=2)
    cells.connect("synapse", times=[1.0], weights=1e-3, cells=1)
    cells.run(2)
    np.testing.assert_allclose(cells["synapse.g"], [0, 1e-3 * np.exp(-1)])
    assert cells.emitted_events == [("synapse", 1, 1.0)]


@pytest.mark.parametrize(("cell", "reached"), [(None, [0, 1, 2]), ([0, 2], [0, 2])])
def test_events_reach_all_cells_or_those_listed(cell, reached):
    cells = mf.Population(mf.Mechanism.parse(SYNAPSE, semantics="neuron"), size=3)
    with pytest.raises(mf.InputError, match="at most 2"):
        cells.connect("synapse", 1, 1e-3, cells=[1, 3])
    cells.connect("synapse", 1, 1e-3, cells=cell)
    cells.run(2)
    assert np.flatnonzero(cells["synapse.g"]).tolist() == reached


@pytest.mark.parametrize("backend", ["interpreter", "optimized"])
def test_printf_shows_each_cells_last_call(backend, capsys):
    text = r"""NEURON { SUFFIX talk RANGE p } PARAMETER { p = 0 } STATE { x }
        BREAKPOINT { SOLVE grow METHOD derivimplicit }
        DERIVATIVE grow { x' = f(p) }
        FUNCTION f(y) { f = y  if (y > 0) {
            printf("%5.2f%% %d %s %n %9999g t=%g %g\n", y, y, "a", y, y, t) } }
    """
    with pytest.warns(mf.MechanismWarning, match="last call"):
        talk = mf.Mechanism.parse(text, semantics="neuron")
    assert not any("printf" in name for name in mf.lower(talk).arguments)
    assert mf.compile(mf.auto_optimize(mf.lower(talk))).source
    cells = mf.Population(talk, size=12, dt=1, backend=backend)
    cells["talk.p"][1] = 2.5
    cells.run(3)
    assert capsys.readouterr().err == "talk, line 5, cell 1: 2.50% 2 %s %n %9999g t=3 %g\n"
    cells["talk.p"] = 1
    cells.run(1)
    assert capsys.readouterr().err.splitlines()[10:] == ["talk, line 5: and 2 more"]
    cells["talk.p"] = 0
    cells.run(1)
    assert not capsys.readouterr().err
    assert cells["talk.x"][:2].tolist() == pytest.approx([1, 8.5])


def test_function_tables_interpolate():
    cells = mf.Population(mf.Mechanism.parse(TABULATED), v_init=-25)
    cells.set_function_table("tabulated.level", [0, 8], axes=[[-100, 0]])
    cells.initialize()
    assert cells["tabulated.x"].tolist() == [6]


def test_ctrl_c_leaves_it_after_a_whole_step_and_usable(examples):
    def make():
        cells = mf.Population(examples, size=9)
        cells.current_clamp(np.linspace(0, 0.1, 9))
        return cells

    interrupted, steady = make(), make()
    ticks = []
    with pytest.raises(KeyboardInterrupt), ctrl_c_when(lambda: any(ticks)):
        interrupted.run(steps=FOREVER, progress=lambda done, _: ticks.append(done))
    steps = round(interrupted.t / 0.025)
    assert steps >= ticks[-1] > 0
    interrupted.run(steps=10)
    steady.run(steps=steps + 10)
    np.testing.assert_array_equal(interrupted["v"], steady["v"])


def test_has_the_optimisers_report(cells, leak):
    counts = cells.report.to_dict()
    assert counts["after"]["launches"] < counts["before"]["launches"]
    assert str(cells.graph.report) == str(cells.report)
    assert mf.Population(leak, backend="interpreter").report is None


def test_refuses_use_during_a_run(cells):
    def meddle(done, total):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(cells.run, steps=1).result()

    with pytest.raises(mf.Error, match="in use"):
        cells.run(steps=FOREVER, progress=meddle)
    assert len(cells.run(steps=1, record="v").t) == 2


def test_progress_ends_with_the_total(cells):
    calls = []
    cells.run(steps=7, progress=lambda *counts: calls.append(counts))
    assert calls[-1] == (7, 7)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_bar_is_drawn_and_erased_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(_progress, "_DELAY", 0)
    with _progress.reporter(None) as report:
        report(10, 1000)
    assert ("/1000" in screen.getvalue()) == is_terminal
    assert screen.getvalue().endswith(" \r") == is_terminal


def test_a_long_run_draws_a_bar(cells, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(_progress, "_DELAY", 0)
    with ctrl_c_when(lambda: "step/s" in screen.getvalue()), pytest.raises(KeyboardInterrupt):
        cells.run(steps=FOREVER, progress=True)
    assert f"/{FOREVER}" in screen.getvalue()


def test_the_examples_spike_together_as_in_neuron(examples, neuron_with):
    neuron = neuron_with(EXAMPLES.glob("*.mod"))
    expected = neuron.simulate(list(examples), steps=4000, pulses=[(0.05, 5, 90)])["v"]
    cells = mf.Population(examples)
    cells.current_clamp(0.05, start=5, duration=90)
    assert count_spikes(expected) >= 3
    np.testing.assert_allclose(cells.run(100, record="v")["v"][:, 0], expected, rtol=0, atol=1e-6)


def test_a_recording_gives_a_table_and_is_never_taken_for_its_names(cells):
    cells["v_init"] = [-70, -60, -50]
    recording = cells.run(steps=1, record="v", cells=[2, 0])
    table = recording.table()
    assert list(table) == ["t", "cell", "v"]
    assert table["t"].tolist() == [0, 0, 0.025, 0.025]
    assert table["cell"].tolist() == [2, 0, 2, 0]
    assert table["v"].tolist() == [-50, -70, *recording["v"][1]]
    for several in (recording, cells):
        with pytest.raises(mf.InputError, match="several arrays"):
            np.asarray(several)


@pytest.mark.parametrize("name", ["v", "i"])
def test_a_run_that_blows_up_warns_once_and_keeps_the_other_cells(cells, name):
    cells["leak.g"][1] = np.inf
    if name == "i":
        cells.voltage_clamp(-20)
    with pytest.warns(RuntimeWarning, match=f"{name} is not finite in 1 cell.*cell 1") as caught:
        recordings = [cells.run(steps=2, record=name) for _ in range(2)]
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isfinite(recordings[1][name][-1]).tolist() == [True, False, True]


def test_a_view_sets_just_the_cells_that_it_names(leak):
    cells = mf.Population(leak, 6)
    cells["leak.g"] = expected = np.arange(6.0)
    for g in (cells["leak.g"], expected):
        g[-1] = 10
        g[::-2][1:] = [11, 12]
        g[[0, 0]] = [13, 14]
        g[g == 2] = 15
        g[4:][:1] *= 4
    assert cells["leak.g"].tolist() == expected.tolist() == [14, 12, 15, 11, 16, 10]


def test_a_clamp_for_each_step_plays_a_waveform_again_and_again(cells):
    levels = np.linspace(-80, -40, 50)
    for step in np.random.default_rng(0).permutation(50):
        cells.voltage_clamp(levels[step], start=step * 0.025, duration=0.025)
    for _ in range(2):
        cells.initialize()
        np.testing.assert_array_equal(cells.run(steps=50, record="v")["v"][1:, 0], levels)


@pytest.mark.parametrize(
    ("semantics", "expected"), [("neuron", [312, 4, 312]), ("arbor", [123, 4, 123])]
)
def test_a_volley_arrives_in_its_simulators_order(semantics, expected):
    text = "NEURON { POINT_PROCESS p }\nSTATE { x }\nINITIAL { x = 0 }\n"
    digits = mf.Mechanism.parse(text + "NET_RECEIVE(w) { x = 10*x + w }", semantics=semantics)
    cells = mf.Population(digits, 3, backend="interpreter")
    cells.initialize()
    for weight in (3, 1, 2):
        cells.connect("p", [0.03], weight, cells=[0, 2])
    cells.connect("p", [0.03], 4, cells=1)
    cells.run(steps=3)
    assert cells["p.x"].tolist() == expected


COUNTDOWN = """NEURON { POINT_PROCESS countdown RANGE rounds }
PARAMETER { rounds = 0 }
STATE { x }
INITIAL { x = 0  net_send(0, 1) }
NET_RECEIVE(w) { x = x + 1  if (x < rounds) { net_send(0, 1) } }
"""


def test_a_long_series_of_self_events_ends_and_an_endless_one_is_refused():
    cells = mf.Population(mf.Mechanism.parse(COUNTDOWN), 512)
    cells["countdown.rounds"] = rounds = np.arange(512, 0, -1)
    cells.initialize()
    np.testing.assert_array_equal(cells["countdown.x"], rounds)
    cells["countdown.rounds"] = np.inf
    with pytest.raises(mf.RunError, match="sent itself more than"):
        cells.initialize()
    assert np.median(cells["countdown.x"]) < 1000


def test_ctrl_c_amid_events_loses_none():
    cells = mf.Population(mf.Mechanism.parse(COUNTDOWN), 4096)
    cells["countdown.rounds"] = 99_000
    x = cells["countdown.x"]
    with pytest.raises(KeyboardInterrupt), ctrl_c_when(lambda: x[0] > 0):
        cells.initialize()
    reached = x.copy()
    cells["countdown.rounds"] = 0
    cells.run(steps=1)
    np.testing.assert_array_equal(x, np.minimum(reached + 1, 99_000))
