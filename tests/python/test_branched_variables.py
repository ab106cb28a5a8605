"""The rules for using a population of branched cells. NEURON only builds the Cells."""

import copy
import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mechfuse as mf
from support import count_spikes, run_process
from workloads.neuron_cells import in_neuron

SIZE = 19  # Two whole tiles, and part of a third.
SITES = ["soma", "dend[0](1)", "dend[1](0.1)"]
EACH = np.linspace(0.8, 1.2, SIZE)
# Newton's method finds no x once `c` is large.
ROOTLESS = """NEURON { SUFFIX rootless NONSPECIFIC_CURRENT i RANGE c, grow }
PARAMETER { c = 0 grow = 0 }
ASSIGNED { v i }
STATE { x }
INITIAL { x = 0.1 }
BREAKPOINT { SOLVE change METHOD derivimplicit i = 1e-5*x - grow*exp(v/10) }
DERIVATIVE change { x' = c*(1 + x*x) - x }
"""


def build_cells(h):
    """The first two differ only in their number of segments."""
    tree = soma, left, right = [h.Section(name=name) for name in ("soma", "dend[0]", "dend[1]")]
    for k, section in enumerate(tree):
        section.L, section.diam, section.nseg = (80, 2, 3) if k else (20, 20, 1)
        section.insert("hh" if k < 2 else "pas")
        if k:
            section.connect(soma(k - 1))
    for segment in left:
        segment.hh.gnabar = 0.1 * segment.x
    synapses = [h.ExpSyn(place) for place in (left(0.5), left(0.5), right(0.5))]
    for k, synapse in enumerate(synapses):
        synapse.tau = 1 + k
    cells = {"small": mf.Cell.from_neuron(soma)}
    left.nseg = right.nseg = 999
    cells["large"] = mf.Cell.from_neuron(soma)
    alone = h.Section(name="soma")
    alone.nseg = 3
    alone.insert("rootless")
    return cells | {"rootless": mf.Cell.from_neuron(alone)}


@pytest.fixture(scope="module")
def built(request, prepared, tmp_path_factory):
    def build(to):
        file = tmp_path_factory.mktemp("rootless") / "rootless.mod"
        file.write_text(ROOTLESS)
        folder = request.getfixturevalue("neuron_with")([file]).folder
        (to / "cells.pickle").write_bytes(pickle.dumps(in_neuron(build_cells, folder=folder)))

    return pickle.loads((prepared("small-cells", build) / "cells.pickle").read_bytes())


@pytest.fixture
def cells(built):
    return mf.Population(built["small"], SIZE)


def busy(cell, size=SIZE, **options):
    """With every kind of stimulus, each cell's own."""
    each = EACH[:size]
    cells = mf.Population(cell, size, **options)
    cells.scale("hh.gkbar", each)
    cells.scale("Ra", each, where="dend")
    cells.current_clamp(0.3 * each, start=each, duration=30)
    cells.voltage_clamp(-40, start=6 * each, duration=1, at="dend[1](1)")
    cells.play_current(np.outer(np.sin(np.arange(40)), 0.1 * each), dt=0.3, at="dend[0]")
    cells.connect("ExpSyn", [0.5, 2.01, 13], 0.01, at=2, cells=range(0, size, 2))
    cells.detect_spikes()
    return cells


def voltages(cells, duration):
    return cells.run(duration, record="v", at=SITES)["v"]


@pytest.fixture(scope="module")
def whole(built):
    recording = busy(built["small"], threads=1).run(20, record="v", at=SITES)
    assert count_spikes(recording["v"][:, 0]).min() >= 1
    return recording


def test_tables_have_a_row_for_each_site(cells):
    assert cells.sites("hh.gnabar", where="dend") == [
        ("dend[0]", pytest.approx(x)) for x in (1 / 6, 0.5, 5 / 6)
    ]
    assert_allclose(cells["hh.gnabar"][:, -1], [0.12, 0.1 / 6, 0.05, 0.5 / 6])
    assert_array_equal(cells["ExpSyn.tau"][:, 0], [1, 2, 3])
    cells.keep(list(cells))
    cells.run(1)
    for name in cells:
        values = cells[name]
        assert not values.flags.writeable
        assert np.isfinite(values).all(), name
        assert values.shape in [()] or values.shape == (len(cells.sites(name)), SIZE)


@pytest.mark.parametrize("name", ["hh.gkbar", "cm", "Ra", "ek", "ExpSyn.tau"])
def test_set_and_scale(cells, name):
    expected = np.array(cells[name])
    narrowed = cells.sites(name, where="dend[0]")
    rows = [k for k, site in enumerate(cells.sites(name)) if site in narrowed]
    assert 1 < len(rows) < len(expected)
    own = expected.copy()
    table = np.outer(np.arange(1, len(rows) + 1), EACH)
    for factors in (2, EACH, table[:, :1], table):
        cells.scale(name, factors, where="dend[0]")
        expected[rows] = own[rows] * factors
        assert_array_equal(cells[name], expected)
    cells.set(name, table, where=narrowed)
    own[rows] = table
    assert_array_equal(cells[name], own)
    cells.scale(name, 3)
    assert_array_equal(cells[name], 3 * own)


def test_instances_by_their_numbers(cells):
    cells.set("ExpSyn.tau", [[7], [9]], where=[0, 2])
    assert_array_equal(cells["ExpSyn.tau"][:, 3], [7, 2, 9])
    cells.connect("ExpSyn", [0], 0.01, at=1, cells=17)
    recording = cells.run(1, record=["ExpSyn.g", "v"], at=[0, 1])
    assert_array_equal(np.argwhere(recording["ExpSyn.g"][-1]), [[1, 17]])
    assert recording["ExpSyn.g"][-1, 1, 17] == pytest.approx(0.01 * np.exp(-1 / 2))
    assert_array_equal(recording["v"][:, 0], recording["v"][:, 1])


def test_a_recording_ends_with_what_is_read(built, whole):
    cells = busy(built["small"])
    names = ["v", "hh.m", "ina", "hh.gna", "hh.gnabar", "ek", "cm", "area", "celsius", "t"]
    sites = cells.sites("hh.m")[::-1]
    recording = cells.run(20, record=names, at=sites, cells=[18, 2], every=8)
    assert_allclose(recording["v"][:, -1], whole["v"][::8, 0, [18, 2]], atol=1e-8)
    for name in names[:-2]:
        rows = [cells.sites(name).index(site) for site in sites]
        assert_array_equal(recording[name][-1], cells[name][rows][:, [18, 2]])
    assert_array_equal(recording["celsius"], 6.3)
    assert_array_equal(recording["t"][:, 0, 0], recording.t)
    assert cells.run(1, record="v", at=[])["v"].shape == (41, 0, SIZE)


def test_a_run_in_pieces_on_two_threads_has_the_same_bits(built, whole):
    cells = busy(built["small"], threads=2)
    pieces = [cells.run(steps=n, record="v", at=SITES) for n in [1, 0, 19, *[3] * 60, 600]]
    assert_array_equal(np.concatenate([one["v"][1:] for one in pieces]), whole["v"][1:])
    for cell in range(SIZE):
        assert_array_equal(np.concatenate([one.spikes[cell] for one in pieces]), whole.spikes[cell])
    cells.initialize()
    assert_array_equal(voltages(cells, 20), whole["v"])


def test_a_cell_does_not_depend_on_the_others(built, whole):
    assert_array_equal(voltages(busy(built["small"], 1), 20), whole["v"][..., :1])


def test_both_math_modes_agree_with_the_interpreter(built, whole):
    meaning = voltages(busy(built["small"], 2, backend="interpreter"), 7)
    strict = voltages(busy(built["small"], 2, math="strict"), 7)
    assert_allclose(strict, meaning, atol=1e-9, rtol=0)
    assert_allclose(meaning, whole["v"][: len(meaning), :, :2], atol=1e-8, rtol=0)


@pytest.mark.gpu
def test_stimuli_states_and_copies_on_a_gpu(built, whole):
    cells = busy(built["small"], target="cuda")
    first = cells.run(5, record="v", at=SITES)
    state, twin = cells.save_state(), copy.copy(cells)
    second = voltages(cells, 15)
    assert_allclose(np.concatenate([first["v"], second[1:]]), whole["v"], atol=1e-7, rtol=0)
    assert_array_equal(first.spikes[18], whole.spikes[18][:1])
    cells.restore_state(state)
    for one in (cells, twin):
        assert_array_equal(voltages(one, 15), second)


def test_a_state_is_restored_here_or_elsewhere(built, whole):
    cells = busy(built["small"])
    cells.run(5)
    state = pickle.loads(pickle.dumps(cells.save_state()))
    cells.run(3)
    for one in (cells, busy(built["small"])):
        one.restore_state(state)
        assert one.t == state.t
        assert_array_equal(voltages(one, 15), whole["v"][200:])


@pytest.mark.parametrize(("name", "size"), [("small", SIZE - 1), ("large", SIZE)])
def test_the_state_of_other_cells_is_refused(built, cells, name, size):
    with pytest.raises(mf.InputError, match="saved by a population with other cells"):
        mf.Population(built[name], size).restore_state(cells.save_state())


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda cells: pickle.loads(pickle.dumps(cells))]
)
def test_a_copy_goes_its_own_way(built, whole, clone):
    cells = busy(built["small"])
    assert_array_equal(voltages(clone(cells), 20), whole["v"])
    cells.run(5)
    twin = clone(cells)
    for name in ("hh.gkbar", "Ra"):
        cells[name] = 1
    assert_array_equal(voltages(twin, 15), whole["v"][200:])
    for name in ("hh.gkbar", "Ra"):
        twin.scale(name, 1)
        assert_array_equal(twin[name], mf.Population(built["small"], SIZE)[name])


def test_a_copy_has_what_was_kept_and_what_varies(built):
    cells = busy(built["small"], 2, backend="interpreter")
    cells.run(steps=2)
    cells["celsius"] = [6.3, 15]
    cells.initialize()
    cells.run(steps=5, record="ina")
    twin = copy.copy(cells)
    assert_array_equal(twin["celsius"], [6.3, 15])
    assert_array_equal(twin["ina"], cells["ina"])
    assert_array_equal(voltages(twin, 0.5), voltages(cells, 0.5))


def test_a_pickle_runs_without_neuron(built, whole, tmp_path):
    cells = busy(built["small"])
    cells.run(5)
    (tmp_path / "cells").write_bytes(pickle.dumps(cells))
    script = (
        "import pickle, sys; sys.modules['neuron'] = None\n"
        "cells = pickle.load(open('cells', 'rb'))\n"
        "print(cells.run(15, record='v')['v'][-1, -1])"
    )
    assert float(run_process(sys.executable, "-c", script, cwd=tmp_path)) == whole["v"][-1, 0, -1]


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_variants_that_fail_leave_the_others_alone(built, target):
    cells = mf.Population(built["rootless"], SIZE, target=target)
    cells.current_clamp(EACH)
    sound = cells.run(2, record="v")["v"]
    cells.set("rootless.c", 1e3 * (np.arange(SIZE) == 18), where="soma(0.9)")
    cells["rootless.grow"] = np.where(np.arange(SIZE) == 3, np.inf, 0)
    cells.initialize()
    with pytest.warns(RuntimeWarning, match="in 2 cell"):
        recording = cells.run(2, record="v")
    assert set(recording.failures) == {3, 18}
    assert "blew up" in recording.failures[3].cause
    assert "rootless.mod" in recording.failures[18].cause
    assert recording.failures[18].time == pytest.approx(0.025)
    assert np.isnan(recording["v"][-1, [3, 18]]).all()
    assert_array_equal(np.delete(recording["v"], [3, 18], 1), np.delete(sound, [3, 18], 1))
    cells["rootless.c"] = cells["rootless.grow"] = 0
    cells.initialize()
    assert_array_equal(cells.run(2, record="v")["v"], sound)
    assert not cells.failures


def test_a_channel_forgets_a_failure(built, whole):
    cells = busy(built["small"])
    cells.scale("hh.gl", np.where(np.arange(SIZE) == 9, np.inf, 1))
    with pytest.warns(RuntimeWarning, match="first in cell 9"):
        assert_array_equal(np.delete(voltages(cells, 20), 9, 2), np.delete(whole["v"], 9, 2))
    cells.scale("hh.gl", 1)
    cells.initialize()
    assert_array_equal(voltages(cells, 20), whole["v"])


def test_states_are_set_after_initialisation(cells):
    with pytest.raises(mf.InputError, match=r"call initialize\(\) first"):
        cells["hh.m"] = 0.5
    cells["v"] = -70
    cells.initialize()
    cells.set("v", -50 * EACH, where="dend[1]")
    assert_array_equal(voltages(cells, 1)[0], [[-70] * SIZE, [-70] * SIZE, -50 * EACH])
    cells["v_init"] = -60
    with pytest.raises(mf.InputError, match="initialise again"):
        cells.run(1)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda cells: cells["gnabar_hh"], "did you mean 'hh.gnabar'"),
        (lambda cells: cells["ina"], r"keep\('ina'\)"),
        (lambda cells: cells.sites("ina"), r"keep\('ina'\)"),
        (lambda cells: cells.sites("celsius"), "no sites"),
        (lambda cells: cells.set("ina", 1), "computes it anew"),
        (lambda cells: cells.set("diam", 1), "geometry is the Cell's"),
        (lambda cells: cells.set("cm", 0), "above 0"),
        (lambda cells: cells.scale("Ra", -EACH), "above 0"),
        (lambda cells: cells.set("hh.gl", np.nan), "finite"),
        (lambda cells: cells.set("hh.gl", [1, 2, 3, 4]), "each of the 4 sites"),
        (lambda cells: cells.set("hh.gl", []), "not the shape"),
        (lambda cells: cells.set("hh.gl", 1, where="dend[1]"), "nowhere in 'dend"),
        (lambda cells: cells.set("hh.gl", 1, where="axon"), "no section"),
        (lambda cells: cells.set("celsius", 1, where="soma"), "leave out where="),
        (lambda cells: cells.scale("hh.m", 2), "the simulation changes"),
        (lambda cells: cells.scale("v", 2), "the simulation changes"),
        (lambda cells: cells.run(1, record="Ra"), "cannot record 'Ra'"),
        (lambda cells: cells.run(1, record="hh.m", at="dend[1]"), "no 'hh.m' at dend"),
        (lambda cells: cells.run(1, record="v", at=[0, 1]), "give a site"),
        (lambda cells: cells.run(1, record="ExpSyn.g"), "3 of the 3 instances"),
        (lambda cells: cells.current_clamp(1, at="dend"), "has 2 sections"),
        (lambda cells: cells.current_clamp([1, 2]), "19"),
        (lambda cells: cells.connect("ExpSyn", [1], 1, at="dend[0]"), "2 of the 3 instances"),
        (lambda cells: cells.connect("ExpSyn", [1], 1, at=3), "0 of the 3 instances"),
        (lambda cells: cells.connect("hh", [1], 1), "no point process 'hh'"),
    ],
)
def test_misuse_is_refused_and_changes_nothing(cells, misuse, message):
    before = {name: cells[name] for name in ("hh.gl", "cm", "Ra", "v_init")}
    with pytest.raises(mf.Error, match=message):
        misuse(cells)
    assert cells.t == 0
    for name, values in before.items():
        assert_array_equal(cells[name], values)


def test_cells_that_cannot_be_one_population(built):
    small = built["small"]
    with pytest.raises(mf.InputError, match="nseg 3 in one and 999"):
        mf.Population([small, built["large"]])
    with pytest.raises(mf.InputError, match="leave out size="):
        mf.Population([small, small], 3)
    with pytest.raises(mf.InputError, match="leave out cm="):
        mf.Population(small, cm=2)


@pytest.mark.parametrize("size", [10**8, 10**9])
def test_a_size_beyond_memory_is_refused(built, size):
    with pytest.raises(mf.Error, match=f"a population of {size}"):
        mf.Population(built["large"], size)


def test_the_code_does_not_grow_with_the_segments(built):
    small, large = (str(mf.Population(built[name]).graph) for name in ("small", "large"))
    assert len(large) <= 1.01 * len(small)
